//! A run of adapted tensors that is stepped as one vector.

use std::collections::HashMap;
use std::rc::Rc;

use burn::tensor::Tensor;

use crate::learner::optimizer::OptimizerState;
use crate::model::{Layout, Model, OwnRows, ParamId, Role, Weights};

/// A tensor of this many values is a group of its own, since joining it to others would only copy it.
const LARGE: usize = 1 << 16;

pub(super) struct Group {
    pub ids: Vec<ParamId>,
    /// The transformer layer that it is in. A cut backward pass skips whole groups.
    pub depth: usize,
    /// For the embedding matrix, the place in the vector of each row that has been used. No other row
    /// has had a gradient, so no optimiser would have moved it.
    pub rows: Option<Rc<HashMap<usize, usize>>>,
    pub source: Tensor<1>,
    pub current: Tensor<1>,
    pub optimizer_state: OptimizerState,
}

impl Group {
    /// Groups `ids` in their order, but with the embedding matrix last, so that θ grows only at its end.
    pub fn all(model: &Model, ids: &[ParamId]) -> Vec<Self> {
        let param = |id: &ParamId| model.layout.get(*id);
        let (embeddings, others): (Vec<ParamId>, Vec<ParamId>) =
            ids.iter().partition(|id| param(id).role == Role::Vocabulary);
        let joins = |a: &ParamId, b: &ParamId| {
            param(a).depth == param(b).depth && param(a).len().max(param(b).len()) < LARGE
        };
        let group = |ids: &[ParamId], rows, source: Tensor<1>| Self {
            ids: ids.to_vec(),
            depth: param(&ids[0]).depth,
            rows,
            current: source.clone(),
            source,
            optimizer_state: OptimizerState::default(),
        };
        // The matrix starts with one row, as a tensor can't be empty.
        let embeddings = embeddings
            .iter()
            .map(|id| group(&[*id], Some(Rc::new([(0, 0)].into())), source_rows(model, *id, &[0])));
        others
            .chunk_by(joins)
            .map(|ids| group(ids, None, model.source.joined(ids)))
            .chain(embeddings)
            .collect()
    }

    pub fn len(&self) -> usize {
        self.source.dims()[0]
    }

    /// Returns its tensors in these weights, which it must have been put into.
    pub fn tensors_in(&self, weights: &Weights) -> Vec<Tensor<1>> {
        match weights.own_rows.as_ref().filter(|_| self.rows.is_some()) {
            Some(own) => vec![own.values.clone()],
            None => self.ids.iter().map(|id| weights.flat(*id)).collect(),
        }
    }

    pub fn put(&self, weights: &mut Weights, layout: &Layout, values: Tensor<1>) {
        match &self.rows {
            Some(places) => weights.own_rows = Some(OwnRows { places: Rc::clone(places), values }),
            None => weights.spread(layout, &self.ids, values),
        }
    }

    /// Makes its tensors in these weights the leaves of a new graph.
    pub fn track(&self, weights: &mut Weights) {
        let leaf = |tensor: Tensor<1>| tensor.autodiff().require_grad();
        match weights.own_rows.as_mut().filter(|_| self.rows.is_some()) {
            Some(own) => own.values = leaf(own.values.clone()),
            None => self.ids.iter().for_each(|id| weights.set(*id, leaf(weights.flat(*id)))),
        }
    }

    /// Returns the tokens that have rows, in their order.
    pub fn tokens(&self) -> Vec<usize> {
        let mut tokens: Vec<_> = self.rows.iter().flat_map(|places| places.iter()).collect();
        tokens.sort_by_key(|(_, place)| **place);
        tokens.into_iter().map(|(token, _)| *token).collect()
    }

    /// Adds a row for each token that has none yet, as the source model has it.
    pub fn admit(&mut self, model: &Model, tokens: impl IntoIterator<Item = usize>) {
        let Some(places) = self.rows.as_mut().map(Rc::make_mut) else { return };
        let mut new = Vec::new();
        for token in tokens {
            let next = places.len();
            if *places.entry(token).or_insert(next) == next {
                new.push(token);
            }
        }
        if new.is_empty() {
            return;
        }
        let added = source_rows(model, self.ids[0], &new);
        let extend = |vector: &mut Tensor<1>, more| *vector = Tensor::cat(vec![vector.clone(), more], 0);
        extend(&mut self.source, added.clone());
        extend(&mut self.current, added.clone());
        self.optimizer_state.vectors.iter_mut().for_each(|average| extend(average, added.zeros_like()));
    }
}

fn source_rows(model: &Model, embeddings: ParamId, tokens: &[usize]) -> Tensor<1> {
    let shape = &model.layout.get(embeddings).shape;
    let rows = crate::compute::indices(tokens.iter().copied(), model.device());
    model
        .source
        .flat(embeddings)
        .reshape([shape[0], shape[1]])
        .select(0, rows)
        .reshape([tokens.len() * shape[1]])
}

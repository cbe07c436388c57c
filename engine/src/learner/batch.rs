//! What a method sees of the stream: inputs and their position, and no labels.

use std::cell::{OnceCell, RefCell};

use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use driftwise_data::random::{Generator, Purpose, generator};
use driftwise_protocol::{Input, QueryId};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::{indices, read_each};
use crate::kernel::softmax;
use crate::model::{Model, Pass};

/// The fewest images whose statistics are trusted alone, unless they are half of the usual batch.
const SOUND_BATCH: usize = 16;

/// Inputs with no labels. Its rows are their decisions: one for an image or a text, one a word, or two for an answer.
#[derive(Clone, Default)]
pub(crate) struct Batch {
    pub inputs: Vec<Input>,
    /// How many samples came before it.
    pub position: usize,
    /// How many more decisions than samples came before it.
    pub extra_decisions: usize,
    pub seed: u64,
    /// How much BatchNorm's stored statistics count at least, in a batch that is too short for its own.
    pub least_stored: f32,
    /// Each row's place in the stream, where they were gathered from several batches.
    places: Vec<usize>,
    /// Which of the inputs' decisions are its rows, where not all are.
    picked: Option<Vec<usize>>,
    /// The source features, by share of stored statistics. The frozen model, STAF's anchor and every method that adapts
    /// only the head need these same features, so they are computed once.
    source_features: RefCell<Vec<(f32, Tensor<2>)>>,
    deferred: RefCell<DeferredReadBack>,
    /// The frozen model's logits and last hidden values, once thrift has read them back.
    pub source_rows: OnceCell<Rows>,
}

/// Tells a batch from every other whose pass may be held.
#[derive(PartialEq)]
pub(crate) struct BatchKey {
    position: usize,
    rows: usize,
    is_gathered: bool,
}

/// One decision, as a method keeps it for later.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Subject {
    Whole(Input),
    /// A sentence or a passage, with the decision's place among its own.
    Within(Input, usize),
}

impl Subject {
    pub fn new(input: Input, decision: usize) -> Self {
        if matches!(input, Input::Image(_) | Input::Text(_)) {
            Self::Whole(input)
        } else {
            Self::Within(input, decision)
        }
    }

    pub fn input(&self) -> &Input {
        let (Self::Whole(input) | Self::Within(input, _)) = self;
        input
    }
}

/// A matrix on the host, row by row.
pub(crate) type Rows = Vec<Vec<f32>>;

/// Matrices that travel to the host with the method's own, which saves a wait for the device.
#[derive(Clone, Default)]
struct DeferredReadBack {
    waiting: Vec<Tensor<2>>,
    arrived: Vec<Rows>,
}

impl Batch {
    pub fn new(inputs: Vec<Input>, position: usize, seed: u64) -> Self {
        Self { inputs, position, seed, ..Self::default() }
    }

    /// Makes one batch of decisions from these places of the stream.
    pub fn gathered(subjects: Vec<Subject>, places: Vec<usize>, seed: u64) -> Self {
        let start = Self::new(Vec::new(), places.first().copied().unwrap_or(0), seed);
        Self { places, ..start.with(subjects) }
    }

    pub fn key(&self) -> BatchKey {
        BatchKey { position: self.position, rows: self.len(), is_gathered: !self.places.is_empty() }
    }

    /// Says how many decisions came before it, where that is not one a sample.
    pub fn after(self, decisions: usize) -> Self {
        Self { extra_decisions: decisions.saturating_sub(self.position), ..self }
    }

    /// Says how long a batch usually is. Stored statistics stand in for the images that a very short one lacks,
    /// as in Schneider et al. (2020), since one image that is normalised alone always gets the same class.
    pub fn among_batches_of(self, usual: usize) -> Self {
        let sound = usual.div_ceil(2).clamp(2, SOUND_BATCH).min(usual);
        let share = self.inputs.len() as f32 / sound as f32;
        Self { least_stored: (1.0 - share).max(0.0), ..self }
    }

    /// Returns how many decisions came before this row.
    pub fn place_in_stream(&self, row: usize) -> usize {
        self.places.get(row).copied().unwrap_or(self.position + self.extra_decisions + row)
    }

    pub fn len(&self) -> usize {
        self.picked.as_ref().map_or_else(|| self.inputs.iter().map(Input::decisions).sum(), Vec::len)
    }

    /// Returns the place of a row's input, and of the row among that input's decisions.
    pub fn locate(&self, row: usize) -> (usize, usize) {
        let (mut place, mut rest) = (0, self.picked.as_ref().map_or(row, |picked| picked[row]));
        while rest >= self.inputs[place].decisions() {
            rest -= self.inputs[place].decisions();
            place += 1;
        }
        (place, rest)
    }

    pub fn subject(&self, row: usize) -> Subject {
        let (place, within) = self.locate(row);
        Subject::new(self.inputs[place].clone(), within)
    }

    /// Returns the row of one of its own decisions.
    pub fn row_at(&self, id: QueryId) -> usize {
        id as usize - self.place_in_stream(0)
    }

    /// Returns the row of the decision that has this id and this input, if it is in this batch.
    pub fn row_of(&self, id: QueryId, input: &Input) -> Option<usize> {
        let row = (id as usize).checked_sub(self.place_in_stream(0))?;
        (row < self.len() && self.inputs[self.locate(row).0] == *input).then_some(row)
    }

    /// Makes a batch of other decisions, at the same point of the stream. Those of one sentence share its pass.
    pub fn with(&self, subjects: impl IntoIterator<Item = Subject>) -> Self {
        let (mut inputs, mut starts, mut picked) = (Vec::<Input>::new(), vec![0], Vec::new());
        for subject in subjects {
            let (known, input, within) = match subject {
                Subject::Whole(input) => (None, input, 0),
                Subject::Within(input, within) => {
                    (inputs.iter().rposition(|known| *known == input), input, within)
                }
            };
            let place = known.unwrap_or_else(|| {
                starts.push(starts[inputs.len()] + input.decisions());
                inputs.push(input);
                inputs.len() - 1
            });
            picked.push(starts[place] + within);
        }
        let is_all = picked.iter().copied().eq(0..starts[inputs.len()]);
        Self { picked: (!is_all).then_some(picked), ..self.with_inputs(inputs) }
    }

    /// Makes a batch of other whole inputs, at the same point of the stream.
    pub fn with_inputs(&self, inputs: Vec<Input>) -> Self {
        let Self { extra_decisions, least_stored, .. } = *self;
        Self { extra_decisions, least_stored, ..Self::new(inputs, self.position, self.seed) }
    }

    /// Returns the images in these rows. A batch of text has none.
    pub fn pictures(&self, rows: impl IntoIterator<Item = usize>) -> Vec<Picture> {
        rows.into_iter().filter_map(|row| Picture::of(&self.inputs[row])).collect()
    }

    /// Sends these matrices along with the next [`Self::read`].
    pub fn defer_read_back(&self, waiting: Vec<Tensor<2>>) {
        self.deferred.replace(DeferredReadBack { waiting, arrived: Vec::new() });
    }

    /// Returns the deferred matrices.
    pub async fn take_deferred(&self) -> Result<Vec<Rows>> {
        self.read(Vec::new()).await?;
        Ok(self.deferred.take().arrived)
    }

    /// Reads matrices back, with one wait for the device.
    pub async fn read(&self, mut matrices: Vec<Tensor<2>>) -> Result<Vec<Rows>> {
        let own = matrices.len();
        matrices.append(&mut self.deferred.borrow_mut().waiting);
        if matrices.is_empty() {
            return Ok(Vec::new());
        }
        let widths: Vec<usize> = matrices.iter().map(|matrix| matrix.dims()[1]).collect();
        let values =
            read_each(matrices.into_iter().map(|matrix| matrix.without_autodiff().flatten(0, 1)).collect())
                .await?;
        let rows =
            |(values, width): (Vec<f32>, usize)| values.chunks_exact(width).map(<[f32]>::to_vec).collect();
        let mut all: Vec<Rows> = values.into_iter().zip(widths).map(rows).collect();
        self.deferred.borrow_mut().arrived.extend(all.drain(own..));
        Ok(all)
    }

    /// Reads the probabilities back, a row a decision.
    pub async fn probabilities(&self, logits: Tensor<2>) -> Result<Rows> {
        Ok(self.read(vec![softmax(logits)]).await?.remove(0))
    }

    pub fn generator(&self, purpose: Purpose) -> Generator {
        self.generator_at(purpose, self.position)
    }

    pub fn generator_at(&self, purpose: Purpose, key: usize) -> Generator {
        generator(self.seed, purpose, key)
    }

    /// Returns the features, `[rows, features]`.
    pub(super) fn encode(&self, model: &Model, pass: &mut Pass) -> Result<Tensor<2>> {
        let features = model.network.encode(pass, &self.inputs)?;
        Ok(match &self.picked {
            Some(picked) => features.select(0, indices(picked.iter().copied(), model.device())),
            None => features,
        })
    }

    pub(super) fn source_features(&self, model: &Model, stored_share: f32) -> Result<Tensor<2>> {
        let mut known = self.source_features.borrow_mut();
        if let Some((_, features)) = known.iter().find(|(share, _)| *share == stored_share) {
            return Ok(features.clone());
        }
        let features = self.encode(model, &mut Pass::new(&model.source, stored_share))?;
        known.push((stored_share, features.clone()));
        Ok(features)
    }
}

//! A classifier with fewer classes than it was trained on.

use std::rc::Rc;

use burn::tensor::Tensor;
use driftwise_protocol::Task;
use sha2::{Digest, Sha256};

use super::{Checkpoint, Layout, Model, ParamId, Role, Weights};
use crate::compute::{floats, indices};
use crate::{Error, Result};

impl Model {
    /// Returns the model with only these classes, which are numbered anew in ascending order. Its output layer
    /// loses the other rows, so its snapshots do not fit the whole model.
    pub fn limited_to(mut self, classes: &[usize]) -> Result<Self> {
        let kept = self.checked(classes)?;
        if kept.len() == self.classes.len() {
            return Ok(self);
        }
        let mut layout = Layout::clone(&self.layout);
        for id in self.output_layer() {
            let (param, all) = (&mut layout.params[id.0], self.classes.len());
            let width = param.len() / all;
            let rows = self.source.flat(id).reshape([all, width]);
            let rows = rows.select(0, indices(kept.iter().copied(), self.device()));
            self.source.set(id, rows.reshape([kept.len() * width]));
            param.shape[0] = kept.len();
        }
        self.layout = Rc::new(layout);
        self.fingerprint = format!("{:x}", Sha256::digest(format!("{}{kept:?}", self.fingerprint)));
        self.classes = kept.iter().map(|class| self.classes[*class].clone()).collect();
        Ok(self)
    }

    /// Does the same to weights that were read back from this model.
    #[doc(hidden)]
    pub fn limit_checkpoint(&self, checkpoint: &mut Checkpoint, classes: &[usize]) -> Result<()> {
        let kept = self.checked(classes)?;
        for id in self.output_layer() {
            if let Some(array) = checkpoint.tensors.get_mut(&self.layout.get(id).name) {
                let rows: Vec<_> = array.values.chunks(array.values.len() / self.classes.len()).collect();
                array.values = kept.iter().flat_map(|class| rows[*class]).copied().collect();
                array.shape[0] = kept.len();
            }
        }
        Ok(())
    }

    /// Returns the model with these classes ruled out. Its snapshots still fit the whole model.
    pub(crate) fn without_classes(mut self, absent: &[usize]) -> Self {
        const RULED_OUT: f32 = -50.0;
        if let Some(bias) = self.output_layer().pop().filter(|_| !absent.is_empty()) {
            let classes = self.classes.len();
            let shifts = (0..classes).map(|class| if absent.contains(&class) { RULED_OUT } else { 0.0 });
            let shifts = floats(shifts.collect(), [classes], self.device());
            self.source.set(bias, self.source.flat(bias) + shifts);
        }
        self
    }

    /// Returns the matrix and the bias of the output layer, which is the last part of any head.
    pub(crate) fn output_layer(&self) -> Vec<ParamId> {
        let mut head = self.layout.select(|role| role == Role::Head);
        head.split_off(head.len().saturating_sub(2))
    }

    /// Returns the output layer's matrix, `[classes, features]`, and its bias in these weights.
    pub(crate) fn output_weights(&self, weights: &Weights) -> (Tensor<2>, Tensor<1>) {
        let (ids, classes) = (self.output_layer(), self.classes.len());
        let shape = [classes, self.layout.get(ids[0]).len() / classes];
        (weights.flat(ids[0]).reshape(shape), weights.flat(ids[1]))
    }

    fn checked(&self, classes: &[usize]) -> Result<Vec<usize>> {
        let kept = Vec::from_iter(std::collections::BTreeSet::from_iter(classes.iter().copied()));
        let refusal = match kept[..] {
            _ if self.task() != Task::Classification => {
                "only a classifier can be limited to some classes".into()
            }
            [.., last] if last >= self.classes.len() => format!("the model has no class {last}"),
            [] | [_] => "a model needs two classes or more".into(),
            _ => return Ok(kept),
        };
        Err(Error::Usage(refusal))
    }
}

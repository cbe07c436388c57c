//! What a method sees of the stream: inputs and their position, and no labels.

use std::cell::RefCell;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use driftwise_protocol::Input;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::read_rows;
use crate::model::{Model, Pass};
use crate::picture::Picture;
use crate::random::{Generator, Purpose, generator};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub inputs: Vec<Input>,
    /// How many samples came before it.
    pub position: usize,
    seed: u64,
    /// By share of stored statistics. The frozen model, STAF's anchor and every method that adapts
    /// only the head need these same features, so they are computed once.
    #[serde(skip)]
    source_features: RefCell<Vec<(f32, Tensor<2>)>>,
    #[serde(skip)]
    rider: RefCell<Option<Rider>>,
}

/// Logits that travel to the host with the method's own, which saves a wait for the device.
#[derive(Clone)]
enum Rider {
    Waiting(Box<Tensor<2>>),
    Arrived(Vec<Vec<f32>>),
}

impl Batch {
    pub fn new(inputs: Vec<Input>, position: usize, seed: u64) -> Self {
        Self { inputs, position, seed, source_features: RefCell::default(), rider: RefCell::default() }
    }

    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    /// Other inputs, at the same point of the stream.
    pub fn with<'a>(&self, inputs: impl IntoIterator<Item = &'a Input>) -> Self {
        Self::new(inputs.into_iter().cloned().collect(), self.position, self.seed)
    }

    /// The images in these rows. A batch of text has none.
    pub fn pictures(&self, rows: impl IntoIterator<Item = usize>) -> Vec<Picture> {
        let picture =
            |row: usize| if let Input::Image(image) = &self.inputs[row] { Some(image.into()) } else { None };
        rows.into_iter().filter_map(picture).collect()
    }

    /// Sends these logits along with the next [`Self::probabilities`].
    pub fn add_rider(&self, logits: Tensor<2>) {
        self.rider.replace(Some(Rider::Waiting(Box::new(logits))));
    }

    /// The probabilities of the logits that were added, if any were.
    pub async fn take_rider(&self) -> Result<Option<Vec<Vec<f32>>>> {
        Ok(match self.rider.take() {
            Some(Rider::Waiting(logits)) => Some(self.probabilities(*logits).await?),
            Some(Rider::Arrived(probabilities)) => Some(probabilities),
            None => None,
        })
    }

    /// On the host, a row a decision.
    pub async fn probabilities(&self, logits: Tensor<2>) -> Result<Vec<Vec<f32>>> {
        let rider = self.rider.borrow().clone();
        let Some(Rider::Waiting(rider)) = rider else {
            return read_rows(softmax(logits, 1)).await;
        };
        let [rows, _] = logits.dims();
        let mut both = read_rows(softmax(Tensor::cat(vec![logits, *rider], 0), 1)).await?;
        self.rider.replace(Some(Rider::Arrived(both.split_off(rows))));
        Ok(both)
    }

    pub fn generator(&self, purpose: Purpose) -> Generator {
        generator(self.seed, purpose, self.position)
    }

    pub(super) fn source_features(&self, model: &Model, stored_share: f32) -> Result<Tensor<2>> {
        let mut known = self.source_features.borrow_mut();
        if let Some((_, features)) = known.iter().find(|(share, _)| *share == stored_share) {
            return Ok(features.clone());
        }
        let features = model.network.encode(&mut Pass::new(&model.source, stored_share), &self.inputs)?;
        known.push((stored_share, features.clone()));
        Ok(features)
    }
}

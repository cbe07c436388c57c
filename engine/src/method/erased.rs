//! Any method with its state, behind one type.

use std::pin::Pin;

use driftwise_data::container::{decode, encode};
use driftwise_protocol::{Input, Settings};
use serde::de::DeserializeOwned;

use super::{Method, PredictStep, Prediction, Traits, UpdateStep};
use crate::correction::{Example, HeldOut, Reading, Taught};
use crate::learner::{Batch, Buffer, Learner};
use crate::model::Weights;
use crate::{Error, Result};

type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// [`Method`] describes these functions.
pub(crate) trait AnyMethod {
    fn predict<'a>(&'a mut self, step: PredictStep<'a>) -> Pending<'a, Prediction>;
    fn update<'a>(&'a mut self, step: UpdateStep<'a>) -> Pending<'a, ()>;
    fn revisit<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        readings: &'a [Reading],
    ) -> Pending<'a, Vec<Vec<f32>>>;
    fn forget(&mut self, learner: &Learner, id: u64) -> bool;
    fn examine<'a>(&'a mut self, learner: &'a mut Learner, batch: &'a Batch) -> Pending<'a, Vec<Reading>>;
    fn teach(&mut self, learner: &Learner, examples: Vec<Example>) -> Result<Vec<HeldOut>>;
    fn taught(&self) -> Option<&Taught>;
    fn learns_from_audits(&self) -> bool;
    fn buffers(&self) -> Vec<(&'static str, &Buffer)>;
    fn attach(&self, learner: &mut Learner) -> Result<()>;
    fn reset(&mut self);
    fn prepare(&self, learner: &Learner, input: Input) -> Result<Input>;
    fn weights(&self, learner: &mut Learner) -> Result<Weights>;
    fn traits(&self, classes: usize) -> Traits;
    /// Takes new settings, and keeps the state.
    fn reconfigure(&mut self, settings: &Settings) -> Result<()>;
    /// Encodes the state, less its buffers.
    fn save(&self) -> Result<Vec<u8>>;
    fn load(&mut self, state: &[u8]) -> Result<()>;
}

pub(super) fn typed<T: DeserializeOwned>(settings: &Settings) -> Result<T> {
    serde_json::from_value(settings.clone().into_iter().collect())
        .map_err(|error| Error::Usage(format!("the settings do not fit the method: {error}")))
}

pub(super) struct WithState<M: Method>(M, M::State);

impl<M: Method> WithState<M> {
    pub fn start(settings: &Settings) -> Result<Box<dyn AnyMethod>> {
        typed(settings).map(Self::of)
    }

    pub fn of(method: M) -> Box<dyn AnyMethod> {
        Box::new(Self(method, Default::default()))
    }
}

impl<M: Method> AnyMethod for WithState<M> {
    fn predict<'a>(&'a mut self, step: PredictStep<'a>) -> Pending<'a, Prediction> {
        Box::pin(self.0.predict(&mut self.1, step))
    }

    fn update<'a>(&'a mut self, step: UpdateStep<'a>) -> Pending<'a, ()> {
        Box::pin(self.0.update(&mut self.1, step))
    }

    fn revisit<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        readings: &'a [Reading],
    ) -> Pending<'a, Vec<Vec<f32>>> {
        Box::pin(self.0.revisit(&mut self.1, learner, batch, readings))
    }

    fn forget(&mut self, learner: &Learner, id: u64) -> bool {
        self.0.forget(&mut self.1, learner, id)
    }

    fn examine<'a>(&'a mut self, learner: &'a mut Learner, batch: &'a Batch) -> Pending<'a, Vec<Reading>> {
        Box::pin(self.0.examine(&mut self.1, learner, batch))
    }

    fn teach(&mut self, learner: &Learner, examples: Vec<Example>) -> Result<Vec<HeldOut>> {
        self.0.teach(&mut self.1, learner, examples)
    }

    fn taught(&self) -> Option<&Taught> {
        M::taught(&self.1)
    }

    fn learns_from_audits(&self) -> bool {
        M::LEARNS_FROM_AUDITS
    }

    fn buffers(&self) -> Vec<(&'static str, &Buffer)> {
        M::buffers(&self.1)
    }

    fn attach(&self, learner: &mut Learner) -> Result<()> {
        M::attach(&self.1, learner)
    }

    fn reset(&mut self) {
        M::reset(&mut self.1);
    }

    fn prepare(&self, learner: &Learner, input: Input) -> Result<Input> {
        self.0.prepare(&self.1, learner, input)
    }

    fn weights(&self, learner: &mut Learner) -> Result<Weights> {
        self.0.weights(&self.1, learner)
    }

    fn traits(&self, classes: usize) -> Traits {
        self.0.traits(classes)
    }

    fn reconfigure(&mut self, settings: &Settings) -> Result<()> {
        typed(settings).map(|method| self.0.reconfigure(method))
    }

    fn save(&self) -> Result<Vec<u8>> {
        encode(&self.1)
    }

    fn load(&mut self, state: &[u8]) -> Result<()> {
        decode(state).map(|state| self.1 = state)
    }
}

//! Any method with its state, behind one type.

use std::pin::Pin;

use driftwise_protocol::Input;

use super::{Method, Prediction, Turn};
use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Batch, Learner};
use crate::model::Weights;

type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

pub(crate) trait Running {
    fn predict<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        turn: Turn<'a>,
    ) -> Pending<'a, Prediction>;
    fn learn<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        feedback: Feedback,
    ) -> Pending<'a, ()>;
    fn prepare(&self, learner: &Learner, input: Input) -> Result<Input>;
    fn weights(&self, learner: &mut Learner) -> Result<Weights>;
    fn beyond_weights(&self) -> Option<String>;
    fn balances(&self) -> bool;
    fn note(&self, classes: usize) -> Option<String>;
    fn reset(&mut self);
    fn save(&self) -> Result<Vec<u8>>;
    fn load(&mut self, saved: &[u8]) -> Result<()>;
}

pub(super) struct WithState<M: Method> {
    pub method: M,
    pub state: M::State,
}

impl<M: Method> Running for WithState<M> {
    fn predict<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        turn: Turn<'a>,
    ) -> Pending<'a, Prediction> {
        Box::pin(self.method.predict(&mut self.state, learner, batch, turn))
    }

    fn learn<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        mut feedback: Feedback,
    ) -> Pending<'a, ()> {
        feedback.answers.retain(|answer| M::LEARNS_FROM_CHECKS || answer.check.is_none());
        Box::pin(async move {
            if feedback.late && feedback.answers.is_empty() {
                return Ok(());
            }
            self.method.learn(&mut self.state, learner, batch, &feedback).await
        })
    }

    fn prepare(&self, learner: &Learner, input: Input) -> Result<Input> {
        self.method.prepare(&self.state, learner, input)
    }

    fn weights(&self, learner: &mut Learner) -> Result<Weights> {
        self.method.weights(&self.state, learner)
    }

    fn beyond_weights(&self) -> Option<String> {
        self.method.beyond_weights()
    }

    fn balances(&self) -> bool {
        self.method.balances()
    }

    fn note(&self, classes: usize) -> Option<String> {
        self.method.note(classes)
    }

    fn reset(&mut self) {
        M::reset(&mut self.state);
    }

    fn save(&self) -> Result<Vec<u8>> {
        driftwise_data::container::encode(&self.state)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.state = driftwise_data::container::decode(saved)?;
        Ok(())
    }
}

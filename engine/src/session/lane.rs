//! A method together with its own copy of the weights.

use driftwise_protocol::MethodChoice;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::feedback::Feedback;
use crate::learner::{Adaptation, Batch, Learner, SavedLearner};
use crate::method::{self, Prediction, Running, Turn};
use crate::model::Model;

pub(super) struct Lane {
    pub choice: MethodChoice,
    pub asks: bool,
    pub learner: Learner,
    adaptation: Adaptation,
    method: Box<dyn Running>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedLane {
    choice: MethodChoice,
    learner: SavedLearner,
    #[serde(with = "serde_bytes")]
    method: Vec<u8>,
}

impl Lane {
    pub fn new(model: &Model, choice: &MethodChoice) -> Result<Self> {
        let method::Started { choice, asks, adaptation, running } = method::start(choice, model.modality())?;
        Ok(Self { choice, asks, learner: Learner::new(model, adaptation)?, adaptation, method: running })
    }

    pub async fn predict(&mut self, batch: &Batch, turn: Turn) -> Result<Prediction> {
        self.method.predict(&mut self.learner, batch, turn).await
    }

    pub async fn learn(&mut self, batch: &Batch, feedback: &Feedback) -> Result<()> {
        self.method.learn(&mut self.learner, batch, feedback).await
    }

    pub fn note(&self) -> Option<String> {
        self.method.note(self.learner.model().classes().len())
    }

    pub fn reset(&mut self) {
        self.learner.reset();
        self.method.reset();
    }

    /// Takes another lane's method and settings. Says whether what was learned could be kept.
    pub fn become_like(&mut self, mut next: Self) -> Result<bool> {
        let kept = next.choice.name == self.choice.name && self.learner.retune(next.adaptation);
        if kept {
            next.method.load(&self.method.save()?)?;
            std::mem::swap(&mut next.learner, &mut self.learner);
        }
        *self = next;
        Ok(kept)
    }

    pub async fn save(&self) -> Result<SavedLane> {
        Ok(SavedLane {
            choice: self.choice.clone(),
            learner: self.learner.save().await?,
            method: self.method.save()?,
        })
    }

    pub fn load(model: &Model, saved: SavedLane) -> Result<Self> {
        let mut lane = Self::new(model, &saved.choice)?;
        lane.learner.load(saved.learner)?;
        lane.method.load(&saved.method)?;
        Ok(lane)
    }
}

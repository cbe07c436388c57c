//! A method together with its own copy of the weights.

use driftwise_protocol::{Input, MethodChoice};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::feedback::{Budget, Feedback};
use crate::learner::{Adaptation, Batch, Learner, SavedLearner};
use crate::method::{self, Audience, Prediction, Running, Situation, Turn};
use crate::model::{Model, Weights};

pub(super) struct Lane {
    pub choice: MethodChoice,
    pub asks: bool,
    pub budget: Budget,
    pub needs_clean_data: bool,
    pub usual_batch: usize,
    pub learner: Learner,
    /// Whether BatchNorm uses any of a batch's own statistics.
    pub follows_batch: bool,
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
    pub fn new(model: &Model, choice: &MethodChoice, audience: Audience) -> Result<Self> {
        let method::Started { choice, asks, budget, needs_clean_data, batch, adaptation, running } =
            method::start(choice, Situation::new(model, audience))?;
        let learner = Learner::new(model, adaptation)?;
        Ok(Self {
            choice,
            asks,
            budget,
            needs_clean_data,
            usual_batch: batch,
            learner,
            follows_batch: adaptation.stored_stats < 1.0 && model.has_batch_norm(),
            method: running,
        })
    }

    pub fn adaptation(&self) -> Adaptation {
        self.learner.adaptation()
    }

    pub async fn predict(&mut self, batch: &Batch, turn: Turn<'_>) -> Result<Prediction> {
        self.learner.meet(batch);
        self.method.predict(&mut self.learner, batch, turn).await
    }

    pub async fn learn(&mut self, batch: &Batch, feedback: Feedback) -> Result<()> {
        self.learner.meet(batch);
        self.method.learn(&mut self.learner, batch, feedback).await
    }

    pub fn prepare(&self, input: Input) -> Result<Input> {
        self.method.prepare(&self.learner, input)
    }

    pub fn balances(&self) -> bool {
        self.method.balances()
    }

    /// The weights that predict, under the statistics of these latest inputs, and a note on what they leave out.
    pub fn settle(&mut self, recent: &Batch) -> Result<(Weights, Option<String>)> {
        let weights = self.method.weights(&mut self.learner)?;
        self.learner.meet(recent);
        let weights = if self.follows_batch { self.learner.settled(weights, recent)? } else { weights };
        let note = self.method.beyond_weights().map(|parts| {
            format!(
                "Weights can't hold all that `{}` predicts with: they lack {parts}. So they may score otherwise \
                 than the run did.",
                self.choice.name
            )
        });
        Ok((weights, note))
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
        let kept = next.choice.name == self.choice.name && self.learner.retune(next.adaptation());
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
        let mut lane = Self::new(model, &saved.choice, Audience::Simulated)?;
        lane.learner = lane.learner.loaded(saved.learner)?;
        lane.method.load(&saved.method)?;
        Ok(lane)
    }
}

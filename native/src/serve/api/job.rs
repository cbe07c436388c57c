//! What the handlers ask of the engine's thread, and what it gives back.

use driftwise_engine::{Config, GuardReport, Input};
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use utoipa::ToSchema;

use super::question::Question;
use super::reference::ReferenceStatus;
use crate::serve::Refusal;

type Responder<T> = oneshot::Sender<Result<T, Refusal>>;

pub(super) enum Job {
    Predict(Waiting),
    /// The database has a new answer.
    Wake,
    /// Keeps a snapshot, and gives its id.
    Keep(Responder<u64>),
    /// Goes back to this snapshot, or to the original model. Gives the id under which the replaced model is kept.
    RollBack(Option<Vec<u8>>, Responder<u64>),
    Stop,
}

/// At most a batch of one request's inputs.
pub(super) struct Waiting {
    pub inputs: Vec<Input>,
    pub reply: Responder<Vec<Prediction>>,
    pub _places: Option<OwnedSemaphorePermit>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Prediction {
    /// Never used twice, also after a restart.
    pub id: u64,
    pub label: String,
    /// The label's index.
    pub class: usize,
    pub confidence: f32,
    /// By index.
    pub probabilities: Vec<f32>,
    /// Null unless the model wants an answer about this input.
    pub question: Option<Question>,
}

/// What the engine reports after each step.
#[derive(Clone, Default, Serialize, ToSchema)]
pub(super) struct Progress {
    pub device: String,
    /// The model, the method and its settings, as in `driftwise run --json`.
    #[schema(value_type = Object)]
    pub config: Config,
    /// Inputs that the current model has predicted. A roll-back takes this back too.
    pub predictions: usize,
    /// Batches since the service started.
    pub batches: u64,
    /// How many of the answers the engine has been through, less those that it missed.
    pub answers_learned: u64,
    /// Answers that the model has not learned from and that are no longer kept, as after an older snapshot is put back.
    pub answers_missed: u64,
    /// Accuracy by the random audits, and alerts, as in `driftwise run --json`. Null where `guard` is 0.
    #[schema(value_type = Option<Object>)]
    pub guard: Option<GuardReport>,
    /// The latest test against `--reference`. Null without that flag.
    pub reference: Option<ReferenceStatus>,
    pub notes: Vec<String>,
}

impl Progress {
    /// Returns the last turn that the engine has been through.
    pub fn turn(&self) -> u64 {
        self.answers_learned + self.answers_missed
    }
}

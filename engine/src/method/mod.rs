//! The adaptation methods. To add one, write its file and add it to [`METHODS`].

mod bitta;
mod cotta;
mod describe;
mod deyo;
mod eata;
mod eta;
mod ln;
mod norm;
mod oal;
pub(crate) mod outside;
mod pl;
mod rdumb;
mod roid;
mod running;
mod sar;
mod settings;
mod simatta;
mod source;
mod staf;
mod start;
mod tent;
mod thrift;
mod uitta;

use burn::tensor::Tensor;
use driftwise_protocol::{Gate, Input, MethodInfo, Settings, StafTrace, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use running::Running;
pub(crate) use settings::{Audience, Situation};
pub(crate) use start::{Started, start};

use crate::feedback::{Ask, Feedback};
use crate::learner::{Batch, Learner};
use crate::model::Weights;
use crate::{Error, Result};
use running::WithState;

const METHODS: &[Entry] = &[
    entry::<source::Source>(),
    entry::<norm::Norm>(),
    entry::<ln::LayerNorm>(),
    entry::<pl::PseudoLabel>(),
    entry::<tent::Tent>(),
    entry::<thrift::Thrift>(),
    entry::<uitta::Uitta>(),
    entry::<staf::Staf>(),
    entry::<eta::Eta>(),
    entry::<eata::Eata>(),
    entry::<rdumb::RDumb>(),
    entry::<sar::Sar>(),
    entry::<cotta::Cotta>(),
    entry::<roid::Roid>(),
    entry::<deyo::Deyo>(),
    entry::<oal::Oal>(),
    entry::<bitta::Bitta>(),
    entry::<simatta::SimAtta>(),
];

/// The name of the method for a config that names none.
pub(crate) fn usual(task: Task) -> &'static str {
    if task == Task::Classification { "thrift" } else { "uitta" }
}

/// A method is its settings. What it remembers between batches is its `State`, which the session
/// resets and saves along with the weights.
trait Method: DeserializeOwned + 'static {
    type State: Default + Serialize + DeserializeOwned;

    /// Whether it also takes the answers to the guard's checks, which it did not ask for.
    const LEARNS_FROM_CHECKS: bool = false;

    /// Whether it does nothing on a model with no BatchNorm.
    const NEEDS_BATCH_NORM: bool = false;

    /// Whether it is of use with no answers, so that its budget defaults to 0 where nobody can give any.
    const DOES_WITHOUT_ANSWERS: bool = false;

    fn info() -> MethodInfo;

    /// Makes the scored prediction, and says what to ask about. By default that is the pass that
    /// the first step reuses, and nothing is asked.
    async fn predict(
        &self,
        _state: &mut Self::State,
        learner: &mut Learner,
        batch: &Batch,
        _turn: Turn<'_>,
    ) -> Result<Prediction> {
        Prediction::of(batch, learner.predict(batch)?).await
    }

    /// Called once after each prediction, and again for a batch whenever late answers about it arrive.
    /// The guard may have reset `state` since the prediction.
    async fn learn(
        &self,
        _state: &mut Self::State,
        _learner: &mut Learner,
        _batch: &Batch,
        _feedback: &Feedback,
    ) -> Result<()> {
        Ok(())
    }

    /// What the model reads in place of an input from outside the stream.
    fn prepare(&self, _: &Self::State, _: &Learner, input: Input) -> Result<Input> {
        Ok(input)
    }

    /// The weights that predict. The default is those that learn.
    fn weights(&self, _: &Self::State, learner: &mut Learner) -> Result<Weights> {
        Ok(learner.weights().clone())
    }

    /// What goes into its predictions besides those weights, in words.
    fn beyond_weights(&self) -> Option<String> {
        None
    }

    /// Whether it aims at balanced accuracy, and so should be judged by that.
    fn balances(&self) -> bool {
        false
    }

    fn reset(state: &mut Self::State) {
        *state = Self::State::default();
    }

    /// What a reader of the results should know about these settings.
    fn note(&self, _classes: usize) -> Option<String> {
        None
    }
}

/// What a method may know of the session around a batch.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'a> {
    /// The most questions that the budget allows and the user can take now.
    pub capacity: usize,
    /// How many samples the current domain has.
    pub domain_size: usize,
    /// Whether to show the working.
    pub explain: bool,
    /// Gives up to so many clean samples, in batches.
    pub clean: &'a dyn Fn(usize) -> Result<Vec<Batch>>,
}

#[derive(Default)]
pub(crate) struct Prediction {
    /// A row a decision.
    pub probabilities: Vec<Vec<f32>>,
    pub asks: Vec<Ask>,
    pub gate: Option<Gate>,
    pub staf: Option<StafTrace>,
}

impl Prediction {
    pub async fn of(batch: &Batch, logits: Tensor<2>) -> Result<Self> {
        Ok(Self { probabilities: batch.probabilities(logits).await?, ..Self::default() })
    }
}

#[derive(Clone, Copy)]
struct Entry {
    needs_batch_norm: bool,
    does_without_answers: bool,
    info: fn() -> MethodInfo,
    start: fn(&Settings) -> Result<Box<dyn Running>>,
}

const fn entry<M: Method>() -> Entry {
    Entry {
        needs_batch_norm: M::NEEDS_BATCH_NORM,
        does_without_answers: M::DOES_WITHOUT_ANSWERS,
        info: M::info,
        start: |settings| {
            Ok(Box::new(WithState::<M> { method: typed(settings)?, state: Default::default() }))
        },
    }
}

fn typed<T: DeserializeOwned>(settings: &Settings) -> Result<T> {
    serde_json::from_value(settings.clone().into_iter().collect())
        .map_err(|error| Error::Usage(format!("the settings do not fit the method: {error}")))
}

fn entries() -> impl Iterator<Item = Entry> {
    METHODS.iter().copied().chain(outside::registered())
}

pub(crate) fn catalog() -> Vec<MethodInfo> {
    entries().map(|entry| (entry.info)()).collect()
}

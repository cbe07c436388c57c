//! The adaptation methods. To add one, write its file and add its line to the registry below.

mod describe;
mod erased;
pub(crate) mod outside;
mod paper;
mod registry;
mod resolve;

use burn::tensor::Tensor;
use driftwise_protocol::{Gate, Input, MethodInfo, StafTrace};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use erased::AnyMethod;
use paper::Paper;
pub(crate) use registry::catalog;
pub use resolve::passes;
pub(crate) use resolve::{Resolved, resolve};
pub(crate) use thrift::{BUDGET, GUARD, Head};

use crate::correction::{Example, HeldOut, Reading, Taught};
use crate::feedback::{Ask, Feedback};
use crate::learner::{Batch, Buffer, ForwardMode, Learner};
use crate::model::Weights;
use crate::{Error, Result};

registry::methods! {
    source::Source,
    norm::Norm,
    ln::LayerNorm,
    pl::PseudoLabel,
    tent::Tent,
    thrift::Thrift,
    calibrate::Calibrate,
    finetune::Finetune,
    uitta::Uitta,
    staf::Staf,
    eta::Eta,
    eata::Eata,
    rdumb::RDumb,
    sar::Sar,
    cotta::Cotta,
    roid::Roid,
    deyo::Deyo,
    cmf::Cmf,
    rotta::Rotta,
    lame::Lame,
    t3a::T3a,
    augment::Augment,
    memo::Memo,
    oal::Oal,
    bitta::Bitta,
    simatta::SimAtta,
    eatta::Eatta,
}

/// A method is its typed config. Each field's comment is its help, and its `schemars` range is its validation.
trait Method: DeserializeOwned + 'static {
    /// What it remembers between batches. The adapter resets and stores it with the weights.
    type State: Default + Serialize + DeserializeOwned;

    /// Whether it also takes the answers to the guard's audits, which it did not ask for.
    const LEARNS_FROM_AUDITS: bool = false;

    /// Whether it does nothing on a model with no BatchNorm.
    const NEEDS_BATCH_NORM: bool = false;

    /// Returns its name, defaults and presets.
    fn info() -> MethodInfo;

    /// Makes the scored prediction, and says what to ask about. By default it asks nothing.
    async fn predict(&self, _: &mut Self::State, step: PredictStep<'_>) -> Result<Prediction> {
        Prediction::of(step.batch, step.learner.predict(step.batch)?).await
    }

    /// Learns after each prediction, and again from late annotations. The guard may have reset the state meanwhile.
    async fn update(&self, _: &mut Self::State, _: UpdateStep<'_>) -> Result<()> {
        Ok(())
    }

    /// Returns the probabilities that an earlier batch would get now. It gets back any readings that it gave then.
    async fn revisit(
        &self,
        state: &mut Self::State,
        learner: &mut Learner,
        batch: &Batch,
        _: &[Reading],
    ) -> Result<Vec<Vec<f32>>> {
        let weights = self.weights(state, learner)?;
        learner.run(&weights, ForwardMode::Plain(batch))?.probabilities().await
    }

    /// Takes back what it learned from the annotation with this id. Says false if it can't, as weights have
    /// been trained on it.
    fn forget(&self, _: &mut Self::State, _: &Learner, _id: u64) -> bool {
        false
    }

    /// Returns each row's reading before any teaching, for a method that can be taught away from the stream.
    async fn examine(&self, _: &mut Self::State, _: &mut Learner, _: &Batch) -> Result<Vec<Reading>> {
        Err(unteachable())
    }

    /// Learns examples that it has examined.
    fn teach(&self, _: &mut Self::State, _: &Learner, _: Vec<Example>) -> Result<Vec<HeldOut>> {
        Err(unteachable())
    }

    fn taught(_: &Self::State) -> Option<&Taught> {
        None
    }

    /// Lists the tensors in its state, under the names that snapshots give them.
    fn buffers(_: &Self::State) -> Vec<(&'static str, &Buffer)> {
        Vec::new()
    }

    /// Gives the learner what it needs of a state that was loaded from a snapshot.
    fn attach(_: &Self::State, _: &mut Learner) -> Result<()> {
        Ok(())
    }

    /// Takes new settings.
    fn reconfigure(&mut self, new: Self) {
        *self = new;
    }

    fn reset(state: &mut Self::State) {
        *state = Self::State::default();
    }

    /// Returns what the model reads in place of an input from outside the stream.
    fn prepare(&self, _: &Self::State, _: &Learner, input: Input) -> Result<Input> {
        Ok(input)
    }

    /// Returns the weights that predict. By default they are those that learn.
    fn weights(&self, _: &Self::State, learner: &mut Learner) -> Result<Weights> {
        Ok(learner.weights().clone())
    }

    /// Says what its settings mean to the guard and to a reader, on a model with so many classes.
    fn traits(&self, _classes: usize) -> Traits {
        Traits::default()
    }
}

fn unteachable() -> Error {
    Error::Usage(
        "only thrift learns from a sheet of labels; export this snapshot, and start from that model".into(),
    )
}

pub(crate) struct Traits {
    /// Whether it aims at balanced accuracy, and so should be judged by that.
    pub balances: bool,
    /// What goes into its predictions besides its weights, in words.
    pub beyond_weights: Option<String>,
    /// What a reader of the results should know about these settings.
    pub note: Option<String>,
    /// About how many times it runs a batch forward and backward, for estimates of time.
    pub steps: f64,
    /// About how many more times it runs a batch forward only.
    pub forward_passes: f64,
}

impl Default for Traits {
    fn default() -> Self {
        Self::stepping(1)
    }
}

impl Traits {
    fn stepping(steps: usize) -> Self {
        Self { balances: false, beyond_weights: None, note: None, steps: steps as f64, forward_passes: 0.0 }
    }
}

pub(crate) struct PredictStep<'a> {
    pub learner: &'a mut Learner,
    pub batch: &'a Batch,
    pub context: StepContext<'a>,
}

pub(crate) struct UpdateStep<'a> {
    pub learner: &'a mut Learner,
    pub batch: &'a Batch,
    pub feedback: &'a Feedback,
}

/// What a method may know of its surroundings while it predicts a batch.
#[derive(Clone, Copy)]
pub(crate) struct StepContext<'a> {
    /// The most queries that the budget allows and the user can take now.
    pub capacity: usize,
    /// How many samples the current domain has.
    pub domain_size: usize,
    /// Whether to show the working.
    pub explain: bool,
    /// Returns up to so many clean samples, in batches.
    pub clean: &'a dyn Fn(usize) -> Result<Vec<Batch>>,
}

#[derive(Default)]
pub(crate) struct Prediction {
    /// The probabilities, `[decisions, classes]`.
    pub probabilities: Vec<Vec<f32>>,
    pub asks: Vec<Ask>,
    pub gate: Option<Gate>,
    pub staf: Option<StafTrace>,
    /// What lets the method revisit the batch without the network. Most methods give none.
    pub readings: Vec<Reading>,
    /// What it would have predicted had it never been answered, if it knows that at no cost.
    pub unanswered: Option<Vec<Vec<f32>>>,
}

impl Prediction {
    pub async fn of(batch: &Batch, logits: Tensor<2>) -> Result<Self> {
        Ok(Self { probabilities: batch.probabilities(logits).await?, ..Self::default() })
    }
}

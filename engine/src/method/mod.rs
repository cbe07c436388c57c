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
mod tent;
mod thrift;
mod uitta;

use burn::tensor::Tensor;
use driftwise_protocol::{Gate, Input, MethodChoice, MethodInfo, Settings, StafTrace, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use running::Running;
pub(crate) use settings::Situation;

use crate::feedback::{Ask, Budget, Feedback};
use crate::learner::{Adaptation, Batch, Learner};
use crate::model::Weights;
use crate::{Error, Result, unknown_name};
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

/// A method is its settings. What it remembers between batches is its `State`, which the session
/// resets and saves along with the weights.
trait Method: DeserializeOwned + 'static {
    type State: Default + Serialize + DeserializeOwned;

    /// Whether it also takes the answers to the guard's checks, which it did not ask for.
    const LEARNS_FROM_CHECKS: bool = false;

    /// Whether it does nothing on a model with no BatchNorm.
    const NEEDS_BATCH_NORM: bool = false;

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
    info: fn() -> MethodInfo,
    start: fn(&Settings) -> Result<Box<dyn Running>>,
}

const fn entry<M: Method>() -> Entry {
    Entry {
        needs_batch_norm: M::NEEDS_BATCH_NORM,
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

/// A method that is ready for its first batch.
pub(crate) struct Started {
    /// With every setting filled in.
    pub choice: MethodChoice,
    /// Whether it or its guard does, at these settings.
    pub asks: bool,
    pub budget: Budget,
    pub needs_clean_data: bool,
    /// The batch size that it usually takes here.
    pub batch: usize,
    pub adaptation: Adaptation,
    pub running: Box<dyn Running>,
}

pub(crate) fn start(choice: &MethodChoice, situation: Situation) -> Result<Started> {
    let Situation { modality, task, .. } = situation;
    let infos = catalog();
    let Some((info, entry)) = infos.iter().zip(entries()).find(|(info, _)| info.name == choice.name) else {
        return Err(unknown_name("method", &choice.name, infos.iter().map(|info| &info.name)));
    };
    let fits = |info: &&MethodInfo| info.modalities.contains(&modality) && info.tasks.contains(&task);
    if !fits(&info) {
        let others: Vec<&str> = infos.iter().filter(fits).map(|info| info.name.as_str()).collect();
        let (kind, why) = if !info.modalities.contains(&modality) {
            (modality.noun(), info.summary.as_str())
        } else if info.tasks == [Task::Classification] {
            (task.noun(), "It only classifies whole images and texts.")
        } else {
            (task.noun(), "It compares samples class by class, and each question has classes of its own.")
        };
        return Err(Error::Usage(format!(
            "`{}` can't run on {kind}. {why} Choose one of {}",
            info.name,
            others.join(", ")
        )));
    }
    if entry.needs_batch_norm && !situation.has_batch_norm {
        return Err(Error::Usage(format!("`{}` can't run on a transformer. {}", info.name, info.summary)));
    }
    let settings = settings::resolve(info, situation, &choice.settings)?;
    let budget: Budget = typed(&settings)?;
    if budget.guard > 0.0 && task == Task::Answering {
        return Err(Error::Usage(
            "the guard can't compare two models that each read their own window of a passage; leave out `guard`".into(),
        ));
    }
    Ok(Started {
        asks: budget.share > 0.0 && (info.asks || budget.guard > 0.0),
        budget,
        needs_clean_data: info.needs_clean_data,
        batch: situation.batch(info),
        adaptation: typed(&settings)?,
        running: (entry.start)(&settings)?,
        choice: MethodChoice { name: info.name.clone(), settings },
    })
}

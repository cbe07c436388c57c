//! The adaptation methods. To add one, write its file and add it to [`METHODS`].

mod norm;
mod pl;
mod settings;
mod source;
mod staf;
mod tent;
mod uitta;

use std::pin::Pin;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use driftwise_protocol::{Gate, MethodChoice, MethodInfo, Modality, Settings, StafTrace};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::compute::read_rows;
use crate::feedback::{Ask, Feedback};
use crate::learner::{Adaptation, Batch, Learner};
use crate::{Error, Result, unknown_name};

const METHODS: &[Entry] = &[
    entry::<source::Source>(),
    entry::<norm::Norm>(),
    entry::<pl::PseudoLabel>(),
    entry::<tent::Tent>(),
    entry::<uitta::Uitta>(),
    entry::<staf::Staf>(),
];

/// A method is its settings. What it remembers between batches is its `State`, which the session
/// resets and saves along with the weights.
trait Method: DeserializeOwned + 'static {
    type State: Default + Serialize + DeserializeOwned;

    fn info() -> MethodInfo;

    /// Makes the scored prediction, and says what to ask about.
    async fn predict(
        &self,
        state: &mut Self::State,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn,
    ) -> Result<Prediction>;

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

    /// What a reader of the results should know about these settings.
    fn note(&self, _classes: usize) -> Option<String> {
        None
    }
}

/// What a method may know of the session around a batch.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    /// The most questions that the user can take now.
    pub capacity: usize,
    /// How many samples the current domain has.
    pub domain_size: usize,
    /// Whether to show the working.
    pub explain: bool,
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
    pub async fn from_logits(logits: Tensor<2>) -> Result<Self> {
        Ok(Self { probabilities: read_rows(softmax(logits, 1)).await?, ..Self::default() })
    }
}

type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// Any method with its state, behind one type.
pub(crate) trait Running {
    fn predict<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        turn: Turn,
    ) -> Pending<'a, Prediction>;
    fn learn<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        feedback: &'a Feedback,
    ) -> Pending<'a, ()>;
    fn note(&self, classes: usize) -> Option<String>;
    fn reset(&mut self);
    fn save(&self) -> Result<Vec<u8>>;
    fn load(&mut self, saved: &[u8]) -> Result<()>;
}

struct WithState<M: Method> {
    method: M,
    state: M::State,
}

impl<M: Method> Running for WithState<M> {
    fn predict<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        turn: Turn,
    ) -> Pending<'a, Prediction> {
        Box::pin(self.method.predict(&mut self.state, learner, batch, turn))
    }

    fn learn<'a>(
        &'a mut self,
        learner: &'a mut Learner,
        batch: &'a Batch,
        feedback: &'a Feedback,
    ) -> Pending<'a, ()> {
        Box::pin(self.method.learn(&mut self.state, learner, batch, feedback))
    }

    fn note(&self, classes: usize) -> Option<String> {
        self.method.note(classes)
    }

    fn reset(&mut self) {
        self.state = M::State::default();
    }

    fn save(&self) -> Result<Vec<u8>> {
        crate::envelope::encode(&self.state)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.state = crate::envelope::decode(saved)?;
        Ok(())
    }
}

struct Entry {
    info: fn() -> MethodInfo,
    start: fn(&Settings) -> Result<Box<dyn Running>>,
}

const fn entry<M: Method>() -> Entry {
    Entry {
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

pub(crate) fn catalog() -> Vec<MethodInfo> {
    METHODS.iter().map(|entry| (entry.info)()).collect()
}

/// A method that is ready for its first batch.
pub(crate) struct Started {
    /// With every setting filled in.
    pub choice: MethodChoice,
    pub asks: bool,
    pub adaptation: Adaptation,
    pub running: Box<dyn Running>,
}

pub(crate) fn start(choice: &MethodChoice, modality: Modality) -> Result<Started> {
    let infos = catalog();
    let Some((info, entry)) = infos.iter().zip(METHODS).find(|(info, _)| info.name == choice.name) else {
        return Err(unknown_name("method", &choice.name, infos.iter().map(|info| &info.name)));
    };
    if !info.modalities.contains(&modality) {
        let others: Vec<&str> = infos
            .iter()
            .filter(|info| info.modalities.contains(&modality))
            .map(|info| info.name.as_str())
            .collect();
        return Err(Error::Usage(format!(
            "`{}` can't run on {}. {} Choose one of {}",
            info.name,
            modality.noun(),
            info.summary,
            others.join(", ")
        )));
    }
    let settings = settings::resolve(info, modality, &choice.settings)?;
    Ok(Started {
        asks: info.asks,
        adaptation: typed(&settings)?,
        running: (entry.start)(&settings)?,
        choice: MethodChoice { name: info.name.clone(), settings },
    })
}

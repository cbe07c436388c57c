//! Opens the data and the model that a config names, and starts sessions on them.

mod classes;
mod labels;
mod sample;
mod snapshot;

use std::path::PathBuf;

use anyhow::{Context, Result};
use driftwise_data::shift::CorruptionAssets;
use driftwise_data::{OnBad, ReadOptions};
use driftwise_engine::{Compute, Config, Dataset, Model, Preprocessing, Session};
use driftwise_protocol::Task;

pub use classes::Classes;
pub use labels::predict_into;
pub use sample::Distinct;
pub use snapshot::{Snapshot, restore};

use crate::failure::{refuse, tell};
use crate::store::{ModelParts, OpenData, Store, Wanted, open_model};

/// The name of data that arrives while a session runs: standard input, or a service's requests.
pub const LIVE: &str = "-";

/// A model and the data that fits it. Any number of sessions can share them.
pub struct Inputs {
    pub model: Model,
    pub data: Dataset,
    pub classes: Classes,
    /// The folder that the first cell of each row is a path in, if the data is image files.
    pub photo_root: Option<PathBuf>,
    model_name: String,
    preprocessing: Preprocessing,
    usual_model: &'static str,
    split: Option<String>,
    misfit: String,
}

pub struct Started {
    pub session: Session,
    /// The data as the session has it.
    pub data: Dataset,
    /// What the method looks at first, if that is other data than the stream's.
    pub clean_data: Option<Dataset>,
    corruption_assets: CorruptionAssets,
}

pub fn wanted(config: &Config) -> Wanted<'_> {
    let reading = ReadOptions {
        text_column: config.text_column.as_deref(),
        label_column: config.label_column.as_deref(),
        on_bad: if config.skip_bad { OnBad::Skip } else { OnBad::StopAndAdvise },
        label_map: config.label_map.as_deref(),
        encoding: config.encoding.as_deref(),
        sheet: config.sheet.as_deref(),
        ..ReadOptions::default()
    };
    Wanted { split: config.split.as_deref(), domains: &config.domains, reading, ..Wanted::default() }
}

pub fn load_model(store: &Store, name: &str, compute: &Compute) -> Result<Model> {
    load_inspecting(store, name, &mut Preprocessing::default(), compute, |_| {})
}

fn load_inspecting(
    store: &Store,
    name: &str,
    preprocessing: &mut Preprocessing,
    compute: &Compute,
    inspect: impl FnOnce(&ModelParts),
) -> Result<Model> {
    let parts = open_model(store, name)?.preprocessed(preprocessing).with_context(|| name.to_owned())?;
    inspect(&parts);
    parts.load(compute).with_context(|| name.to_owned())
}

pub fn list_skipped(data: &Dataset) {
    let skipped = data.skipped();
    skipped.rows.iter().for_each(|row| tell(&format!("skipped {row}")));
    if skipped.count > skipped.rows.len() {
        tell(&format!("skipped {} more", skipped.count - skipped.rows.len()));
    }
}

impl Inputs {
    pub fn open(store: &Store, config: &Config, compute: &Compute) -> Result<Self> {
        Self::open_inspecting(store, config, compute, |_| {})
    }

    /// Opens a classifier and its data. The labels are read only if they are wanted, or if they give the classes.
    pub fn open_classifier(
        store: &Store,
        config: &Config,
        compute: &Compute,
        wants_labels: bool,
    ) -> Result<Self> {
        if config.data.as_deref() == Some(LIVE) {
            refuse!("this command reads its data in any order; save it as a file");
        }
        let ignores_labels = !wants_labels && !Classes::come_from_data(config);
        let inputs =
            Self::open_as(store, config, Wanted { ignores_labels, ..wanted(config) }, compute, |_| {})?;
        if inputs.model.task() != Task::Classification {
            refuse!(
                "the model is for {}, and this command takes only classifiers",
                inputs.model.task().noun()
            );
        }
        Ok(inputs)
    }

    /// Opens the inputs, and lets `inspect` see the model before it goes to the device.
    pub fn open_inspecting(
        store: &Store,
        config: &Config,
        compute: &Compute,
        inspect: impl FnOnce(&ModelParts),
    ) -> Result<Self> {
        Self::open_as(store, config, wanted(config), compute, inspect)
    }

    fn open_as(
        store: &Store,
        config: &Config,
        wanted: Wanted,
        compute: &Compute,
        inspect: impl FnOnce(&ModelParts),
    ) -> Result<Self> {
        let data_name = config.data.as_deref().unwrap_or_default();
        let data = OpenData::open(store, data_name, wanted)?;
        let photo_root = data.photo_root();
        let (split, usual_model) = (data.split.clone(), data.usual_model);
        let model_name = config.model.as_deref().unwrap_or(usual_model).to_owned();
        let mut preprocessing = config.preprocessing.clone();
        let model = load_inspecting(store, &model_name, &mut preprocessing, compute, inspect)?;
        let misfit = format!(
            "the model `{model_name}` does not fit the data `{data_name}`; choose another with --model"
        );
        model.check_kind(data.modality(), data.task()).with_context(|| misfit.clone())?;
        // With these, a label that the model lacks is likelier the wrong model than a wrong label.
        let names_classes = data.photos().is_some() || data.task() == Task::Tagging;
        let data = match data.into_dataset(model.classes(), model.image_preprocessing()) {
            Err(error) if names_classes && format!("{error:#}").contains("is not a class") => {
                return Err(error.context(misfit));
            }
            data => data?,
        };
        list_skipped(&data);
        let classes = Classes::of(config, &model, std::slice::from_ref(&data))?;
        let (model, data) =
            (classes.limit_model(model)?, classes.limit_data(data).context(data_name.to_owned())?);
        Ok(Self { model, data, classes, photo_root, model_name, preprocessing, usual_model, split, misfit })
    }

    /// Opens more data for the same model, and gives its folder of image files too. Its labels are numbered as the
    /// whole model's classes.
    pub fn open_other(
        &self,
        store: &Store,
        name: &str,
        wanted: Wanted,
    ) -> Result<(Dataset, Option<PathBuf>)> {
        let data = OpenData::open(store, name, wanted)?;
        let misfit = || format!("the model `{}` does not fit the data `{name}`", self.model_name);
        self.model.check_kind(data.modality(), data.task()).with_context(misfit)?;
        let (root, data) =
            (data.photo_root(), data.into_dataset(&self.classes.all, self.model.image_preprocessing())?);
        list_skipped(&data);
        Ok((data, root))
    }

    /// Limits a whole model that has no data of its own.
    pub fn limited(self, classes: Classes) -> Result<Self> {
        let model = classes.limit_model(self.model)?;
        Ok(Self { data: model.live_data(false)?, model, classes, ..self })
    }

    /// Gives up the data, for samples that are brought as they arrive.
    pub fn into_live(self) -> Result<(Self, Dataset)> {
        Ok((Self { data: self.model.live_data(false)?, split: None, usual_model: "", ..self }, self.data))
    }

    /// Opens a classifier for samples that are brought as they arrive.
    pub fn live(store: &Store, name: &str, config: &Config, compute: &Compute) -> Result<Self> {
        let mut preprocessing = config.preprocessing.clone();
        let model = load_inspecting(store, name, &mut preprocessing, compute, |_| {})?;
        let (data, misfit) = (model.live_data(false)?, format!("the model `{name}` does not fit"));
        let (classes, model_name) = (Classes::of(config, &model, &[])?, name.to_owned());
        let (photo_root, split) = (None, None);
        Self {
            model,
            data,
            classes: classes.clone(),
            photo_root,
            model_name,
            preprocessing,
            usual_model: "",
            split,
            misfit,
        }
        .limited(classes)
    }

    /// Starts a session for `config`, which names these inputs. With a snapshot of its run, it resumes.
    pub fn start(&self, store: &Store, mut config: Config, snapshot: Option<&[u8]>) -> Result<Started> {
        let corruption_assets = store.corruption_assets(&config.shifts, self.data.modality())?;
        let clean_data = self.complete(store, &mut config)?;
        let data = self.data.clone().with_corruption_assets(corruption_assets.clone());
        let (model, data) = (self.model.clone(), clean_data.iter().cloned().fold(data, Dataset::with_clean));
        let session = match snapshot {
            Some(snapshot) => Session::resume(model, data.clone(), snapshot),
            None => Session::new(model, data.clone(), config),
        };
        match session {
            Err(error @ driftwise_engine::Error::Model(_)) => Err(error).context(self.misfit.clone()),
            session => Ok(Started { session: session?, data, clean_data, corruption_assets }),
        }
    }

    /// Enters these inputs in the config. Returns the clean data, if the config's method needs some.
    pub fn complete(&self, store: &Store, config: &mut Config) -> Result<Option<Dataset>> {
        (config.split, config.model) = (self.split.clone(), Some(self.model_name.clone()));
        (config.preprocessing, config.classes) = (self.preprocessing.clone(), self.classes.words());
        let catalog = driftwise_engine::catalog();
        let method = config.method.as_deref().and_then(|name| catalog.method(name));
        let needs_clean_data = method.is_some_and(|method| method.needs_clean_data);
        if needs_clean_data { self.clean_data(store, config) } else { Ok(None) }
    }

    /// Opens the clean data. Unless the config names some, it is the `train` split of the data, or of the
    /// CIFAR that it was made from. Clean data with no such split is left to stand in for itself.
    fn clean_data(&self, store: &Store, config: &mut Config) -> Result<Option<Dataset>> {
        let Self { model, data, usual_model, .. } = self;
        let cifar =
            usual_model.split('-').next().filter(|name| name.starts_with("cifar") && data.is_corrupted());
        let (name, clean) = match (config.clean_data.as_deref().or(cifar), config.data.as_deref()) {
            (Some(name), _) => {
                let clean = OpenData::for_training(store, name, Wanted::default());
                (name, clean.context("the clean data can't be opened; name some with --clean-data")?)
            }
            (None, Some(name)) if !data.is_corrupted() && name != LIVE => {
                let train =
                    Wanted { split: Some("train"), domains: &[], prefers_english: true, ..wanted(config) };
                let Ok(clean) = OpenData::open(store, name, train) else { return Ok(None) };
                (name, clean)
            }
            _ => return Ok(None),
        };
        model
            .check_kind(clean.modality(), clean.task())
            .with_context(|| format!("the clean data `{name}` does not fit"))?;
        config.clean_data = Some(name.to_owned());
        clean.into_dataset(&self.classes.all, model.image_preprocessing()).map(Some)
    }
}

impl Started {
    /// Returns the session, once the texts that it will meet have been through the translators.
    pub async fn translated(self, store: &Store, compute: &Compute) -> Result<Session> {
        let sentences = self.session.sentences_to_translate()?;
        if !sentences.is_empty() {
            self.corruption_assets.round_trips.extend(store.round_trips(sentences, compute).await?);
        }
        Ok(self.session)
    }
}

//! An adapter that is opened as `serve` opens its own, and that takes inputs as a program holds them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::{
    Adapter, Annotation, Config, DeviceChoice, Image, Input, Precision, Predictions, User,
};

use super::parse;
use crate::device::open_for;
use crate::failure::{bad_input, notice, refuse, tell};
use crate::files::Limit;
use crate::flags::{AdapterFlags, MethodFlags, without_stream};
use crate::inputs::{Inputs, LIVE, Snapshot, restore};
use crate::store::Store;

#[derive(clap::Parser)]
#[command(allow_negative_numbers = true)]
pub(super) struct Flags {
    #[command(flatten)]
    adapter: AdapterFlags,
    #[command(flatten)]
    method: MethodFlags,
}

pub enum Given {
    /// A text, or for a model of images a file's path.
    Text(String),
    Path(PathBuf),
    /// An image file's bytes.
    File(Vec<u8>),
    Pixels(Image),
    /// An image that is already as the model reads it, such as one of a stream.
    Prepared(Image),
}

pub struct Live {
    adapter: Adapter,
    /// These are learned from together, as a batch's answers are in a run.
    waiting: Vec<Annotation>,
}

impl Live {
    /// Given `--batch`, the settings default as in `run`. Otherwise they suit batches of any size, as in `serve`.
    pub async fn open(words: &[String], snapshot: Option<Vec<u8>>) -> Result<Self> {
        let (flags, store) = (parse::<Flags>(words)?, Store::from_environment()?);
        let snapshot = snapshot.map(|bytes| Snapshot::of(Path::new("the snapshot"), bytes)).transpose()?;
        let mut config = match snapshot.as_ref().map(|snapshot| &snapshot.config) {
            Some(saved) if saved.data.as_deref() == Some(LIVE) && !saved.source => saved.clone(),
            Some(saved) => without_stream(saved),
            None => Config::default(),
        };
        (config.device, config.precision) = (DeviceChoice::Auto, Precision::Float32);
        flags.method.apply(&mut config, flags.adapter.batch)?;
        flags.adapter.apply(&mut config);
        (config.data, config.user, config.source) = (Some(LIVE.into()), User::Person, false);
        let name = config.model.clone().ok_or_else(|| bad_input("it names no model; give --model"))?;
        let compute = open_for(&mut config).await?;
        let inputs = Inputs::live(&store, &name, &config, &compute)?;
        let clean_data = inputs.complete(&store, &mut config)?;
        snapshot.iter().try_for_each(|snapshot| snapshot.check_classes(&config))?;
        if snapshot.is_none() && config.batch.is_some() {
            config = Adapter::config_for_batches(&inputs.model, config)?;
        }
        let bytes = snapshot.as_ref().map(|snapshot| &snapshot.bytes[..]);
        Ok(Self { adapter: restore(&inputs.model, config, &clean_data, bytes).await?, waiting: Vec::new() })
    }

    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    pub fn input(&self, given: Given) -> Result<Input> {
        let Some(preprocessing) = self.adapter.model().image_preprocessing() else {
            let Given::Text(text) = given else { refuse!("this model reads text; give it strings") };
            return Ok(Input::Text(text));
        };
        let file = |path: &Path| {
            preprocessing.fit(&Limit::IMAGE.read(path)?).with_context(|| path.display().to_string())
        };
        Ok(Input::Image(match given {
            Given::Text(path) => {
                file(Path::new(&path)).context("this model reads images, so a string is a path")?
            }
            Given::Path(path) => file(&path)?,
            Given::File(bytes) => preprocessing.fit(&bytes)?,
            Given::Pixels(image) => preprocessing.fit_pixels(image)?,
            Given::Prepared(image) => preprocessing.for_cropped().fit_pixels(image)?,
        }))
    }

    pub async fn predict(&mut self, batch: Vec<Given>) -> Result<Predictions> {
        let inputs = batch.into_iter().map(|given| self.input(given)).collect::<Result<_>>()?;
        self.learn().await?;
        let predictions = self.adapter.predict(inputs).await?;
        self.tell_events();
        Ok(predictions)
    }

    pub fn teach(&mut self, annotation: Annotation) -> Result<()> {
        self.adapter.check(&annotation)?;
        self.waiting.push(annotation);
        Ok(())
    }

    /// Returns false if the method has trained its weights on that annotation.
    pub fn withdraw(&mut self, id: u64) -> bool {
        let count = self.waiting.len();
        self.waiting.retain(|annotation| annotation.id != Some(id));
        self.waiting.len() < count || self.adapter.withdraw(id)
    }

    /// Learns from the last batch, and from the annotations that wait.
    pub async fn learn(&mut self) -> Result<()> {
        self.adapter.update(std::mem::take(&mut self.waiting)).await?;
        self.tell_events();
        Ok(())
    }

    fn tell_events(&mut self) {
        let warnings = self
            .adapter
            .take_events()
            .into_iter()
            .filter(|event| matches!(event, driftwise_protocol::Event::Warning { .. }));
        warnings.filter_map(|event| notice(&event)).for_each(|line| tell(&line));
    }
}

//! The streams and shifts of a run, for a method that lives outside the engine.

use anyhow::Result;
use driftwise_data::shift::Shift;
use driftwise_data::{Drawn, Stream};
use driftwise_engine::{Config, Input};
use driftwise_protocol::{Modality, Task};

use super::parse;
use crate::device::open_for;
use crate::failure::refuse;
use crate::flags::{DataFlags, ModelFlags};
use crate::inputs::{Inputs, wanted};
use crate::store::{OpenData, Store};

#[derive(clap::Parser)]
pub(super) struct Flags {
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    model: ModelFlags,
}

pub struct Batches(Stream);

impl Batches {
    /// Texts that name no model keep their own classes. Images need one for their size, so they take the usual one.
    pub async fn open(words: &[String]) -> Result<Self> {
        let (flags, store, mut config) =
            (parse::<Flags>(words)?, Store::from_environment()?, Config::default());
        flags.data.apply(&mut config);
        flags.model.apply(&mut config);
        let compute = open_for(&mut config).await?;
        let own = config.model.is_none() && config.classes.is_empty();
        let own = own
            .then(|| OpenData::open(&store, config.data.as_deref().unwrap_or_default(), wanted(&config)))
            .transpose()?;
        let data =
            match own.filter(|own| (own.modality(), own.task()) == (Modality::Text, Task::Classification)) {
                Some(own) => {
                    let classes = own.classes()?;
                    own.into_dataset(&classes, None)?
                }
                None => Inputs::open_classifier(&store, &config, &compute, true)?.data,
            };
        let assets = store.corruption_assets(&config.shifts, data.modality())?;
        let stream = Stream::new(data.with_corruption_assets(assets.clone()), &config)?;
        let sentences = stream.sentences_to_translate()?;
        if !sentences.is_empty() {
            assets.round_trips.extend(store.round_trips(sentences, &compute).await?);
        }
        Ok(Self(stream))
    }

    pub fn classes(&self) -> &[String] {
        self.0.data().classes()
    }

    pub fn remaining(&self) -> usize {
        self.0.remaining()
    }

    pub fn take(&mut self, batch: usize) -> Result<Option<Drawn>> {
        Ok(self.0.next(batch)?)
    }
}

/// Shifts inputs as a stream with this seed does those from `position` on.
pub fn shift(inputs: &[Input], spec: &str, seed: u64, position: usize) -> Result<Vec<Input>> {
    let Some(modality) = inputs.first().map(Input::modality) else { return Ok(Vec::new()) };
    let assets = Store::from_environment()?.corruption_assets(&[spec.to_owned()], modality)?;
    match &Shift::parse(spec, modality, &assets)?[..] {
        [None] => Ok(inputs.to_vec()),
        [Some(shift)] if shift.translates() => {
            refuse!("`{spec}` runs models of its own; take it from a stream")
        }
        [Some(shift)] => {
            (position..).zip(inputs).map(|(place, input)| Ok(shift.apply(input, seed, place)?)).collect()
        }
        _ => refuse!("`{spec}` is several shifts; name one, as in fog:3"),
    }
}

//! The streams that this server offers a page: the site's, with their models at full precision, and its own.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use driftwise_engine::{Compute, Config, Dataset, Model, host};
use driftwise_protocol::line::{Failure, FailureKind};
use driftwise_protocol::{Asset, DeviceChoice, Story, StreamInfo};

use crate::failure::refuse;
use crate::files;
use crate::inputs::{Inputs, load_model};
use crate::store::Store;

#[derive(Clone)]
pub(super) struct Offer {
    data: String,
    model: String,
    domain: Option<String>,
}

impl std::str::FromStr for Offer {
    type Err = &'static str;

    fn from_str(words: &str) -> Result<Self, Self::Err> {
        match &words.split(',').map(str::to_owned).collect::<Vec<_>>()[..] {
            [data, model, domain @ ..] if domain.len() < 2 => {
                Ok(Self { data: data.clone(), model: model.clone(), domain: domain.first().cloned() })
            }
            _ => Err("give the data and the model, as in photos,timm/resnet50.a1_in1k"),
        }
    }
}

pub(super) struct ServerLoader {
    pub streams: Vec<StreamInfo>,
    site: PathBuf,
    store: Store,
    compute: Compute,
    models: HashMap<String, Model>,
    /// The offers' samples, by stream.
    data: HashMap<String, Dataset>,
}

impl ServerLoader {
    pub fn open(site: PathBuf, packed: Vec<StreamInfo>, offers: &[Offer], compute: Compute) -> Result<Self> {
        let (models, data) = Default::default();
        let mut loader =
            Self { streams: packed, site, store: Store::from_environment()?, compute, models, data };
        offers.iter().try_for_each(|offer| loader.add(offer))?;
        Ok(loader)
    }

    fn add(&mut self, offer: &Offer) -> Result<()> {
        let mut config = Config::default();
        (config.data, config.model) = (Some(offer.data.clone()), Some(offer.model.clone()));
        config.domains.extend(offer.domain.clone());
        let Inputs { model, data, .. } = Inputs::open(&self.store, &config, &self.compute)?;
        if data.is_corrupted() {
            refuse!("`{}` comes corrupted, and the page makes its own shifts; offer clean data", offer.data);
        }
        let (name, domain) =
            (format!("offer-{}", self.data.len() + 1), offer.domain.as_deref().unwrap_or_default());
        self.streams.push(StreamInfo {
            name: name.clone(),
            data: name.clone(),
            split: None,
            domain: offer.domain.clone(),
            title: format!("{} on {} {domain}", offer.model, offer.data).trim().to_owned(),
            credit: "This server's own data and model.".to_owned(),
            story: Story {
                card: Some(offer.data.clone()),
                learned: "from data of its own".to_owned(),
                meets: offer.data.clone(),
                ..Story::default()
            },
            absent: Vec::new(),
            images: model.image_model(),
            modality: data.modality(),
            task: model.task(),
            classes: data.classes().to_vec(),
            samples: data.count(),
            slice: None,
            misspellings: None,
            synonyms: None,
            round_trips: None,
            model: offer.model.clone(),
            files: None,
        });
        self.models.insert(offer.model.clone(), model);
        self.data.insert(name, data);
        Ok(())
    }

    /// Finds a stream. A page only names it, so the paths and the model are always this server's own.
    pub fn stream(&self, name: &str) -> Result<StreamInfo, Failure> {
        let found = self.streams.iter().find(|stream| stream.name == name).cloned();
        found.ok_or_else(|| FailureKind::Input.with("this server has no such stream; reload the page"))
    }
}

fn unavailable(error: anyhow::Error) -> Failure {
    FailureKind::Download.with(format!("{error:#}"))
}

impl host::AssetLoader for ServerLoader {
    async fn compute(&mut self, _: DeviceChoice) -> Result<Compute, Failure> {
        Ok(self.compute.clone())
    }

    async fn model(&mut self, stream: &StreamInfo, compute: &Compute) -> Result<Model, Failure> {
        if let Some(model) = self.models.get(&stream.model) {
            return Ok(model.clone());
        }
        let model = load_model(&self.store, &stream.model, compute).map_err(unavailable)?;
        Ok(self.models.entry(stream.model.clone()).or_insert(model).clone())
    }

    async fn asset(&mut self, asset: &Asset) -> Result<Vec<u8>, Failure> {
        let parts = asset.files().into_iter().map(|file| files::read(&self.site.join(file)));
        Ok(parts.collect::<Result<Vec<_>>>().map_err(unavailable)?.concat())
    }

    fn unpacked(&self, stream: &StreamInfo) -> Option<Dataset> {
        self.data.get(&stream.data).cloned()
    }
}

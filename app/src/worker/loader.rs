//! The site's files, as the models and the data that the engine's host asks for.

use std::collections::HashMap;

use driftwise_engine::model::{Checkpoint, EncoderConfig, EncoderFiles};
use driftwise_engine::{Compute, Error, Model, host};
use driftwise_protocol::line::{Failure, FailureKind};
use driftwise_protocol::{Asset, DeviceChoice, Modality, ModelFiles, StreamInfo};

use crate::assets::Assets;

#[derive(Default)]
pub struct BrowserLoader {
    assets: Assets,
    /// It is opened once. The page replaces the worker to change it.
    compute: Option<Compute>,
    models: HashMap<String, Model>,
}

impl BrowserLoader {
    async fn checkpoint(&mut self, asset: &Asset) -> Result<Checkpoint, Failure> {
        Ok(Checkpoint::from_safetensors(&self.assets.get(asset).await?)?)
    }
}

impl host::AssetLoader for BrowserLoader {
    async fn compute(&mut self, choice: DeviceChoice) -> Result<Compute, Failure> {
        if let Some(compute) = &self.compute {
            return Ok(compute.clone());
        }
        // `worker-loader.js` sets this when it starts the engine that has no GPU support.
        let why_no_gpu =
            js_sys::Reflect::get(&js_sys::global(), &"whyNoGpu".into()).ok().and_then(|why| why.as_string());
        let compute = match (choice, why_no_gpu) {
            (DeviceChoice::Auto, Some(why)) => Compute::cpu_because(why),
            (DeviceChoice::Gpu, Some(why)) => return Err(Error::Device(why).into()),
            _ => Compute::open(choice).await?,
        };
        Ok(self.compute.insert(compute).clone())
    }

    async fn model(&mut self, stream: &StreamInfo, compute: &Compute) -> Result<Model, Failure> {
        if let Some(model) = self.models.get(&stream.model) {
            return Ok(model.clone());
        }
        // A tab can't hold every text model at once.
        if stream.modality == Modality::Text {
            self.models.retain(|_, model| model.modality() != Modality::Text);
        }
        let model = match &stream.files {
            None => return Err(FailureKind::Input.with("only a server has this model")),
            Some(ModelFiles::ResNet { weights }) => Model::image(self.checkpoint(weights).await?, compute),
            Some(ModelFiles::Encoder { config, tokenizer, weights, adapter }) => {
                let files = EncoderFiles {
                    config: EncoderConfig::from_json(&self.assets.get(config).await?)?,
                    tokenizer: self.assets.get(tokenizer).await?,
                    adapter: match adapter {
                        Some(adapter) => Some(self.checkpoint(adapter).await?),
                        None => None,
                    },
                    weights: self.checkpoint(weights).await?,
                };
                Model::encoder(files, compute)
            }
        };
        Ok(self.models.entry(stream.model.clone()).or_insert(model?).clone())
    }

    async fn asset(&mut self, asset: &Asset) -> Result<Vec<u8>, Failure> {
        self.assets.get(asset).await
    }

    fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.assets.warnings)
    }
}

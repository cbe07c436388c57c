//! Answers the page's requests with the engine's sessions.

use std::collections::HashMap;

use driftwise_app::message::{Failure, FailureKind, Request, Response, Slot};
use driftwise_engine::data::{Sample, Table, decode_photo};
use driftwise_engine::model::{Checkpoint, EncoderConfig, EncoderFiles};
use driftwise_engine::shift::{Misspellings, RoundTrips, Supplies};
use driftwise_engine::{Compute, Dataset, Error, Model, Session};
use driftwise_protocol::{Command, DeviceChoice, Event, Input, Modality, ModelFiles, StreamInfo};
use js_sys::Uint8Array;

use crate::assets::Assets;

#[derive(Default)]
pub struct Host {
    assets: Assets,
    /// Opened once. The page replaces the worker to change it.
    compute: Option<Compute>,
    models: HashMap<String, Model>,
    sessions: HashMap<Slot, Session>,
}

impl Host {
    pub async fn handle(
        &mut self,
        request: Request,
        files: Vec<Uint8Array>,
    ) -> Result<(Response, Option<Vec<u8>>), Failure> {
        let mut files = files.iter().map(Uint8Array::to_vec);
        match request {
            Request::Start { slot, stream, own, config, rivals, device } => {
                self.sessions.remove(&slot);
                let compute = self.compute(device).await?;
                let model = self.model(&stream, &compute).await?;
                let packed = if own {
                    files.next().unwrap_or_default()
                } else {
                    self.assets.get(&stream.slice).await?
                };
                let data =
                    Dataset::unpack(&packed).map_err(failure)?.with_supplies(self.supplies(&stream).await?);
                let mut session = match files.next() {
                    Some(snapshot) => Session::resume(model, data, &snapshot),
                    None => Session::new(model, data, *config),
                }
                .map_err(failure)?;
                session.explain();
                session.handle(Command::SetRivals { rivals }).await.map_err(failure)?;
                self.sessions.insert(slot, session);
                let (device, passed_over) =
                    (compute.name().to_owned(), compute.passed_over().map(str::to_owned));
                Ok((
                    Response::Started {
                        device,
                        passed_over,
                        warnings: std::mem::take(&mut self.assets.warnings),
                    },
                    None,
                ))
            }
            Request::Send { slot, commands, save } => {
                send(self.session(slot)?, commands, save).await.map_err(failure)
            }
            Request::Summary { slot } => {
                Ok((Response::Summary(Box::new(self.session(slot)?.summary())), None))
            }
            Request::Kernels { plain } => {
                driftwise_engine::kernel::use_plain_kernels(plain);
                Ok((Response::Ready, None))
            }
            Request::Read { stream, names } => {
                let example = Dataset::unpack(&self.assets.get(&stream.slice).await?)
                    .and_then(|data| data.sample(0))
                    .map_err(failure)?;
                let data = read_own(&example.input, &stream.classes, names.into_iter().zip(files))?;
                Ok((Response::Read, Some(data.pack().map_err(failure)?)))
            }
        }
    }

    fn session(&mut self, slot: Slot) -> Result<&mut Session, Failure> {
        self.sessions.get_mut(&slot).ok_or_else(|| FailureKind::Crash.with("the engine was restarted"))
    }

    async fn compute(&mut self, choice: DeviceChoice) -> Result<Compute, Failure> {
        if let Some(compute) = &self.compute {
            return Ok(compute.clone());
        }
        Ok(self.compute.insert(Compute::open(choice).await.map_err(failure)?).clone())
    }

    /// A tab has no room for the translators, so it has only the round trips that the site packed.
    async fn supplies(&mut self, stream: &StreamInfo) -> Result<Supplies, Failure> {
        let mut supplies =
            Supplies { round_trips: RoundTrips::only(Default::default()), ..Supplies::default() };
        if let Some(list) = &stream.misspellings {
            supplies.misspellings =
                Misspellings::new(&String::from_utf8_lossy(&self.assets.get(list).await?));
        }
        if let Some(known) = &stream.round_trips {
            let known = serde_json::from_slice(&self.assets.get(known).await?);
            supplies.round_trips =
                RoundTrips::only(known.map_err(|error| FailureKind::Download.with(error.to_string()))?);
        }
        Ok(supplies)
    }

    async fn model(&mut self, stream: &StreamInfo, compute: &Compute) -> Result<Model, Failure> {
        if let Some(model) = self.models.get(&stream.model) {
            return Ok(model.clone());
        }
        // A tab can't hold every text model at once.
        if stream.modality == Modality::Text {
            self.models.retain(|_, model| model.modality() != Modality::Text);
        }
        let assets = &mut self.assets;
        let checkpoint = |bytes: Vec<u8>| Checkpoint::from_safetensors(&bytes).map_err(failure);
        let model = match &stream.files {
            ModelFiles::ResNet { weights } => Model::resnet(checkpoint(assets.get(weights).await?)?, compute),
            ModelFiles::Encoder { config, tokenizer, weights, adapter } => {
                let files = EncoderFiles {
                    config: EncoderConfig::from_json(&assets.get(config).await?).map_err(failure)?,
                    tokenizer: assets.get(tokenizer).await?,
                    adapter: match adapter {
                        Some(adapter) => Some(checkpoint(assets.get(adapter).await?)?),
                        None => None,
                    },
                    weights: checkpoint(assets.get(weights).await?)?,
                };
                Model::encoder(files, compute)
            }
        };
        Ok(self.models.entry(stream.model.clone()).or_insert(model.map_err(failure)?).clone())
    }
}

async fn send(
    session: &mut Session,
    commands: Vec<Command>,
    save: bool,
) -> Result<(Response, Option<Vec<u8>>), Error> {
    let mut events = Vec::new();
    for command in commands {
        match session.handle(command).await {
            Ok(more) => events.extend(more),
            Err(Error::Usage(message)) => events.push(Event::Warning { message }),
            Err(error) => return Err(error),
        }
    }
    let snapshot = if save { Some(session.snapshot().await?) } else { None };
    Ok((Response::Events { events, config: Box::new(session.config().clone()) }, snapshot))
}

/// `example` is an input that the model reads.
fn read_own(
    example: &Input,
    classes: &[String],
    files: impl Iterator<Item = (String, Vec<u8>)>,
) -> Result<Dataset, Failure> {
    let mut samples = Vec::new();
    for (name, bytes) in files {
        let read = || match example {
            Input::Image(like) => {
                Ok(vec![Sample { input: Input::Image(decode_photo(&bytes, like)?), label: None }])
            }
            _ => {
                let table = Table::parse(&bytes)?.into_dataset(classes)?;
                (0..table.count()).map(|row| table.sample(row)).collect()
            }
        };
        samples.extend(read().map_err(|error: Error| FailureKind::Input.with(format!("{name}: {error}")))?);
    }
    Dataset::new(samples, classes.to_vec()).map_err(failure)
}

fn failure(error: Error) -> Failure {
    let kind = match error {
        Error::Device(_) => FailureKind::Crash,
        Error::Snapshot(_) => FailureKind::Snapshot,
        _ => FailureKind::Input,
    };
    kind.with(error.to_string())
}

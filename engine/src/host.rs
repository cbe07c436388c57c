//! Answers a page's requests with sessions. The browser's worker and the server each bring an [`AssetLoader`].

use std::collections::HashMap;
use std::io::Cursor;

use driftwise_data::shift::{CorruptionAssets, Misspellings, RoundTrips, Synonyms};
use driftwise_data::text::decode;
use driftwise_data::{IN_MEMORY, ReadOptions, Sample, Table, TableReader, decode_photo};
use driftwise_protocol::line::{Failure, FailureKind, Request, Response, Slot};
use driftwise_protocol::{Asset, Command, DeviceChoice, Event, Input, StreamInfo};

use crate::{Adapter, Compute, Dataset, Error, Model, Session};

/// Where a host gets what a stream names.
#[expect(async_fn_in_trait, reason = "a session stays on one thread, so no future need be `Send`")]
pub trait AssetLoader {
    async fn compute(&mut self, choice: DeviceChoice) -> Result<Compute, Failure>;

    async fn model(&mut self, stream: &StreamInfo, compute: &Compute) -> Result<Model, Failure>;

    async fn asset(&mut self, asset: &Asset) -> Result<Vec<u8>, Failure>;

    /// The samples of a stream that has no slice.
    fn unpacked(&self, _: &StreamInfo) -> Option<Dataset> {
        None
    }

    /// Returns what the visitor should hear of, though all went well.
    fn take_warnings(&mut self) -> Vec<String> {
        Vec::new()
    }
}

/// A response, and its file if it has one.
pub type Outcome = Result<(Response, Option<Vec<u8>>), Failure>;

/// One visitor's sessions.
#[derive(Default)]
pub struct SessionHost(HashMap<Slot, Session>);

impl SessionHost {
    pub async fn handle(
        &mut self,
        loader: &mut impl AssetLoader,
        request: Request,
        mut files: impl Iterator<Item = Vec<u8>>,
    ) -> Outcome {
        match request {
            Request::Start { slot, stream, own, carries, config, baselines, device } => {
                self.0.remove(&slot);
                let compute = loader.compute(device).await?;
                let own = own.then(|| Dataset::unpack(&files.next().unwrap_or_default())).transpose()?;
                let (model, data) = open(loader, &stream, own, &compute).await?;
                let mut session = match files.next() {
                    Some(snapshot) if carries => Session::carry_on(model, data, *config, &snapshot).await,
                    Some(snapshot) => Session::resume(model, data, &snapshot),
                    None => Session::new(model, data, *config),
                }?;
                session.explain();
                session.handle(Command::SetBaselines { baselines }).await?;
                self.0.insert(slot, session);
                let (device, passed_over) =
                    (compute.name().to_owned(), compute.passed_over().map(str::to_owned));
                Ok((Response::Started { device, passed_over, warnings: loader.take_warnings() }, None))
            }
            Request::Send { slot, commands, save } => send(self.session(slot)?, commands, save).await,
            Request::Summary { slot } => {
                Ok((Response::Summary(Box::new(self.session(slot)?.summary())), None))
            }
            Request::Kernels { reference } => {
                crate::kernel::use_reference_kernels(reference);
                Ok((Response::Ready, None))
            }
            Request::Read { stream, names } => {
                let example = samples(loader, &stream).await?.sample(0)?;
                let data = read_own(&example.input, &stream.classes, names.into_iter().zip(files))?;
                Ok((Response::Read, Some(data.pack()?)))
            }
            Request::Inspect => {
                let config = Adapter::config_in(&files.next().unwrap_or_default())?;
                Ok((Response::Inspected(Box::new(config)), None))
            }
        }
    }

    fn session(&mut self, slot: Slot) -> Result<&mut Session, Failure> {
        self.0.get_mut(&slot).ok_or_else(|| FailureKind::Crash.with("the engine was restarted"))
    }
}

/// Returns a stream's model, with its samples or with a visitor's `own`.
pub async fn open(
    loader: &mut impl AssetLoader,
    stream: &StreamInfo,
    own: Option<Dataset>,
    compute: &Compute,
) -> Result<(Model, Dataset), Failure> {
    let model = loader.model(stream, compute).await?;
    let data = match own {
        Some(data) => data,
        None => samples(loader, stream).await?,
    };
    Ok((model, data.with_corruption_assets(corruption_assets(loader, stream).await?)))
}

async fn samples(loader: &mut impl AssetLoader, stream: &StreamInfo) -> Result<Dataset, Failure> {
    match &stream.slice {
        Some(slice) => Ok(Dataset::unpack(&loader.asset(slice).await?)?),
        None => {
            loader.unpacked(stream).ok_or_else(|| FailureKind::Input.with("only a server has this stream"))
        }
    }
}

/// A tab has no room for the translators, so a page has only the round trips that the site packed.
async fn corruption_assets(
    loader: &mut impl AssetLoader,
    stream: &StreamInfo,
) -> Result<CorruptionAssets, Failure> {
    let mut corruption_assets =
        CorruptionAssets { round_trips: RoundTrips::only(Default::default()), ..CorruptionAssets::default() };
    if let Some(list) = &stream.misspellings {
        corruption_assets.misspellings = Misspellings::new(&decode(&loader.asset(list).await?, None)?.0);
    }
    if let Some(table) = &stream.synonyms {
        corruption_assets.synonyms = Synonyms::new(decode(&loader.asset(table).await?, None)?.0);
    }
    if let Some(known) = &stream.round_trips {
        let known = serde_json::from_slice(&loader.asset(known).await?);
        corruption_assets.round_trips =
            RoundTrips::only(known.map_err(|error| FailureKind::Download.with(error.to_string()))?);
    }
    Ok(corruption_assets)
}

async fn send(session: &mut Session, commands: Vec<Command>, save: bool) -> Outcome {
    let mut events = Vec::new();
    for command in commands {
        match session.handle(command).await {
            Ok(more) => events.extend(more),
            Err(Error::Usage(message)) => events.push(Event::Warning { message }),
            Err(error) => return Err(error.into()),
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
                let reading = ReadOptions {
                    may_be_lines: name.to_lowercase().ends_with(".txt"),
                    ..ReadOptions::default()
                };
                let table = Table::read(TableReader::open(Cursor::new(bytes), reading)?, IN_MEMORY)?;
                let table = table.into_dataset(classes, None)?;
                (0..table.count()).map(|row| table.sample(row)).collect()
            }
        };
        samples.extend(read().map_err(|error: Error| FailureKind::Input.with(format!("{name}: {error}")))?);
    }
    Ok(Dataset::new(samples, classes.to_vec())?)
}

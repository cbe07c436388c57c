//! Answers a page's requests with sessions. The browser's worker and the server each bring an [`AssetLoader`].

use std::collections::HashMap;
use std::io::Cursor;

use driftwise_data::shift::{CorruptionAssets, Misspellings, RoundTrips, Synonyms};
use driftwise_data::text::decode;
use driftwise_data::{IN_MEMORY, ReadOptions, Sample, Table, TableReader, decode_photo};
use driftwise_protocol::collection::{Contents, Origin};
use driftwise_protocol::line::{Failure, FailureKind, Request, Response, Slot};
use driftwise_protocol::{Asset, Command, DeviceChoice, Event, Input, StreamInfo, User};

use crate::{Adapter, Collection, Compute, Dataset, Error, Model, Session};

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

/// One visitor's sessions, and the collection that they are labelling.
#[derive(Default)]
pub struct SessionHost {
    sessions: HashMap<Slot, Session>,
    collection: Option<Collection>,
}

impl SessionHost {
    pub async fn handle(
        &mut self,
        loader: &mut impl AssetLoader,
        request: Request,
        mut files: impl Iterator<Item = Vec<u8>>,
    ) -> Outcome {
        match request {
            Request::Start { slot, stream, own, carries, config, baselines, device } => {
                self.sessions.remove(&slot);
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
                self.sessions.insert(slot, session);
                let (device, passed_over) =
                    (compute.name().to_owned(), compute.passed_over().map(str::to_owned));
                Ok((Response::Started { device, passed_over, warnings: loader.take_warnings() }, None))
            }
            Request::Rewind { slot } => {
                self.session(slot)?.rewind(&files.next().unwrap_or_default())?;
                Ok((Response::Ready, None))
            }
            Request::Send { slot, commands, save } => send(self.session(slot)?, commands, save).await,
            Request::Summary { slot } => {
                Ok((Response::Summary(Box::new(self.session(slot)?.summary())), None))
            }
            Request::Kernels { reference } => {
                crate::kernel::use_reference_kernels(reference);
                Ok((Response::Ready, None))
            }
            Request::Read { stream, names, classes } => {
                let example = samples(loader, &stream).await?.sample(0)?;
                let (samples, contents) = read_own(&example.input, &classes, names.into_iter().zip(files));
                let packed = (!samples.is_empty()).then(|| Dataset::new(samples, classes)?.pack());
                Ok((Response::Read(contents), packed.transpose()?))
            }
            Request::Join => {
                let (mut samples, mut classes) = (Vec::new(), Vec::new());
                for packed in files {
                    let part = Dataset::unpack(&packed)?;
                    samples.extend(
                        (0..part.count()).map(|row| part.sample(row)).collect::<Result<Vec<_>, _>>()?,
                    );
                    classes = part.classes().to_vec();
                }
                Ok((Response::Ready, Some(Dataset::new(samples, classes)?.pack()?)))
            }
            Request::Sort { stream, device, typed, labelling, known } => {
                let sample = |text| Sample { input: Input::Text(text), label: None };
                let data = match files.next() {
                    Some(packed) => Some(Dataset::unpack(&packed)?),
                    None if typed.is_empty() => None,
                    None => {
                        Some(Dataset::new(typed.into_iter().map(sample).collect(), stream.classes.clone())?)
                    }
                };
                match (data, &mut self.collection) {
                    (Some(data), _) if known == 0 => {
                        let compute = loader.compute(device).await?;
                        self.collection =
                            Some(Collection::new(&loader.model(&stream, &compute).await?, data)?);
                    }
                    (Some(data), Some(collection)) => collection.data = data,
                    _ => {}
                }
                let collection = self.collection.as_mut().ok_or_else(restarted)?;
                Ok((Response::Sorted(collection.sort(labelling, known).await?), None))
            }
            Request::Inspect => {
                let config = Adapter::config_in(&files.next().unwrap_or_default())?;
                Ok((Response::Inspected(Box::new(config)), None))
            }
        }
    }

    fn session(&mut self, slot: Slot) -> Result<&mut Session, Failure> {
        self.sessions.get_mut(&slot).ok_or_else(restarted)
    }
}

fn restarted() -> Failure {
    FailureKind::Crash.with("the engine was restarted")
}

/// Returns a stream's model, with its samples or with a visitor's `own`.
pub async fn open(
    loader: &mut impl AssetLoader,
    stream: &StreamInfo,
    own: Option<Dataset>,
    compute: &Compute,
) -> Result<(Model, Dataset), Failure> {
    let model = loader.model(stream, compute).await?.without_classes(&stream.absent);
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
    // A question is saved before it is shown, so that an answer to it can always be sent again.
    let has_asked =
        session.config().user == User::Person && events.iter().any(|event| matches!(event, Event::Asked(_)));
    let snapshot = if save || has_asked { Some(session.snapshot().await?) } else { None };
    Ok((Response::Events { events, config: Box::new(session.config().clone()) }, snapshot))
}

/// `example` is an input that the model reads. A file that can't be read is named and left out.
fn read_own(
    example: &Input,
    classes: &[String],
    files: impl Iterator<Item = (String, Vec<u8>)>,
) -> (Vec<Sample>, Contents) {
    let (mut samples, mut contents) = (Vec::new(), Contents::default());
    for (name, bytes) in files {
        match read_file(example, classes, &name, bytes) {
            Err(error) => contents.skipped.push(format!("{name}: {error}")),
            Ok(found) => {
                contents.items.extend(found.iter().zip(1..).map(|(sample, row)| Origin {
                    file: name.clone(),
                    row: sample.input.text().map(|_| row),
                    label: sample.label.as_ref().and_then(|label| classes.get(label.class()?).cloned()),
                }));
                samples.extend(found);
            }
        }
    }
    (samples, contents)
}

fn read_file(example: &Input, classes: &[String], name: &str, bytes: Vec<u8>) -> Result<Vec<Sample>, Error> {
    if let Input::Image(like) = example {
        return Ok(vec![Sample { input: Input::Image(decode_photo(&bytes, like)?), label: None }]);
    }
    let reading =
        ReadOptions { may_be_lines: name.to_lowercase().ends_with(".txt"), ..ReadOptions::default() };
    let table = Table::read(TableReader::open(Cursor::new(bytes), reading)?, IN_MEMORY)?
        .into_dataset(classes, None)?;
    (0..table.count()).map(|row| table.sample(row)).collect()
}

//! Starting the engine from the flags, and from what its folder has kept.

use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use driftwise_engine::{Adapter, Bookmark, Compute, Config, Dataset, DeviceChoice, Model, User};
use tokio::sync::{Semaphore, watch};

use super::super::Arguments;
use super::super::database::Database;
use super::super::folder::Folder;
use super::super::shared::{Metrics, Shared};
use super::{Engine, Job, Saver};
use crate::failure::{bad_input, tell};
use crate::flags::without_stream;
use crate::inputs::{Inputs, LIVE, Snapshot, is_same_setup};
use crate::store::Store;

const USUAL_FOLDER: &str = "driftwise-service";
/// How many requests' images are decoded at once. One image may take 300 MB.
const DECODERS: usize = 2;

/// Returns the snapshot's own adapter if it has this set-up, and else a new one with what the snapshot has learned.
pub(super) async fn adapter(
    model: &Model,
    config: Config,
    clean_data: &Option<Dataset>,
    snapshot: Option<&[u8]>,
) -> Result<Adapter> {
    let fresh = Adapter::new(model.clone(), config)?;
    let adapter = match snapshot {
        Some(bytes) if is_same_setup(Adapter::config_in(bytes)?, fresh.config()) => {
            Adapter::resume(model.clone(), bytes)?
        }
        Some(bytes) => fresh.carry_on(bytes).await?,
        None => fresh,
    };
    // With none named, a method that needs clean data is refused now, and not at the first request.
    Ok(adapter.with_clean_data(clean_data.clone().map_or_else(|| model.live_data(false), Ok)?)?)
}

impl Engine {
    pub(in super::super) async fn open(
        arguments: &Arguments,
        compute: &Compute,
        device: DeviceChoice,
        jobs: Sender<Job>,
    ) -> Result<(Self, Arc<Shared>)> {
        let (store, path) =
            (Store::from_environment()?, arguments.state.as_deref().unwrap_or(Path::new(USUAL_FOLDER)));
        let current = Some(Folder::current(path)).filter(|current| current.exists());
        let database = Folder::database(path);
        if current.is_some() && !database.metadata().is_ok_and(|facts| facts.len() > 0) {
            return Err(bad_input(format!(
                "{} is missing, and with it the questions and answers. Restore it, or start a new service with what \
                 this one has learned: give --state another folder, and --resume {}",
                database.display(),
                Folder::current(path).display()
            )));
        }
        let snapshot =
            current.as_ref().or(arguments.resume.as_ref()).map(|path| Snapshot::read(path)).transpose()?;
        let mut config = match &snapshot {
            Some(snapshot) if current.is_some() => snapshot.config.clone(),
            Some(snapshot) => without_stream(&snapshot.config),
            None => Config::default(),
        };
        arguments.method.apply(&mut config)?;
        arguments.model.apply(&mut config);
        (config.data, config.user, config.source, config.device) =
            (Some(LIVE.into()), User::Person, false, device);

        let name = config
            .model
            .clone()
            .ok_or_else(|| bad_input(format!("{} has no model yet; give --model", path.display())))?;
        let inputs = Inputs::live(&store, &name, &config, compute)?;
        let clean_data = inputs.complete(&store, &mut config)?;
        let bytes = snapshot.as_ref().map(|snapshot| &snapshot.bytes[..]);
        let mut adapter = match (adapter(&inputs.model, config, &clean_data, bytes).await, &snapshot) {
            (Ok(adapter), Some(snapshot)) => {
                tell(&match adapter.position() {
                    0 => format!("Starting a new stream with what {} has learned.", snapshot.path.display()),
                    position => format!("Going on after {position} samples."),
                });
                adapter
            }
            (failure, Some(snapshot)) => failure.with_context(|| {
                format!(
                    "the service can't go on from {}; for a new one, give --state another folder",
                    snapshot.path.display()
                )
            })?,
            (adapter, None) => adapter?,
        };

        let folder = Folder::open(path)?;
        let database = Database::open(&database, u64::from(arguments.retain) << 20)?;
        if current.is_none() && (database.answered > 0 || database.open > 0) {
            return Err(bad_input(format!(
                "{} is missing, though the folder has questions; copy one from snapshots/ there, or give --state another folder",
                Folder::current(path).display()
            )));
        }
        if current.is_some() && arguments.resume.is_some() {
            tell(&format!("{} has a model already, so --resume is not used.", path.display()));
        }
        // A snapshot of another service has learned from none of this one's answers.
        let bookmark = &mut adapter.bookmark;
        let is_own = current.is_some() && [0, database.store].contains(&bookmark.store);
        let turn = if is_own { bookmark.turn.min(database.answered) } else { 0 };
        *bookmark = Bookmark { turn, missed: bookmark.missed.min(turn), store: database.store };
        if turn < database.answered {
            tell(&format!(
                "Learning from the {} answers that came after the snapshot.",
                database.answered - turn
            ));
        }
        let shared = Arc::new(Shared {
            classes: inputs.model.classes().to_vec(),
            image_preprocessing: inputs.model.image_preprocessing(),
            batch: adapter.config().batch.unwrap_or(1),
            folder,
            database: Mutex::new(database),
            storage: Default::default(),
            jobs,
            queue: Arc::new(Semaphore::new(arguments.queue as usize)),
            queue_size: arguments.queue as usize,
            decoders: Semaphore::new(DECODERS),
            progress: watch::Sender::default(),
            metrics: Metrics::new(),
        });
        let (device, saver, waiting) = (compute.name().to_owned(), Saver::new(), Default::default());
        let mut engine =
            Self { shared: Arc::clone(&shared), device, adapter, clean_data, waiting, batches: 0, saver };
        // A service that has its model on the disk can predict, though the disk is full.
        engine.save().await.or_else(|error| if current.is_some() { Ok(()) } else { Err(error) })?;
        engine.report();
        Ok((engine, shared))
    }
}

//! Starting the engine from the flags, and from what its folder has kept.

use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use driftwise_data::ClassNames;
use driftwise_engine::{Bookmark, Compute, Config, DeviceChoice, User};
use tokio::sync::{Semaphore, watch};

use super::super::Arguments;
use super::super::database::{Database, Retention};
use super::super::folder::Folder;
use super::super::reference::Reference;
use super::super::shared::{Metrics, Shared};
use super::super::storage::Storage;
use super::saving::Saver;
use super::{Engine, Job};
use crate::failure::{bad_input, refuse, tell};
use crate::flags::without_stream;
use crate::inputs::{Inputs, LIVE, Snapshot, restore};
use crate::store::Store;
use crate::survey::{Survey, USUAL_SAMPLE};

const USUAL_FOLDER: &str = "driftwise-service";
/// How many requests' images are decoded at once. One image may take 300 MB.
const DECODERS: usize = 2;

impl Engine {
    pub(in super::super) async fn open(
        arguments: &Arguments,
        compute: &Compute,
        device: DeviceChoice,
        jobs: Sender<Job>,
    ) -> Result<(Self, Arc<Shared>)> {
        let (store, path) =
            (Store::from_environment()?, arguments.state.as_deref().unwrap_or(Path::new(USUAL_FOLDER)));
        let (current, database) = (Folder::current(path), Folder::database(path));
        let has_model = current.exists();
        if has_model && !database.metadata().is_ok_and(|facts| facts.len() > 0) {
            refuse!(
                "{} is missing, and with it the questions and answers. Restore it, or start a new service with what \
                 this one has learned: give --state another folder, and --resume {}",
                database.display(),
                current.display()
            );
        }
        let snapshot = if has_model { Some(&*current) } else { arguments.resume.as_deref() };
        let snapshot = snapshot.map(Snapshot::read).transpose()?;
        let mut config = match &snapshot {
            Some(snapshot) if has_model => snapshot.config.clone(),
            Some(snapshot) => without_stream(&snapshot.config),
            None => Config::default(),
        };
        arguments.method.apply(&mut config, arguments.adapter.batch)?;
        arguments.adapter.apply(&mut config);
        (config.data, config.user, config.source, config.device) =
            (Some(LIVE.into()), User::Person, false, device);

        let no_model = || bad_input(format!("{} has no model yet; give --model", path.display()));
        let name = config.model.clone().ok_or_else(no_model)?;
        let (inputs, reference) = open_model(&store, arguments, (&name, &config), compute).await?;
        let clean_data = inputs.complete(&store, &mut config)?;
        snapshot.iter().try_for_each(|snapshot| snapshot.check_classes(&config))?;
        let bytes = snapshot.as_ref().map(|snapshot| &snapshot.bytes[..]);
        let restored = restore(&inputs.model, config, &clean_data, bytes).await;
        let mut adapter = match snapshot.as_ref().map(|snapshot| snapshot.path.display()) {
            None => restored?,
            Some(path) => {
                let adapter = restored.with_context(|| {
                    format!("the service can't go on from {path}; for a new one, give --state another folder")
                })?;
                tell(&match adapter.position() {
                    0 => format!("Starting a new stream with what {path} has learned."),
                    position => format!("Going on after {position} samples."),
                });
                adapter
            }
        };

        let folder = Folder::open(path)?;
        let retention =
            Retention { bytes: u64::from(arguments.retain) << 20, predictions: arguments.recent as usize };
        let database = Database::open(&database, retention)?;
        let answered = database.counts.answered;
        if !has_model && (answered > 0 || database.counts.open > 0) {
            refuse!(
                "{} is missing, though the folder has questions; copy one from snapshots/ there, or give --state another folder",
                current.display()
            );
        }
        if has_model && arguments.resume.is_some() {
            tell(&format!("{} has a model already, so --resume is not used.", path.display()));
        }
        // A snapshot of another service has learned from none of this one's answers.
        let bookmark = &mut adapter.bookmark;
        let is_own = has_model && [0, database.store].contains(&bookmark.store);
        let own = if is_own { bookmark.clone() } else { Bookmark::default() };
        let (turn, store) = (own.turn.min(answered), database.store);
        *bookmark =
            Bookmark { turn, missed: own.missed.min(turn), store, rewound: own.rewound.min(answered), ..own };
        folder.checkpoint_before(turn)?;
        if turn < answered {
            let later = answered - turn;
            tell(&format!("Learning from the {later} answers that came after the snapshot."));
        }
        let shared = Arc::new(Shared {
            classes: inputs.model.classes().to_vec(),
            names: ClassNames::new(inputs.model.classes()),
            image_preprocessing: inputs.model.image_preprocessing(),
            batch: adapter.config().batch.unwrap_or(1),
            folder,
            database: Mutex::new(database),
            leases: Default::default(),
            storage: Storage::new(),
            jobs,
            queue: Arc::new(Semaphore::new(arguments.queue as usize)),
            queue_size: arguments.queue as usize,
            decoders: Semaphore::new(DECODERS),
            progress: watch::Sender::default(),
            metrics: Metrics::new(),
        });
        let (device, saver, waiting) = (compute.to_string(), Saver::new(), Default::default());
        let mut engine = Self {
            shared: Arc::clone(&shared),
            device,
            adapter,
            clean_data,
            waiting,
            batches: 0,
            saver,
            reference,
        };
        // A service that has its model on the disk can predict, though the disk is full.
        engine.save().await.or_else(|error| if has_model { Ok(()) } else { Err(error) })?;
        engine.report();
        Ok((engine, shared))
    }
}

/// Opens the model with any reference, whose labels `--classes data` takes.
async fn open_model(
    store: &Store,
    arguments: &Arguments,
    (name, config): (&str, &Config),
    compute: &Compute,
) -> Result<(Inputs, Option<Reference>)> {
    let Some(data) = &arguments.reference else {
        return Ok((Inputs::live(store, name, config, compute)?, None));
    };
    let mut config = config.clone();
    config.data = Some(data.clone());
    arguments.reading.apply(&mut config);
    let (inputs, samples) = Inputs::open_classifier(store, &config, compute, false)?.into_live()?;
    let survey = Survey::of(&inputs.model, (data, samples), USUAL_SAMPLE, config.seed).await?;
    Ok((inputs, Some(Reference::new(data.clone(), survey.features))))
}

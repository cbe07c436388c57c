//! What the handlers and the engine share.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Json;
use axum::extract::State;
use driftwise_data::{ClassNames, ImagePreprocessing};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::sync::{Semaphore, oneshot, watch};

use super::database::Database;
use super::folder::Folder;
use super::job::{Job, Progress};
use super::leases::Leases;
use super::storage::Storage;
use crate::serve::Refusal;

pub(super) type SharedState = State<Arc<Shared>>;
/// A handler's response, which is JSON either way.
pub(super) type Served<T> = Result<Json<T>, Refusal>;

pub(super) struct Shared {
    pub classes: Vec<String>,
    pub names: ClassNames,
    /// `None` for a text model.
    pub image_preprocessing: Option<ImagePreprocessing>,
    pub batch: usize,
    pub folder: Folder,
    pub database: Mutex<Database>,
    pub leases: Leases,
    pub storage: Storage,
    pub jobs: Sender<Job>,
    /// A permit for each input that may wait.
    pub queue: Arc<Semaphore>,
    pub queue_size: usize,
    pub decoders: Semaphore,
    pub progress: watch::Sender<Progress>,
    pub metrics: Metrics,
}

impl Shared {
    pub fn database(&self) -> MutexGuard<'_, Database> {
        self.database.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends the engine a job at once, and returns a future of its answer.
    pub fn order<T, F: FnOnce(oneshot::Sender<Result<T, Refusal>>) -> Job>(
        &self,
        job: F,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        let _ = self.jobs.send(job(reply));
        async { answer.await.map_err(|_| Refusal::stopping())? }
    }
}

/// Does work that waits on the disk or takes a while, which must not stall the other connections.
pub(super) async fn blocking<T: Send + 'static>(
    shared: &Arc<Shared>,
    work: impl FnOnce(&Shared) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let shared = Arc::clone(shared);
    tokio::task::spawn_blocking(move || work(&shared)).await.map_err(anyhow::Error::new)?
}

pub(super) struct Metrics {
    pub requests: Family<[(&'static str, String); 2], Counter>,
    pub latency: Histogram,
    pub predictions: Counter,
    pub questions: Counter,
    pub alerts: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, predictions, questions, alerts) = Default::default();
        let latency = Histogram::new(exponential_buckets(0.005, 2.0, 13));
        Self { requests, latency, predictions, questions, alerts }
    }
}

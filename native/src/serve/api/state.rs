//! How the service stands, and keeping and going back to snapshots.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::database::Counts;
use super::job::{Job, Progress};
use super::shared::{Served, Shared, SharedState, blocking};
use super::{Refusal, body_of, parse};

#[derive(Serialize, ToSchema)]
pub(super) struct Status {
    classes: Vec<String>,
    /// Inputs that wait for a prediction.
    pub queued: usize,
    pub open_questions: usize,
    /// Finished answers, volunteered labels and withdrawals so far. Skips count, and a correction counts twice.
    pub answers: u64,
    /// The volunteered labels that are kept.
    volunteered: usize,
    /// The predictions that are kept, and so can be corrected.
    recent: usize,
    #[serde(flatten)]
    pub progress: Progress,
}

pub(super) async fn status_of(shared: &Arc<Shared>) -> Result<Status, Refusal> {
    let read = |shared: &Shared| {
        let (classes, progress) = (shared.classes.clone(), shared.progress.borrow().clone());
        let queued = shared.queue_size - shared.queue.available_permits();
        let Counts { open: open_questions, answered: answers, labels: volunteered, recent, .. } =
            shared.database().counts;
        Ok(Status { classes, queued, open_questions, answers, volunteered, recent, progress })
    };
    blocking(shared, read).await
}

/// Gives the set-up, the counts and the guard's estimates.
#[utoipa::path(get, path = "/v1/status", responses((status = 200, description = "How the service stands", body = Status)))]
pub(super) async fn status(State(shared): SharedState) -> Served<Status> {
    status_of(&shared).await.map(Json)
}

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    /// `ok`, or `degraded` while it predicts but can't store.
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// Needs no token. A service whose engine fails exits.
#[utoipa::path(get, path = "/health", security(()), responses((status = 200, description = "The server is up", body = Health)))]
pub(super) async fn health(State(shared): State<Option<Arc<Shared>>>) -> Json<Health> {
    let reason = shared.and_then(|shared| shared.storage.fault());
    Json(Health { status: if reason.is_some() { "degraded" } else { "ok" }, reason })
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Snapshot {
    /// 0 is the model before any adaptation.
    snapshot: u64,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Snapshots {
    /// Oldest first.
    snapshots: Vec<u64>,
    /// When each was taken, in seconds since 1970.
    taken: Vec<u64>,
}

/// Lists the snapshots that were taken.
#[utoipa::path(get, path = "/v1/snapshots", responses((status = 200, description = "Their ids", body = Snapshots)))]
pub(super) async fn snapshots(State(shared): SharedState) -> Served<Snapshots> {
    let list = |shared: &Shared| {
        let snapshots = shared.folder.kept_ids()?;
        let age = |id: &u64| {
            shared.folder.kept(*id).metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()
        };
        let taken = snapshots.iter().map(|id| age(id).unwrap_or_default().as_secs()).collect();
        Ok(Json(Snapshots { snapshots, taken }))
    };
    blocking(&shared, list).await
}

/// Keeps the model as it is now, with every answer so far learned from.
#[utoipa::path(post, path = "/v1/snapshots", responses((status = 200, description = "It is on the disk", body = Snapshot)))]
pub(super) async fn take_snapshot(State(shared): SharedState) -> Served<Snapshot> {
    caught_up(&shared).await?;
    shared.order(Job::Keep).await.map(|snapshot| Json(Snapshot { snapshot }))
}

/// Waits until the engine has been through the answers that are stored by now.
pub(super) async fn caught_up(shared: &Arc<Shared>) -> Result<(), Refusal> {
    let (answers, mut progress) = (status_of(shared).await?.answers, shared.progress.subscribe());
    let reached = progress.wait_for(|progress| progress.turn() >= answers);
    reached.await.map(drop).map_err(|_| Refusal::stopping())
}

/// Reads or deletes the file of a kept snapshot.
async fn with_kept<T: Send + 'static>(
    shared: &Arc<Shared>,
    id: u64,
    action: fn(PathBuf) -> io::Result<T>,
) -> Result<T, Refusal> {
    let outcome = blocking(shared, move |shared| Ok(action(shared.folder.kept(id)))).await?;
    outcome.map_err(|error| {
        let why = error.kind();
        Refusal::not_found(format!("snapshot {id} can't be reached ({why}); /v1/snapshots lists them"))
    })
}

/// Gives a snapshot's file, for `driftwise export` or `--resume`.
#[utoipa::path(get, path = "/v1/snapshots/{id}", params(("id" = u64, Path)), responses(
    (status = 200, description = "The file", content_type = "application/octet-stream"),
    (status = 404, description = "There is no such snapshot", body = Refusal),
))]
pub(super) async fn download(
    State(shared): SharedState,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, Refusal> {
    let bytes = with_kept(&shared, snapshot_id(&id)?, fs::read).await?;
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], bytes))
}

fn snapshot_id(word: &str) -> Result<u64, Refusal> {
    word.parse().map_err(|_| Refusal::not_found("a snapshot's id is a number; /v1/snapshots lists them"))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Deleted {
    /// How many there were.
    pub deleted: usize,
}

/// Deletes a snapshot, with the inputs that it holds.
#[utoipa::path(delete, path = "/v1/snapshots/{id}", params(("id" = u64, Path)), responses(
    (status = 200, description = "It is gone", body = Deleted),
    (status = 404, description = "There is no such snapshot", body = Refusal),
))]
pub(super) async fn delete_snapshot(State(shared): SharedState, Path(id): Path<String>) -> Served<Deleted> {
    with_kept(&shared, snapshot_id(&id)?, fs::remove_file).await?;
    Ok(Json(Deleted { deleted: 1 }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct RolledBack {
    snapshot: u64,
    /// A new snapshot of the model that was replaced. Rolling back to it undoes this.
    replaced: u64,
}

/// Goes back to a snapshot. The answers since then stay in the database, but are not learned from again.
#[utoipa::path(post, path = "/v1/rollback", request_body = Snapshot, responses(
    (status = 200, description = "That model now predicts", body = RolledBack),
    (status = 400, description = "The request or the snapshot can't be read", body = Refusal),
    (status = 404, description = "There is no such snapshot", body = Refusal),
))]
pub(super) async fn roll_back(State(shared): SharedState, request: Request) -> Served<RolledBack> {
    let Snapshot { snapshot } =
        parse(&body_of(request).await?, r#"{"snapshot": 1}, where 0 is the original model"#)?;
    let bytes = if snapshot > 0 { Some(with_kept(&shared, snapshot, fs::read).await?) } else { None };
    caught_up(&shared).await?;
    let replaced = shared.order(|reply| Job::RollBack(bytes, reply)).await?;
    Ok(Json(RolledBack { snapshot, replaced }))
}

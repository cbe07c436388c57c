//! The HTTP API. Handlers check and queue requests, one thread runs the model, and a database keeps the labels.

mod database;
mod engine;
mod feedback;
mod folder;
mod input;
mod job;
mod leases;
mod metrics;
mod predict;
mod question;
mod questions;
mod recent;
mod reference;
mod shared;
mod state;
mod storage;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, delete, get, post};
use axum::{Json, Router, middleware};
use driftwise_data::text;
use driftwise_engine::{Compute, DeviceChoice};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};

use super::{Refusal, access, joined, spawn_engine};
use crate::flags::{AdapterFlags, MethodFlags, ReadingFlags};
use engine::Engine;
use job::Job;
use shared::Shared;

const MOST_BODY_BYTES: usize = 16 << 20;
const MOST_LISTED: usize = 100;
const BODY_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    pub adapter: AdapterFlags,
    #[command(flatten)]
    method: MethodFlags,
    /// The folder that keeps the answers and the adapted model [default: driftwise-service]
    #[arg(long, value_name = "DIR", help_heading = "API")]
    state: Option<PathBuf>,
    /// Start from a snapshot of `run` or `learn`, unless that folder has a model already
    #[arg(long, value_name = "FILE", help_heading = "API")]
    resume: Option<PathBuf>,
    /// Inputs that may wait for a prediction; past it, a request gets 429
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..=65536), help_heading = "API")]
    queue: u32,
    /// How much of the labelled inputs is kept, and as much again of the latest predictions; the oldest go first
    #[arg(long, value_name = "MIB", default_value_t = 256, help_heading = "API")]
    retain: u32,
    /// How many of the latest predictions are kept with their inputs, so that any can be corrected
    #[arg(long, value_name = "N", default_value_t = 10_000, help_heading = "API")]
    recent: u32,
    /// Inputs like the model's training data, to test the requests against as `drift` does
    #[arg(long, value_name = "NAME|PATH", help_heading = "API")]
    reference: Option<String>,
    #[command(flatten, next_help_heading = "Reference")]
    reading: ReadingFlags,
}

impl Arguments {
    pub fn is_wanted(&self) -> bool {
        self.adapter.model.model.is_some()
            || self.state.is_some()
            || self.resume.is_some()
            || self.reference.is_some()
            || self.method.is_given()
    }
}

async fn body_of(request: Request) -> Result<Bytes, Refusal> {
    let too_large = || Refusal::too_large("a request's body may have 16 MiB; send less at a time");
    if hyper::body::Body::size_hint(request.body()).lower() > MOST_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIME, axum::body::to_bytes(request.into_body(), MOST_BODY_BYTES)).await {
        Ok(body) => body.map_err(|_| too_large()),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took over 30 seconds to arrive")),
    }
}

fn parse<T: DeserializeOwned>(body: &[u8], example: &str) -> Result<T, Refusal> {
    let text = text::decode(body, Some(text::UTF_8)).map_err(|_| "it is not text in UTF-8".to_owned());
    let parsed = text.and_then(|(text, _)| match serde_json::from_str(&text) {
        // serde would also take an array for a struct.
        Ok(_) if !text.trim_start().starts_with('{') => Err("not an object".into()),
        parsed => parsed.map_err(|error| format!("{error:.300}")),
    });
    parsed.map_err(|why| Refusal::bad(format!("the body can't be read ({why}); send JSON such as {example}")))
}

fn page_size(limit: Option<usize>) -> Result<usize, Refusal> {
    let refusal =
        || Refusal::bad(format!("`limit` may be up to {MOST_LISTED}; `before` gives the next page"));
    Some(limit.unwrap_or(20)).filter(|limit| *limit <= MOST_LISTED).ok_or_else(refusal)
}

#[derive(OpenApi)]
#[openapi(
    info(title = "driftwise", description = "A classifier that adapts while it predicts."),
    paths(
        predict::predict, feedback::feedback, recent::predictions, questions::questions, questions::next,
        questions::delete_question, questions::delete_questions, state::status, state::snapshots,
        state::take_snapshot, state::download, state::delete_snapshot, state::roll_back, state::health, metrics::metrics,
    ),
    security((), ("token" = [])),
)]
struct Document;

async fn document() -> Json<utoipa::openapi::OpenApi> {
    let mut document = Document::openapi();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    Json(document)
}

pub struct Service {
    shared: Arc<Shared>,
    thread: JoinHandle<Result<()>>,
    /// Closes when the engine's thread ends, however it does.
    alive: watch::Receiver<()>,
}

pub fn start(arguments: Arguments, compute: Compute, device: DeviceChoice) -> Result<Service> {
    let ((jobs, inbox), (is_alive, alive)) = (mpsc::channel(), watch::channel(()));
    let open = move || pollster::block_on(Engine::open(&arguments, &compute, device, jobs));
    let (shared, thread) = spawn_engine(open, move |engine: Engine| {
        let _is_alive = is_alive;
        pollster::block_on(engine.work(&inbox))
    })?;
    Ok(Service { shared, thread, alive })
}

/// Returns the health route of a server with or without a service.
pub fn health(service: Option<&Service>) -> MethodRouter {
    get(state::health).with_state(service.map(|service| Arc::clone(&service.shared)))
}

impl Service {
    /// Says how it adapts, since a snapshot may have brought a budget that nobody meant for a service.
    pub fn method(&self) -> String {
        let config = &self.shared.progress.borrow().config;
        let method = config.method.as_deref().unwrap_or_default();
        match driftwise_protocol::SharedSettings::of(&config.settings).budget {
            Some(budget) => {
                let percent = (1e4 * budget).round() / 100.0;
                format!("{method} asks about up to {percent}% of the inputs (budget={budget}).")
            }
            None => format!("{method} has no budget of questions."),
        }
    }

    pub fn routes(&self) -> Router {
        Router::new()
            .route("/v1/predict", post(predict::predict))
            .route("/v1/feedback", post(feedback::feedback))
            .route("/v1/questions", get(questions::questions).delete(questions::delete_questions))
            .route("/v1/predictions", get(recent::predictions))
            .route("/v1/questions/next", post(questions::next))
            .route("/v1/questions/{id}", delete(questions::delete_question))
            .route("/v1/status", get(state::status))
            .route("/v1/snapshots", get(state::snapshots).post(state::take_snapshot))
            .route("/v1/snapshots/{id}", get(state::download).delete(state::delete_snapshot))
            .route("/v1/rollback", post(state::roll_back))
            .route("/metrics", get(metrics::metrics))
            .route("/openapi.json", get(document))
            .route_layer(middleware::from_fn_with_state(Arc::clone(&self.shared), metrics::observe))
            .route_layer(middleware::from_fn(access::owner_only))
            .with_state(Arc::clone(&self.shared))
    }

    pub async fn stopped(&self) {
        let _ = self.alive.clone().changed().await;
    }

    /// Lets the engine predict what waits, and save.
    pub async fn stop(self) -> Result<()> {
        let _ = self.shared.jobs.send(Job::Stop);
        self.stopped().await;
        joined(self.thread)
    }
}

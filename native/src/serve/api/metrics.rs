//! Counts and timings for Prometheus.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::Refusal;
use super::shared::Shared;
use super::state::status_of;

pub(super) async fn observe(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    // Without a snapshot's id, so that there are few routes.
    let route = request.uri().path().split('/').take(3).collect::<Vec<_>>().join("/");
    let (started, response) = (Instant::now(), next.run(request).await);
    if route == "/v1/predict" && response.status().is_success() {
        shared.metrics.latency.observe(started.elapsed().as_secs_f64());
    }
    shared
        .metrics
        .requests
        .get_or_create(&[("route", route), ("status", response.status().as_str().into())])
        .inc();
    response
}

/// Gives the counts in the OpenMetrics text format.
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "For Prometheus to scrape", content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, Refusal> {
    let (status, own, mut all) =
        (status_of(&shared).await?, &shared.metrics, Registry::with_prefix("driftwise"));
    all.register("requests", "Requests to the API", own.requests.clone());
    all.register("predict_seconds", "From a request to its predictions", own.latency.clone());
    all.register("predictions", "Inputs predicted", own.predictions.clone());
    all.register("questions", "Questions asked", own.questions.clone());
    all.register("alerts", "The guard's alerts", own.alerts.clone());
    all.register("batches", "Batches predicted", ConstCounter::new(status.progress.batches));
    all.register("answers", "Answers stored", ConstCounter::new(status.answers));
    all.register(
        "answers_learned",
        "Answers that the engine has been through",
        ConstCounter::new(status.progress.answers_learned),
    );
    all.register(
        "open_questions",
        "Questions with no answer yet",
        ConstGauge::new(status.open_questions as i64),
    );
    all.register("queued", "Inputs that wait for a prediction", ConstGauge::new(status.queued as i64));
    if let Some(found) = status.progress.guard.and_then(|guard| guard.accuracies) {
        all.register(
            "accuracy",
            "The adapted model's, by random checks",
            ConstGauge::new(found.adapted.estimate),
        );
        all.register(
            "frozen_accuracy",
            "The frozen model's, likewise",
            ConstGauge::new(found.frozen.estimate),
        );
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &all).map_err(anyhow::Error::new)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

//! Counts and timings for Prometheus.

use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::Refusal;
use super::shared::SharedState;
use super::state::{Status, status_of};

pub(super) async fn observe(State(shared): SharedState, request: Request, next: Next) -> Response {
    // Without a snapshot's id, so that there are few routes.
    let route = request.uri().path().split('/').take(3).collect::<Vec<_>>().join("/");
    let (started, response) = (Instant::now(), next.run(request).await);
    if route == "/v1/predict" && response.status().is_success() {
        shared.metrics.latency.observe(started.elapsed().as_secs_f64());
    }
    let labels = [("route", route), ("status", response.status().as_str().into())];
    shared.metrics.requests.get_or_create(&labels).inc();
    response
}

/// Gives the counts in the OpenMetrics text format.
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "For Prometheus to scrape", content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(shared): SharedState) -> Result<impl IntoResponse, Refusal> {
    let Status { queued, open_questions, answers, progress, .. } = status_of(&shared).await?;
    let (own, mut all) = (&shared.metrics, Registry::with_prefix("driftwise"));
    all.register("requests", "Requests to the API", own.requests.clone());
    all.register("predict_seconds", "From a request to its predictions", own.latency.clone());
    all.register("predictions", "Inputs predicted", own.predictions.clone());
    all.register("questions", "Questions asked", own.questions.clone());
    all.register("alerts", "The guard's alerts", own.alerts.clone());
    for (name, help, count) in [
        ("batches", "Batches predicted", progress.batches),
        ("answers", "Answers stored", answers),
        ("answers_learned", "Answers that the engine has been through", progress.answers_learned),
    ] {
        all.register(name, help, ConstCounter::new(count));
    }
    all.register("open_questions", "Questions with no answer yet", ConstGauge::new(open_questions as i64));
    all.register("queued", "Inputs that wait for a prediction", ConstGauge::new(queued as i64));
    if let Some(found) = progress.guard.and_then(|guard| guard.accuracies) {
        let [adapted, frozen] = [found.adapted.estimate, found.frozen.estimate].map(ConstGauge::new);
        all.register("accuracy", "The adapted model's, by random checks", adapted);
        all.register("frozen_accuracy", "The frozen model's, likewise", frozen);
    }
    if let Some(verdict) = progress.reference.and_then(|reference| reference.verdict) {
        all.register(
            "reference_auc",
            "How well the latest inputs can be told from the reference",
            ConstGauge::new(verdict.auc),
        );
        all.register(
            "reference_drifted",
            "Whether that is more than chance",
            ConstGauge::new(i64::from(verdict.drifted)),
        );
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &all).map_err(anyhow::Error::new)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

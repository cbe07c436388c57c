//! Listing and searching the predictions that can still be corrected.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use driftwise_protocol::Reply;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::database::Recent;
use super::shared::{Served, Shared, SharedState, blocking};
use super::{Refusal, page_size};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Search {
    /// Words that must each be in the text or the predicted label, in any letter case, or else an id.
    search: Option<String>,
    /// Up to 100; 20 if left out.
    limit: Option<usize>,
    /// Only those with a lower id.
    before: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Kept {
    id: u64,
    label: String,
    class: usize,
    confidence: f32,
    /// The class that someone has given it since.
    given: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// What the model read, as a PNG in Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct KeptPredictions {
    /// How many there are in all.
    kept: usize,
    predictions: Vec<Kept>,
}

/// Lists the predictions that are kept, newest first, each with its input.
#[utoipa::path(get, path = "/v1/predictions", params(Search), responses(
    (status = 200, description = "One page of them", body = KeptPredictions),
    (status = 400, description = "The query can't be read", body = Refusal),
))]
pub(super) async fn predictions(
    State(shared): SharedState,
    search: Result<Query<Search>, QueryRejection>,
) -> Served<KeptPredictions> {
    let Query(Search { search, limit, before }) = search.map_err(|error| Refusal::bad(error.body_text()))?;
    let (limit, search) = (page_size(limit)?, search.unwrap_or_default().to_lowercase());
    let list = move |shared: &Shared| {
        let (database, wanted, mut predictions) = (shared.database(), search.trim().parse().ok(), Vec::new());
        let passes = |id, class: usize, text: &str| {
            let all = format!("{text} {}", shared.classes[class]).to_lowercase();
            wanted == Some(id) || search.split_whitespace().all(|word| all.contains(word))
        };
        for id in database.search(before.unwrap_or(i64::MAX), limit, passes)? {
            let Some(Recent { class, confidence, input, .. }) = database.recent(id)? else { continue };
            let reply = database.question(id)?.and_then(|question| question.reply);
            let answered = if let Some(Reply::Pick(class)) = reply { Some(class) } else { None };
            let given = database
                .label(id)?
                .map(|label| label.class)
                .or(answered)
                .map(|class| shared.classes[class].clone());
            let ((text, image), label) = (input.for_json(), shared.classes[class].clone());
            predictions.push(Kept { id, label, class, confidence, given, text, image });
        }
        Ok(KeptPredictions { kept: database.counts.recent, predictions })
    };
    blocking(&shared, list).await.map(Json)
}

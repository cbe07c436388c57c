//! Listing the open questions, handing them out to reviewers, and deleting inputs.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, Request, State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::question::Question;
use super::shared::{Served, Shared, SharedState, blocking};
use super::state::{Deleted, caught_up};
use super::{Refusal, body_of, page_size, parse};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Page {
    /// Up to 100; 20 if left out.
    limit: Option<usize>,
    /// Only those with a lower id.
    before: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct OpenQuestions {
    /// How many there are in all.
    open: usize,
    questions: Vec<Question>,
}

/// Lists the open questions, newest first, each with its input.
#[utoipa::path(get, path = "/v1/questions", params(Page), responses(
    (status = 200, description = "One page of them", body = OpenQuestions),
    (status = 400, description = "The query can't be read", body = Refusal),
))]
pub(super) async fn questions(
    State(shared): SharedState,
    page: Result<Query<Page>, QueryRejection>,
) -> Served<OpenQuestions> {
    let Query(Page { limit, before }) = page.map_err(|error| Refusal::bad(error.body_text()))?;
    let limit = page_size(limit)?;
    let list = move |shared: &Shared| {
        let database = shared.database();
        let mut questions = Vec::new();
        for id in database.open_ids(before.unwrap_or(i64::MAX), limit)? {
            questions.extend(database.question(id)?.map(|stored| stored.with_input(&shared.classes)));
        }
        Ok(OpenQuestions { open: database.counts.open, questions })
    };
    blocking(&shared, list).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// Any name that no other reviewer uses, of up to 100 bytes.
    reviewer: String,
    /// The question that they want, if it is open and no other reviewer has it.
    id: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Claimed {
    /// How many are open in all.
    open: usize,
    /// Null if others have all of them.
    question: Option<Question>,
}

/// Hands a reviewer an open question that no other reviewer gets, until five minutes after their last call.
#[utoipa::path(post, path = "/v1/questions/next", request_body = Claim, responses(
    (status = 200, description = "The one that they have, or else the newest free one", body = Claimed),
    (status = 400, description = "The request can't be read", body = Refusal),
    (status = 429, description = "There are too many reviewers", body = Refusal),
))]
pub(super) async fn next(State(shared): SharedState, request: Request) -> Served<Claimed> {
    let Claim { reviewer, id } = parse(&body_of(request).await?, r#"{"reviewer": "desk 3"}"#)?;
    let claim = move |shared: &Shared| {
        let database = shared.database();
        let question = shared.leases.claim(&database, reviewer, id)?;
        Ok(Claimed {
            open: database.counts.open,
            question: question.map(|stored| stored.with_input(&shared.classes)),
        })
    };
    blocking(&shared, claim).await.map(Json)
}

/// Deletes the question, the label and the prediction that have this id, with their input. What the model has learned from it stays.
#[utoipa::path(delete, path = "/v1/questions/{id}", params(("id" = u64, Path)), responses(
    (status = 200, description = "It is gone from the disk", body = Deleted),
    (status = 404, description = "Nothing has this id", body = Refusal),
))]
pub(super) async fn delete_question(State(shared): SharedState, Path(id): Path<String>) -> Served<Deleted> {
    let absent = || Refusal::not_found("nothing that is kept has this id");
    let id = id.parse().map_err(|_| absent())?;
    (delete(&shared, id..=id).await? != [0; 2]).then_some(Json(Deleted { deleted: 1 })).ok_or_else(absent)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Older {
    /// Those with a lower id.
    before: i64,
}

/// Deletes all older ones likewise. The count is of questions and labels.
#[utoipa::path(delete, path = "/v1/questions", params(Older), responses(
    (status = 200, description = "They are gone from the disk", body = Deleted),
    (status = 400, description = "The query can't be read", body = Refusal),
))]
pub(super) async fn delete_questions(
    State(shared): SharedState,
    older: Result<Query<Older>, QueryRejection>,
) -> Served<Deleted> {
    let Query(Older { before }) = older.map_err(|error| Refusal::bad(error.body_text()))?;
    delete(&shared, 0..=before.saturating_sub(1)).await.map(|[deleted, _]| Json(Deleted { deleted }))
}

async fn delete(shared: &Arc<Shared>, ids: std::ops::RangeInclusive<i64>) -> Result<[usize; 2], Refusal> {
    caught_up(shared).await?;
    blocking(shared, |shared| Ok(shared.database().delete(ids)?)).await
}

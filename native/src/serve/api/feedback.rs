//! Taking answers, listing the questions that lack one, and deleting questions. Only the last waits for the engine.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use driftwise_data::ClassNames;
use driftwise_protocol::{Outcome, Reply};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::job::Job;
use super::question::Question;
use super::shared::{Served, Shared, SharedState, blocking};
use super::state::{Deleted, caught_up};
use super::{Refusal, body_of, parse};

const MOST_LISTED: usize = 100;

/// Has either `answer` or `label`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Feedback {
    id: u64,
    answer: Option<Word>,
    /// The right class, in either round, whether or not it was offered.
    label: Option<Class>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Word {
    Yes,
    No,
    /// Neither the guess nor any of the options.
    None,
    Skip,
}

/// A name in any letter case, or an index.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "a label is a class's name or index")]
enum Class {
    Name(String),
    Index(usize),
}

#[derive(Serialize, ToSchema)]
pub(super) struct Receipt {
    id: u64,
    /// Whether this answer had come before. It counts once.
    repeated: bool,
    /// Round 2, after a "no".
    question: Option<Question>,
}

/// Answers a question, at any later time. The answer is on the disk when the response comes.
#[utoipa::path(post, path = "/v1/feedback", request_body = Feedback, responses(
    (status = 200, description = "The answer is stored", body = Receipt),
    (status = 400, description = "The answer can't be read", body = Refusal),
    (status = 404, description = "No question has this id", body = Refusal),
    (status = 409, description = "The question has another answer already", body = Refusal),
    (status = 507, description = "The answer can't be stored now", body = Refusal),
))]
pub(super) async fn feedback(State(shared): SharedState, request: Request) -> Served<Receipt> {
    let feedback = parse(&body_of(request).await?, r#"{"id": 7, "answer": "yes"}"#)?;
    blocking(&shared, |shared| store(shared, feedback)).await.map(Json)
}

fn store(shared: &Shared, Feedback { id, answer, label }: Feedback) -> Result<Receipt, Refusal> {
    let (mut database, classes) = (shared.database(), &shared.classes);
    let mut stored = database.question(id)?.ok_or_else(|| {
        Refusal::not_found(format!(
            "no question has the id {id}; only a prediction that came with one takes an answer, while it is kept"
        ))
    })?;
    let query = stored.query()?;
    let reply = match (answer, label) {
        (Some(Word::Yes), None) => Reply::Yes,
        (Some(Word::No), None) => query.only_alternative(classes.len()).map_or(Reply::No, Reply::Pick),
        (Some(Word::None), None) if query.listed().len() < classes.len() => Reply::NoneOfThese,
        (Some(Word::None), None) => {
            return Err(Refusal::bad(
                "every class is on offer, so none can't be right; give a label, or skip",
            ));
        }
        (Some(Word::Skip), None) => Reply::Skip,
        (None, Some(Class::Index(class))) if class < classes.len() => Reply::Pick(class),
        (None, Some(Class::Index(class))) => {
            return Err(Refusal::bad(format!("the model has no class {class}")));
        }
        (None, Some(Class::Name(name))) => {
            Reply::Pick(ClassNames::new(classes).class_of(&name).map_err(Refusal::bad)?)
        }
        _ => return Err(Refusal::bad("give either `answer` (yes, no, none or skip) or `label`")),
    };
    let repeated = stored.reply.is_some_and(|earlier| query.is_repeat(earlier, reply));
    if !repeated {
        let outcome = match stored.reply.map(|earlier| query.apply(earlier)) {
            None => query.apply(reply).ok(),
            Some(Ok(Outcome::NextRound(round_2))) => round_2.apply(reply).ok(),
            Some(_) => None,
        };
        let conflict = format!("question {id} has another answer already, which stands");
        let outcome = outcome.ok_or(Refusal::new(StatusCode::CONFLICT, conflict))?;
        if let Err(error) = shared.storage.database.note(database.advance(id, &outcome)) {
            let why = format!("the answer was not stored ({error}); send it again later");
            return Err(Refusal::new(StatusCode::INSUFFICIENT_STORAGE, why));
        }
        stored.reply = matches!(outcome, Outcome::NextRound(_)).then_some(Reply::No);
        let _ = shared.jobs.send(Job::Wake);
    }
    let question = (stored.reply == Some(Reply::No)).then(|| stored.question(classes));
    Ok(Receipt { id, repeated, question })
}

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
    let limit = limit.unwrap_or(20);
    if limit > MOST_LISTED {
        return Err(Refusal::bad(format!(
            "`limit` may be up to {MOST_LISTED}; `before` gives the next page"
        )));
    }
    let list = move |shared: &Shared| {
        let database = shared.database();
        let found = database.open_questions(before.unwrap_or(i64::MAX), limit)?.into_iter();
        let questions = found.map(|stored| stored.with_input(&shared.classes)).collect();
        Ok(OpenQuestions { open: database.open, questions })
    };
    blocking(&shared, list).await.map(Json)
}

/// Deletes a question, open or answered, with its input. What the model has learned from it stays.
#[utoipa::path(delete, path = "/v1/questions/{id}", params(("id" = u64, Path)), responses(
    (status = 200, description = "It is gone from the disk", body = Deleted),
    (status = 404, description = "No question has this id", body = Refusal),
))]
pub(super) async fn delete_question(State(shared): SharedState, Path(id): Path<String>) -> Served<Deleted> {
    let absent = || Refusal::not_found("no question has this id");
    let id = id.parse().map_err(|_| absent())?;
    Some(delete(&shared, id..=id).await?).filter(|outcome| outcome.deleted > 0).ok_or_else(absent)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Older {
    /// Those with a lower id.
    before: i64,
}

/// Deletes all older questions likewise.
#[utoipa::path(delete, path = "/v1/questions", params(Older), responses(
    (status = 200, description = "They are gone from the disk", body = Deleted),
    (status = 400, description = "The query can't be read", body = Refusal),
))]
pub(super) async fn delete_questions(
    State(shared): SharedState,
    older: Result<Query<Older>, QueryRejection>,
) -> Served<Deleted> {
    let Query(Older { before }) = older.map_err(|error| Refusal::bad(error.body_text()))?;
    delete(&shared, 0..=before.saturating_sub(1)).await
}

async fn delete(shared: &Arc<Shared>, ids: std::ops::RangeInclusive<i64>) -> Served<Deleted> {
    caught_up(shared).await?;
    blocking(shared, |shared| Ok(Json(Deleted { deleted: shared.database().delete(ids)? }))).await
}

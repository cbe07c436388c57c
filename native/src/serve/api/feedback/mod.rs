//! Reading feedback: answers, volunteered labels, corrections and withdrawals, singly or in bulk.

mod store;

use axum::Json;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use driftwise_protocol::Input;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::job::Job;
use super::question::Question;
use super::shared::{Served, Shared, SharedState, blocking};
use super::{Refusal, body_of, input, parse};
use store::{Act, Failure, Item, Subject};

const MOST_IN_BULK: usize = 1000;
/// While so many turns wait for the engine, no more labelled inputs are taken.
const MOST_WAITING: u64 = 2000;

/// Has one of `id`, `text` and `image`, and one of `answer`, `label` and `withdraw`. Or else it has only `labels`.
#[derive(Default, Deserialize, PartialEq, ToSchema)]
#[serde(deny_unknown_fields)]
struct Feedback {
    /// A prediction's, or the one that a label got.
    id: Option<u64>,
    text: Option<String>,
    /// A file in Base64.
    image: Option<String>,
    answer: Option<Word>,
    /// The right class, in either round, whether or not it was offered.
    label: Option<Class>,
    /// Takes back the label, and opens any question again.
    #[serde(default)]
    withdraw: bool,
    /// Lets it replace another answer or label.
    #[serde(default)]
    correction: bool,
    /// Whether a label for a prediction that came with a question is given because someone noticed it, and so
    /// leaves the question open. If left out, it answers the question, unless such labels have lately all been errors.
    volunteered: Option<bool>,
    /// Up to 1,000 of these, which are stored all or none.
    #[schema(no_recursion)]
    labels: Option<Vec<Feedback>>,
}

/// The rest of the feedback, where the body is an image file.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AboutFile {
    /// Only where the body is an image file.
    label: Option<String>,
    /// Likewise.
    withdraw: bool,
    /// Likewise.
    correction: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Word {
    Yes,
    No,
    /// Neither the guess nor any of the options.
    None,
    Skip,
}

/// A name in any letter case, or an index.
#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(untagged, expecting = "a label is a class's name or index")]
enum Class {
    Name(String),
    Index(usize),
}

#[derive(Serialize, ToSchema)]
pub(super) struct Receipt {
    /// A label that came with its input gets a new one. It is null if no label of that input was there to withdraw.
    id: Option<u64>,
    /// Whether this had come before. It counts once.
    repeated: bool,
    /// Round 2, after a "no".
    question: Option<Question>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(super) enum Receipts {
    One(Receipt),
    /// For `labels`, in their order.
    Many {
        receipts: Vec<Receipt>,
    },
}

/// Answers a question, or gives, changes or withdraws a label. That is on the disk when the response comes.
#[utoipa::path(post, path = "/v1/feedback", params(AboutFile), request_body(content((Feedback = "application/json"), ("image/*"))), responses(
    (status = 200, description = "It is stored", body = Receipts),
    (status = 400, description = "It can't be read", body = Refusal),
    (status = 404, description = "Nothing that is kept has this id", body = Refusal),
    (status = 409, description = "There is another answer or label already, and this is no correction", body = Refusal),
    (status = 413, description = "The request is past a limit", body = Refusal),
    (status = 429, description = "Too many labels wait to be learned from", body = Refusal),
    (status = 507, description = "It can't be stored now", body = Refusal),
))]
pub(super) async fn feedback(State(shared): SharedState, request: Request) -> Served<Receipts> {
    let about = input::is_file(&request).then(|| Query::<AboutFile>::try_from_uri(request.uri()));
    let about = about.transpose().map_err(|error| Refusal::bad(error.body_text()))?;
    let body = body_of(request).await?;
    let (mut feedback, file) = match about {
        Some(Query(AboutFile { label, withdraw, correction })) => (
            Feedback { label: label.map(Class::Name), withdraw, correction, ..Feedback::default() },
            Some(body),
        ),
        None => (
            parse(&body, r#"{"id": 7, "answer": "yes"} or {"text": "a fine film", "label": "positive"}"#)?,
            None,
        ),
    };
    let (is_bulk, all) = match feedback.labels.take() {
        None => (false, vec![feedback]),
        Some(all) if all.len() > MOST_IN_BULK => {
            return Err(Refusal::too_large(format!("send up to {MOST_IN_BULK} labels at a time")));
        }
        Some(all) if feedback == Feedback::default() => (true, all),
        Some(_) => {
            return Err(Refusal::bad("`labels` comes alone; put the other keys in each of its entries"));
        }
    };
    let has_images = file.is_some() || all.iter().any(|own| own.image.is_some());
    let _turn = if has_images { Some(shared.decoders.acquire().await) } else { None };
    let work = move |shared: &Shared| {
        let place = |number: usize| {
            move |refusal: Refusal| {
                if is_bulk { refusal.about(&format!("label {number}, so none is stored")) } else { refusal }
            }
        };
        let read = |(own, number): (Feedback, usize)| {
            own.read(shared, file.as_deref(), number).map_err(place(number))
        };
        let mut receipts =
            store_all(shared, all.into_iter().zip(1..).map(read).collect::<Result<_, _>>()?, place)?;
        Ok(Json(receipts.pop_if(|_| !is_bulk).map_or(Receipts::Many { receipts }, Receipts::One)))
    };
    blocking(&shared, work).await
}

fn store_all<F: Fn(Refusal) -> Refusal>(
    shared: &Shared,
    items: Vec<Item>,
    place: impl Fn(usize) -> F,
) -> Result<Vec<Receipt>, Refusal> {
    let (through, mut database) = (shared.progress.borrow().turn(), shared.database());
    let brings_input = |item: &Item| matches!((&item.subject, item.act), (Subject::Input(_), Act::Label(_)));
    if database.counts.answered > through + MOST_WAITING && items.iter().any(brings_input) {
        return Err(Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            "the model is still learning earlier labels; try again in a moment",
        ));
    }
    let outcome = database.atomically(|database| {
        let one = |(item, number)| {
            store::store(database, &shared.classes, item).map_err(|failure| match failure {
                Failure::Refused(refusal) => Failure::Refused(place(number)(refusal)),
                failure => failure,
            })
        };
        items.into_iter().zip(1..).map(one).collect::<Result<Vec<_>, _>>()
    });
    let stored = match outcome {
        Err(Failure::Refused(refusal)) => return Err(refusal),
        // Nothing was written, so that says nothing of the disk.
        Ok(receipts) if receipts.iter().all(|receipt| receipt.repeated) => return Ok(receipts),
        Ok(receipts) => Ok(receipts),
        Err(Failure::Storage(error)) => Err(error),
    };
    let _ = shared.jobs.send(Job::Wake);
    shared.storage.database.note(stored).map_err(|error| {
        Refusal::new(
            StatusCode::INSUFFICIENT_STORAGE,
            format!("the answer was not stored ({error}); send it again later"),
        )
    })
}

impl Feedback {
    fn read(self, shared: &Shared, file: Option<&[u8]>, number: usize) -> Result<Item, Refusal> {
        let Self { id, text, image, answer, label, withdraw, correction, volunteered, labels } = self;
        let act = match (answer, label, withdraw) {
            _ if labels.is_some() => return Err(Refusal::bad("`labels` can't hold `labels`")),
            (Some(word), None, false) if id.is_some() => Act::Answer(word),
            (None, Some(Class::Index(class)), false) if class < shared.classes.len() => Act::Label(class),
            (None, Some(Class::Index(class)), false) => {
                return Err(Refusal::bad(format!("the model has no class {class}")));
            }
            (None, Some(Class::Name(name)), false) => {
                Act::Label(shared.names.class_of(&name).map_err(Refusal::bad)?)
            }
            (None, None, true) => Act::Withdraw,
            _ => {
                return Err(Refusal::bad(
                    "give either `answer` (yes, no, none or skip) with an `id`, or `label`, or `withdraw`",
                ));
            }
        };
        let input = |input: Result<Input, Refusal>| input.map(Subject::Input);
        let subject = match (id, text, image, file, shared.image_preprocessing) {
            (Some(id), None, None, None, _) => Subject::Id(id),
            (None, Some(text), None, None, None) => input(input::text(text, number))?,
            (None, None, Some(image), None, Some(fit)) => input(input::encoded_image(&image, number, fit))?,
            (None, None, None, Some(file), Some(fit)) => input(input::image(file, number, fit))?,
            (.., Some(_)) => {
                return Err(Refusal::bad("this model reads images; give either `id` or `image`"));
            }
            (.., None) => return Err(Refusal::bad("this model reads text; give either `id` or `text`")),
        };
        Ok(Item { subject, act, is_correction: correction, is_volunteered: volunteered })
    }
}

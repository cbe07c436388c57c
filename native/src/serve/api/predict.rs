//! Checking a request's inputs against the limits, and queueing them for the engine.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use driftwise_data::ImagePreprocessing;
use driftwise_protocol::Input;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::{Job, Prediction, Waiting};
use super::shared::{Served, SharedState, blocking};
use super::{Refusal, body_of, input, parse};

/// Has exactly one of these.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Inputs {
    text: Option<String>,
    texts: Option<Vec<String>>,
    /// A file in Base64.
    image: Option<String>,
    images: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Predictions {
    /// In the order of the inputs.
    predictions: Vec<Prediction>,
}

enum Raw {
    Texts(Vec<String>),
    Base64(Vec<String>),
    File(axum::body::Bytes),
}

/// Predicts at once, and learns afterwards. An image may also be sent as the body itself.
#[utoipa::path(post, path = "/v1/predict", request_body(content((Inputs = "application/json"), ("image/*"))), responses(
    (status = 200, description = "A prediction for each input", body = Predictions),
    (status = 400, description = "An input can't be read, or is not of the model's kind", body = Refusal),
    (status = 413, description = "The request is past a limit", body = Refusal),
    (status = 429, description = "The queue is full", body = Refusal),
))]
pub(super) async fn predict(State(shared): SharedState, request: Request) -> Served<Predictions> {
    let raw = read(request, shared.image_preprocessing.is_some()).await?;
    let count = if let Raw::Texts(all) | Raw::Base64(all) = &raw { all.len() } else { 1 };
    let most = shared.queue_size;
    if count > most {
        return Err(Refusal::too_large(format!("a request may have {most} inputs, not {count}")));
    }
    let full = |_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the queue is full; try again in a moment");
    let mut places = Arc::clone(&shared.queue).try_acquire_many_owned(count as u32).map_err(full)?;
    let inputs = match (raw, shared.image_preprocessing) {
        (Raw::Texts(texts), None) => texts
            .into_iter()
            .zip(1..)
            .map(|(text, number)| input::text(text, number))
            .collect::<Result<Vec<_>, _>>()?,
        (Raw::Texts(_), Some(_)) => {
            return Err(Refusal::bad("this model reads images; send `image` or `images`"));
        }
        (_, None) => return Err(Refusal::bad("this model reads text; send `text` or `texts`")),
        (raw, Some(image_preprocessing)) => {
            let _turn = shared.decoders.acquire().await;
            blocking(&shared, move |_| images(raw, image_preprocessing)).await?
        }
    };

    let mut order = |inputs: &[Input]| {
        let (inputs, _places) = (inputs.to_vec(), places.split(inputs.len()));
        shared.order(move |reply| Job::Predict(Waiting { inputs, reply, _places }))
    };
    let (parts, mut predictions): (Vec<_>, _) =
        (inputs.chunks(shared.batch).map(&mut order).collect(), Vec::new());
    for part in parts {
        predictions.extend(part.await?);
    }
    Ok(Json(Predictions { predictions }))
}

async fn read(request: Request, wants_images: bool) -> Result<Raw, Refusal> {
    let is_file = input::is_file(&request);
    let body = body_of(request).await?;
    if is_file {
        return Ok(Raw::File(body));
    }
    let example = if wants_images {
        r#"{"image": "BASE64"}, or the file itself with its Content-Type"#
    } else {
        r#"{"texts": ["a fine film"]}"#
    };
    let Inputs { text, texts, image, images } = parse(&body, example)?;
    match (text, texts, image, images) {
        (Some(text), None, None, None) => Ok(Raw::Texts(vec![text])),
        (None, Some(texts), None, None) => Ok(Raw::Texts(texts)),
        (None, None, Some(image), None) => Ok(Raw::Base64(vec![image])),
        (None, None, None, Some(images)) => Ok(Raw::Base64(images)),
        _ => Err(Refusal::bad("give exactly one of `text`, `texts`, `image` and `images`")),
    }
}

fn images(raw: Raw, preprocessing: ImagePreprocessing) -> Result<Vec<Input>, Refusal> {
    match raw {
        Raw::File(bytes) => Ok(vec![input::image(&bytes, 1, preprocessing)?]),
        Raw::Base64(all) | Raw::Texts(all) => all
            .iter()
            .zip(1..)
            .map(|(text, number)| input::encoded_image(text, number, preprocessing))
            .collect(),
    }
}

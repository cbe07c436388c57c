//! An input as a client sends it, as the database keeps it, and as a client gets it back.

use anyhow::Result;
use axum::extract::Request;
use axum::http::header;
use base64::prelude::{BASE64_STANDARD, Engine};
use driftwise_data::{ImagePreprocessing, decode_image, photo_size};
use driftwise_protocol::Input;

use super::Refusal;
use crate::output::png::png;

const MOST_CHARACTERS: usize = 20_000;
const MOST_PIXELS: u64 = 50_000_000;

/// Says whether a request's body is an image file.
pub(super) fn is_file(request: &Request) -> bool {
    request.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"image/"))
}

/// `number` is its place in its request, from 1.
pub(super) fn text(text: String, number: usize) -> Result<Input, Refusal> {
    if text.chars().count() > MOST_CHARACTERS {
        return Err(Refusal::too_large(format!(
            "text {number} has over {MOST_CHARACTERS} characters; cut it"
        )));
    }
    Ok(Input::Text(text))
}

pub(super) fn image(
    bytes: &[u8],
    number: usize,
    preprocessing: ImagePreprocessing,
) -> Result<Input, Refusal> {
    if let Some((width, height)) = photo_size(bytes)
        && u64::from(width) * u64::from(height) > MOST_PIXELS
    {
        let why = format!("image {number} is {width}×{height}, over 50 million pixels; shrink it");
        return Err(Refusal::too_large(why));
    }
    preprocessing
        .fit(bytes)
        .map(Input::Image)
        .map_err(|error| Refusal::bad(format!("image {number}: {error}")))
}

/// Takes a file in Base64. A `data:` address and line breaks are taken too.
pub(super) fn encoded_image(
    text: &str,
    number: usize,
    preprocessing: ImagePreprocessing,
) -> Result<Input, Refusal> {
    let digits = text.rsplit(',').next().unwrap_or_default();
    let digits: Vec<u8> = digits.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let unreadable = |error| Refusal::bad(format!("image {number} is not a file in Base64: {error}"));
    image(&BASE64_STANDARD.decode(digits).map_err(unreadable)?, number, preprocessing)
}

/// What the model read.
#[derive(Clone)]
pub(super) enum StoredInput {
    Text(String),
    Png(Vec<u8>),
}

impl StoredInput {
    pub fn new(input: &Input) -> Result<Self> {
        Ok(match input {
            Input::Image(image) => Self::Png(png(image)?),
            _ => Self::Text(input.text().unwrap_or_default().to_owned()),
        })
    }

    pub fn open(&self) -> Result<Input> {
        Ok(match self {
            Self::Text(text) => Input::Text(text.clone()),
            Self::Png(bytes) => Input::Image(decode_image(bytes, None)?),
        })
    }

    pub fn from_columns(text: Option<String>, image: Option<Vec<u8>>) -> Self {
        image.map_or_else(|| Self::Text(text.unwrap_or_default()), Self::Png)
    }

    pub fn columns(&self) -> (Option<&str>, Option<&[u8]>) {
        match self {
            Self::Text(text) => (Some(text), None),
            Self::Png(bytes) => (None, Some(bytes)),
        }
    }

    /// Returns its text, or its image in Base64.
    pub fn for_json(&self) -> (Option<String>, Option<String>) {
        let (text, image) = self.columns();
        (text.map(Into::into), image.map(|bytes| BASE64_STANDARD.encode(bytes)))
    }
}

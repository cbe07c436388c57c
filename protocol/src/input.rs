//! What a model reads. An input never carries its label.

use serde::{Deserialize, Serialize};

/// The kind of input that a model, a data set or a shift is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Modality {
    Image,
    Text,
}

impl Modality {
    /// Returns the value that is meant for this modality.
    pub fn pick<T>(self, for_images: T, for_text: T) -> T {
        if self == Self::Image { for_images } else { for_text }
    }

    /// Returns the word for inputs of this kind in a sentence.
    pub fn noun(self) -> &'static str {
        self.pick("images", "text")
    }
}

/// An 8-bit image, as `[height, width, channels]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedImage")]
pub struct Image {
    pub width: usize,
    pub height: usize,
    /// 1 for grey, 3 for RGB. One more, for transparency, is for corrupting only; no model reads it.
    pub channels: usize,
    #[serde(with = "serde_bytes")]
    pub pixels: Vec<u8>,
}

impl Image {
    /// Returns every pixel as red, green and blue, row by row.
    pub fn rgb(&self) -> impl Iterator<Item = [u8; 3]> {
        self.pixels.chunks_exact(self.channels).map(|pixel| match *pixel {
            [red, green, blue, ..] => [red, green, blue],
            _ => [pixel[0]; 3],
        })
    }
}

/// An image as it comes from a socket or a file, where its size may be untrue.
#[derive(Deserialize)]
struct UncheckedImage {
    width: usize,
    height: usize,
    channels: usize,
    #[serde(with = "serde_bytes")]
    pixels: Vec<u8>,
}

impl TryFrom<UncheckedImage> for Image {
    type Error = String;

    fn try_from(UncheckedImage { width, height, channels, pixels }: UncheckedImage) -> Result<Self, String> {
        if pixels.is_empty() || pixels.len() != width.saturating_mul(height).saturating_mul(channels) {
            return Err(format!("{} bytes are no image of {width}×{height}×{channels}", pixels.len()));
        }
        Ok(Self { width, height, channels, pixels })
    }
}

/// What a model decides about an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// One class for an image or a text.
    #[default]
    Classification,
    /// One tag for each word of a sentence.
    Tagging,
    /// Where in a passage the answer to a question starts, and where it ends.
    Answering,
}

impl Task {
    pub const ALL: [Self; 3] = [Self::Classification, Self::Tagging, Self::Answering];

    /// Returns the word for it in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Classification => "classification",
            Self::Tagging => "tagging",
            Self::Answering => "question answering",
        }
    }
}

/// A question, and the text that holds its answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub question: String,
    pub context: String,
    /// Which stretch of a long context the model reads. The engine chooses it.
    pub window: usize,
}

/// A stretch of a passage. Its places count code points, and `end` is just past it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub text: String,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Image(Image),
    Text(String),
    /// A sentence to tag. It has at least one word.
    Words(Vec<String>),
    Passage(Passage),
}

impl Input {
    pub fn modality(&self) -> Modality {
        if matches!(self, Self::Image(_)) { Modality::Image } else { Modality::Text }
    }

    pub fn task(&self) -> Task {
        match self {
            Self::Image(_) | Self::Text(_) => Task::Classification,
            Self::Words(_) => Task::Tagging,
            Self::Passage(_) => Task::Answering,
        }
    }

    /// Returns how many rows of logits it makes.
    pub fn decisions(&self) -> usize {
        match self {
            Self::Image(_) | Self::Text(_) => 1,
            Self::Words(words) => words.len(),
            Self::Passage(_) => 2,
        }
    }

    /// Returns the running text that a noise changes. A passage's is its question, so that its answers keep their places.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Passage(Passage { question: text, .. }) => Some(text),
            Self::Image(_) | Self::Words(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn an_image_is_read_only_if_its_pixels_fill_it() {
        let read = |width: usize, bytes: usize| {
            from_value::<Image>(
                json!({ "width": width, "height": 2, "channels": 3, "pixels": vec![0; bytes] }),
            )
        };
        assert!(read(2, 12).is_ok());
        assert!(read(2, 11).is_err() && read(0, 0).is_err() && read(usize::MAX, 12).is_err());
    }
}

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
    /// The word for inputs of this kind in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Image => "images",
            Self::Text => "text",
        }
    }
}

/// An 8-bit image, as `[height, width, channels]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub width: usize,
    pub height: usize,
    /// 1 for grey, 3 for RGB. One more, for transparency, is for corrupting only; no model reads it.
    pub channels: usize,
    #[serde(with = "serde_bytes")]
    pub pixels: Vec<u8>,
}

impl Image {
    /// Every pixel as red, green and blue, row by row.
    pub fn rgb(&self) -> impl Iterator<Item = [u8; 3]> {
        self.pixels.chunks_exact(self.channels).map(|pixel| match *pixel {
            [red, green, blue, ..] => [red, green, blue],
            _ => [pixel[0]; 3],
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Image(Image),
    Text(String),
}

impl Input {
    pub fn modality(&self) -> Modality {
        match self {
            Self::Image(_) => Modality::Image,
            Self::Text(_) => Modality::Text,
        }
    }
}

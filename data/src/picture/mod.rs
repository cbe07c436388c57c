//! The floating-point image that corruptions and augmentations work on.

mod colour;
mod filter;

use driftwise_protocol::{Image, Input};

pub use colour::Hsv;
pub use filter::{Edge, Tap};

pub const WHITE: f32 = 255.0;

/// An image as `[height, width, channels]`, from 0 to [`WHITE`]. That scale keeps untouched pixels exact.
#[derive(Clone)]
pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub values: Vec<f32>,
}

impl Picture {
    /// Converts an image input, and returns `None` for text.
    pub fn of(input: &Input) -> Option<Self> {
        if let Input::Image(image) = input { Some(image.into()) } else { None }
    }

    pub fn at(&self, y: usize, x: usize, channel: usize) -> f32 {
        self.values[(y * self.width + x) * self.channels + channel]
    }

    pub fn map(mut self, mut change: impl FnMut(f32) -> f32) -> Self {
        self.values.iter_mut().for_each(|value| *value = change(*value));
        self
    }

    /// Builds a picture of the same shape from a function of (y, x, channel).
    pub fn redraw(&self, value: impl FnMut(usize, usize, usize) -> f32) -> Self {
        Self::draw(self.height, self.width, self.channels, value)
    }

    /// Builds a one-channel picture of the same size from a function of (y, x).
    pub fn layer(&self, mut value: impl FnMut(usize, usize) -> f32) -> Self {
        Self::draw(self.height, self.width, 1, |y, x, _| value(y, x))
    }

    pub fn draw(
        height: usize,
        width: usize,
        channels: usize,
        mut value: impl FnMut(usize, usize, usize) -> f32,
    ) -> Self {
        let mut values = Vec::with_capacity(height * width * channels);
        for y in 0..height {
            for x in 0..width {
                values.extend((0..channels).map(|channel| value(y, x, channel)));
            }
        }
        Self { width, height, channels, values }
    }

    pub fn clipped(self) -> Self {
        self.map(|value| value.clamp(0.0, WHITE))
    }

    /// Clips and floors the values, as a round trip through 8 bits would.
    pub fn truncated(self) -> Self {
        self.clipped().map(f32::floor)
    }

    pub fn brightest(&self) -> f32 {
        self.values.iter().copied().fold(f32::MIN, f32::max)
    }
}

impl From<&Image> for Picture {
    fn from(image: &Image) -> Self {
        let values = image.pixels.iter().copied().map(f32::from).collect();
        Self { width: image.width, height: image.height, channels: image.channels, values }
    }
}

impl From<Picture> for Image {
    /// Clips and truncates, as the published corruptions do.
    fn from(picture: Picture) -> Self {
        let pixels = picture.values.iter().map(|value| *value as u8).collect();
        Self { width: picture.width, height: picture.height, channels: picture.channels, pixels }
    }
}

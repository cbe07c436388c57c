//! An image in floats, as the corruptions work on it.

use driftwise_protocol::Image;

use super::Severity;

pub(super) const WHITE: f32 = 255.0;
/// Up to this side an image takes CIFAR-10-C's constants, and above it ImageNet-C's.
const LARGEST_SMALL_SIDE: usize = 64;

/// `[height, width, channels]`, from 0 to [`WHITE`]. That scale keeps untouched pixels exact.
pub(super) struct Picture {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub values: Vec<f32>,
}

impl Picture {
    /// The published constant for this severity and image size.
    pub fn constant<T: Copy>(&self, severity: Severity, small: [T; 5], large: [T; 5]) -> T {
        severity.pick(if self.width.max(self.height) <= LARGEST_SMALL_SIDE { small } else { large })
    }

    pub fn at(&self, y: usize, x: usize, channel: usize) -> f32 {
        self.values[(y * self.width + x) * self.channels + channel]
    }

    pub fn map(mut self, mut change: impl FnMut(f32) -> f32) -> Self {
        self.values.iter_mut().for_each(|value| *value = change(*value));
        self
    }

    /// A picture of the same size, from a function of (y, x, channel).
    pub fn redraw(&self, value: impl Fn(usize, usize, usize) -> f32) -> Self {
        Self::draw(self.height, self.width, self.channels, value)
    }

    pub fn draw(
        height: usize,
        width: usize,
        channels: usize,
        value: impl Fn(usize, usize, usize) -> f32,
    ) -> Self {
        let values = (0..height * width * channels)
            .map(|i| value(i / channels / width, i / channels % width, i % channels));
        Self { width, height, channels, values: values.collect() }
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

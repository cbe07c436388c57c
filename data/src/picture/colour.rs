//! Converts between RGB, grey and HSV.

use super::Picture;

const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

pub struct Hsv {
    /// The hue as a fraction of a full circle. Grey has a hue of 0, which is red.
    pub hue: f32,
    pub saturation: f32,
    pub value: f32,
}

impl Hsv {
    fn from_rgb([red, green, blue]: [f32; 3]) -> Self {
        let value = red.max(green).max(blue);
        let range = value - red.min(green).min(blue);
        if range <= 0.0 {
            return Self { hue: 0.0, saturation: 0.0, value };
        }
        let sixths = if value == red {
            (green - blue) / range
        } else if value == green {
            2.0 + (blue - red) / range
        } else {
            4.0 + (red - green) / range
        };
        Self { hue: sixths / 6.0, saturation: range / value, value }
    }

    fn to_rgb(&self) -> [f32; 3] {
        [5.0, 3.0, 1.0].map(|offset: f32| {
            let place = (offset + 6.0 * self.hue).rem_euclid(6.0);
            self.value * (1.0 - self.saturation * place.min(4.0 - place).clamp(0.0, 1.0))
        })
    }
}

impl Picture {
    pub fn grey(&self, y: usize, x: usize) -> f32 {
        if self.channels == 1 { self.at(y, x, 0) } else { luma(|channel| self.at(y, x, channel)) }
    }

    /// Returns one channel of an RGB colour, or its luma if this picture is grey.
    pub fn tint(&self, colour: impl Fn(usize) -> f32, channel: usize) -> f32 {
        if self.channels == 1 { luma(colour) } else { colour(channel) }
    }

    /// Maps each pixel in HSV. A grey picture stays grey, so only a change of value affects it.
    pub fn map_hsv(mut self, change: impl Fn(Hsv) -> Hsv) -> Self {
        if self.channels == 1 {
            return self.map(|grey| change(Hsv::from_rgb([grey; 3])).value);
        }
        for pixel in self.values.as_chunks_mut().0 {
            *pixel = change(Hsv::from_rgb(*pixel)).to_rgb();
        }
        self
    }
}

fn luma(colour: impl Fn(usize) -> f32) -> f32 {
    LUMA.iter().enumerate().map(|(channel, share)| share * colour(channel)).sum()
}

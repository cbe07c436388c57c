//! Border handling, bilinear interpolation and linear filters.

use std::collections::BTreeMap;

use super::Picture;

/// The padding mode beyond a picture's border, shown for the row `abc`.
#[derive(Clone, Copy)]
pub enum Edge {
    /// Pads as `aa|abc|cc`.
    Repeat,
    /// Pads as `cb|abc|ba`.
    Mirror,
    /// Pads as `ba|abc|cb`.
    Symmetric,
}

impl Edge {
    pub fn fold(self, place: isize, len: usize) -> usize {
        let len = len as isize;
        if (0..len).contains(&place) {
            return place as usize;
        }
        let within = |period: isize| place.rem_euclid(period.max(1));
        (match self {
            Self::Repeat => place.clamp(0, len - 1),
            Self::Mirror => within(2 * len - 2).min(2 * len - 2 - within(2 * len - 2)),
            Self::Symmetric => within(2 * len).min(2 * len - 1 - within(2 * len)),
        }) as usize
    }
}

/// One term of a filter: its row offset, its column offset and its weight.
pub type Tap = (isize, isize, f32);

impl Picture {
    pub fn beyond(&self, y: isize, x: isize, channel: usize, edge: Edge) -> f32 {
        self.at(edge.fold(y, self.height), edge.fold(x, self.width), channel)
    }

    /// Samples a fractional position by bilinear interpolation.
    pub fn between(&self, y: f32, x: f32, channel: usize, edge: Edge) -> f32 {
        let (top, left) = (y.floor(), x.floor());
        let mix = |first: f32, second: f32, share: f32| first + (second - first) * share;
        let row = |y: isize| {
            let pixel = |x: isize| self.beyond(y, x, channel, edge);
            mix(pixel(left as isize), pixel(left as isize + 1), x - left)
        };
        mix(row(top as isize), row(top as isize + 1), y - top)
    }

    /// Resamples the picture, reading each pixel from the position that `from` gives for its (y, x).
    pub fn warp(&self, edge: Edge, from: impl Fn(usize, usize) -> (f32, f32)) -> Self {
        self.redraw(|y, x, channel| {
            let (y, x) = from(y, x);
            self.between(y, x, channel, edge)
        })
    }

    pub fn correlate(&self, taps: &[Tap], edge: Edge) -> Self {
        self.redraw(|y, x, channel| {
            let tap = |&(dy, dx, weight): &Tap| {
                weight * self.beyond(y as isize + dy, x as isize + dx, channel, edge)
            };
            taps.iter().map(tap).sum()
        })
    }

    /// Returns this picture, which must have one channel and an odd side, as a centred filter.
    pub fn taps(&self) -> Vec<Tap> {
        let offset = |place: usize| place as isize - (self.width / 2) as isize;
        let weights = self.values.iter().enumerate().filter(|(_, weight)| weight.abs() > 1e-12);
        weights.map(|(i, weight)| (offset(i / self.width), offset(i % self.width), *weight)).collect()
    }

    /// Applies a Gaussian blur truncated at 4σ, with the edge repeated.
    pub fn blur(&self, sigma: f32) -> Self {
        self.gaussian(sigma, (4.0 * sigma + 0.5) as usize, Edge::Repeat)
    }

    /// Applies a Gaussian blur over `reach` pixels to each side.
    pub fn gaussian(&self, sigma: f32, reach: usize, edge: Edge) -> Self {
        if reach == 0 {
            return self.clone();
        }
        let offsets = -(reach as isize)..=reach as isize;
        let density = |offset: isize| (-0.5 * (offset as f64 / f64::from(sigma)).powi(2)).exp();
        let total: f64 = offsets.clone().map(density).sum();
        let weights: Vec<(isize, f64)> = offsets.map(|offset| (offset, density(offset) / total)).collect();
        // The kernel can be wider than the picture, so taps that fold onto one pixel are merged.
        let taps_along = |len: usize| -> Vec<Vec<(usize, f64)>> {
            let taps_at = |place: isize| {
                let mut merged = BTreeMap::new();
                for (offset, weight) in &weights {
                    *merged.entry(edge.fold(place + offset, len)).or_default() += weight;
                }
                merged.into_iter().collect()
            };
            (0..len as isize).map(taps_at).collect()
        };
        let (down, across) = (taps_along(self.height), taps_along(self.width));
        let half = self.redraw(|y, x, channel| weighted_sum(&down[y], |y| self.at(y, x, channel)));
        half.redraw(|y, x, channel| weighted_sum(&across[x], |x| half.at(y, x, channel)))
    }
}

fn weighted_sum(taps: &[(usize, f64)], value: impl Fn(usize) -> f32) -> f32 {
    taps.iter().map(|(place, weight)| weight * f64::from(value(*place))).sum::<f64>() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_edge_folds_as_its_example_shows() {
        let folded = |edge: Edge, len| (-2..5).map(|place| edge.fold(place, len)).collect::<Vec<_>>();
        assert_eq!(folded(Edge::Repeat, 3), [0, 0, 0, 1, 2, 2, 2]);
        assert_eq!(folded(Edge::Mirror, 3), [2, 1, 0, 1, 2, 1, 0]);
        assert_eq!(folded(Edge::Symmetric, 3), [1, 0, 0, 1, 2, 2, 1]);
        assert_eq!(folded(Edge::Mirror, 1), [0; 7]);
    }
}

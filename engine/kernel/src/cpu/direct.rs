//! Convolution in bf16. A window's lines are read where they lie, and sums are rounded as they are stored.

use std::cell::Cell;

use burn::tensor::{DType, bf16};
use pulp::Simd;
use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::element::{Element, by_element};
use super::extension::Values;
use super::geometry::Geometry;
use super::matrix::{Matrix, PANEL, Packed, ROWS};
use super::pairs;
use super::simd::vectorised;
use super::threads;
use super::tile::Rows;
use crate::Precision;
use crate::phase::Phase;

/// A job has about so many pixels, so that its images stay in the second-level cache.
const PIXELS: usize = 2 * ROWS;

thread_local! {
    /// A job's images with a border of zeros, as pairs of channels.
    static PADDED: Cell<Vec<f32>> = const { Cell::new(Vec::new()) };
}

/// One direction of a layer, from `inputs` channels to `outputs`.
struct Pass {
    batch: usize,
    inputs: usize,
    outputs: usize,
    border: usize,
    /// Each with its kernel, unless no tap reaches it.
    phases: Vec<(Phase, Option<Packed>)>,
}

pub(super) fn forward(
    geometry: Geometry,
    x: &Values,
    kernel: &[f32],
    added: Option<&Values>,
    dtype: DType,
) -> Values {
    let Geometry { batch, height, width, inputs, outputs, side, stride } = geometry.with_pixels_as_images();
    let phase = Phase::forward([height, width], side, stride);
    let packed = if side == 1 {
        Matrix::new(kernel, inputs).transposed().pack_in(Precision::Bf16)
    } else {
        pack([outputs, side, side, inputs], |output, y, x, input| {
            kernel[((output * inputs + input) * side + y) * side + x]
        })
    };
    let pass = Pass { batch, inputs, outputs, border: side / 2, phases: vec![(phase, Some(packed))] };
    by_element!(dtype, T => pass.run::<T>(x, added))
}

pub(super) fn backward(
    geometry: Geometry,
    gradient: &Values,
    kernel: &[f32],
    added: Option<&Values>,
    dtype: DType,
) -> Values {
    let Geometry { batch, height, width, inputs, outputs, side, stride } = geometry.with_pixels_as_images();
    let with_kernel = |phase: Phase| {
        let [rows, columns] = phase.size();
        let tap = |axis: usize, index: usize| {
            phase.taps[axis].first + stride * (phase.taps[axis].count - 1 - index)
        };
        let packed = (rows * columns > 0).then(|| match side {
            1 => Matrix::new(kernel, inputs).pack_in(Precision::Bf16),
            _ => pack([inputs, rows, columns, outputs], |input, y, x, output| {
                kernel[((output * inputs + input) * side + tap(0, y)) * side + tap(1, x)]
            }),
        });
        (phase, packed)
    };
    let phases = Phase::backward([height, width], side, stride).map(with_kernel).collect();
    let pass = Pass { batch, inputs: outputs, outputs: inputs, border: side / 2, phases };
    by_element!(dtype, T => pass.run::<T>(gradient, added))
}

/// Packs the kernel that `weight` gives as `[outputs, rows, columns, inputs]`.
fn pack(
    [outputs, rows, columns, inputs]: [usize; 4],
    weight: impl Fn(usize, usize, usize, usize) -> f32 + Sync,
) -> Packed {
    let size = rows * columns * inputs.div_ceil(2) * PANEL;
    let values = threads::fill(outputs.div_ceil(PANEL) * size, size, |start, panel: &mut [f32]| {
        let (halves, first) = (cast_slice_mut::<f32, [bf16; 2]>(panel), start / size * PANEL);
        for (lane, output) in (first..outputs.min(first + PANEL)).enumerate() {
            for (tap, halves) in halves.chunks_mut(inputs.div_ceil(2) * PANEL).enumerate() {
                let (y, x) = (tap / columns, tap % columns);
                for input in 0..inputs {
                    halves[input / 2 * PANEL + lane][input % 2] = bf16::narrow(weight(output, y, x, input));
                }
            }
        }
    });
    Packed { values, columns: outputs, size, has_pairs: true }
}

impl Pass {
    fn run<T: Element>(&self, x: &Values, added: Option<&Values>) -> Values {
        let (first, pairs) = (self.phases[0].0, self.inputs.div_ceil(2));
        let [height, width] = first.read.image.map(|len| len + 2 * self.border);
        let (pixels, grid) =
            (first.written.image.iter().product::<usize>(), first.read.grid.iter().product::<usize>());
        let (images, size) = (threads::even_share(self.batch, PIXELS.div_ceil(grid)), pixels * self.outputs);
        // Every job reads and writes the same places of its own images.
        let places = |(phase, _): &(Phase, _)| -> Vec<[usize; 2]> {
            let Phase { read, written, .. } = *phase;
            let place = |row: usize| {
                let (image, y, x) = (
                    row / read.grid[1] / read.grid[0],
                    row / read.grid[1] % read.grid[0],
                    row % read.grid[1],
                );
                let [top, left] = [
                    y * read.step + self.border - read.offset[0],
                    x * read.step + self.border - read.offset[1],
                ];
                let pixel = (y * written.step + written.offset[0]) * written.image[1]
                    + x * written.step
                    + written.offset[1];
                [((image * height + top) * width + left) * pairs, image * size + pixel * self.outputs]
            };
            (0..images * read.grid[0] * read.grid[1]).map(place).collect()
        };
        let places: Vec<_> = self.phases.iter().map(places).collect();
        Values::from(threads::fill(self.batch * size, images * size, |start, out: &mut [T]| {
            let (own, mut padded) = (start / size..(start + out.len()) / size, PADDED.take());
            let values = if self.border == 0 && x.dtype() == DType::BF16 {
                cast_slice(&x.slice::<bf16>()[own.start * height * width * self.inputs..])
            } else {
                by_element!(x.dtype(), From => self.pad(x.slice::<From>(), own.clone(), &mut padded));
                &padded[..]
            };
            if let Some(added) = added {
                out.copy_from_slice(&added.slice()[start..][..out.len()]);
            }
            for ((phase, packed), places) in self.phases.iter().zip(&places) {
                let (Some(packed), [runs, across]) = (packed, phase.size()) else { continue };
                for places in places[..places.len() / images * own.len()].chunks(PIXELS) {
                    let (line, columns, adds) = (width * pairs, self.outputs, added.is_some());
                    let mut windows =
                        Windows { values, places, runs: (runs, across * pairs), line, out, columns, adds };
                    pairs::multiply(&mut windows, packed.panels());
                }
            }
            PADDED.set(padded);
        }))
    }

    fn pad<T: Element>(&self, x: &[T], images: std::ops::Range<usize>, padded: &mut Vec<f32>) {
        let ([height, width], &Self { inputs, border, .. }) = (self.phases[0].0.read.image, self);
        let (even, lines) = (inputs.next_multiple_of(2), height + 2 * border);
        let line = (width + 2 * border) * even;
        padded.clear();
        padded.resize(images.len() * lines * line / 2, 0.0);
        let from = x[images.start * height * width * inputs..].chunks(width * inputs);
        let halves = cast_slice_mut::<f32, bf16>(padded);
        vectorised!({
            for (row, from) in from.take(images.len() * height).enumerate() {
                let to = &mut halves[(row / height * lines + row % height + border) * line + border * even..];
                // Only an odd count of channels leaves gaps between pixels.
                let (run, step) = if even == inputs { (from.len(), from.len()) } else { (inputs, even) };
                for (to, from) in to.chunks_mut(step).zip(from.chunks(run)) {
                    for (to, from) in to.iter_mut().zip(from) {
                        *to = from.half();
                    }
                }
            }
        });
    }
}

struct Windows<'a, T> {
    values: &'a [f32],
    /// Where each window starts, and where its results go.
    places: &'a [[usize; 2]],
    runs: (usize, usize),
    /// The stride from one line of a window to the next.
    line: usize,
    out: &'a mut [T],
    columns: usize,
    adds: bool,
}

impl<'a, T: Element> Rows<'a> for Windows<'a, T> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.places.len()
    }

    #[inline(always)]
    fn runs(&self) -> (usize, usize) {
        self.runs
    }

    #[inline(always)]
    fn run(&self, row: usize, run: usize) -> &'a [f32] {
        &self.values[self.places[row][0] + run * self.line..]
    }

    #[inline(always)]
    fn store<S: Simd, const VECTORS: usize, const PANELS: usize>(
        &mut self,
        _: S,
        row: usize,
        column: usize,
        sums: [[S::f32s; VECTORS]; PANELS],
    ) {
        let out = &mut self.out[self.places[row][1]..][column..self.columns];
        if let Some(out) = out.get_mut(..PANELS * PANEL).filter(|_| T::dtype() == DType::BF16) {
            for (out, sums) in cast_slice_mut::<T, [bf16; PANEL]>(out).iter_mut().zip(sums) {
                pairs::store(out, cast_slice::<_, [f32; PANEL]>(&sums)[0], self.adds);
            }
        } else {
            let sums = std::hint::black_box(sums);
            store_some(out, cast_slice(sums.as_flattened()));
        }
    }
}

#[inline(never)]
fn store_some<T: Element>(out: &mut [T], sums: &[f32]) {
    out.iter_mut().zip(sums).for_each(|(out, sum)| *out = T::narrow(out.widen() + sum));
}

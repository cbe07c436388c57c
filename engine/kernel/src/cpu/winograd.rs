//! 3×3 convolution by F(4×4, 3×3) (Lavin and Gray 2016), with a quarter of the multiplications.
//!
//! Each 6×6 patch of input and each kernel is transformed to 36 points. At each point the channels
//! are mixed by one matrix product, and the result is transformed back to a 4×4 tile of output.
//! The transforms magnify rounding errors, so bf16 does not use it.

use std::cell::Cell;

use pulp::{Simd, WithSimd};

use super::geometry::Geometry;
use super::matrix::{Matrix, PANEL, Panels};
use super::simd::dispatch;
use super::threads;

const POINTS: usize = 36;
/// With fewer tiles, transforming the kernel costs more than it saves.
const FEWEST_TILES: usize = 24;

thread_local! {
    /// A block's points before and after the product. Writes precede reads, so it is never cleared.
    static SCRATCH: Cell<Vec<f32>> = const { Cell::new(Vec::new()) };
}

/// Skips to the start of a cache line, so that no vector straddles two.
fn aligned(values: &mut [f32]) -> &mut [f32] {
    let skip = values.as_ptr().align_offset(64).min(PANEL);
    &mut values[skip..]
}

pub(super) fn suits(geometry: Geometry) -> bool {
    let Geometry { batch, height, width, inputs, outputs, side, stride } = geometry;
    (side, stride, inputs % PANEL, outputs % PANEL) == (3, 1, 0, 0)
        && batch * height.div_ceil(4) * width.div_ceil(4) >= FEWEST_TILES
}

pub(super) fn forward(geometry: Geometry, x: &[f32], kernel: &[f32]) -> Vec<f32> {
    convolve(geometry, x, |output, input, tap| kernel[(output * geometry.inputs + input) * 9 + tap])
}

/// Returns the input's gradient: a convolution with the kernel rotated by 180° and its channels swapped.
pub(super) fn backward(geometry: Geometry, gradient: &[f32], kernel: &[f32]) -> Vec<f32> {
    let reversed = Geometry { inputs: geometry.outputs, outputs: geometry.inputs, ..geometry };
    convolve(reversed, gradient, |input, output, tap| {
        kernel[(output * geometry.inputs + input) * 9 + 8 - tap]
    })
}

/// Convolves `x` with the kernel that `weight` gives by output channel, input channel and tap.
fn convolve(geometry: Geometry, x: &[f32], weight: impl Fn(usize, usize, usize) -> f32 + Sync) -> Vec<f32> {
    let Geometry { batch, height, width, inputs, outputs, .. } = geometry;
    let panel = POINTS * inputs * PANEL;
    let kernel = threads::fill(outputs / PANEL * panel, panel, |start, out| {
        let mut taps = Vec::with_capacity(inputs * 9 * PANEL);
        for (input, tap) in (0..inputs).flat_map(|input| (0..9).map(move |tap| (input, tap))) {
            taps.extend((0..PANEL).map(|lane| weight(start / panel * PANEL + lane, input, tap)));
        }
        dispatch(KernelToPoints { taps: &taps, out });
    });

    // Few channels want a block that stays in the cache. Many want one that is worth reading the kernel for.
    let block = inputs.max(outputs).clamp(36, 132);
    let (tiles_an_image, size) = (height.div_ceil(4) * width.div_ceil(4), height * width * outputs);
    let images = threads::even_share(batch, (block / tiles_an_image).max(1));
    // The padding keeps a point's rows from all falling on the same places in the cache.
    let (in_step, out_step) = (POINTS * inputs + PANEL, POINTS * outputs + PANEL);
    threads::fill(batch * size, images * size, |start, out| {
        let (x, tiles) = (&x[start / outputs * inputs..], out.len() / size * tiles_an_image);
        let block = tiles.div_ceil(tiles.div_ceil(block)).next_multiple_of(6);
        let mut scratch = SCRATCH.take();
        scratch.resize(scratch.len().max(block * (in_step + out_step) + PANEL), 0.0);
        let (before, after) = aligned(&mut scratch).split_at_mut(block * in_step);
        for first in (0..tiles).step_by(block) {
            let count = block.min(tiles - first);
            let (before, after) = (&mut before[..count * in_step], &mut after[..count * out_step]);
            dispatch(PatchesToPoints { geometry, first, x, points: before });
            for point in 0..POINTS {
                let mixing = Panels {
                    values: &kernel[point * inputs * PANEL..],
                    columns: outputs,
                    step: panel,
                    has_pairs: false,
                };
                let at_point = Matrix::new(before, in_step).columns(point * inputs..(point + 1) * inputs);
                at_point.multiply(mixing, &mut after[point * outputs..], out_step, false);
            }
            dispatch(PointsToTiles { geometry, first, points: after, out });
        }
        SCRATCH.set(scratch);
    })
}

/// Returns the first pixel of a tile's image, and the tile's top and left.
#[inline(always)]
fn corner(geometry: Geometry, tile: usize) -> (usize, usize, usize) {
    let (down, across) = (geometry.height.div_ceil(4), geometry.width.div_ceil(4));
    (tile / (down * across) * geometry.height * geometry.width, tile / across % down * 4, tile % across * 4)
}

/// Returns a + factor·b.
#[inline(always)]
fn plus<S: Simd>(simd: S, a: S::f32s, factor: f32, b: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(factor), b, a)
}

/// Returns G·g.
#[inline(always)]
fn kernel_transform<S: Simd>(simd: S, [g0, g1, g2]: [S::f32s; 3]) -> [S::f32s; 6] {
    let near = simd.mul_f32s(simd.add_f32s(g0, g2), simd.splat_f32s(-1.0 / 6.0));
    let far = simd.mul_f32s(plus(simd, g0, 4.0, g2), simd.splat_f32s(1.0 / 24.0));
    let first = simd.mul_f32s(g0, simd.splat_f32s(0.25));
    [
        first,
        plus(simd, near, -1.0 / 6.0, g1),
        plus(simd, near, 1.0 / 6.0, g1),
        plus(simd, far, 1.0 / 12.0, g1),
        plus(simd, far, -1.0 / 12.0, g1),
        g2,
    ]
}

/// Returns Bᵀ·d.
#[inline(always)]
fn input_transform<S: Simd>(simd: S, [d0, d1, d2, d3, d4, d5]: [S::f32s; 6]) -> [S::f32s; 6] {
    let (near_even, near_odd) = (plus(simd, d4, -4.0, d2), plus(simd, d3, -4.0, d1));
    let (far_even, far_odd) = (simd.sub_f32s(d4, d2), simd.sub_f32s(d3, d1));
    [
        plus(simd, far_even, 4.0, simd.sub_f32s(d0, d2)),
        simd.add_f32s(near_even, near_odd),
        simd.sub_f32s(near_even, near_odd),
        plus(simd, far_even, 2.0, far_odd),
        plus(simd, far_even, -2.0, far_odd),
        plus(simd, simd.sub_f32s(d5, d3), -4.0, far_odd),
    ]
}

/// Returns Aᵀ·m.
#[inline(always)]
fn output_transform<S: Simd>(simd: S, [m0, m1, m2, m3, m4, m5]: [S::f32s; 6]) -> [S::f32s; 4] {
    let (near_even, near_odd) = (simd.add_f32s(m1, m2), simd.sub_f32s(m1, m2));
    let (far_even, far_odd) = (simd.add_f32s(m3, m4), simd.sub_f32s(m3, m4));
    [
        simd.add_f32s(simd.add_f32s(m0, near_even), far_even),
        plus(simd, near_odd, 2.0, far_odd),
        plus(simd, near_even, 4.0, far_even),
        simd.add_f32s(plus(simd, near_odd, 8.0, far_odd), m5),
    ]
}

#[inline(always)]
fn column<T: Copy, const ROWS: usize, const COLUMNS: usize>(
    rows: &[[T; COLUMNS]; ROWS],
    column: usize,
) -> [T; ROWS] {
    let mut values = [rows[0][column]; ROWS];
    for (value, row) in values.iter_mut().zip(rows) {
        *value = row[column];
    }
    values
}

/// The kernel transform, from `[inputs, 9, PANEL]` to `[POINTS, inputs, PANEL]`.
struct KernelToPoints<'a> {
    taps: &'a [f32],
    out: &'a mut [f32],
}

impl WithSimd for KernelToPoints<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (taps, out, vectors) =
            (S::as_simd_f32s(self.taps).0, S::as_mut_simd_f32s(self.out).0, PANEL / S::F32_LANES);
        let step = taps.len() / 9;
        for place in 0..step {
            let taps = &taps[place / vectors * 9 * vectors + place % vectors..];
            let mut rows = [[taps[0]; 6]; 3];
            for (y, row) in rows.iter_mut().enumerate() {
                *row = kernel_transform(
                    simd,
                    [taps[3 * y * vectors], taps[(3 * y + 1) * vectors], taps[(3 * y + 2) * vectors]],
                );
            }
            for x in 0..6 {
                for (y, value) in kernel_transform(simd, column(&rows, x)).into_iter().enumerate() {
                    out[(6 * y + x) * step + place] = value;
                }
            }
        }
    }
}

/// The input transform, which fills a padded `[tiles, POINTS, inputs]` from the tile `first` on.
struct PatchesToPoints<'a> {
    geometry: Geometry,
    first: usize,
    x: &'a [f32],
    points: &'a mut [f32],
}

impl WithSimd for PatchesToPoints<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Geometry { height, width, inputs, .. } = self.geometry;
        let (pixels, vectors, zero) =
            (S::as_simd_f32s(self.x).0, inputs / S::F32_LANES, simd.splat_f32s(0.0));
        for (index, points) in self.points.chunks_mut(POINTS * inputs + PANEL).enumerate() {
            let (points, (image, top, left)) =
                (S::as_mut_simd_f32s(points).0, corner(self.geometry, self.first + index));
            for vector in 0..vectors {
                let mut rows = [[zero; 6]; 6];
                for (down, row) in rows.iter_mut().enumerate() {
                    // Beyond the top or left, this wraps to a place beyond the bottom or right.
                    let y = (top + down).wrapping_sub(1);
                    let mut patch = [zero; 6];
                    if y < height {
                        for (across, value) in patch.iter_mut().enumerate() {
                            let x = (left + across).wrapping_sub(1);
                            if x < width {
                                *value = pixels[(image + y * width + x) * vectors + vector];
                            }
                        }
                    }
                    *row = input_transform(simd, patch);
                }
                for x in 0..6 {
                    for (y, value) in input_transform(simd, column(&rows, x)).into_iter().enumerate() {
                        points[(6 * y + x) * vectors + vector] = value;
                    }
                }
            }
        }
    }
}

/// The output transform, which writes the tiles from `first` on out of a padded `[tiles, POINTS, outputs]`.
struct PointsToTiles<'a> {
    geometry: Geometry,
    first: usize,
    points: &'a [f32],
    out: &'a mut [f32],
}

impl WithSimd for PointsToTiles<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Geometry { height, width, outputs, .. } = self.geometry;
        let (pixels, vectors, zero) =
            (S::as_mut_simd_f32s(self.out).0, outputs / S::F32_LANES, simd.splat_f32s(0.0));
        for (index, points) in self.points.chunks(POINTS * outputs + PANEL).enumerate() {
            let (points, (image, top, left)) =
                (S::as_simd_f32s(points).0, corner(self.geometry, self.first + index));
            for vector in 0..vectors {
                let mut columns = [[zero; 4]; 6];
                for (x, column) in columns.iter_mut().enumerate() {
                    let mut values = [zero; 6];
                    for (y, value) in values.iter_mut().enumerate() {
                        *value = points[(6 * y + x) * vectors + vector];
                    }
                    *column = output_transform(simd, values);
                }
                for down in 0..(height - top).min(4) {
                    for (across, value) in
                        output_transform(simd, column(&columns, down)).into_iter().enumerate()
                    {
                        if left + across < width {
                            pixels[(image + (top + down) * width + left + across) * vectors + vector] = value;
                        }
                    }
                }
            }
        }
    }
}

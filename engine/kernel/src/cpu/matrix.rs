//! Matrix products. The right side is packed into 16-column panels, and a register tile runs down the left.
//!
//! The `gemm` crate, which burn uses, packs anew on every call. Convolutions here multiply thousands of small
//! blocks by one packed matrix.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::simd::dispatch;
use super::threads;

pub(super) const PANEL: usize = 16;
/// A block of the left side, this many rows by [`DEPTH`], stays in the second-level cache.
pub(super) const ROWS: usize = 132;
const DEPTH: usize = 384;

#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a> Matrix<'a> {
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self { values, rows: values.len() / columns, columns, row_step: columns, column_step: 1 }
    }

    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_step: self.column_step,
            column_step: self.row_step,
            ..self
        }
    }

    pub fn rows(self, range: Range<usize>) -> Self {
        Self { values: &self.values[range.start * self.row_step..], rows: range.len(), ..self }
    }

    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }

    /// Copies the rows into `out`, `step` values apart.
    fn copy_to(self, out: &mut [f32], step: usize) {
        if self.column_step == 1 {
            for (row, out) in out.chunks_mut(step).take(self.rows).enumerate() {
                let row = &self.values[row * self.row_step..][..self.columns];
                match (out.first_chunk_mut::<PANEL>(), <&[f32; PANEL]>::try_from(row)) {
                    (Some(out), Ok(row)) => *out = *row,
                    _ => out[..row.len()].copy_from_slice(row),
                }
            }
            return;
        }
        if (self.row_step, self.columns, step) == (1, PANEL, PANEL) {
            let columns: [&[f32]; PANEL] =
                std::array::from_fn(|column| &self.values[column * self.column_step..][..self.rows]);
            for (row, out) in out.as_chunks_mut::<PANEL>().0[..self.rows].iter_mut().enumerate() {
                *out = std::array::from_fn(|column| columns[column][row]);
            }
            return;
        }
        // It copies a few rows at a time, so that both sides stay in the cache.
        for (index, out) in out[..self.rows * step].chunks_mut(PANEL * step).enumerate() {
            for column in 0..self.columns {
                let from = self.values[index * PANEL * self.row_step + column * self.column_step..].iter();
                for (out, value) in out.chunks_exact_mut(step).zip(from.step_by(self.row_step)) {
                    out[column] = *value;
                }
            }
        }
    }

    pub fn pack(self) -> Packed {
        let (size, band) = (self.rows * PANEL, if self.column_step == 1 { 16 } else { self.rows });
        let piece = (4 * size).max(32_768).next_multiple_of(size);
        let values = threads::fill(self.columns.div_ceil(PANEL) * size, piece, |start, panels| {
            // A band of rows across several panels is read while it is still in the cache.
            for top in (0..self.rows).step_by(band) {
                for (panel, first) in panels.chunks_mut(size).zip((start / self.rows..).step_by(PANEL)) {
                    let part = self
                        .rows(top..self.rows.min(top + band))
                        .columns(first..self.columns.min(first + PANEL));
                    part.copy_to(&mut panel[top * PANEL..], PANEL);
                }
            }
        });
        Packed { values, columns: self.columns, size }
    }

    /// Computes `out = self · right` on this thread, or `out += …` if `adds`. `step` is `out`'s row stride.
    pub fn multiply(self, right: Panels, out: &mut [f32], step: usize, adds: bool) {
        let mut compact = Vec::new();
        for first in (0..self.rows).step_by(ROWS) {
            for start in (0..self.columns).step_by(DEPTH) {
                let mut left = self
                    .rows(first..self.rows.min(first + ROWS))
                    .columns(start..self.columns.min(start + DEPTH));
                // Rows that are far apart compete for the same few places in the cache.
                if left.column_step != 1 || left.row_step.is_multiple_of(512) {
                    compact.resize(left.rows * left.columns, 0.0);
                    left.copy_to(&mut compact, left.columns);
                    left = Matrix::new(&compact, left.columns);
                }
                let right = Panels { values: &right.values[start * PANEL..], ..right };
                dispatch(Block { left, right, out: &mut out[first * step..], step, adds: adds || start > 0 });
            }
        }
    }

    /// Returns `self · right`, computed on all threads, with any `bias` added to each row.
    pub fn product(self, right: Matrix, bias: Option<&[f32]>) -> Vec<f32> {
        let (packed, columns) = (right.pack(), right.columns);
        let rows = threads::even_share(self.rows, ROWS).next_multiple_of(6);
        threads::fill(self.rows * columns, rows * columns, |start, out| {
            if let Some(bias) = bias {
                out.chunks_mut(columns).for_each(|row| row.copy_from_slice(bias));
            }
            self.rows(start / columns..(start + out.len()) / columns).multiply(
                packed.panels(),
                out,
                columns,
                bias.is_some(),
            );
        })
    }
}

pub(super) struct Packed {
    values: Vec<f32>,
    columns: usize,
    size: usize,
}

impl Packed {
    pub fn panels(&self) -> Panels<'_> {
        Panels { values: &self.values, columns: self.columns, step: self.size }
    }
}

/// A packed matrix. Each panel is `[depth, PANEL]`, and the last is padded with zeros.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a> {
    pub values: &'a [f32],
    pub columns: usize,
    /// The stride from one panel to the next.
    pub step: usize,
}

struct Block<'a> {
    left: Matrix<'a>,
    right: Panels<'a>,
    out: &'a mut [f32],
    step: usize,
    adds: bool,
}

impl WithSimd for Block<'_> {
    type Output = ();

    /// Picks the tallest tile that the registers allow.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match S::F32_LANES {
            16 => self.in_tiles::<S, 12, 1>(simd),
            8 => self.in_tiles::<S, 6, 2>(simd),
            4 if cfg!(target_arch = "aarch64") => self.in_tiles::<S, 6, 4>(simd),
            4 => self.in_tiles::<S, 2, 4>(simd),
            _ => self.in_tiles::<S, 2, PANEL>(simd),
        }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn in_tiles<S: Simd, const HEIGHT: usize, const VECTORS: usize>(self, simd: S) {
        let Self { left, right, out, step, adds } = self;
        let depth = left.columns;
        for column in (0..right.columns).step_by(PANEL) {
            let panel = &right.values[column / PANEL * right.step..][..depth * PANEL];
            let panel = &S::as_simd_f32s(panel).0.as_chunks::<VECTORS>().0[..depth];
            for first in (0..left.rows).step_by(HEIGHT) {
                // A short last tile repeats its last row, and stores only its own.
                let mut rows = [&left.values[..depth]; HEIGHT];
                for (place, row) in rows.iter_mut().enumerate() {
                    *row = &left.values[(first + place).min(left.rows - 1) * left.row_step..][..depth];
                }
                let sums = tile(simd, rows, panel);
                for (place, sums) in sums.into_iter().enumerate() {
                    if first + place < left.rows {
                        let out =
                            &mut out[(first + place) * step + column..][..PANEL.min(right.columns - column)];
                        store(simd, out, sums, adds);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
    simd: S,
    rows: [&[f32]; HEIGHT],
    panel: &[[S::f32s; VECTORS]],
) -> [[S::f32s; VECTORS]; HEIGHT] {
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; HEIGHT];
    // Unrolling this gains nothing natively, and makes browsers run out of registers.
    for (k, right) in panel.iter().enumerate() {
        for (row, sums) in rows.iter().zip(&mut sums) {
            let left = simd.splat_f32s(row[k]);
            for (sum, right) in sums.iter_mut().zip(right) {
                *sum = simd.mul_add_e_f32s(left, *right, *sum);
            }
        }
    }
    sums
}

#[inline(always)]
fn store<S: Simd, const VECTORS: usize>(simd: S, out: &mut [f32], sums: [S::f32s; VECTORS], adds: bool) {
    if let Some(out) = out.first_chunk_mut::<PANEL>() {
        for (out, sum) in S::as_mut_simd_f32s(out).0.iter_mut().zip(sums) {
            *out = if adds { simd.add_f32s(*out, sum) } else { sum };
        }
    } else {
        let sums = std::hint::black_box(sums);
        for (out, sum) in out.iter_mut().zip(pulp::bytemuck::cast_slice::<_, f32>(&sums)) {
            *out = if adds { *out + sum } else { *sum };
        }
    }
}

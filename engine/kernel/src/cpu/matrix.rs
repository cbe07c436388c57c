//! Matrix products. The right side is packed into 16-column panels, and a register tile runs down the left.
//!
//! The `gemm` crate, which burn uses, packs anew on every call. Convolutions here multiply thousands of small
//! blocks by one packed matrix.

use std::ops::Range;

use super::hosted::{HOST, Product};
use super::simd::dispatch;
use super::tile::Block;
use super::{pairs, threads};
use crate::Precision;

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

    /// Returns a row, which must be contiguous.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.row_step..][..self.columns]
    }

    /// Copies the rows into `out`, `step` values apart.
    fn copy_to(self, out: &mut [f32], step: usize) {
        if self.column_step == 1 {
            for (row, out) in out.chunks_mut(step).take(self.rows).enumerate() {
                let row = self.row(row);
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
        Packed { values, columns: self.columns, size, has_pairs: false }
    }

    /// Packs it for products in this precision.
    pub fn pack_in(self, precision: Precision) -> Packed {
        if precision == Precision::Float32 || !cfg!(target_arch = "x86_64") {
            return self.pack();
        }
        let size = self.rows.div_ceil(2) * PANEL;
        let piece = (8 * size).max(32_768).next_multiple_of(size);
        let values = threads::fill(self.columns.div_ceil(PANEL) * size, piece, |start, panels| {
            let first = start / size * PANEL;
            if self.column_step == 1 {
                let end = self.columns.min(first + panels.len() / size * PANEL);
                return pairs::pair_rows(self.columns(first..end), panels, size);
            }
            let mut paired = Vec::new();
            for (panel, first) in panels.chunks_mut(size).zip((first..).step_by(PANEL)) {
                let part = self.columns(first..self.columns.min(first + PANEL)).transposed();
                pairs::pair_columns(part, &mut paired).transposed().copy_to(panel, PANEL);
            }
        });
        Packed { values, columns: self.columns, size, has_pairs: true }
    }

    /// Computes `out = self · right` on this thread, or `out += …` if `adds`. `step` is `out`'s row stride.
    pub fn multiply(self, right: Panels, out: &mut [f32], step: usize, adds: bool) {
        let (mut compact, mut paired, has_pairs) =
            (Vec::new(), Vec::new(), cfg!(target_arch = "x86_64") && right.has_pairs);
        let width = 1 + usize::from(has_pairs);
        for first in (0..self.rows).step_by(ROWS) {
            for start in (0..self.columns).step_by(DEPTH * width) {
                let mut left = self
                    .rows(first..self.rows.min(first + ROWS))
                    .columns(start..self.columns.min(start + DEPTH * width));
                // Rows that are far apart compete for the same few places in the cache.
                if left.column_step != 1 || (left.row_step.is_multiple_of(512) && !has_pairs) {
                    compact.resize(left.rows * left.columns, 0.0);
                    left.copy_to(&mut compact, left.columns);
                    left = Matrix::new(&compact, left.columns);
                }
                let right = Panels { values: &right.values[start / width * PANEL..], ..right };
                let block =
                    Block { left, right, out: &mut out[first * step..], step, adds: adds || start > 0 };
                if has_pairs {
                    pairs::multiply(
                        &mut Block { left: pairs::pair_columns(left, &mut paired), ..block },
                        right,
                    );
                } else {
                    dispatch(block);
                }
            }
        }
    }

    /// Returns its values, if they lie row after row with no gaps.
    fn dense(self) -> Option<&'a [f32]> {
        ((self.row_step, self.column_step) == (self.columns, 1))
            .then(|| &self.values[..self.rows * self.columns])
    }

    fn hosted_product(self, right: Matrix, bias: &[f32]) -> Option<Vec<f32>> {
        let (host, left, is_transposed) = (HOST.get()?, self.dense()?, right.dense().is_none());
        let mut out = vec![0.0; self.rows * right.columns];
        let right = if is_transposed { right.transposed() } else { right }.dense()?;
        host(Product { left, right, is_transposed, bias, depth: self.columns, out: &mut out }).then_some(out)
    }

    /// Returns `self · right`, computed on all threads, with any `bias` added to each row.
    pub fn product(self, right: Matrix, bias: Option<&[f32]>, precision: Precision) -> Vec<f32> {
        if let Some(product) = self.hosted_product(right, bias.unwrap_or_default()) {
            return product;
        }
        let (packed, columns) = (right.pack_in(precision), right.columns);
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
    pub values: Vec<f32>,
    pub columns: usize,
    /// The length of a panel.
    pub size: usize,
    pub has_pairs: bool,
}

impl Packed {
    pub fn panels(&self) -> Panels<'_> {
        Panels { values: &self.values, columns: self.columns, step: self.size, has_pairs: self.has_pairs }
    }
}

/// A packed matrix. Each panel is `[depth, PANEL]`, and the last is padded with zeros.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a> {
    pub values: &'a [f32],
    pub columns: usize,
    /// The stride from one panel to the next.
    pub step: usize,
    /// Whether each value is two steps of the sum, in bf16.
    pub has_pairs: bool,
}

//! The innermost loop of a product: a tile of sums in registers, which runs down a block of the left side.

use pulp::{Simd, WithSimd};

use super::matrix::{Matrix, PANEL, Panels};

/// The left side of a product, and where its results go.
pub(super) trait Rows<'a> {
    fn count(&self) -> usize;

    /// Returns how many runs of adjacent values make up a row, and their length.
    fn runs(&self) -> (usize, usize);

    /// Returns a row's values from the start of one of its runs.
    fn run(&self, row: usize, run: usize) -> &'a [f32];

    /// Takes a row's sums from a column on. They may reach past its end.
    fn store<S: Simd, const VECTORS: usize, const PANELS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
        sums: [[S::f32s; VECTORS]; PANELS],
    );
}

/// Multiplies in the largest tiles that the registers allow.
#[inline(always)]
pub(super) fn multiply<'a, S: Simd>(
    simd: S,
    left: &mut impl Rows<'a>,
    right: Panels,
    mul_add: impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s + Copy,
) {
    match S::F32_LANES {
        16 => {
            // One panel at a time takes a load for each multiply-add, which is more than a core can feed.
            let done = in_tiles::<S, 6, 1, 4>(simd, left, right, 0, mul_add);
            let done = in_tiles::<S, 8, 1, 2>(simd, left, right, done, mul_add);
            in_tiles::<S, 12, 1, 1>(simd, left, right, done, mul_add)
        }
        8 => in_tiles::<S, 6, 2, 1>(simd, left, right, 0, mul_add),
        4 if cfg!(target_arch = "aarch64") => in_tiles::<S, 6, 4, 1>(simd, left, right, 0, mul_add),
        4 => in_tiles::<S, 2, 4, 1>(simd, left, right, 0, mul_add),
        _ => in_tiles::<S, 2, PANEL, 1>(simd, left, right, 0, mul_add),
    };
}

/// Takes `PANELS` panels at a time from the panel `start` on, and returns the first that is left.
#[inline(always)]
fn in_tiles<'a, S: Simd, const HEIGHT: usize, const VECTORS: usize, const PANELS: usize>(
    simd: S,
    left: &mut impl Rows<'a>,
    right: Panels,
    start: usize,
    mul_add: impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s + Copy,
) -> usize {
    let ((runs, depth), groups) = (left.runs(), (right.columns.div_ceil(PANEL) - start) / PANELS);
    for lowest in (start..).step_by(PANELS).take(groups) {
        for first in (0..left.count()).step_by(HEIGHT) {
            let mut sums = [[[simd.splat_f32s(0.0); VECTORS]; PANELS]; HEIGHT];
            for run in 0..runs {
                let mut panels: [&[[S::f32s; VECTORS]]; PANELS] = [&[]; PANELS];
                for (place, panel) in panels.iter_mut().enumerate() {
                    let values = &right.values[(lowest + place) * right.step + run * depth * PANEL..];
                    *panel = &S::as_simd_f32s(values).0.as_chunks::<VECTORS>().0[..depth];
                }
                // A short last tile repeats its last row, and stores only its own.
                let mut rows: [&[f32]; HEIGHT] = [&[]; HEIGHT];
                for (place, row) in rows.iter_mut().enumerate() {
                    *row = &left.run((first + place).min(left.count() - 1), run)[..depth];
                }
                sums = tile(simd, sums, depth, rows, panels, mul_add);
            }
            // A loop here would stay one, and keep the sums in memory.
            macro_rules! store {
                ($($place:literal)*) => {$(
                    if let Some(sums) = sums.get($place).filter(|_| first + $place < left.count()) {
                        left.store(simd, first + $place, lowest * PANEL, *sums);
                    }
                )*};
            }
            store!(0 1 2 3 4 5 6 7 8 9 10 11);
        }
    }
    start + groups * PANELS
}

#[inline(always)]
fn tile<S: Simd, const HEIGHT: usize, const VECTORS: usize, const PANELS: usize>(
    simd: S,
    mut sums: [[[S::f32s; VECTORS]; PANELS]; HEIGHT],
    depth: usize,
    rows: [&[f32]; HEIGHT],
    panels: [&[[S::f32s; VECTORS]]; PANELS],
    mul_add: impl Fn(S::f32s, S::f32s, S::f32s) -> S::f32s,
) -> [[[S::f32s; VECTORS]; PANELS]; HEIGHT] {
    // Unrolling this gains nothing natively, and makes browsers run out of registers.
    for k in 0..depth {
        for (row, sums) in rows.iter().zip(&mut sums) {
            let left = simd.splat_f32s(row[k]);
            for (sums, panel) in sums.iter_mut().zip(&panels) {
                for (sum, right) in sums.iter_mut().zip(&panel[k]) {
                    *sum = mul_add(left, *right, *sum);
                }
            }
        }
    }
    sums
}

/// A matrix with contiguous rows, whose product is written to `out`, or added to it.
pub(super) struct Block<'a> {
    pub left: Matrix<'a>,
    pub right: Panels<'a>,
    pub out: &'a mut [f32],
    /// The stride from one row of `out` to the next.
    pub step: usize,
    pub adds: bool,
}

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let right = self.right;
        multiply(
            simd,
            &mut self,
            right,
            #[inline(always)]
            |left, right, sum| simd.mul_add_e_f32s(left, right, sum),
        );
    }
}

impl<'a> Rows<'a> for Block<'a> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.left.rows
    }

    #[inline(always)]
    fn runs(&self) -> (usize, usize) {
        (1, self.left.columns)
    }

    #[inline(always)]
    fn run(&self, row: usize, _: usize) -> &'a [f32] {
        self.left.row(row)
    }

    #[inline(always)]
    fn store<S: Simd, const VECTORS: usize, const PANELS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
        sums: [[S::f32s; VECTORS]; PANELS],
    ) {
        let out = &mut self.out[row * self.step..][column..self.right.columns];
        if let Some(out) = out.get_mut(..PANELS * PANEL) {
            for (out, sum) in S::as_mut_simd_f32s(out).0.iter_mut().zip(sums.as_flattened()) {
                *out = if self.adds { simd.add_f32s(*out, *sum) } else { *sum };
            }
        } else {
            let sums = std::hint::black_box(sums);
            store_some(out, pulp::bytemuck::cast_slice(sums.as_flattened()), self.adds);
        }
    }
}

#[inline(never)]
fn store_some(out: &mut [f32], sums: &[f32], adds: bool) {
    out.iter_mut().zip(sums).for_each(|(out, sum)| *out = if adds { *out + sum } else { *sum });
}

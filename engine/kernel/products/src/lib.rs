//! A browser's large matrix products, as a module of a few kilobytes that several workers run on one shared memory.
//!
//! The engine itself can't use threads or relaxed SIMD: either would take a build of its own, and threads a nightly
//! compiler. `www/products.js` copies the operands here and shares out the columns.

#![cfg(target_arch = "wasm32")]
#![expect(unsafe_code, reason = "its operands are addresses that JavaScript chose")]

use core::arch::wasm32::*;
use core::mem::MaybeUninit;

/// The sums of a tile are `HEIGHT` rows of two vectors. More would not fit the registers that a browser has on x86.
const HEIGHT: usize = 4;
const PANEL: usize = 8;
/// One call's columns, which `products.js` calls `COLUMNS` too.
const PANELS: usize = 4;
/// A panel this deep stays in the first-level cache.
const DEPTH: usize = 384;

type Panel = [[v128; 2]; DEPTH];

/// Adds `left · right` to 32 columns of `out`, from `first` on.
///
/// # Safety
///
/// `left` is `[rows, depth]`, and `out` is `[rows, columns]`. `right` is `[depth, columns]`, or `[columns, depth]`
/// if it `is_transposed`. `depth` is a multiple of 4, and those columns exist and are this thread's alone.
#[cfg_attr(feature = "relaxed", target_feature(enable = "relaxed-simd"))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn multiply(
    left: *const f32,
    right: *const f32,
    out: *mut f32,
    rows: usize,
    depth: usize,
    columns: usize,
    is_transposed: bool,
    first: usize,
) {
    let mut panels = MaybeUninit::<[Panel; PANELS]>::uninit();
    let panels = panels.as_mut_ptr().cast::<Panel>();
    for start in (0..depth).step_by(DEPTH) {
        let steps = DEPTH.min(depth - start);
        unsafe {
            if is_transposed {
                pack_columns(right.add(first * depth + start), depth, steps, panels);
            } else {
                pack_rows(right.add(start * columns + first), columns, steps, panels);
            }
            for top in (0..rows).step_by(HEIGHT) {
                // A short last tile repeats its last row, and stores only its own.
                let tile: [_; HEIGHT] =
                    core::array::from_fn(|row| left.add((top + row).min(rows - 1) * depth + start));
                for panel in 0..PANELS {
                    let sums = sums_of(tile, panels.add(panel).cast(), steps);
                    for (row, sums) in sums.into_iter().enumerate().take(rows - top) {
                        let out = out.add((top + row) * columns + first + panel * PANEL).cast::<v128>();
                        v128_store(out, f32x4_add(v128_load(out), sums[0]));
                        v128_store(out.add(1), f32x4_add(v128_load(out.add(1)), sums[1]));
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn pack_rows(right: *const f32, stride: usize, steps: usize, panels: *mut Panel) {
    for step in 0..steps {
        for vector in 0..2 * PANELS {
            unsafe {
                (*panels.add(vector / 2))[step][vector % 2] =
                    v128_load(right.add(step * stride + 4 * vector).cast())
            };
        }
    }
}

#[inline(always)]
unsafe fn pack_columns(right: *const f32, stride: usize, steps: usize, panels: *mut Panel) {
    for vector in 0..2 * PANELS {
        for step in (0..steps).step_by(4) {
            let [a, b, c, d] = core::array::from_fn(|column| unsafe {
                v128_load(right.add((4 * vector + column) * stride + step).cast())
            });
            let [low, high] = [i32x4_shuffle::<0, 4, 1, 5>, i32x4_shuffle::<2, 6, 3, 7>];
            let (even, odd) = ([low(a, c), high(a, c)], [low(b, d), high(b, d)]);
            for (place, values) in
                [low(even[0], odd[0]), high(even[0], odd[0]), low(even[1], odd[1]), high(even[1], odd[1])]
                    .into_iter()
                    .enumerate()
            {
                unsafe { (*panels.add(vector / 2))[step + place][vector % 2] = values };
            }
        }
    }
}

#[inline(always)]
unsafe fn sums_of(rows: [*const f32; HEIGHT], panel: *const [v128; 2], steps: usize) -> [[v128; 2]; HEIGHT] {
    let mut sums = [[f32x4_splat(0.0); 2]; HEIGHT];
    for step in 0..steps {
        let right = unsafe { *panel.add(step) };
        for (row, sums) in rows.iter().zip(&mut sums) {
            let left = f32x4_splat(unsafe { *row.add(step) });
            *sums = [mul_add(left, right[0], sums[0]), mul_add(left, right[1], sums[1])];
        }
    }
    sums
}

#[inline(always)]
fn mul_add(left: v128, right: v128, sum: v128) -> v128 {
    if cfg!(feature = "relaxed") {
        f32x4_relaxed_madd(left, right, sum)
    } else {
        f32x4_add(f32x4_mul(left, right), sum)
    }
}

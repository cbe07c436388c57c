//! Chooses AVX-512, AVX2, NEON or wasm SIMD at run time.
//!
//! Only what is inlined into a dispatched call gets those instructions. So the code that runs there is marked
//! `inline(always)`, and uses plain loops where a closure might stay a call.

use std::hint::black_box;

use pulp::{Simd, WithSimd};

use super::threads;

/// A vector width for tests to emulate where their processor lacks it, or 0 for none.
#[cfg(test)]
pub(crate) static EMULATED_LANES: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);

#[inline(always)]
pub(super) fn dispatch<Work: WithSimd>(work: Work) -> Work::Output {
    #[cfg(test)]
    match EMULATED_LANES.load(std::sync::atomic::Ordering::Relaxed) {
        1 => return Simd::vectorize(pulp::Scalar, work),
        4 => return Simd::vectorize(pulp::Scalar128b, work),
        16 => return Simd::vectorize(pulp::Scalar512b, work),
        _ => {}
    }
    // pulp's own choice needs a feature for AVX2, and turning that on would change burn's build.
    #[cfg(target_arch = "x86_64")]
    if let (None, Some(avx2)) = (pulp::x86::V4::try_new(), pulp::x86::V3::try_new()) {
        return Simd::vectorize(avx2, work);
    }
    pulp::Arch::new().dispatch(work)
}

/// Runs plain loops, which the compiler then vectorises for this processor.
macro_rules! vectorised {
    ($body:block) => {
        super::simd::run_inlined(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use vectorised;

/// The bound makes the closure `FnOnce` only. Any other kind is called through a shim that is not inlined.
#[inline(always)]
pub(super) fn run_inlined(work: impl FnOnce()) {
    dispatch(work);
}

/// Returns eˣ for x ≤ 0, to within two units in the last place, with no branch or call.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    // This floor is far enough from the denormal numbers that later products stay clear of them too.
    let x = if x < -60.0 { -60.0 } else { x };
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = x - twos * 0.693_359_4 + twos * 2.121_944_4e-4;
    let mut series = 1.0 / 720.0;
    for term in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * rest + term;
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Returns Σ term(a, b). It keeps 16 running sums, since the compiler may not reorder a single one.
#[inline(always)]
pub(super) fn sum_over(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| term(*a, *b)).sum::<f32>()
}

/// Saturates every thread's multiply-add units and returns the FLOPs done. Timing it gives the peak FLOP/s.
pub fn peak_flops(rounds: usize) -> f64 {
    struct Spin(usize);
    impl WithSimd for Spin {
        type Output = f64;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            let (mut sums, factor) =
                (black_box([simd.splat_f32s(0.0); 12]), simd.splat_f32s(black_box(1e-3)));
            for _ in 0..self.0 {
                for sum in &mut sums {
                    *sum = simd.mul_add_e_f32s(factor, factor, *sum);
                }
            }
            black_box(sums);
            (2 * 12 * S::F32_LANES) as f64 * self.0 as f64
        }
    }
    threads::map(0..threads::count(), |_| dispatch(Spin(rounds))).into_iter().sum()
}

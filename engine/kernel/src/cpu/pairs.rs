//! Products in bf16, with AVX-512's instruction that multiplies two pairs and adds both to a float32 sum.
//!
//! A pair is as wide as a float, and is stored as one. So a product of pairs is packed and tiled as a product
//! of floats is, at half the depth.

use burn::tensor::bf16;

use super::element::Element;
use super::matrix::{Matrix, PANEL, Panels};
use super::simd::vectorised;
use super::tile::Rows;

/// Says whether this processor has products in bf16.
pub fn has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return pulp::x86::V4::is_available() && is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Pairs the neighbours along each contiguous row, in `pairs`. An odd row ends with a zero.
pub(super) fn pair_columns<'a>(matrix: Matrix, pairs: &'a mut Vec<f32>) -> Matrix<'a> {
    let columns = matrix.columns.div_ceil(2);
    pairs.resize(matrix.rows * columns, 0.0);
    vectorised!({
        for (row, pairs) in pairs.chunks_mut(columns).enumerate() {
            let halves: &mut [bf16] = pulp::bytemuck::cast_slice_mut(pairs);
            halves[2 * columns - 1] = bf16::ZERO;
            for (half, value) in halves.iter_mut().zip(matrix.row(row)) {
                *half = value.half();
            }
        }
    });
    Matrix::new(pairs, columns)
}

/// Pairs each two contiguous rows, into zeroed panels that are `size` apart.
pub(super) fn pair_rows(matrix: Matrix, panels: &mut [f32], size: usize) {
    vectorised!({
        for upper in (0..matrix.rows).step_by(2) {
            let lower = (upper + 1).min(matrix.rows - 1);
            let kept = if lower > upper { u32::MAX } else { 0xffff };
            let pieces = matrix.row(upper).chunks(PANEL).zip(matrix.row(lower).chunks(PANEL));
            for (panel, (even, odd)) in panels.chunks_mut(size).zip(pieces) {
                let out = &mut panel[upper / 2 * PANEL..][..PANEL];
                let mut pair = |lane: usize| {
                    out[lane] = f32::from_bits(
                        (u32::from(odd[lane].half().to_bits()) << 16
                            | u32::from(even[lane].half().to_bits()))
                            & kept,
                    );
                };
                // A constant length lets the compiler make this one vector.
                if even.len() == PANEL && odd.len() == PANEL {
                    (0..PANEL).for_each(&mut pair);
                } else {
                    (0..even.len()).for_each(pair);
                }
            }
        }
    });
}

/// Multiplies a block of pairs. The processor must have bf16.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "pulp has no bf16")]
pub(super) fn multiply<'a>(left: &mut impl Rows<'a>, right: Panels) {
    use std::arch::x86_64::{__m512bh, _mm512_dpbf16_ps};
    use std::mem::transmute;

    use pulp::bytemuck::cast;
    use pulp::f32x16;
    use pulp::x86::V4;

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")]
    fn run<'a>(simd: V4, left: &mut impl Rows<'a>, right: Panels) {
        // SAFETY: both types are 64 bytes, of which any are valid.
        let pairs = |vector| unsafe { transmute::<f32x16, __m512bh>(vector) };
        super::tile::multiply(simd, left, right, |left, right, sum| {
            cast(_mm512_dpbf16_ps(cast(sum), pairs(left), pairs(right)))
        });
    }
    let simd = V4::try_new().filter(|_| has_bf16()).expect("only a processor with bf16 is given pairs");
    // SAFETY: the line above found every feature that `run` is compiled for.
    unsafe { run(simd, left, right) }
}

/// Rounds a vector of sums into `out`, or adds them to it. Only the rows of a [`multiply`] may call this.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[expect(unsafe_code, reason = "pulp has no bf16")]
pub(super) fn store(out: &mut [bf16; PANEL], sums: [f32; PANEL], adds: bool) {
    use std::arch::x86_64::{_mm512_add_ps, _mm512_cvtneps_pbh, _mm512_cvtpbh_ps};
    use std::mem::transmute;

    use pulp::bytemuck::cast;

    // SAFETY: `multiply` has found these instructions, and any 32 bytes are valid as either type of halves.
    unsafe {
        let before = transmute::<[bf16; PANEL], std::arch::x86_64::__m256bh>(*out);
        let sums = if adds { _mm512_add_ps(cast(sums), _mm512_cvtpbh_ps(before)) } else { cast(sums) };
        *out = transmute::<std::arch::x86_64::__m256bh, [bf16; PANEL]>(_mm512_cvtneps_pbh(sums));
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn multiply<'a>(_: &mut impl Rows<'a>, _: Panels) {
    unreachable!("only a processor with bf16 is given pairs")
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn store(_: &mut [bf16; PANEL], _: [f32; PANEL], _: bool) {
    unreachable!("only a processor with bf16 is given pairs")
}

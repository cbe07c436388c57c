//! A residual sum and its LayerNorm, with a cube for each token.

use burn::tensor::Tensor;
use cubecl::prelude::*;

use super::extension::{Values, launch, record, tracked};
use super::reduce::{ROW_UNITS, column_sums, over_row};

#[cube(launch_unchecked)]
fn normalise_rows(
    x: &[f32],
    other: &[f32],
    scale: &[f32],
    shift: &[f32],
    output: &mut [f32],
    normed: &mut [f32],
    gains: &mut [f32],
    rows: usize,
    epsilon: f32,
    #[comptime] hidden: usize,
) {
    if CUBE_POS >= rows {
        terminate!();
    }
    let (mut shared, slots) = (Shared::<[f32]>::new_slice(ROW_UNITS), comptime![hidden.div_ceil(ROW_UNITS)]);
    let (start, mut own, mut sum) = (CUBE_POS * hidden, Array::<f32>::new(slots), 0.0f32);
    #[unroll]
    for slot in 0..slots {
        let column = UNIT_POS as usize + slot * ROW_UNITS;
        let place = start + column.min(hidden - 1);
        own[slot] = x[place] + other[place];
        sum += select(column < hidden, own[slot], 0.0f32);
    }
    let (mean, mut squares) = (over_row(sum, &mut shared, false) / hidden as f32, 0.0f32);
    #[unroll]
    for slot in 0..slots {
        own[slot] -= mean;
        squares += select(UNIT_POS as usize + slot * ROW_UNITS < hidden, own[slot] * own[slot], 0.0f32);
    }
    let gain = 1.0f32 / (over_row(squares, &mut shared, false) / hidden as f32 + epsilon).sqrt();
    #[unroll]
    for slot in 0..slots {
        let column = UNIT_POS as usize + slot * ROW_UNITS;
        if column < hidden {
            normed[start + column] = own[slot] * gain;
            output[start + column] = own[slot] * gain * scale[column] + shift[column];
        }
    }
    if UNIT_POS == 0 {
        gains[CUBE_POS] = gain;
    }
}

#[cube(launch_unchecked)]
fn through_rows(
    gradient: &[f32],
    normed: &[f32],
    gains: &[f32],
    scale: &[f32],
    through: &mut [f32],
    rows: usize,
    #[comptime] hidden: usize,
) {
    if CUBE_POS >= rows {
        terminate!();
    }
    let (mut shared, slots) = (Shared::<[f32]>::new_slice(ROW_UNITS), comptime![hidden.div_ceil(ROW_UNITS)]);
    let (mut scaled, mut own) = (Array::<f32>::new(slots), Array::<f32>::new(slots));
    let (start, mut level, mut slope) = (CUBE_POS * hidden, 0.0f32, 0.0f32);
    #[unroll]
    for slot in 0..slots {
        let column = UNIT_POS as usize + slot * ROW_UNITS;
        let inside = column.min(hidden - 1);
        scaled[slot] = select(column < hidden, gradient[start + inside] * scale[inside], 0.0f32);
        own[slot] = normed[start + inside];
        level += scaled[slot];
        slope += scaled[slot] * own[slot];
    }
    let level = over_row(level, &mut shared, false) / hidden as f32;
    let slope = over_row(slope, &mut shared, false) / hidden as f32;
    #[unroll]
    for slot in 0..slots {
        let column = UNIT_POS as usize + slot * ROW_UNITS;
        if column < hidden {
            through[start + column] = gains[CUBE_POS] * (scaled[slot] - level - own[slot] * slope);
        }
    }
}

pub(crate) fn add_layer_norm(terms: [Tensor<2>; 2], affine: [Tensor<1>; 2], epsilon: f32) -> Tensor<2> {
    let inputs = [tracked(&terms[0]), tracked(&terms[1]), tracked(&affine[0]), tracked(&affine[1])];
    let needs_grad = [terms.iter().any(Tensor::is_tracked), affine.iter().any(Tensor::is_tracked)];
    let ([x, other], [scale, shift]) = (terms.each_ref().map(Values::of), affine.each_ref().map(Values::of));
    let [rows, hidden] = x.dims();
    let (output, normed, gains) = (x.empty_like(), x.empty_like(), x.floats([rows]));
    launch!(
        normalise_rows,
        x,
        rows,
        ROW_UNITS,
        x.arg(),
        other.arg(),
        scale.arg(),
        shift.arg(),
        output.arg(),
        normed.arg(),
        gains.arg(),
        rows,
        epsilon,
        hidden
    );
    record(inputs, output, move |gradient, _| {
        let through = needs_grad[0].then(|| {
            let through = gradient.empty_like();
            launch!(
                through_rows,
                gradient,
                rows,
                ROW_UNITS,
                gradient.arg(),
                normed.arg(),
                gains.arg(),
                scale.arg(),
                through.arg(),
                rows,
                hidden
            );
            through
        });
        let (grad_shift, grad_scale) = needs_grad[1].then(|| column_sums(&gradient, Some(&normed))).unzip();
        [through.clone(), through, grad_scale, grad_shift]
    })
}

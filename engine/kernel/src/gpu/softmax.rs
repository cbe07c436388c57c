//! Softmax and the cross-entropy of two sets of logits, with a cube for each row.

use burn::tensor::Tensor;
use cubecl::prelude::*;

use super::extension::{Values, launch, record, tracked};
use super::reduce::{ROW_UNITS, over_row};

/// Returns the largest of this cube's logits, and ln Σ exp(logit − largest). They stay apart, since their sum
/// would round a sure class's log-probability to zero.
#[cube]
fn normaliser(logits: &[f32], classes: usize, shared: &mut [f32]) -> (f32, f32) {
    let (start, mut top, mut sum) = (CUBE_POS * classes, f32::new(-3e38f32), 0.0f32);
    for class in range_stepped(UNIT_POS as usize, classes, ROW_UNITS) {
        top = max(top, logits[start + class]);
    }
    let top = over_row(top, shared, true);
    for class in range_stepped(UNIT_POS as usize, classes, ROW_UNITS) {
        sum += (logits[start + class] - top).exp();
    }
    (top, over_row(sum, shared, false).ln())
}

/// Writes the softmax or its logarithm, or else the gradient through that.
#[cube(launch_unchecked)]
fn softmax_rows(
    logits: &[f32],
    gradient: ComptimeOption<&[f32]>,
    output: &mut [f32],
    rows: usize,
    classes: usize,
    #[comptime] is_log: bool,
) {
    if CUBE_POS >= rows {
        terminate!();
    }
    let (mut shared, start) = (Shared::<[f32]>::new_slice(ROW_UNITS), CUBE_POS * classes);
    let (top, rest) = normaliser(logits, classes, &mut shared);
    let mut level = 0.0f32;
    #[comptime]
    if let ComptimeOption::Some(gradient) = gradient {
        for place in range_stepped(start + UNIT_POS as usize, start + classes, ROW_UNITS) {
            level +=
                if is_log { gradient[place] } else { gradient[place] * (logits[place] - top - rest).exp() };
        }
        level = over_row(level, &mut shared, false);
    }
    for place in range_stepped(start + UNIT_POS as usize, start + classes, ROW_UNITS) {
        let log_p = logits[place] - top - rest;
        let mut value = if is_log { log_p } else { log_p.exp() };
        #[comptime]
        if let ComptimeOption::Some(gradient) = gradient {
            value = if is_log {
                gradient[place] - log_p.exp() * level
            } else {
                value * (gradient[place] - level)
            };
        }
        output[place] = value;
    }
}

pub(crate) fn softmax(logits: Tensor<2>, is_log: bool) -> Tensor<2> {
    let apply = move |logits: &Values, gradient: Option<Values>| {
        let ([rows, classes], output) = (logits.dims(), logits.empty_like());
        let gradient = gradient.as_ref().map(Values::arg);
        launch!(
            softmax_rows,
            logits,
            rows,
            ROW_UNITS,
            logits.arg(),
            gradient.into(),
            output.arg(),
            rows,
            classes,
            is_log
        );
        output
    };
    let input = Values::of(&logits);
    record([tracked(&logits)], apply(&input, None), move |gradient, _| [Some(apply(&input, Some(gradient)))])
}

/// Writes each row's loss, and its derivatives by the target's logits and by the others.
#[cube(launch_unchecked)]
fn cross_entropy_rows(
    target: &[f32],
    logits: &[f32],
    losses: &mut [f32],
    by_target: &mut [f32],
    by_logits: &mut [f32],
    rows: usize,
    classes: usize,
) {
    if CUBE_POS >= rows {
        terminate!();
    }
    let (mut shared, start) = (Shared::<[f32]>::new_slice(ROW_UNITS), CUBE_POS * classes);
    let (target_top, target_rest) = normaliser(target, classes, &mut shared);
    let (top, rest) = normaliser(logits, classes, &mut shared);
    let mut sum = 0.0f32;
    for place in range_stepped(start + UNIT_POS as usize, start + classes, ROW_UNITS) {
        sum -= (target[place] - target_top - target_rest).exp() * (logits[place] - top - rest);
    }
    let loss = over_row(sum, &mut shared, false);
    for place in range_stepped(start + UNIT_POS as usize, start + classes, ROW_UNITS) {
        let (q, log_p) = ((target[place] - target_top - target_rest).exp(), logits[place] - top - rest);
        by_target[place] = -q * (log_p + loss);
        by_logits[place] = log_p.exp() - q;
    }
    if UNIT_POS == 0 {
        losses[CUBE_POS] = loss;
    }
}

#[cube(launch_unchecked)]
fn scale_rows(matrix: &[f32], factors: &[f32], output: &mut [f32], rows: usize, classes: usize) {
    if CUBE_POS < rows {
        for place in
            range_stepped(CUBE_POS * classes + UNIT_POS as usize, (CUBE_POS + 1) * classes, ROW_UNITS)
        {
            output[place] = matrix[place] * factors[CUBE_POS];
        }
    }
}

pub(crate) fn soft_cross_entropies(target: Tensor<2>, logits: Tensor<2>) -> Tensor<2> {
    let (inputs, needs_grad) =
        ([tracked(&target), tracked(&logits)], [target.is_tracked(), logits.is_tracked()]);
    let (target, logits) = (Values::of(&target), Values::of(&logits));
    let [rows, classes] = logits.dims();
    let (losses, slopes) = (logits.floats([rows, 1]), [logits.empty_like(), logits.empty_like()]);
    launch!(
        cross_entropy_rows,
        logits,
        rows,
        ROW_UNITS,
        target.arg(),
        logits.arg(),
        losses.arg(),
        slopes[0].arg(),
        slopes[1].arg(),
        rows,
        classes
    );
    record(inputs, losses, move |gradient, _| {
        [0, 1].map(|input| {
            let (slopes, through) =
                needs_grad[input].then(|| (&slopes[input], slopes[input].empty_like()))?;
            launch!(
                scale_rows,
                through,
                rows,
                ROW_UNITS,
                slopes.arg(),
                gradient.arg(),
                through.arg(),
                rows,
                classes
            );
            Some(through)
        })
    })
}

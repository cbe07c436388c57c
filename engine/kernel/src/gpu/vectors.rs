//! Operations on the flat vectors of an optimiser. One launch serves as many as the device can bind.

use burn::tensor::Tensor;
use cubecl::prelude::*;

use super::extension::{UNITS, Values, launch, vector_size};
use super::reduce::down_columns;
use crate::{AdamStep, starts};

/// With the two other addresses, this many fill Vulkan's usual 256 bytes of push constants.
const MOST_PIECES: usize = 30;
/// The cubes that share a long vector.
const MOST_CUBES: usize = 128;

/// Cuts some vectors into runs that one launch can bind beside one more buffer.
fn runs<T>(pieces: &[T], beside: &Values) -> impl Iterator<Item = std::ops::Range<usize>> + use<T> {
    let most = (beside.client().properties().hardware.max_bindings as usize - 2).min(MOST_PIECES);
    let (len, step) = (pieces.len(), pieces.len().div_ceil(pieces.len().div_ceil(most)));
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}

/// Returns the cubes that each vector of a launch gets.
fn cubes_each(pieces: &[Values]) -> usize {
    pieces.iter().map(|piece| piece.len().div_ceil(16 * UNITS)).max().unwrap_or(1).min(MOST_CUBES)
}

/// Copies vectors into their places in a whole one, or out of them.
#[cube(launch_unchecked)]
fn copy_pieces(
    pieces: &mut Sequence<Box<[f32]>>,
    whole: &mut [f32],
    starts: Sequence<usize>,
    lengths: Sequence<usize>,
    cubes_each: usize,
    #[comptime] joins: bool,
) {
    let first = CUBE_POS % cubes_each * UNITS + UNIT_POS as usize;
    #[unroll]
    for piece in 0..lengths.len() {
        if CUBE_POS / cubes_each == piece {
            for place in range_stepped(first, lengths[piece], cubes_each * UNITS) {
                if joins {
                    whole[starts[piece] + place] = pieces[piece][place];
                } else {
                    pieces.index_mut(piece)[place] = whole[starts[piece] + place];
                }
            }
        }
    }
}

fn copy(pieces: &[Values], starts: &[usize], whole: &Values, joins: bool) {
    for run in runs(pieces, whole) {
        let (pieces, starts) = (&pieces[run.clone()], starts[run].iter().copied().collect());
        let (each, lengths) = (cubes_each(pieces), pieces.iter().map(Values::len).collect());
        let buffers = pieces.iter().map(Values::arg).collect();
        launch!(
            copy_pieces,
            whole,
            each * pieces.len(),
            UNITS,
            buffers,
            whole.arg(),
            starts,
            lengths,
            each,
            joins
        );
    }
}

pub(crate) fn join(pieces: Vec<Tensor<1>>) -> Tensor<1> {
    let pieces: Vec<Values> = pieces.iter().map(Values::of).collect();
    let lengths: Vec<usize> = pieces.iter().map(Values::len).collect();
    let whole = pieces[0].floats([lengths.iter().sum::<usize>()]);
    copy(&pieces, &starts(&lengths).collect::<Vec<_>>(), &whole, true);
    whole.into_tensor()
}

pub(crate) fn split(whole: Tensor<1>, lengths: Vec<usize>) -> Vec<Tensor<1>> {
    let (whole, mut copies, mut places) = (Values::of(&whole), Vec::new(), Vec::new());
    let piece = |(start, len): (usize, &usize)| {
        whole.view(start, *len).unwrap_or_else(|| {
            places.push(start);
            copies.push(whole.floats([*len]));
            copies[copies.len() - 1].clone()
        })
    };
    let pieces: Vec<Values> = starts(&lengths).zip(&lengths).map(piece).collect();
    if !copies.is_empty() {
        copy(&copies, &places, &whole, false);
    }
    pieces.into_iter().map(Values::into_tensor).collect()
}

#[cube(launch_unchecked)]
fn sum_squares(
    pieces: &Sequence<Box<[f32]>>,
    sums: &mut [f32],
    lengths: Sequence<usize>,
    cubes_each: usize,
    start: usize,
) {
    let mut shared = Shared::<[Vector<f32, Const<1>>]>::new_slice(comptime![2 * UNITS]);
    let (first, mut sum) = (CUBE_POS % cubes_each * UNITS + UNIT_POS as usize, 0.0f32);
    #[unroll]
    for piece in 0..lengths.len() {
        if CUBE_POS / cubes_each == piece {
            for place in range_stepped(first, lengths[piece], cubes_each * UNITS) {
                sum += pieces[piece][place] * pieces[piece][place];
            }
        }
    }
    let (sum, _) = down_columns(Vector::new(sum), Vector::new(0.0f32), 1usize, &mut shared);
    if UNIT_POS == 0 {
        sums[start + CUBE_POS] = sum.extract(0usize);
    }
}

pub(crate) fn squared_lengths(pieces: Vec<Tensor<1>>) -> Tensor<1> {
    let pieces: Vec<Values> = pieces.iter().map(Values::of).collect();
    let each = cubes_each(&pieces);
    let sums = pieces[0].floats([each * pieces.len()]);
    for run in runs(&pieces, &sums) {
        let (start, pieces) = (each * run.start, &pieces[run]);
        let (buffers, lengths) =
            (pieces.iter().map(Values::arg).collect(), pieces.iter().map(Values::len).collect());
        launch!(sum_squares, sums, each * pieces.len(), UNITS, buffers, sums.arg(), lengths, each, start);
    }
    sums.into_tensor()
}

#[cube(launch_unchecked)]
fn add_values<E: Numeric, N: Size>(
    one: &[Vector<E, N>],
    other: &[Vector<E, N>],
    sum: &mut [Vector<E, N>],
    len: usize,
    #[define(E)] _type: ElemType,
) {
    if ABSOLUTE_POS < len {
        let wide = Vector::<f32, N>::cast_from(one[ABSOLUTE_POS]) + Vector::cast_from(other[ABSOLUTE_POS]);
        sum[ABSOLUTE_POS] = Vector::cast_from(wide);
    }
}

pub(super) fn add(one: &Values, other: &Values) -> Values {
    let (sum, size) = (one.empty_like(), vector_size(one.row()));
    let len = sum.len() / size;
    launch!(
        add_values,
        sum,
        len.div_ceil(UNITS),
        UNITS,
        size,
        one.arg(),
        other.arg(),
        sum.arg(),
        len,
        sum.element()
    );
    sum
}

#[cube(launch_unchecked)]
fn step_adam(
    before: &Sequence<Box<[f32]>>,
    gradient: &[f32],
    after: &mut Sequence<Box<[f32]>>,
    betas: Sequence<f32>,
    unbias: Sequence<f32>,
    epsilon: f32,
    rate: f32,
    len: usize,
) {
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    let (value, gradient) = (before[0usize][ABSOLUTE_POS], gradient[ABSOLUTE_POS]);
    let exp_avg = before[1usize][ABSOLUTE_POS] * betas[0usize] + gradient * (1.0f32 - betas[0usize]);
    let exp_avg_sq =
        before[2usize][ABSOLUTE_POS] * betas[1usize] + gradient * gradient * (1.0f32 - betas[1usize]);
    after.index_mut(0usize)[ABSOLUTE_POS] =
        value - rate * unbias[0usize] * exp_avg / ((exp_avg_sq * unbias[1usize]).sqrt() + epsilon);
    after.index_mut(1usize)[ABSOLUTE_POS] = exp_avg;
    after.index_mut(2usize)[ABSOLUTE_POS] = exp_avg_sq;
}

pub(crate) fn adam(state: [Tensor<1>; 3], gradient: Tensor<1>, step: AdamStep) -> [Tensor<1>; 3] {
    let (before, gradient) = (state.each_ref().map(Values::of), Values::of(&gradient));
    let (after, AdamStep { betas, epsilon, unbias, rate }) =
        (before.each_ref().map(Values::empty_like), step);
    launch!(
        step_adam,
        gradient,
        gradient.len().div_ceil(UNITS),
        UNITS,
        before.iter().map(Values::arg).collect(),
        gradient.arg(),
        after.iter().map(Values::arg).collect(),
        betas.into_iter().collect(),
        unbias.into_iter().collect(),
        epsilon,
        rate,
        gradient.len()
    );
    after.map(Values::into_tensor)
}

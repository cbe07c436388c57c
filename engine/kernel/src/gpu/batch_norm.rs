//! BatchNorm with its shortcut and ReLU, in two launches each way.
//!
//! A cube works on a few channels of some of the pixels. The first launch leaves each cube's sums. In the
//! second, every cube adds up those of its channels for itself, which is cheaper than a launch between them.

use burn::tensor::{DType, Tensor};
use cubecl::prelude::*;

use super::extension::{UNITS, Values, launch, record, tracked, vector_size};
use super::reduce::{down_columns, units_across};
use crate::{BATCH_NORM_EPSILON, Epilogue, Moments, Norm};

/// The pixels that a unit reads at a time. Their ReLU mask fits one word.
const PIXELS: usize = 8;
/// The cubes that fill a large card.
const CUBES: usize = 1024;
const MOST_PARTS: usize = 256;
/// The rows of the first launch's buffer that come before the sums. They are copies, as the second launch
/// may not bind a buffer for each.
const SCALE: usize = 0;
const SHIFT: usize = 1;
const RUNNING_MEAN: usize = 2;
const RUNNING_VARIANCE: usize = 3;
const COPIES: usize = 4;
/// The rows of the statistics.
const MEAN: usize = 0;
const VARIANCE: usize = 1;
const GAIN: usize = 2;
const BATCH_MEAN: usize = 3;

/// Sizes, with channels counted in vectors.
#[derive(CubeType, CubeLaunch)]
struct Stripes {
    pixels: usize,
    channels: usize,
    /// The distance between rows of statistics.
    pitch: usize,
    /// The units side by side in a cube, and the cubes side by side.
    across: usize,
    groups: usize,
    /// The cubes that share the pixels, and the reads that all pixels take them.
    parts: usize,
    rounds: usize,
}

#[cube]
impl Stripes {
    fn part(&self) -> usize {
        CUBE_POS / self.groups
    }

    fn unclamped_channel(&self) -> usize {
        CUBE_POS % self.groups * self.across + UNIT_POS as usize % self.across
    }

    /// A unit past the last channel reads that one, and writes nothing.
    fn channel(&self) -> usize {
        self.unclamped_channel().min(self.channels - 1)
    }

    /// Says whether this unit writes for its channel and its cube.
    fn leads(&self) -> bool {
        (UNIT_POS as usize) < self.across && self.unclamped_channel() < self.channels
    }

    /// Returns where one of this unit's vectors lies, and whether it is its own.
    fn place(&self, round: usize, #[comptime] index: usize) -> (usize, bool) {
        let pixel = (round * PIXELS + index) * (UNITS / self.across) + UNIT_POS as usize / self.across;
        let is_own = pixel < self.pixels && self.unclamped_channel() < self.channels;
        (pixel.min(self.pixels - 1) * self.channels + self.channel(), is_own)
    }

    fn mask_place(&self, round: usize) -> usize {
        (round * self.groups + CUBE_POS % self.groups) * UNITS + UNIT_POS as usize
    }

    fn row(&self, #[comptime] row: usize) -> usize {
        row * self.pitch + self.channel()
    }

    fn sums_place(&self, part: usize) -> usize {
        (COPIES + 2 * part) * self.pitch + self.channel()
    }
}

#[cube]
fn leave_sums<N: Size>(
    one: Vector<f32, N>,
    other: Vector<f32, N>,
    sums: &mut [Vector<f32, N>],
    stripes: &Stripes,
) {
    let mut shared = Shared::<[Vector<f32, N>]>::new_slice(comptime![2 * UNITS]);
    let (one, other) = down_columns(one, other, stripes.across, &mut shared);
    if stripes.leads() {
        sums[stripes.sums_place(stripes.part())] = one;
        sums[stripes.sums_place(stripes.part()) + stripes.pitch] = other;
    }
}

/// Returns the means over all pixels of the two terms that the first launch summed.
#[cube]
fn means<N: Size>(
    sums: &[Vector<f32, N>],
    parts: usize,
    stripes: &Stripes,
) -> (Vector<f32, N>, Vector<f32, N>) {
    let mut shared = Shared::<[Vector<f32, N>]>::new_slice(comptime![2 * UNITS]);
    let (mut one, mut other) = (Vector::new(0.0f32), Vector::new(0.0f32));
    for part in range_stepped(UNIT_POS as usize / stripes.across, parts, UNITS / stripes.across) {
        one += sums[stripes.sums_place(part)];
        other += sums[stripes.sums_place(part) + stripes.pitch];
    }
    let (one, other) = down_columns(one, other, stripes.across, &mut shared);
    let count = Vector::new(stripes.pixels as f32);
    (one / count, other / count)
}

/// Sums the values and their squares about the first pixel, which limits cancellation.
#[cube(launch_unchecked)]
fn sum_moments<E: Numeric, N: Size>(
    x: &[Vector<E, N>],
    scale: &[Vector<f32, N>],
    shift: &[Vector<f32, N>],
    running_mean: &[Vector<f32, N>],
    running_variance: &[Vector<f32, N>],
    sums: &mut [Vector<f32, N>],
    stripes: &Stripes,
    #[define(E)] _type: ElemType,
) {
    let (channel, zero) = (stripes.channel(), Vector::new(0.0f32));
    let (pivot, mut sum, mut squares) = (Vector::<f32, N>::cast_from(x[channel]), zero, zero);
    for round in range_stepped(stripes.part(), stripes.rounds, stripes.parts) {
        #[unroll]
        for index in 0..PIXELS {
            let (place, is_own) = stripes.place(round, index);
            let value = select(is_own, Vector::<f32, N>::cast_from(x[place]) - pivot, zero);
            sum += value;
            squares += value * value;
        }
    }
    leave_sums(sum, squares, sums, stripes);
    if stripes.leads() && stripes.part() == 0 {
        sums[stripes.row(SCALE)] = scale[channel];
        sums[stripes.row(SHIFT)] = shift[channel];
        sums[stripes.row(RUNNING_MEAN)] = running_mean[channel];
        sums[stripes.row(RUNNING_VARIANCE)] = running_variance[channel];
    }
}

#[cube(launch_unchecked)]
fn normalise<E: Numeric, N: Size>(
    x: &[Vector<E, N>],
    shortcut: ComptimeOption<&[Vector<E, N>]>,
    sums: &[Vector<f32, N>],
    output: &mut [Vector<E, N>],
    mask: &mut [u32],
    statistics: &mut [Vector<f32, N>],
    stripes: &Stripes,
    summed_parts: usize,
    stored_share: f32,
    #[comptime] activates: bool,
    #[define(E)] _type: ElemType,
) {
    let (offset, square) = means(sums, summed_parts, stripes);
    let (batch_mean, share) = (Vector::cast_from(x[stripes.channel()]) + offset, Vector::new(stored_share));
    let (mut mean, mut variance) = (sums[stripes.row(RUNNING_MEAN)], sums[stripes.row(RUNNING_VARIANCE)]);
    if stored_share < 1.0f32 {
        mean = share * mean + (Vector::new(1.0f32) - share) * batch_mean;
        variance = share * variance + (Vector::new(1.0f32) - share) * (square - offset * offset).abs();
    }
    let gain = sums[stripes.row(SCALE)] / (variance + Vector::new(BATCH_NORM_EPSILON)).sqrt();
    let bias = sums[stripes.row(SHIFT)] - mean * gain;
    if stripes.leads() && stripes.part() == 0 {
        statistics[stripes.row(MEAN)] = mean;
        statistics[stripes.row(VARIANCE)] = variance;
        statistics[stripes.row(GAIN)] = gain;
        statistics[stripes.row(BATCH_MEAN)] = batch_mean;
    }
    for round in range_stepped(stripes.part(), stripes.rounds, stripes.parts) {
        // All reads come before any write, so that they are in flight together.
        let mut values = Array::<Vector<f32, N>>::new(PIXELS);
        #[unroll]
        for index in 0..PIXELS {
            let (place, _) = stripes.place(round, index);
            values[index] = Vector::cast_from(x[place]) * gain + bias;
            #[comptime]
            if let ComptimeOption::Some(shortcut) = shortcut {
                values[index] += Vector::cast_from(shortcut[place]);
            }
        }
        let mut bits = 0u32;
        #[unroll]
        for index in 0..PIXELS {
            let mut value = values[index];
            if activates {
                #[unroll]
                for lane in 0..N::value() {
                    // Unlike `max`, this lets a NaN through to the check of the loss.
                    let own = value.extract(lane);
                    value.insert(lane, select(own < 0.0f32, 0.0f32, own));
                    bits |= select(own > 0.0f32, comptime![1u32 << (4 * index + lane)], 0u32);
                }
            }
            let (place, is_own) = stripes.place(round, index);
            if is_own {
                output[place] = Vector::cast_from(value);
            }
        }
        if activates {
            mask[stripes.mask_place(round)] = bits;
        }
    }
}

/// Reads a round's gradients, with zeros where the ReLU stopped a value.
#[cube]
fn gated<E: Numeric, N: Size>(
    gradient: &[Vector<E, N>],
    mask: ComptimeOption<&[u32]>,
    round: usize,
    stripes: &Stripes,
) -> Array<Vector<f32, N>> {
    let mut values = Array::<Vector<f32, N>>::new(PIXELS);
    let mut bits = 0xffff_ffffu32;
    #[comptime]
    if let ComptimeOption::Some(mask) = mask {
        bits = mask[stripes.mask_place(round)];
    }
    #[unroll]
    for index in 0..PIXELS {
        let (place, is_own) = stripes.place(round, index);
        let mut value = Vector::<f32, N>::cast_from(gradient[place]);
        #[unroll]
        for lane in 0..N::value() {
            let passed = (bits & comptime![1u32 << (4 * index + lane)]) != 0;
            value.insert(lane, select(passed && is_own, value.extract(lane), 0.0f32));
        }
        values[index] = value;
    }
    values
}

/// Sums the gated gradient and its product with x. The gated gradient is also the shortcut's.
#[cube(launch_unchecked)]
fn sum_gradients<E: Numeric, N: Size>(
    gradient: &[Vector<E, N>],
    mask: ComptimeOption<&[u32]>,
    x: &[Vector<E, N>],
    statistics: &[Vector<f32, N>],
    sums: &mut [Vector<f32, N>],
    grad_shortcut: ComptimeOption<&mut [Vector<E, N>]>,
    stripes: &Stripes,
    #[define(E)] _type: ElemType,
) {
    let (mean, mut level, mut slope) =
        (statistics[stripes.row(MEAN)], Vector::new(0.0f32), Vector::new(0.0f32));
    let mut grad_shortcut = grad_shortcut;
    for round in range_stepped(stripes.part(), stripes.rounds, stripes.parts) {
        let values = gated(gradient, mask, round, stripes);
        #[unroll]
        for index in 0..PIXELS {
            let (place, _) = stripes.place(round, index);
            level += values[index];
            slope += values[index] * (Vector::cast_from(x[place]) - mean);
        }
        #[comptime]
        if let ComptimeOption::Some(grad_shortcut) = &mut grad_shortcut {
            #[unroll]
            for index in 0..PIXELS {
                let (place, is_own) = stripes.place(round, index);
                if is_own {
                    grad_shortcut[place] = Vector::cast_from(values[index]);
                }
            }
        }
    }
    leave_sums(level, slope, sums, stripes);
}

#[cube(launch_unchecked)]
fn through_norm<E: Numeric, N: Size>(
    gradient: &[Vector<E, N>],
    mask: ComptimeOption<&[u32]>,
    x: &[Vector<E, N>],
    statistics: &[Vector<f32, N>],
    sums: &[Vector<f32, N>],
    through: &mut [Vector<E, N>],
    grad_affine: &mut [Vector<f32, N>],
    stripes: &Stripes,
    summed_parts: usize,
    batch_share: f32,
    #[define(E)] _type: ElemType,
) {
    let (level, slope) = means(sums, summed_parts, stripes);
    let variance = statistics[stripes.row(VARIANCE)] + Vector::new(BATCH_NORM_EPSILON);
    if stripes.leads() && stripes.part() == 0 {
        let count = Vector::new(stripes.pixels as f32);
        grad_affine[stripes.row(SCALE)] = slope * count / variance.sqrt();
        grad_affine[stripes.row(SHIFT)] = level * count;
    }
    // x also reaches the output through the batch's mean and variance, which is linear in x.
    let (gain, batch_mean) = (statistics[stripes.row(GAIN)], statistics[stripes.row(BATCH_MEAN)]);
    let (lift, tilt) = (level * Vector::new(batch_share), slope * Vector::new(batch_share) / variance);
    for round in range_stepped(stripes.part(), stripes.rounds, stripes.parts) {
        let mut values = gated(gradient, mask, round, stripes);
        #[unroll]
        for index in 0..PIXELS {
            let (place, _) = stripes.place(round, index);
            values[index] = gain * (values[index] - lift - tilt * (Vector::cast_from(x[place]) - batch_mean));
        }
        #[unroll]
        for index in 0..PIXELS {
            let (place, is_own) = stripes.place(round, index);
            if is_own {
                through[place] = Vector::cast_from(values[index]);
            }
        }
    }
}

/// How a tensor is shared out among cubes.
#[derive(Clone, Copy)]
struct Plan {
    pixels: usize,
    channels: usize,
    size: usize,
    pitch: usize,
    across: usize,
    groups: usize,
    parts: usize,
    rounds: usize,
}

impl Plan {
    fn of(x: &Values) -> Self {
        let [.., channels] = x.dims::<4>();
        let (pixels, size) = (x.len() / channels, vector_size(channels));
        let across = units_across(channels / size);
        let (groups, rounds) = ((channels / size).div_ceil(across), pixels.div_ceil(PIXELS * UNITS / across));
        let parts = CUBES.div_ceil(groups).min(MOST_PARTS).min(rounds);
        Self { pixels, channels, size, pitch: x.aligned(channels), across, groups, parts, rounds }
    }

    /// Returns itself, or else a plan that reads no pixel.
    fn reading_if(self, reads: bool) -> Self {
        if reads { self } else { Self { parts: 1, rounds: 0, ..self } }
    }

    fn cubes(self) -> usize {
        self.parts * self.groups
    }

    fn arg(self) -> StripesLaunch {
        let Self { pixels, channels, size, pitch, across, groups, parts, rounds } = self;
        StripesLaunch::new(pixels, channels / size, pitch / size, across, groups, parts, rounds)
    }

    fn row(self, rows: &Values, row: usize) -> Values {
        rows.view(row * self.pitch, self.channels).expect("the pitch is aligned")
    }
}

pub(crate) fn batch_norm(x: Tensor<4>, norm: Norm, epilogue: Epilogue) -> (Tensor<4>, Moments) {
    let (activates, shortcut) = match epilogue {
        Epilogue::Nothing => (false, None),
        Epilogue::Relu => (true, None),
        Epilogue::AddRelu(shortcut) => (true, Some(shortcut.clone())),
    };
    let inputs =
        [tracked(&x), tracked(&norm.scale), tracked(&norm.shift), shortcut.as_ref().and_then(tracked)];
    let needs_grad = [x.is_tracked(), shortcut.as_ref().is_some_and(Tensor::is_tracked)];
    let (x, shortcut, share) = (Values::of(&x), shortcut.as_ref().map(Values::of), norm.stored_share);
    let [scale, shift, mean, variance] =
        [&norm.scale, &norm.shift, &norm.running.mean, &norm.running.variance]
            .map(|vector| Values::of(vector).arg());
    let plan = Plan::of(&x);

    let first = plan.reading_if(share < 1.0);
    let sums = x.floats([(COPIES + 2 * first.parts) * plan.pitch]);
    launch!(
        sum_moments,
        x,
        first.cubes(),
        UNITS,
        plan.size,
        x.arg(),
        scale,
        shift,
        mean,
        variance,
        sums.arg(),
        first.arg(),
        x.element()
    );
    let (output, statistics) = (x.empty_like(), x.floats([4 * plan.pitch]));
    let mask = x.empty([if activates { plan.rounds * plan.groups * UNITS } else { 1 }], DType::U32);
    launch!(
        normalise,
        x,
        plan.cubes(),
        UNITS,
        plan.size,
        x.arg(),
        shortcut.as_ref().map(Values::arg).into(),
        sums.arg(),
        output.arg(),
        mask.arg(),
        statistics.arg(),
        plan.arg(),
        first.parts,
        share,
        activates,
        x.element()
    );

    let [mean, variance] = [MEAN, VARIANCE].map(|row| plan.row(&statistics, row).into_tensor());
    let saved = Saved { plan, x, mask: activates.then_some(mask), statistics, batch_share: 1.0 - share };
    (
        record(inputs, output, move |gradient, _| saved.backward(gradient, needs_grad)),
        Moments { mean, variance },
    )
}

struct Saved {
    plan: Plan,
    x: Values,
    /// One bit for each value that the ReLU passed.
    mask: Option<Values>,
    statistics: Values,
    batch_share: f32,
}

impl Saved {
    fn backward(self, gradient: Values, [for_x, for_shortcut]: [bool; 2]) -> [Option<Values>; 4] {
        let Self { plan, x, mask, statistics, batch_share } = self;
        let sums = x.floats([(COPIES + 2 * plan.parts) * plan.pitch]);
        let grad_shortcut = for_shortcut.then(|| x.empty_like());
        launch!(
            sum_gradients,
            x,
            plan.cubes(),
            UNITS,
            plan.size,
            gradient.arg(),
            mask.as_ref().map(Values::arg).into(),
            x.arg(),
            statistics.arg(),
            sums.arg(),
            grad_shortcut.as_ref().map(Values::arg).into(),
            plan.arg(),
            x.element()
        );
        let (second, grad_affine) = (plan.reading_if(for_x), x.floats([2 * plan.pitch]));
        let through = if for_x { x.empty_like() } else { x.empty([plan.size], x.dtype()) };
        launch!(
            through_norm,
            x,
            second.cubes(),
            UNITS,
            plan.size,
            gradient.arg(),
            mask.as_ref().map(Values::arg).into(),
            x.arg(),
            statistics.arg(),
            sums.arg(),
            through.arg(),
            grad_affine.arg(),
            second.arg(),
            plan.parts,
            batch_share,
            x.element()
        );
        let [grad_scale, grad_shift] = [SCALE, SHIFT].map(|row| Some(plan.row(&grad_affine, row)));
        [for_x.then_some(through), grad_scale, grad_shift, grad_shortcut]
    }
}

//! Sums over the units of a cube, and over the rows of a matrix.

use cubecl::prelude::*;

use super::extension::{UNITS, Values, launch, vector_size};

/// The units of a cube that works on one row.
pub(super) const ROW_UNITS: usize = 64;

/// Returns the sum of a value over the [`ROW_UNITS`] units of a cube, or its maximum.
#[cube]
#[allow(clippy::needless_range_loop, reason = "a kernel has no iterator adapters")]
pub(super) fn over_row(value: f32, shared: &mut [f32], #[comptime] is_maximum: bool) -> f32 {
    shared[UNIT_POS as usize] = value;
    sync_cube();
    let mut total = shared[0];
    for unit in 1..ROW_UNITS {
        if is_maximum {
            total = max(total, shared[unit]);
        } else {
            total += shared[unit];
        }
    }
    sync_cube();
    total
}

/// Returns the units side by side in a cube that sums down columns of so many vectors.
pub(super) fn units_across(vectors: usize) -> usize {
    vectors.next_power_of_two().min(8)
}

/// Returns two sums over the units of a cube that are a multiple of `across` apart. `shared` has two vectors
/// for each unit.
#[cube]
pub(super) fn down_columns<N: Size>(
    one: Vector<f32, N>,
    other: Vector<f32, N>,
    across: usize,
    shared: &mut [Vector<f32, N>],
) -> (Vector<f32, N>, Vector<f32, N>) {
    let unit = UNIT_POS as usize;
    shared[unit] = one;
    shared[UNITS + unit] = other;
    sync_cube();
    let mut stride = comptime![UNITS / 2].runtime();
    while stride >= across {
        if unit < stride {
            let (one, other) = (shared[unit + stride], shared[UNITS + unit + stride]);
            shared[unit] += one;
            shared[UNITS + unit] += other;
        }
        sync_cube();
        stride /= 2;
    }
    (shared[unit % across], shared[UNITS + unit % across])
}

#[cube(launch_unchecked)]
fn sum_columns<N: Size>(
    matrix: &[Vector<f32, N>],
    weights: ComptimeOption<&[Vector<f32, N>]>,
    sums: &mut [Vector<f32, N>],
    weighted_sums: &mut [Vector<f32, N>],
    rows: usize,
    columns: usize,
    across: usize,
) {
    let mut shared = Shared::<[Vector<f32, N>]>::new_slice(comptime![2 * UNITS]);
    let (unit, down) = (UNIT_POS as usize, UNITS / across);
    let column = CUBE_POS * across + unit % across;
    let (mut sum, mut weighted) = (Vector::new(0.0f32), Vector::new(0.0f32));
    if column < columns {
        for row in range_stepped(unit / across, rows, down) {
            let value = matrix[row * columns + column];
            sum += value;
            #[comptime]
            if let ComptimeOption::Some(weights) = weights {
                weighted += value * weights[row * columns + column];
            }
        }
    }
    let (sum, weighted) = down_columns(sum, weighted, across, &mut shared);
    if unit < across && column < columns {
        sums[column] = sum;
        weighted_sums[column] = weighted;
    }
}

/// Sums `[rows, columns]` to `[columns]`: as it is, and with each value times its weight.
pub(super) fn column_sums(matrix: &Values, weights: Option<&Values>) -> (Values, Values) {
    let [rows, columns] = matrix.dims();
    let (sums, weighted, size) = (matrix.floats([columns]), matrix.floats([columns]), vector_size(columns));
    // Narrow cubes are many, and each has more units for the rows.
    let (columns, across) = (columns / size, 2);
    launch!(
        sum_columns,
        matrix,
        columns.div_ceil(across),
        UNITS,
        size,
        matrix.arg(),
        weights.map(Values::arg).into(),
        sums.arg(),
        weighted.arg(),
        rows,
        columns,
        across
    );
    (sums, weighted)
}

#[cube(launch_unchecked)]
fn add_splits<N: Size>(partial: &[Vector<f32, N>], output: &mut [Vector<f32, N>], len: usize, splits: usize) {
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    let mut sum = Vector::new(0.0f32);
    for split in 0..splits {
        sum += partial[split * len + ABSOLUTE_POS];
    }
    output[ABSOLUTE_POS] = sum;
}

/// Sums `[splits, rows, columns]` to `[rows, columns]`.
pub(super) fn sum_splits(partial: Values) -> Values {
    let [splits, rows, columns] = partial.dims();
    if splits == 1 {
        return partial.reshaped([rows, columns]);
    }
    let (output, size) = (partial.floats([rows, columns]), vector_size(columns));
    let len = output.len() / size;
    launch!(add_splits, output, len.div_ceil(UNITS), UNITS, size, partial.arg(), output.arg(), len, splits);
    output
}

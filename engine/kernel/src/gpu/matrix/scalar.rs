//! The product in plain float32 arithmetic, which any GPU runs. Each unit sums blocks of 4×4 results.

use cubecl::prelude::*;

use super::Plan;
use super::operand::{Cursor, Cuts, Reading, View, fetch, held_float};
use super::output::{Four, Target, write};

/// Returns a tile's size in vectors. Each four rows are padded by one, so that units read different banks.
fn tile_size(reading: Reading) -> usize {
    reading.chunks() + if reading.sums_rows { 0 } else { reading.rows / 4 }
}

#[cube]
fn stash<N: Size>(
    held: &Array<Vector<u32, N>>,
    tile: &mut [Vector<f32, Four>],
    #[comptime] reading: Reading,
) {
    #[unroll]
    for slot in 0..comptime![reading.slots()] {
        let chunk = UNIT_POS as usize + comptime![slot * reading.units];
        let mut vector = Vector::<f32, Four>::empty();
        #[unroll]
        for lane in 0..4usize {
            vector.insert(lane, held_float(held, comptime![4 * slot + lane], reading));
        }
        if chunk < comptime![reading.chunks()] {
            if comptime![reading.sums_rows] {
                tile[chunk] = vector;
            } else {
                tile[chunk + chunk / comptime![4 * reading.chunks_a_row()]] = vector;
            }
        }
    }
}

/// Reads four steps of the sum for some blocks of four outputs, which lie `stride` blocks apart.
/// Each vector of the result is one step of one block.
#[cube]
fn blocks(
    tile: &[Vector<f32, Four>],
    first: usize,
    step: usize,
    #[comptime] count: usize,
    #[comptime] stride: usize,
    #[comptime] reading: Reading,
) -> Array<Vector<f32, Four>> {
    let across = comptime![reading.chunks_a_row()];
    let mut values = Array::<Vector<f32, Four>>::new(comptime![4 * count]);
    #[unroll]
    for index in 0..count {
        let block = first + comptime![index * stride];
        #[unroll]
        for k in 0..4usize {
            if comptime![reading.sums_rows] {
                values[comptime![4 * index + k]] = tile[(4 * step + k) * across + block];
            } else {
                let mut vector = Vector::<f32, Four>::empty();
                #[unroll]
                for lane in 0..4usize {
                    vector.insert(
                        lane,
                        tile[block * comptime![4 * across + 1] + step + comptime![lane * across]].extract(k),
                    );
                }
                values[comptime![4 * index + k]] = vector;
            }
        }
    }
    values
}

#[cube(launch_unchecked)]
pub(super) fn scalar_product<L: Size, R: Size, M: Size>(
    left: &[Vector<u32, L>],
    right: &[Vector<u32, R>],
    output: &mut [Vector<f32, M>],
    bias: ComptimeOption<&[Vector<f32, M>]>,
    addend: ComptimeOption<&[Vector<f32, M>]>,
    left_view: &View,
    right_view: &View,
    target: &Target,
    cuts: &Cuts,
    #[comptime] plan: Plan,
) {
    if CUBE_POS >= cuts.cubes {
        terminate!();
    }
    let tile = comptime![plan.tile];
    let (high, wide) = comptime![(tile.own_rows / 4, tile.own_columns / 4)];
    let (down, across) = comptime![(tile.rows / tile.own_rows, tile.columns / tile.own_columns)];
    let (unit_row, unit_column) = (UNIT_POS as usize / across, UNIT_POS as usize % across);
    let cursor = Cursor::new(cuts, tile.rows, tile.columns, tile.depth);

    let mut left_tile = Shared::<[Vector<f32, Four>]>::new_slice(comptime![tile_size(plan.left)]);
    let mut right_tile = Shared::<[Vector<f32, Four>]>::new_slice(comptime![tile_size(plan.right)]);
    let mut left_held = Array::new(comptime![plan.left.slots() * plan.left.vectors_a_chunk()]);
    let mut right_held = Array::new(comptime![plan.right.slots() * plan.right.vectors_a_chunk()]);
    let mut sums = Array::<Vector<f32, Four>>::new(comptime![4 * high * wide]);
    #[unroll]
    for index in 0..comptime![4 * high * wide] {
        sums[index] = Vector::new(0.0f32);
    }

    let (mut tap, mut along) = (cursor.tap, cursor.along);
    fetch(left, left_view, cursor.row, tap, along, &mut left_held, plan.left);
    fetch(right, right_view, cursor.column, tap, along, &mut right_held, plan.right);
    for step in 0..cursor.steps {
        stash(&left_held, &mut left_tile, plan.left);
        stash(&right_held, &mut right_tile, plan.right);
        sync_cube();
        // The next tiles arrive from memory while these are multiplied.
        if step + 1 < cursor.steps {
            along += tile.depth;
            if along == cuts.steps_a_tap * tile.depth {
                along = 0;
                tap += 1;
            }
            fetch(left, left_view, cursor.row, tap, along, &mut left_held, plan.left);
            fetch(right, right_view, cursor.column, tap, along, &mut right_held, plan.right);
        }
        for quarter in 0..comptime![tile.depth / 4] {
            let a = blocks(&left_tile, unit_row, quarter, high, down, plan.left);
            let b = blocks(&right_tile, unit_column, quarter, wide, across, plan.right);
            #[unroll]
            for k in 0..4usize {
                #[unroll]
                for row in 0..comptime![4 * high] {
                    let factor = Vector::new(a[comptime![row / 4 * 4 + k]].extract(comptime![row % 4]));
                    #[unroll]
                    for column in 0..wide {
                        let index = comptime![row * wide + column];
                        sums[index] = fma(factor, b[comptime![4 * column + k]], sums[index]);
                    }
                }
            }
        }
        sync_cube();
    }

    #[unroll]
    for row in 0..comptime![4 * high] {
        #[unroll]
        for column in 0..wide {
            let place = (
                4 * unit_row + comptime![row / 4 * 4 * down + row % 4],
                4 * unit_column + comptime![4 * column * across],
            );
            write(
                output,
                bias,
                addend,
                target,
                &cursor,
                place,
                sums[comptime![row * wide + column]],
                plan.scatters,
            );
        }
    }
}

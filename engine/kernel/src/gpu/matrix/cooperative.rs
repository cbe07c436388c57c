//! The product on a card's matrix units, which multiply in bf16 and sum in float32.

use burn::tensor::bf16;
use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;

use super::operand::{Cursor, Cuts, Reading, View, fetch, held_float};
use super::output::{Four, Target, write};
use super::{Plan, Units};

/// Eight halves, or four floats.
type Words = Vector<u32, Four>;

/// Returns the distance between a tile's rows in shared memory. It is odd, so that they start in different banks.
fn pitch(reading: Reading) -> usize {
    reading.chunks_a_row() + 1
}

fn tile_size(reading: Reading) -> usize {
    reading.rows * pitch(reading)
}

/// Puts what [`fetch`] read into shared memory, in bf16.
#[cube]
fn stash<N: Size>(
    held: &Array<Vector<u32, N>>,
    shared: &mut [Words],
    #[comptime] start: usize,
    #[comptime] reading: Reading,
) {
    #[unroll]
    for slot in 0..comptime![reading.slots()] {
        let (chunk, mut words) = (UNIT_POS as usize + comptime![slot * reading.units], Words::empty());
        #[unroll]
        for word in 0..4usize {
            if comptime![reading.span == 8] {
                words.insert(word, held[slot].extract(word));
            } else {
                let mut pair = Vector::<f32, Const<2>>::empty();
                pair.insert(0usize, held_float(held, comptime![8 * slot + 2 * word], reading));
                pair.insert(1usize, held_float(held, comptime![8 * slot + 2 * word + 1], reading));
                words.insert(word, u32::reinterpret(Vector::<bf16, Const<2>>::cast_from(pair)));
            }
        }
        if chunk < comptime![reading.chunks()] {
            shared[start + chunk + chunk / comptime![reading.chunks_a_row()]] = words;
        }
    }
}

/// Loads the fragment at `across` outputs and `deep` steps into the tile that lies at `start`.
#[cube]
fn fragment(
    shared: &[Words],
    across: usize,
    #[comptime] deep: usize,
    #[comptime] start: usize,
    #[comptime] ident: MatrixIdent,
    #[comptime] reading: Reading,
    #[comptime] side: usize,
) -> Matrix<bf16> {
    let pitch = comptime![pitch(reading)];
    let is_by_column = comptime![reading.sums_rows == (ident == MatrixIdent::A)];
    let layout = comptime![if is_by_column { MatrixLayout::ColMajor } else { MatrixLayout::RowMajor }];
    let from = if comptime![reading.sums_rows] {
        across / 8 + comptime![start + deep * pitch]
    } else {
        across * pitch + comptime![start + deep / 8]
    };
    let mut matrix = Matrix::<bf16>::from_value(ident, side, side, side, layout, bf16::cast_from(0.0f32));
    cmma::load(&mut matrix, &shared[from..shared.len()], comptime![4 * pitch as u32]);
    matrix
}

#[cube(launch_unchecked)]
pub(super) fn cooperative_product<O: Numeric, L: Size, R: Size, M: Size>(
    left: &[Vector<u32, L>],
    right: &[Vector<u32, R>],
    output: &mut [Vector<O, M>],
    bias: ComptimeOption<&[Vector<f32, M>]>,
    addend: ComptimeOption<&[Vector<O, M>]>,
    left_view: &View,
    right_view: &View,
    target: &Target,
    cuts: &Cuts,
    #[comptime] plan: Plan,
    #[comptime] units: Units,
    #[define(O)] _type: ElemType,
) {
    if CUBE_POS >= cuts.cubes {
        terminate!();
    }
    let (tile, side) = comptime![(plan.tile, units.side)];
    let (high, wide) = comptime![(tile.own_rows / side, tile.own_columns / side)];
    let (plane, lane) = (UNIT_POS as usize / units.lanes, UNIT_POS as usize % units.lanes);
    let own_row = plane / comptime![tile.columns / tile.own_columns] * tile.own_rows;
    let own_column = plane % comptime![tile.columns / tile.own_columns] * tile.own_columns;
    let cursor = Cursor::new(cuts, tile.rows, tile.columns, tile.depth);

    let right_start = comptime![tile_size(plan.left)];
    let (quads, strip) = comptime![(tile.own_columns / 4, side * (tile.own_columns / 4 + 1))];
    let size = comptime![(right_start + tile_size(plan.right)).max(tile.owners() * strip)];
    let mut shared = Shared::<[Words]>::new_slice(size);
    let mut left_held = Array::new(comptime![plan.left.slots() * plan.left.vectors_a_chunk()]);
    let mut right_held = Array::new(comptime![plan.right.slots() * plan.right.vectors_a_chunk()]);
    let mut sums = Sequence::<Matrix<f32>>::new();
    #[unroll]
    for _ in 0..comptime![high * wide] {
        sums.push(Matrix::<f32>::from_value(
            MatrixIdent::Accumulator,
            side,
            side,
            side,
            MatrixLayout::Undefined,
            0.0,
        ));
    }

    let (mut tap, mut along) = (cursor.tap, cursor.along);
    fetch(left, left_view, cursor.row, tap, along, &mut left_held, plan.left);
    fetch(right, right_view, cursor.column, tap, along, &mut right_held, plan.right);
    for step in 0..cursor.steps {
        stash(&left_held, &mut shared, 0usize, plan.left);
        stash(&right_held, &mut shared, right_start, plan.right);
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
        #[unroll]
        for k in 0..comptime![tile.depth / side] {
            let deep = comptime![k * side];
            let mut columns = Sequence::<Matrix<bf16>>::new();
            #[unroll]
            for column in 0..wide {
                let across = own_column + comptime![column * side];
                columns.push(fragment(&shared, across, deep, right_start, MatrixIdent::B, plan.right, side));
            }
            #[unroll]
            for row in 0..high {
                let across = own_row + comptime![row * side];
                let a = fragment(&shared, across, deep, 0usize, MatrixIdent::A, plan.left, side);
                #[unroll]
                for column in 0..wide {
                    let sum = sums.index(comptime![row * wide + column]);
                    cmma::execute(&a, columns.index(column), sum, sum);
                }
            }
        }
        sync_cube();
    }

    // A fragment's layout is the driver's secret, so results pass through shared memory, a strip at a time.
    #[unroll]
    for row in 0..high {
        #[unroll]
        for column in 0..wide {
            let from = plane * strip + comptime![column * side / 4];
            let sum = sums.index(comptime![row * wide + column]);
            cmma::store(
                &mut shared[from..size],
                sum,
                comptime![4 * (quads + 1) as u32],
                MatrixLayout::RowMajor,
            );
        }
        sync_plane();
        for round in 0..comptime![side * quads / units.lanes] {
            let quad = lane + round * units.lanes;
            let place = (own_row + comptime![row * side] + quad / quads, own_column + quad % quads * 4);
            let values = Vector::<f32, Four>::reinterpret(shared[plane * strip + quad + quad / quads]);
            write(output, bias, addend, target, &cursor, place, values, plan.scatters);
        }
        sync_plane();
    }
}

//! Attention within packed sequences, which never writes its weights out (Dao et al. 2022).
//!
//! A cube owns one head of a few rows, and meets the other side's rows a tile at a time. Each unit first
//! scores one pair of rows, and then sums a piece of one own row.

use burn::tensor::Tensor;
use cubecl::prelude::*;

use super::extension::{Values, launch, record, tracked, vector_size};
use crate::{Packing, indices, starts};

/// The side of a tile.
const ROWS: usize = 16;
/// Scores are padded, so that the rows start in different banks.
const PITCH: usize = ROWS + 1;

/// Some rows of one head.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Rows {
    first: usize,
    count: usize,
}

/// Sizes, with a head's `width` counted in vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Heads {
    count: usize,
    width: usize,
}

impl Heads {
    fn tile_size(self) -> usize {
        ROWS * (self.width + 1)
    }

    /// Returns how many vectors of its own row each unit sums.
    fn pieces(self) -> usize {
        self.width.div_ceil(ROWS)
    }
}

/// Returns this cube's own rows and those that they meet, from a table of four numbers for each tile.
#[cube]
fn work(table: &[u32], #[comptime] heads: Heads) -> (Rows, Rows) {
    let entry = 4 * (CUBE_POS / heads.count);
    (
        Rows { first: table[entry] as usize, count: table[entry + 1] as usize },
        Rows { first: table[entry + 2] as usize, count: table[entry + 3] as usize },
    )
}

/// Returns where this head of a row is in `[tokens, heads]`. A row past the last stands for the last.
#[cube]
fn place(rows: Rows, row: usize, #[comptime] heads: Heads) -> usize {
    (rows.first + row.min(rows.count - 1)) * heads.count + CUBE_POS % heads.count
}

#[cube]
fn load_tile<N: Size>(
    matrix: &[Vector<f32, N>],
    rows: Rows,
    skipped: usize,
    tile: &mut [Vector<f32, N>],
    #[comptime] heads: Heads,
) {
    let row = UNIT_POS as usize / ROWS;
    for column in range_stepped(UNIT_POS as usize % ROWS, heads.width, ROWS) {
        tile[row * (heads.width + 1) + column] =
            matrix[place(rows, skipped + row, heads) * heads.width + column];
    }
}

/// Returns the dot product of this unit's row of `own` with a row of `other`.
#[cube]
fn dot<N: Size>(
    own: &[Vector<f32, N>],
    other: &[Vector<f32, N>],
    row: usize,
    #[comptime] heads: Heads,
) -> f32 {
    let (start, mut products) = (UNIT_POS as usize / ROWS * (heads.width + 1), Vector::<f32, N>::new(0.0f32));
    for column in 0..heads.width {
        products = fma(own[start + column], other[row * (heads.width + 1) + column], products);
    }
    products.vector_sum()
}

#[cube]
fn zeros<N: Size>(#[comptime] heads: Heads) -> Array<Vector<f32, N>> {
    let mut sums = Array::new(comptime![heads.pieces()]);
    #[unroll]
    for piece in 0..comptime![heads.pieces()] {
        sums[piece] = Vector::new(0.0f32);
    }
    sums
}

/// Adds a row of a tile, times a weight, to this unit's pieces.
#[cube]
fn accumulate<N: Size>(
    sums: &mut Array<Vector<f32, N>>,
    weight: f32,
    tile: &[Vector<f32, N>],
    row: usize,
    #[comptime] heads: Heads,
) {
    #[unroll]
    for piece in 0..comptime![heads.pieces()] {
        let column = (UNIT_POS as usize % ROWS + piece * ROWS).min(heads.width - 1);
        sums[piece] = fma(Vector::new(weight), tile[row * (heads.width + 1) + column], sums[piece]);
    }
}

#[cube]
fn store<N: Size>(
    sums: &Array<Vector<f32, N>>,
    factor: f32,
    matrix: &mut [Vector<f32, N>],
    own: Rows,
    #[comptime] heads: Heads,
) {
    let row = UNIT_POS as usize / ROWS;
    #[unroll]
    for piece in 0..comptime![heads.pieces()] {
        let column = UNIT_POS as usize % ROWS + piece * ROWS;
        if row < own.count && column < heads.width {
            matrix[place(own, row, heads) * heads.width + column] = sums[piece] * Vector::new(factor);
        }
    }
}

/// Writes the output, and each query's ln Σ exp(score), from which the backward pass finds the weights again.
#[cube(launch_unchecked)]
fn attend<N: Size>(
    query: &[Vector<f32, N>],
    key: &[Vector<f32, N>],
    value: &[Vector<f32, N>],
    table: &[u32],
    output: &mut [Vector<f32, N>],
    normalisers: &mut [f32],
    cubes: usize,
    scale: f32,
    #[comptime] heads: Heads,
) {
    if CUBE_POS >= cubes {
        terminate!();
    }
    let mut queries = Shared::<[Vector<f32, N>]>::new_slice(comptime![heads.tile_size()]);
    let mut keys = Shared::<[Vector<f32, N>]>::new_slice(comptime![heads.tile_size()]);
    let mut values = Shared::<[Vector<f32, N>]>::new_slice(comptime![heads.tile_size()]);
    let mut scores = Shared::<[f32]>::new_slice(comptime![ROWS * PITCH]);
    let (own, other) = work(table, heads);
    let (row, column) = (UNIT_POS as usize / ROWS, UNIT_POS as usize % ROWS);
    let (mut sums, mut top, mut total) = (zeros::<N>(heads), f32::new(-1e30f32), 0.0f32);
    load_tile(query, own, 0usize, &mut queries, heads);
    for skipped in range_stepped(0usize, other.count, ROWS) {
        load_tile(key, other, skipped, &mut keys, heads);
        load_tile(value, other, skipped, &mut values, heads);
        sync_cube();
        let score = dot(&queries, &keys, column, heads) * scale;
        scores[row * PITCH + column] = select(skipped + column < other.count, score, -1e30f32);
        sync_cube();
        let before = top;
        for key in 0..ROWS {
            top = max(top, scores[row * PITCH + key]);
        }
        let shrink = (before - top).exp();
        total *= shrink;
        #[unroll]
        for piece in 0..comptime![heads.pieces()] {
            sums[piece] *= Vector::new(shrink);
        }
        for key in 0..ROWS {
            let weight = (scores[row * PITCH + key] - top).exp();
            total += weight;
            accumulate(&mut sums, weight, &values, key, heads);
        }
        sync_cube();
    }
    store(&sums, 1.0f32 / total, output, own, heads);
    if column == 0 && row < own.count {
        normalisers[place(own, row, heads)] = top + total.ln();
    }
}

/// Pairs each query's normaliser with the dot product of its output and that output's gradient.
#[cube(launch_unchecked)]
fn level_rows<N: Size>(
    output: &[Vector<f32, N>],
    gradient: &[Vector<f32, N>],
    normalisers: &[f32],
    pairs: &mut [f32],
    len: usize,
    #[comptime] heads: Heads,
) {
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    let mut products = Vector::<f32, N>::new(0.0f32);
    for column in 0..heads.width {
        products +=
            output[ABSOLUTE_POS * heads.width + column] * gradient[ABSOLUTE_POS * heads.width + column];
    }
    pairs[2 * ABSOLUTE_POS] = normalisers[ABSOLUTE_POS];
    pairs[2 * ABSOLUTE_POS + 1] = products.vector_sum();
}

/// Writes all three gradients, each at its start in one buffer. The first cubes own queries, and the rest keys.
#[cube(launch_unchecked)]
fn through_attention<N: Size>(
    query: &[Vector<f32, N>],
    key: &[Vector<f32, N>],
    value: &[Vector<f32, N>],
    gradient: &[Vector<f32, N>],
    pairs: &[f32],
    table: &[u32],
    through: &mut [Vector<f32, N>],
    key_start: usize,
    value_start: usize,
    query_cubes: usize,
    cubes: usize,
    scale: f32,
    #[comptime] heads: Heads,
) {
    if CUBE_POS >= cubes {
        terminate!();
    }
    let mut own_first = Shared::<[Vector<f32, N>]>::new_slice(comptime![heads.tile_size()]);
    let mut own_second = Shared::<[Vector<f32, N>]>::new_slice(comptime![heads.tile_size()]);
    let mut other_first = Shared::<[Vector<f32, N>]>::new_slice(comptime![heads.tile_size()]);
    let mut other_second = Shared::<[Vector<f32, N>]>::new_slice(comptime![heads.tile_size()]);
    let mut weights = Shared::<[f32]>::new_slice(comptime![ROWS * PITCH]);
    let mut grad_scores = Shared::<[f32]>::new_slice(comptime![ROWS * PITCH]);
    let (own, other) = work(table, heads);
    let (row, column, owns_queries) =
        (UNIT_POS as usize / ROWS, UNIT_POS as usize % ROWS, CUBE_POS < query_cubes);
    let (mut by_scores, mut by_weights) = (zeros::<N>(heads), zeros::<N>(heads));
    if owns_queries {
        load_tile(query, own, 0usize, &mut own_first, heads);
        load_tile(gradient, own, 0usize, &mut own_second, heads);
    } else {
        load_tile(key, own, 0usize, &mut own_first, heads);
        load_tile(value, own, 0usize, &mut own_second, heads);
    }
    for skipped in range_stepped(0usize, other.count, ROWS) {
        if owns_queries {
            load_tile(key, other, skipped, &mut other_first, heads);
            load_tile(value, other, skipped, &mut other_second, heads);
        } else {
            load_tile(query, other, skipped, &mut other_first, heads);
            load_tile(gradient, other, skipped, &mut other_second, heads);
        }
        let pair = 2 * select(owns_queries, place(own, row, heads), place(other, skipped + column, heads));
        let (normaliser, level) = (pairs[pair], pairs[pair + 1]);
        sync_cube();
        let weight = (dot(&own_first, &other_first, column, heads) * scale - normaliser).exp();
        let weight = select(skipped + column < other.count, weight, 0.0f32);
        weights[row * PITCH + column] = weight;
        grad_scores[row * PITCH + column] = weight * (dot(&own_second, &other_second, column, heads) - level);
        sync_cube();
        for met in 0..ROWS {
            accumulate(&mut by_scores, grad_scores[row * PITCH + met], &other_first, met, heads);
        }
        if !owns_queries {
            for met in 0..ROWS {
                accumulate(&mut by_weights, weights[row * PITCH + met], &other_second, met, heads);
            }
        }
        sync_cube();
    }
    let end = through.len();
    store(&by_scores, scale, &mut through[select(owns_queries, 0usize, key_start)..end], own, heads);
    if !owns_queries {
        store(&by_weights, 1.0f32, &mut through[value_start..end], own, heads);
    }
}

/// Lists the tiles of sequences of these lengths, each with all the rows of its sequence on the other side.
fn tiles<'a>(own: &'a [usize], other: &'a [usize]) -> impl Iterator<Item = [usize; 4]> + 'a {
    starts(own).zip(own).zip(starts(other).zip(other)).flat_map(|((start, len), (first, count))| {
        (0..*len).step_by(ROWS).map(move |skipped| [start + skipped, ROWS.min(len - skipped), first, *count])
    })
}

/// Says whether a device's shared memory holds the tiles of heads this wide.
pub(crate) fn fits(query: &Tensor<2>, packing: Packing) -> bool {
    let bytes = 4 * (4 * ROWS * (query.dims()[1] / packing.heads + 4) + 2 * ROWS * PITCH);
    bytes <= Values::of(query).client().properties().hardware.max_shared_memory_size
}

pub(crate) fn attention(inputs: [Tensor<2>; 3], packing: Packing) -> Tensor<2> {
    let Packing { query_lengths, lengths, heads } = packing;
    let [query, key, value] = inputs.each_ref().map(Values::of);
    let [rows, hidden] = query.dims();
    let (size, scale) = (vector_size(hidden / heads), ((hidden / heads) as f32).sqrt().recip());
    let heads = Heads { count: heads, width: hidden / heads / size };

    let mut table: Vec<_> = tiles(query_lengths, lengths).collect();
    let query_cubes = table.len() * heads.count;
    table.extend(tiles(lengths, query_lengths));
    let cubes = table.len() * heads.count;
    let table =
        Values::of_integers(indices(table.into_iter().flatten(), &inputs[0].device().without_autodiff()));

    let (output, normalisers) = (query.empty_like(), query.floats([rows * heads.count]));
    launch!(
        attend,
        query,
        query_cubes,
        ROWS * ROWS,
        size,
        query.arg(),
        key.arg(),
        value.arg(),
        table.arg(),
        output.arg(),
        normalisers.arg(),
        query_cubes,
        scale,
        heads
    );
    record(inputs.each_ref().map(tracked), output.clone(), move |gradient, _| {
        let (len, pairs) = (normalisers.len(), query.floats([2 * normalisers.len()]));
        launch!(
            level_rows,
            query,
            len.div_ceil(64),
            64,
            size,
            output.arg(),
            gradient.arg(),
            normalisers.arg(),
            pairs.arg(),
            len,
            heads
        );
        let starts = [0, query.aligned(query.len()), query.aligned(query.len()) + query.aligned(key.len())];
        let through = query.floats([starts[2] + value.len()]);
        launch!(
            through_attention,
            query,
            cubes,
            ROWS * ROWS,
            size,
            query.arg(),
            key.arg(),
            value.arg(),
            gradient.arg(),
            pairs.arg(),
            table.arg(),
            through.arg(),
            starts[1] / size,
            starts[2] / size,
            query_cubes,
            cubes,
            scale,
            heads
        );
        let lengths = [query.len(), key.len(), value.len()];
        [0, 1, 2].map(|input| through.view(starts[input], lengths[input]))
    })
}

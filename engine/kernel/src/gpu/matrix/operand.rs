//! Reads the tiles of a product's two operands. A convolution's windows are gathered as they are read.

use cubecl::prelude::*;

/// The pixels that a matrix's rows stand for, and where they lie in an image. Row (n, y, x) of the grid is
/// pixel (y × step, x × step) of image n.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Pixels {
    pub grid_height: usize,
    pub grid_width: usize,
    pub height: usize,
    pub width: usize,
    pub step: usize,
}

#[cube]
impl Pixels {
    /// Returns a row's image, and its pixel's y and x.
    pub fn locate(&self, row: usize) -> (usize, usize, usize) {
        let line = row / self.grid_width;
        let image = line / self.grid_height;
        (image, (line - image * self.grid_height) * self.step, (row - line * self.grid_width) * self.step)
    }
}

/// A matrix whose rows are each some taps of `run` adjacent values. A window's tap is one of its lines.
#[derive(CubeType, CubeLaunch)]
pub(super) struct View {
    pub rows: usize,
    pub run: usize,
    /// The distance between rows, or between pixels.
    pub row_stride: usize,
    pub tap_stride: usize,
    pub pixels: Pixels,
    /// How far a window starts above its pixel, and to the left.
    pub above: usize,
    pub left: usize,
}

/// How a cube reads one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reading {
    pub has_windows: bool,
    /// Whether the product sums over the rows, and not along them.
    pub sums_rows: bool,
    /// The values in one vector of the buffer: 1 or 4 floats, or 8 halves.
    pub span: usize,
    /// The adjacent values that a unit moves to shared memory as 16 bytes.
    pub chunk: usize,
    /// The tile, as it lies in the buffer.
    pub rows: usize,
    pub columns: usize,
    pub units: usize,
}

impl Reading {
    pub fn chunks_a_row(self) -> usize {
        self.columns / self.chunk
    }

    pub fn chunks(self) -> usize {
        self.rows * self.chunks_a_row()
    }

    /// Returns how many chunks each unit moves.
    pub fn slots(self) -> usize {
        self.chunks().div_ceil(self.units)
    }

    pub fn vectors_a_chunk(self) -> usize {
        self.chunk / self.span
    }
}

/// The work of one cube.
#[derive(CubeType)]
pub(super) struct Cursor {
    pub row: usize,
    pub column: usize,
    /// The tap that the columns belong to, where the right operand's taps are columns of the output.
    pub column_tap: usize,
    pub split: usize,
    /// The steps of the sum that are left, and where the next one starts.
    pub steps: usize,
    pub tap: usize,
    pub along: usize,
}

/// How a product is cut into cubes.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Cuts {
    pub cubes: usize,
    pub row_tiles: usize,
    pub column_tiles: usize,
    pub column_taps: usize,
    pub steps: usize,
    pub steps_a_tap: usize,
    pub steps_a_split: usize,
}

#[cube]
impl Cursor {
    /// Neighbouring cubes share their rows, so that the larger operand is read from memory once.
    pub fn new(
        cuts: &Cuts,
        #[comptime] rows: usize,
        #[comptime] columns: usize,
        #[comptime] depth: usize,
    ) -> Cursor {
        let rest = CUBE_POS / cuts.column_tiles;
        let (column_tap, rest) = (rest % cuts.column_taps, rest / cuts.column_taps);
        let split = rest / cuts.row_tiles;
        let first = split * cuts.steps_a_split;
        Cursor {
            row: rest % cuts.row_tiles * rows,
            column: CUBE_POS % cuts.column_tiles * columns,
            column_tap,
            split,
            steps: cuts.steps_a_split.min(cuts.steps - first),
            tap: column_tap + first / cuts.steps_a_tap,
            along: first % cuts.steps_a_tap * depth,
        }
    }
}

/// Reads this unit's share of a tile into registers, with zeros beyond the matrix or the image.
#[cube]
pub(super) fn fetch<N: Size>(
    values: &[Vector<u32, N>],
    view: &View,
    corner: usize,
    tap: usize,
    along: usize,
    held: &mut Array<Vector<u32, N>>,
    #[comptime] reading: Reading,
) {
    let (across, vectors) = comptime![(reading.chunks_a_row(), reading.vectors_a_chunk())];
    let first_row = if comptime![reading.sums_rows] { along } else { corner };
    let first_column = if comptime![reading.sums_rows] { corner } else { along };
    #[unroll]
    for slot in 0..comptime![reading.slots()] {
        let chunk = UNIT_POS as usize + comptime![slot * reading.units];
        let row = first_row + chunk / across;
        let column = first_column + chunk % across * comptime![reading.chunk];
        let mut has_row = row < view.rows;
        if comptime![(slot + 1) * reading.units > reading.chunks()] {
            has_row = has_row && chunk < comptime![reading.chunks()];
        }
        let mut start = row * view.row_stride + tap * view.tap_stride;
        let mut offset = column;
        let mut line = view.run;
        if comptime![reading.has_windows] {
            // A place above or left of the image wraps around, and so fails the same test as one past it.
            let (image, y, x) = view.pixels.locate(row);
            let y = y + tap - view.above;
            line = view.pixels.width * view.row_stride;
            start = (image * view.pixels.height + y) * line;
            offset = (x - view.left) * view.row_stride + column;
            has_row = has_row && y < view.pixels.height;
        }
        #[unroll]
        for vector in 0..vectors {
            // A chunk of whole vectors is never cut by an edge.
            let inner = comptime![if reading.span == 1 { vector } else { 0 }];
            let mut value = Vector::new(0u32);
            if has_row && column + inner < view.run && offset + inner < line {
                value = values[(start + offset) / comptime![reading.span] + vector];
            }
            held[comptime![slot * vectors + vector]] = value;
        }
    }
}

/// Returns one of the floats that [`fetch`] read.
#[cube]
pub(super) fn held_float<N: Size>(
    held: &Array<Vector<u32, N>>,
    #[comptime] index: usize,
    #[comptime] reading: Reading,
) -> f32 {
    f32::reinterpret(held[comptime![index / reading.span]].extract(comptime![index % reading.span]))
}

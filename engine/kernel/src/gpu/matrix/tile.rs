//! Chooses how a product is cut into tiles.

use super::Units;

/// The tiles for few columns, for most products, and for large ones.
const SCALAR: [Tile; 3] =
    [Tile::new([128, 16, 16], [4, 4]), Tile::new([64, 64, 16], [4, 4]), Tile::new([128, 128, 8], [8, 8])];
const ON_MATRIX_UNITS: [Tile; 3] = [
    Tile::new([128, 16, 16], [32, 16]),
    Tile::new([64, 64, 32], [32, 32]),
    Tile::new([128, 128, 32], [64, 32]),
];
/// The cubes that keep a large card busy.
const CUBES: usize = 256;
const MANY_ROWS: usize = 4096;
/// A shorter part of a sum does not pay for adding the parts up.
const SHORTEST_SPLIT: usize = 512;

/// The results that one cube sums, and the steps of the sum that it holds at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// The results of one plane on matrix units, and else of one unit.
    pub own_rows: usize,
    pub own_columns: usize,
}

impl Tile {
    const fn new([rows, columns, depth]: [usize; 3], [own_rows, own_columns]: [usize; 2]) -> Self {
        Self { rows, columns, depth, own_rows, own_columns }
    }

    /// Returns the planes or the units of a cube.
    pub fn owners(self) -> usize {
        self.rows / self.own_rows * (self.columns / self.own_columns)
    }

    /// Returns a bound on the bytes of shared memory that it takes.
    fn shared_bytes(self, units: Option<Units>) -> usize {
        if units.is_none() {
            return (self.rows + self.columns) * (self.depth + 1) * 4;
        }
        let of = |outputs: usize| (outputs * (self.depth + 8)).max(self.depth * (outputs + 8));
        2 * (of(self.rows) + of(self.columns))
    }
}

/// The sizes of a product. Its sum runs over `taps` runs of `length`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub rows: usize,
    pub columns: usize,
    /// How many times the output has those columns.
    pub column_taps: usize,
    pub taps: usize,
    pub length: usize,
}

impl Problem {
    pub fn tiles(self, tile: Tile) -> usize {
        self.rows.div_ceil(tile.rows) * self.columns.div_ceil(tile.columns) * self.column_taps
    }

    pub fn steps(self, tile: Tile) -> usize {
        self.taps * self.length.div_ceil(tile.depth)
    }

    /// Returns at most so many splits, of which none is empty.
    fn even(self, tile: Tile, splits: usize) -> usize {
        let steps = self.steps(tile).max(1);
        steps.div_ceil(steps.div_ceil(splits.max(1)))
    }

    /// Returns a tile, and the parts that the sum is split into.
    pub fn tile(self, units: Option<Units>, shared_bytes: usize, may_split: bool) -> (Tile, usize) {
        let [narrow, usual, large] = if units.is_some() { ON_MATRIX_UNITS } else { SCALAR };
        // A batch of texts has few rows, and another count of them each time. One tile for all saves compiling.
        let fills = self.rows >= MANY_ROWS && self.tiles(large) >= CUBES;
        let wastes_little =
            self.columns.next_multiple_of(large.columns) <= self.columns.next_multiple_of(usual.columns);
        let tile = match self.columns {
            ..=16 => narrow,
            _ if fills && wastes_little && large.shared_bytes(units) <= shared_bytes => large,
            _ => usual,
        };
        let splits = if may_split {
            (CUBES / self.tiles(tile)).min(self.steps(tile) * tile.depth / SHORTEST_SPLIT)
        } else {
            1
        };
        (tile, self.even(tile, splits))
    }
}

//! The one matrix product behind linear layers and convolutions, forward and backward.

mod cooperative;
mod operand;
mod output;
mod scalar;
mod tile;

use burn::tensor::DType;
use cubecl::client::Client;
use cubecl::features::MmaConfig;

use super::extension::{Values, element, launch, vector_size};
use crate::Precision;
use crate::phase::Lattice;
use cooperative::cooperative_product;
use operand::{CutsLaunch, PixelsLaunch, Reading, ViewLaunch};
use output::TargetLaunch;
use scalar::scalar_product;
use tile::{Problem, Tile};

/// A device's matrix units for bf16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Units {
    /// The side of a fragment.
    side: usize,
    /// The units of a plane, which hold a fragment between them.
    lanes: usize,
}

impl Units {
    /// The kernel counts on planes of one size, which not every card promises.
    pub fn of(client: &Client) -> Option<Self> {
        let (hardware, half) = (&client.properties().hardware, element(DType::BF16));
        let has = |side: &u32| {
            let (m, k, n, cd_type) = (*side, *side, *side, element(DType::F32));
            client.features().matmul.cmma.contains(&MmaConfig {
                a_type: half,
                b_type: half,
                cd_type,
                m,
                k,
                n,
            })
        };
        let side =
            [16, 8].into_iter().find(has).filter(|_| hardware.plane_size_min == hardware.plane_size_max)?;
        Some(Self { side: side as usize, lanes: hardware.plane_size_min as usize })
    }
}

/// All that a shader is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Plan {
    tile: Tile,
    left: Reading,
    right: Reading,
    scatters: bool,
}

/// Stands in where a launch has no windows, or no scatter.
const NO_LATTICE: Lattice = Lattice { grid: [1; 2], image: [1; 2], step: 1, offset: [0; 2] };

fn pixels(Lattice { grid, image, step, .. }: Lattice) -> PixelsLaunch {
    PixelsLaunch::new(grid[0], grid[1], image[0], image[1], step)
}

/// A matrix whose rows are each `taps` runs of adjacent values.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    values: &'a Values,
    rows: usize,
    taps: usize,
    run: usize,
    row_stride: usize,
    windows: Option<Lattice>,
    sums_rows: bool,
}

impl<'a> Operand<'a> {
    pub fn new(values: &'a Values, rows: usize, taps: usize, run: usize) -> Self {
        Self { values, rows, taps, run, row_stride: taps * run, windows: None, sums_rows: false }
    }

    /// Returns the windows of this height and width in `[batch, height, width, channels]`, one a row.
    pub fn windows(images: &'a Values, size: [usize; 2], lattice: Lattice) -> Self {
        let [batch, _, _, channels] = images.dims();
        let plain = Self::new(images, batch * lattice.grid[0] * lattice.grid[1], size[0], size[1] * channels);
        let is_plain = size == [1; 2] && lattice.step == 1 && lattice.grid == lattice.image;
        Self { row_stride: channels, windows: Some(lattice).filter(|_| !is_plain), ..plain }
    }

    /// Makes the product sum over its rows, and not along them.
    pub fn transposed(self) -> Self {
        Self { sums_rows: true, ..self }
    }

    /// Returns how many rows or columns of the output it gives.
    fn outputs(self) -> usize {
        if self.sums_rows { self.run } else { self.rows }
    }

    fn reading(self, outputs: usize, depth: usize, chunk: usize, units: usize) -> Reading {
        let is_aligned = self.run.is_multiple_of(chunk) && self.row_stride.is_multiple_of(chunk);
        let span = if is_aligned { 16 / self.values.dtype().size() } else { 1 };
        let [rows, columns] = if self.sums_rows { [depth, outputs] } else { [outputs, depth] };
        Reading {
            has_windows: self.windows.is_some(),
            sums_rows: self.sums_rows,
            span,
            chunk,
            rows,
            columns,
            units,
        }
    }

    fn arg(self) -> ViewLaunch {
        let (lattice, tap_stride) =
            (self.windows.unwrap_or(NO_LATTICE), if self.taps > 1 { self.run } else { 0 });
        let [above, left] = lattice.offset;
        ViewLaunch::new(self.rows, self.run, self.row_stride, tap_stride, pixels(lattice), above, left)
    }
}

/// The sums of products of each output of `left` with each of `right`.
///
/// An operand in half precision has runs in multiples of 8, and needs matrix units.
pub(super) struct Product<'a> {
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub precision: Precision,
    pub bias: Option<&'a Values>,
    /// What is added to the result. It is laid out as the output is.
    pub addend: Option<&'a Values>,
    /// The pixels of the output that the rows go to, if not to all.
    pub scatter: Option<Lattice>,
}

impl<'a> Product<'a> {
    pub fn new(left: Operand<'a>, right: Operand<'a>, precision: Precision) -> Self {
        Self { left, right, precision, bias: None, addend: None, scatter: None }
    }

    fn problem(&self) -> Problem {
        let Self { left, right, .. } = *self;
        let (taps, length) = if left.sums_rows { (1, left.rows) } else { (left.taps, left.run) };
        let column_taps = if right.sums_rows { right.taps } else { 1 };
        Problem { rows: left.outputs(), columns: right.outputs(), column_taps, taps, length }
    }

    fn tile(&self, may_split: bool) -> (Tile, usize, Option<Units>) {
        let client = self.left.values.client();
        let units = (self.precision == Precision::Bf16).then(|| Units::of(client)).flatten();
        let (tile, splits) =
            self.problem().tile(units, client.properties().hardware.max_shared_memory_size, may_split);
        (tile, splits, units)
    }

    pub fn write_to(&self, output: &Values) {
        let (tile, _, units) = self.tile(false);
        self.launch(output, tile, 1, units);
    }

    /// Returns `[splits, rows, columns]` in float32, which sum to the result. A long sum with few results is
    /// split, to give the device enough cubes.
    pub fn partial_sums(&self) -> Values {
        let ((tile, splits, units), problem) = (self.tile(true), self.problem());
        let output = self.left.values.floats([splits, problem.rows, problem.column_taps * problem.columns]);
        self.launch(&output, tile, splits, units);
        output
    }

    fn launch(&self, output: &Values, tile: Tile, splits: usize, units: Option<Units>) {
        let (Self { left, right, .. }, problem) = (self, self.problem());
        let (chunk, size) = units.map_or((4, tile.owners()), |units| (8, tile.owners() * units.lanes));
        let plan = Plan {
            tile,
            left: left.reading(tile.rows, tile.depth, chunk, size),
            right: right.reading(tile.columns, tile.depth, chunk, size),
            scatters: self.scatter.is_some(),
        };
        let (cubes, steps) = (splits * problem.tiles(tile), problem.steps(tile));
        let cuts = CutsLaunch::new(
            cubes,
            problem.rows.div_ceil(tile.rows),
            problem.columns.div_ceil(tile.columns),
            problem.column_taps,
            steps,
            problem.length.div_ceil(tile.depth).max(1),
            steps.div_ceil(splits),
        );
        let (lattice, row) = (self.scatter.unwrap_or(NO_LATTICE), problem.column_taps * problem.columns);
        let [below, right_of] = lattice.offset;
        let target = TargetLaunch::new(
            problem.rows,
            problem.columns,
            row,
            problem.rows * row,
            pixels(lattice),
            below,
            right_of,
        );
        macro_rules! run {
            ($kernel:ident $(, $more:expr)*) => {
                launch!(
                    $kernel, output, cubes, size,
                    plan.left.span.min(4), plan.right.span.min(4), vector_size(problem.columns),
                    left.values.arg(), right.values.arg(), output.arg(),
                    self.bias.map(Values::arg).into(), self.addend.map(Values::arg).into(),
                    left.arg(), right.arg(), target, cuts, plan $(, $more)*
                )
            };
        }
        match units {
            Some(units) => run!(cooperative_product, units, output.element()),
            None => run!(scalar_product),
        }
    }
}

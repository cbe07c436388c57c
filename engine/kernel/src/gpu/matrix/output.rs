//! Writes a product's results, with a bias and an addend.

use cubecl::prelude::*;

use super::operand::{Cursor, Pixels};

pub(super) type Four = Const<4>;

#[derive(CubeType, CubeLaunch)]
pub(super) struct Target {
    pub rows: usize,
    pub run: usize,
    pub row_stride: usize,
    /// The distance between the partial sums of a split product.
    pub split_stride: usize,
    /// Where the rows go, if they are only some of an image's pixels, and the first one's offset.
    pub pixels: Pixels,
    pub below: usize,
    pub right: usize,
}

/// Writes four adjacent results, whose `row` and `column` count from the tile's corner.
#[cube]
pub(super) fn write<O: Numeric, M: Size>(
    output: &mut [Vector<O, M>],
    bias: ComptimeOption<&[Vector<f32, M>]>,
    addend: ComptimeOption<&[Vector<O, M>]>,
    target: &Target,
    cursor: &Cursor,
    place: (usize, usize),
    sums: Vector<f32, Four>,
    #[comptime] scatters: bool,
) {
    let (row, column) = (cursor.row + place.0, cursor.column + place.1);
    let mut line = row;
    if scatters {
        let (image, y, x) = target.pixels.locate(row);
        line = (image * target.pixels.height + y + target.below) * target.pixels.width + x + target.right;
    }
    let start = line * target.row_stride + cursor.column_tap * target.run + column;
    let size = M::value();
    #[unroll]
    for part in 0..comptime![4 / size] {
        if row < target.rows && column + part < target.run {
            let mut value = Vector::<f32, M>::empty();
            #[unroll]
            for lane in 0..size {
                value.insert(lane, sums.extract(comptime![part + lane]));
            }
            if cursor.split == 0 {
                #[comptime]
                if let ComptimeOption::Some(bias) = bias {
                    value += bias[column / size + part];
                }
                #[comptime]
                if let ComptimeOption::Some(addend) = addend {
                    value += Vector::cast_from(addend[start / size + part]);
                }
            }
            output[(cursor.split * target.split_stride + start) / size + part] = Vector::cast_from(value);
        }
    }
}

//! Convolution as a matrix product over windows (im2col), a block of pixels at a time. The usual 3×3 goes to
//! Winograd's algorithm instead, and bf16 has a direct one.

use std::ops::Range;

use burn::tensor::Tensor;

use super::extension::{Values, record, tracked};
use super::geometry::Geometry;
use super::matrix::{Matrix, ROWS};
use super::{direct, threads, winograd};
use crate::graph::Buffer;
use crate::{Convolution, Precision};

/// The kernel's gradient is summed in this many parts, however many threads there are.
const PARTS: usize = 8;

pub(crate) fn convolve(
    layer: &Convolution,
    x: Tensor<4>,
    kernel: Tensor<4>,
    shortcut: Option<Tensor<4>>,
) -> Tensor<4> {
    let ([batch, height, width, channels], [outputs, inputs, side, _]) = (x.dims(), kernel.dims());
    let Convolution { stride, precision, .. } = *layer;
    if channels > inputs {
        let x = x.cast(precision.storage(inputs));
        let groups = x.chunk(channels / inputs, 3).into_iter().zip(kernel.chunk(channels / inputs, 0));
        let output = Tensor::cat(groups.map(|(x, kernel)| convolve(layer, x, kernel, None)).collect(), 3);
        return shortcut.into_iter().fold(output.cast(precision.storage(outputs)), Tensor::add);
    }
    let geometry = Geometry { batch, height, width, inputs, outputs, side, stride };
    let tensors = [tracked(&x), tracked(&kernel), shortcut.as_ref().and_then(tracked)];
    let needs_grad = tensors.each_ref().map(Option::is_some);
    let (x, kernel, shortcut) = (Values::of(x), Values::of(kernel), shortcut.map(Values::of));
    let (is_half, dtype) = (cfg!(target_arch = "x86_64") && precision == Precision::Bf16, x.dtype());
    let output = if is_half {
        direct::forward(geometry, &x, &kernel, shortcut.as_ref(), precision.storage(outputs))
    } else {
        shortcut.into_iter().fold(geometry.forward(&x, &kernel).into(), Values::add)
    };

    let x = needs_grad[1].then_some(x);
    let shape = [batch, height.div_ceil(stride), width.div_ceil(stride), outputs];
    record(tensors, output, shape, move |gradient, earlier| {
        let grad_x = needs_grad[0].then(|| {
            if is_half {
                direct::backward(geometry, &gradient, &kernel, earlier[0].take().as_ref(), dtype)
            } else {
                geometry.grad_input(&gradient, &kernel).into()
            }
        });
        let grad_kernel =
            x.map(|x| geometry.grad_kernel(&gradient.clone().widened(), &x.widened(), precision).into());
        [grad_x, grad_kernel, Some(gradient)]
    })
}

impl Geometry {
    /// Returns the number of output pixels in an image.
    fn pixels(self) -> usize {
        self.height.div_ceil(self.stride) * self.width.div_ceil(self.stride)
    }

    /// Returns the number of values in a window.
    fn depth(self) -> usize {
        self.side * self.side * self.inputs
    }

    fn is_pointwise(self) -> bool {
        (self.side, self.stride) == (1, 1)
    }

    fn forward(self, x: &[f32], kernel: &[f32]) -> Vec<f32> {
        if winograd::suits(self) {
            return winograd::forward(self, x, kernel);
        }
        let kernel = swapped(kernel, self.inputs, self.side * self.side);
        let kernel = Matrix::new(&kernel, self.depth()).transposed();
        if self.is_pointwise() {
            return Matrix::new(x, self.inputs).product(kernel, None, Precision::Float32);
        }
        let (packed, outputs) = (kernel.pack(), self.outputs);
        threads::fill(self.batch * self.pixels() * outputs, ROWS * outputs, |start, out| {
            let windows = self.windows(x, start / outputs..(start + out.len()) / outputs);
            Matrix::new(&windows, self.depth()).multiply(packed.panels(), out, outputs, false);
        })
    }

    fn grad_input(self, gradient: &[f32], kernel: &[f32]) -> Vec<f32> {
        if winograd::suits(self) {
            return winograd::backward(self, gradient, kernel);
        }
        let (kernel, depth) = (swapped(kernel, self.inputs, self.side * self.side), self.depth());
        let (gradient, kernel) = (Matrix::new(gradient, self.outputs), Matrix::new(&kernel, depth));
        if self.is_pointwise() {
            return gradient.product(kernel, None, Precision::Float32);
        }
        let (packed, size) = (kernel.pack(), self.height * self.width * self.inputs);
        threads::fill(self.batch * size, (ROWS / self.pixels()).max(1) * size, |start, out| {
            let (mut windows, end) = (vec![0.0; ROWS * depth], (start + out.len()) / size * self.pixels());
            for first in (start / size * self.pixels()..end).step_by(ROWS) {
                let pixels = first..end.min(first + ROWS);
                gradient.rows(pixels.clone()).multiply(packed.panels(), &mut windows, depth, false);
                self.each_span(pixels, |in_windows, in_image, len| {
                    let span = out[in_image - start..][..len].iter_mut().zip(&windows[in_windows..]);
                    span.for_each(|(sum, value)| *sum += value);
                });
            }
        })
    }

    fn grad_kernel(self, gradient: &[f32], x: &[f32], precision: Precision) -> Vec<f32> {
        let (all, depth, block) = (self.batch * self.pixels(), self.depth(), 2 * ROWS);
        let part = all.div_ceil(PARTS).max(block);
        let parts = threads::map((0..all).step_by(part), |start| {
            let (mut sums, end) = (vec![0.0; self.outputs * depth], all.min(start + part));
            for first in (start..end).step_by(block) {
                let pixels = first..end.min(first + block);
                let windows = Matrix::new(&self.windows(x, pixels.clone()), depth).pack_in(precision);
                Matrix::new(gradient, self.outputs).rows(pixels).transposed().multiply(
                    windows.panels(),
                    &mut sums,
                    depth,
                    true,
                );
            }
            sums
        });
        swapped(&threads::total(parts), self.side * self.side, self.inputs)
    }

    /// Gathers these pixels' windows as `[pixels, side, side, inputs]`, with zeros beyond the border.
    fn windows(self, x: &[f32], pixels: Range<usize>) -> Vec<f32> {
        let mut windows = vec![0.0; pixels.len() * self.depth()];
        self.each_span(pixels, |in_windows, in_image, len| {
            windows[in_windows..][..len].copy_from_slice(&x[in_image..][..len])
        });
        windows
    }

    /// Visits each window row inside the image, with its offsets in the windows and the batch, and its
    /// length.
    fn each_span(self, pixels: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        let Self { height, width, inputs, side, stride, .. } = self;
        let (reach, out_width, in_image) = (side / 2, width.div_ceil(stride), self.pixels());
        let inside = |centre: usize, len: usize| centre.saturating_sub(reach)..len.min(centre + reach + 1);
        for (index, pixel) in pixels.enumerate() {
            let (image, y, x) =
                (pixel / in_image, pixel % in_image / out_width * stride, pixel % out_width * stride);
            let columns = inside(x, width);
            for row in inside(y, height) {
                let in_window = (row + reach - y) * side + columns.start + reach - x;
                visit(
                    (index * side * side + in_window) * inputs,
                    ((image * height + row) * width + columns.start) * inputs,
                    columns.len() * inputs,
                );
            }
        }
    }
}

/// Transposes `[outputs, rows, columns]` to `[outputs, columns, rows]`.
fn swapped(kernel: &[f32], rows: usize, columns: usize) -> Vec<f32> {
    if rows == 1 || columns == 1 {
        return kernel.to_vec();
    }
    let mut out = vec![0.0; kernel.len()];
    for (out, kernel) in out.chunks_mut(rows * columns).zip(kernel.chunks(rows * columns)) {
        for (row, values) in kernel.chunks(columns).enumerate() {
            values.iter().enumerate().for_each(|(column, value)| out[column * rows + row] = *value);
        }
    }
    out
}

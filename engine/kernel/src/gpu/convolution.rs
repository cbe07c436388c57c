//! Convolutions as matrix products over windows that are never written out.

use std::sync::{Arc, Mutex, PoisonError};

use burn::tensor::{DType, Tensor};
use cubecl::prelude::*;

use super::extension::{UNITS, Values, launch, record, tracked};
use super::matrix::{Operand, Product};
use crate::phase::{Phase, Taps};
use crate::{Convolution, Precision};

/// [`Taps`], as a kernel takes them.
#[derive(CubeType, CubeLaunch)]
struct Axis {
    count: usize,
    first: usize,
    step: usize,
}

/// One arrangement of a kernel as a matrix: `[out, taps, in]`, or `[in, taps, out]` for the backward pass.
#[derive(Clone, Copy, PartialEq)]
struct Packing {
    taps: [Taps; 2],
    is_backward: bool,
    dtype: DType,
}

/// The arrangements of a layer's latest kernel. A frozen layer packs each once.
#[derive(Clone, Default)]
pub(crate) struct PackedKernels(Arc<Mutex<Option<Packed>>>);

struct Packed {
    /// Holding the kernel keeps its buffer from being reused or changed in place.
    kernel: Values,
    forms: Vec<(Packing, Values)>,
}

#[derive(CubeType, CubeLaunch)]
struct KernelShape {
    outputs: usize,
    inputs: usize,
    group_outputs: usize,
    group_inputs: usize,
    side: usize,
}

/// Groups become one block-diagonal matrix, which wastes arithmetic but needs no kernel of its own.
#[cube(launch_unchecked)]
fn pack<E: Numeric>(
    kernel: &[f32],
    packed: &mut [E],
    shape: &KernelShape,
    rows: &Axis,
    columns: &Axis,
    is_backward: u32,
    #[define(E)] _type: ElemType,
) {
    if ABSOLUTE_POS >= shape.outputs * shape.inputs * rows.count * columns.count {
        terminate!();
    }
    let width = select(is_backward == 1, shape.outputs, shape.inputs);
    let (inner, rest) = (ABSOLUTE_POS % width, ABSOLUTE_POS / width);
    let (y, x) = (rest / columns.count % rows.count, rest % columns.count);
    let y = rows.first + rows.step * select(is_backward == 1, rows.count - 1 - y, y);
    let x = columns.first + columns.step * select(is_backward == 1, columns.count - 1 - x, x);
    let outer = rest / (columns.count * rows.count);
    let (output, input) = (select(is_backward == 1, inner, outer), select(is_backward == 1, outer, inner));
    let mut value = 0.0f32;
    if input / shape.group_inputs == output / shape.group_outputs {
        value = kernel
            [((output * shape.group_inputs + input % shape.group_inputs) * shape.side + y) * shape.side + x];
    }
    packed[ABSOLUTE_POS] = E::cast_from(value);
}

/// Sums `[splits, out, side, side, in]` to the kernel's own layout.
#[cube(launch_unchecked)]
fn unpack(partial: &[f32], kernel: &mut [f32], shape: &KernelShape, splits: usize) {
    let taps = shape.side * shape.side;
    if ABSOLUTE_POS >= shape.outputs * taps * shape.group_inputs {
        terminate!();
    }
    let (input, rest) = (ABSOLUTE_POS % shape.group_inputs, ABSOLUTE_POS / shape.group_inputs);
    let (tap, output) = (rest % taps, rest / taps);
    let place = rest * shape.inputs + output / shape.group_outputs * shape.group_inputs + input;
    let mut sum = 0.0f32;
    for split in 0..splits {
        sum += partial[split * shape.outputs * taps * shape.inputs + place];
    }
    kernel[(output * shape.group_inputs + input) * taps + tap] = sum;
}

/// One use of a layer, which its backward pass needs again.
struct Call {
    image: [usize; 4],
    dtype: DType,
    kernel: Values,
    stride: usize,
    precision: Precision,
    packed: PackedKernels,
}

pub(crate) fn convolve(
    layer: &Convolution,
    x: Tensor<4>,
    kernel: Tensor<4>,
    shortcut: Option<Tensor<4>>,
) -> Tensor<4> {
    let (input, needs_grad) = (Values::of(&x), [x.is_tracked(), kernel.is_tracked()]);
    let call = Call {
        image: input.dims(),
        dtype: input.dtype(),
        kernel: Values::of(&kernel),
        stride: layer.stride,
        precision: layer.precision,
        packed: layer.packed.clone(),
    };
    let output = call.forward(&input, shortcut.as_ref().map(Values::of));
    let input = needs_grad[1].then_some(input);
    record(
        [tracked(&x), tracked(&kernel), shortcut.as_ref().and_then(tracked)],
        output,
        move |gradient, earlier| {
            let grad_x = needs_grad[0].then(|| call.grad_input(&gradient, earlier[0].take()));
            [grad_x, input.map(|input| call.grad_kernel(&gradient, &input)), Some(gradient)]
        },
    )
}

impl Call {
    fn shape(&self) -> KernelShapeLaunch {
        let ([outputs, group_inputs, side, _], inputs) = (self.kernel.dims(), self.image[3]);
        KernelShapeLaunch::new(outputs, inputs, outputs / (inputs / group_inputs), group_inputs, side)
    }

    fn packed(&self, taps: [Taps; 2], is_backward: bool) -> Values {
        let ([outputs, ..], inputs) = (self.kernel.dims::<4>(), self.image[3]);
        let packing = Packing {
            taps,
            is_backward,
            dtype: self.precision.storage(if is_backward { outputs } else { inputs }),
        };
        let mut latest = self.packed.0.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|latest| !latest.kernel.is_same_as(&self.kernel));
        let forms = &mut latest
            .get_or_insert_with(|| Packed { kernel: self.kernel.clone(), forms: Vec::new() })
            .forms;
        if let Some((_, packed)) = forms.iter().find(|(known, _)| *known == packing) {
            return packed.clone();
        }
        let len = outputs * inputs * taps[0].count * taps[1].count;
        let packed = self.kernel.empty([len.max(8)], packing.dtype);
        let [rows, columns] = taps.map(|taps| AxisLaunch::new(taps.count, taps.first, taps.step));
        launch!(
            pack,
            packed,
            len.div_ceil(UNITS),
            UNITS,
            self.kernel.arg(),
            packed.arg(),
            self.shape(),
            rows,
            columns,
            u32::from(is_backward),
            packed.element()
        );
        forms.push((packing, packed.clone()));
        packed
    }

    fn forward_phase(&self) -> Phase {
        Phase::forward([self.image[1], self.image[2]], self.kernel.dims::<4>()[2], self.stride)
    }

    /// Writes one phase of `output`, from the windows of `x`.
    fn multiply(
        &self,
        phase: Phase,
        is_backward: bool,
        x: &Values,
        addend: Option<&Values>,
        output: &Values,
    ) {
        let (kernel, size) = (self.packed(phase.taps, is_backward), phase.size());
        let kernel = Operand::new(&kernel, output.row(), size[0], size[1] * x.row());
        let product = Product::new(Operand::windows(x, size, phase.read), kernel, self.precision);
        let scatter = Some(phase.written).filter(|written| written.step > 1);
        Product { addend, scatter, ..product }.write_to(output);
    }

    fn forward(&self, x: &Values, shortcut: Option<Values>) -> Values {
        let ([outputs, ..], phase) = (self.kernel.dims::<4>(), self.forward_phase());
        let [height, width] = phase.written.image;
        let output = x.empty([self.image[0], height, width, outputs], self.precision.storage(outputs));
        self.multiply(phase, false, x, shortcut.as_ref(), &output);
        output
    }

    fn grad_input(&self, gradient: &Values, earlier: Option<Values>) -> Values {
        let through = gradient.empty(self.image, self.dtype);
        for phase in Phase::backward([self.image[1], self.image[2]], self.kernel.dims::<4>()[2], self.stride)
        {
            self.multiply(phase, true, gradient, earlier.as_ref(), &through);
        }
        through
    }

    fn grad_kernel(&self, gradient: &Values, x: &Values) -> Values {
        let [outputs, ..] = self.kernel.dims::<4>();
        let gradient = Operand::new(gradient, gradient.len() / outputs, 1, outputs);
        let phase = self.forward_phase();
        let windows = Operand::windows(x, phase.size(), phase.read);
        let partial =
            Product::new(gradient.transposed(), windows.transposed(), self.precision).partial_sums();
        let ([splits, _, _], summed) = (partial.dims(), self.kernel.empty_like());
        launch!(
            unpack,
            summed,
            summed.len().div_ceil(UNITS),
            UNITS,
            partial.arg(),
            summed.arg(),
            self.shape(),
            splits
        );
        summed
    }
}

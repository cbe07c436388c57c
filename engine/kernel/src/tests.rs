//! Checks each kernel against its reference, on random and mostly odd shapes: its output, and the gradients of
//! a random choice of its inputs. The CPU's run at every vector width. With no GPU, Mesa's lavapipe stands in.

use std::sync::atomic::Ordering;

use driftwise_data::random::{Generator, Purpose, generator};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::*;

const CASES: usize = 48;
/// A software GPU compiles shaders slowly.
const GPU_CASES: usize = 12;

/// Returns the CPU and the GPU, each as it is opened for a precision that it has.
fn devices_in(precision: Precision) -> Vec<Device> {
    let is_exact = precision == Precision::Float32;
    let cpu = Some(Device::flex()).filter(|_| is_exact || cpu_has_bf16());
    #[cfg(feature = "gpu")]
    let gpu = {
        static GPU: std::sync::LazyLock<Gpu> = std::sync::LazyLock::new(|| {
            pollster::block_on(Gpu::open()).expect("with no GPU, install Mesa's Vulkan drivers")
        });
        if is_exact { Some(GPU.float32.clone()) } else { GPU.bf16.clone() }
    };
    #[cfg(not(feature = "gpu"))]
    let gpu = None;
    cpu.into_iter().chain(gpu).collect()
}

fn devices() -> impl Iterator<Item = Device> {
    devices_in(Precision::Float32).into_iter()
}

fn between(random: &mut Generator, low: usize, high: usize) -> usize {
    random.random_range(low as u32..=high as u32) as usize
}

fn one_of(random: &mut Generator, choices: &[usize]) -> usize {
    *choices.choose(random).unwrap()
}

fn noise(random: &mut Generator, len: usize) -> Vec<f32> {
    (0..len).map(|_| random.random_range(-2.0..2.0)).collect()
}

fn numbers(tensor: Tensor<1>) -> Vec<f32> {
    tensor.without_autodiff().into_data().try_into_vec_as().unwrap()
}

/// Returns an operation's output and gradients.
fn results<const N: usize, const D: usize>(
    operation: impl Fn([Tensor<1>; N]) -> Tensor<D>,
    inputs: &[(Vec<f32>, bool); N],
    device: &Device,
) -> Vec<Vec<f32>> {
    let leaves = inputs.each_ref().map(|(values, is_tracked)| {
        let input = floats(values.clone(), [values.len()], device);
        if *is_tracked { input.autodiff().require_grad() } else { input }
    });
    let output = operation(leaves.clone()).cast(DType::F32);
    let len = output.dims().iter().product();
    let (output, weights) = (output.reshape([len]), noise(&mut generator(1, Purpose::Initialise, len), len));
    let gradients = (output.clone() * floats(weights, [len], device)).sum().backward();
    let of_leaves = leaves.iter().filter(|leaf| leaf.is_tracked());
    let of_leaves = of_leaves.map(|leaf| leaf.grad(&gradients).unwrap_or_else(|| leaf.zeros_like()));
    std::iter::once(output).chain(of_leaves).map(numbers).collect()
}

/// Compares a device's kernel with the reference on the CPU. `case` draws the inputs' sizes and returns the
/// operation on them. A value may miss by `tolerance` of the largest.
fn check_on<const N: usize, const D: usize, Operation: Fn([Tensor<1>; N]) -> Tensor<D>>(
    device: &Device,
    tolerance: f32,
    case: impl Fn(&mut Generator) -> ([usize; N], Operation),
) {
    for index in 0..if is_cpu(device) { CASES } else { GPU_CASES } {
        cpu::EMULATED_LANES.store([0, 0, 0, 1, 4, 16][index % 6], Ordering::Relaxed);
        let random = &mut generator(0, Purpose::Initialise, index);
        let (sizes, operation) = case(random);
        let inputs: [_; N] = std::array::from_fn(|input| {
            (noise(random, sizes[input]), input == index % N || random.random_bool(0.5))
        });
        use_reference_kernels(true);
        let expected = results(&operation, &inputs, &Device::flex());
        use_reference_kernels(false);
        for (part, (expected, found)) in expected.iter().zip(results(&operation, &inputs, device)).enumerate()
        {
            let allowed = tolerance * expected.iter().fold(1.0, |most: f32, value| most.max(value.abs()));
            let miss = expected.iter().zip(&found).find(|(a, b)| (*a - *b).abs() > allowed || b.is_nan());
            let place = format!("{device:?}, case {index}, sizes {sizes:?}, result {part}");
            assert_eq!((expected.len(), miss), (found.len(), None), "{place}");
        }
    }
}

fn check<const N: usize, const D: usize, Operation: Fn([Tensor<1>; N]) -> Tensor<D>>(
    case: impl Fn(&mut Generator) -> ([usize; N], Operation),
) {
    devices().for_each(|device| check_on(&device, 1e-4, &case));
}

/// Checks a case in float32, and in bf16 on the devices that have it.
fn check_precisions<const N: usize, const D: usize, Operation: Fn([Tensor<1>; N]) -> Tensor<D>>(
    case: impl Fn(&mut Generator, Precision) -> ([usize; N], Operation),
) {
    check(|random| case(random, Precision::Float32));
    for device in devices_in(Precision::Bf16) {
        check_on(&device, 3e-2, |random| case(random, Precision::Bf16));
    }
}

fn convolutions(draw: impl Fn(&mut Generator) -> ([usize; 4], [usize; 4], usize)) {
    check_precisions(|random, precision| {
        let (image, kernel, stride) = draw(random);
        let (sizes, layer) =
            ([image, kernel].map(|shape| shape.iter().product()), Convolution::new(stride, precision));
        (sizes, move |[x, weights]: [Tensor<1>; 2]| {
            layer.apply(x.reshape(image), weights.reshape(kernel), None)
        })
    });
}

#[test]
fn convolutions_of_any_side_stride_and_groups_match() {
    convolutions(|random| {
        let (side, groups, inputs) =
            (one_of(random, &[1, 3, 7]), one_of(random, &[1, 1, 2]), between(random, 1, 19));
        let image = [between(random, 1, 3), between(random, 1, 17), between(random, 1, 17), groups * inputs];
        (image, [groups * between(random, 1, 21), inputs, side, side], between(random, 1, 2))
    });
}

#[test]
fn winograds_convolutions_match() {
    convolutions(|random| {
        let (inputs, height, width) =
            (one_of(random, &[16, 32, 48]), between(random, 1, 14), between(random, 1, 30));
        let batch = 24usize.div_ceil(height.div_ceil(4) * width.div_ceil(4)) + between(random, 0, 5);
        ([batch, height, width, inputs], [one_of(random, &[16, 48]), inputs, 3, 3], 1)
    });
}

#[test]
fn convolutions_of_whole_vectors_match() {
    convolutions(|random| {
        let (side, inputs) = (one_of(random, &[1, 3]), one_of(random, &[8, 72]));
        let image = [between(random, 1, 4), between(random, 1, 19), between(random, 1, 19), inputs];
        (image, [one_of(random, &[8, 136]), inputs, side, side], between(random, 1, 2))
    });
}

#[test]
fn a_product_that_fills_a_large_card_matches() {
    let (rows, inputs, outputs) = (4099, 24, 1000);
    let random = &mut generator(0, Purpose::Initialise, 0);
    let (x, weight) = (noise(random, rows * inputs), noise(random, outputs * inputs));
    for device in devices() {
        let [left, right] = [(&x, rows), (&weight, outputs)]
            .map(|(values, rows)| floats(values.clone(), [rows, inputs], &device));
        let found = numbers(linear(left, right, None, Precision::Float32).reshape([rows * outputs]));
        let sums = x.chunks(inputs).flat_map(|row| {
            weight.chunks(inputs).map(move |column| row.iter().zip(column).map(|(a, b)| a * b).sum::<f32>())
        });
        assert!(sums.zip(found).all(|(expected, found)| (expected - found).abs() < 1e-3), "{device:?}");
    }
}

/// A tensor with several uses gets the sum of their gradients, and a layer follows a change of its kernel.
#[test]
fn residual_blocks_match() {
    check_precisions(|random, precision| {
        let (image, kernel) = ([3, between(random, 4, 9), between(random, 4, 9), 16], [16, 16, 3, 3]);
        let layer = Convolution::new(1, precision);
        let operation = move |[x, first, second, scale]: [Tensor<1>; 4]| {
            let [first, second] = [first, second].map(|weights| weights.reshape(kernel) * 0.1);
            let x = layer.apply(x.reshape(image), first.clone(), None);
            // The shift keeps values clear of the ReLU's corner, which rounding could move them across.
            let (shift, ones) = (scale.zeros_like() + 20.0, scale.ones_like().without_autodiff());
            let running = Moments { mean: ones.clone(), variance: ones };
            let hidden = layer.apply(x.clone(), second, Some(x.clone()));
            let norm = Norm { scale, shift, running, stored_share: 0.0 };
            mean_pool(layer.apply(batch_norm(hidden, norm, Epilogue::AddRelu(&x)).0, first, None))
        };
        ([image.iter().product(), 16 * 16 * 9, 16 * 16 * 9, 16], operation)
    });
}

#[test]
fn batch_norms_match_under_any_statistics_and_epilogue() {
    check(|random| {
        let (batch, height, width) = (between(random, 2, 5), between(random, 2, 19), between(random, 1, 19));
        let shape = [batch, height, width, one_of(random, &[1, 7, 16, 50, 300])];
        let (stored_share, choice) = (one_of(random, &[0, 0, 3, 10]) as f32 / 10.0, between(random, 0, 2));
        let running = [noise(random, shape[3]), noise(random, shape[3])];
        let operation = move |[x, scale, shift, shortcut]: [Tensor<1>; 4]| {
            let added = shortcut.clone().reshape(shape);
            let epilogue = [Epilogue::Nothing, Epilogue::Relu, Epilogue::AddRelu(&added)][choice];
            let [mean, variance] =
                running.clone().map(|values| floats(values, [shape[3]], &x.device().without_autodiff()));
            let norm = Norm {
                scale,
                shift,
                running: Moments { mean, variance: variance.abs() + 0.1 },
                stored_share,
            };
            let (output, Moments { mean, variance }) = batch_norm((x + 3.0).reshape(shape), norm, epilogue);
            // Squaring hides which side of zero rounding puts a value on.
            let output = (output.clone() * output).reshape([shape.iter().product::<usize>()]) + shortcut;
            Tensor::cat(vec![output, mean.without_autodiff(), variance.without_autodiff()], 0)
        };
        let len = shape.iter().product();
        ([len, shape[3], shape[3], len], operation)
    });
}

#[test]
fn pools_match() {
    check(|random| {
        let shape =
            [between(random, 1, 3), between(random, 1, 12), between(random, 1, 12), between(random, 1, 40)];
        ([shape.iter().product()], move |[x]: [Tensor<1>; 1]| {
            let x = max_pool(x.reshape(shape));
            x.clone() + mean_pool(x).reshape([shape[0], 1, 1, shape[3]])
        })
    });
}

#[test]
fn linear_layers_and_gelu_match() {
    check_precisions(|random, precision| {
        let rows = one_of(random, &[1, 5, 13, 131, 400]);
        let inputs = one_of(random, &[1, 9, 64, 391, 512, 2048]);
        let outputs = between(random, 1, 18) * one_of(random, &[1, 3, 8]);
        let operation = move |[x, weight, bias]: [Tensor<1>; 3]| {
            gelu(linear(
                x.reshape([rows, inputs]),
                (weight / (inputs as f32).sqrt()).reshape([outputs, inputs]),
                Some(bias),
                precision,
            ))
        };
        ([rows * inputs, outputs * inputs, outputs], operation)
    });
}

#[test]
fn layer_norms_match() {
    check(|random| {
        let shape @ [rows, hidden] = [between(random, 1, 150), between(random, 4, 70)];
        let operation = move |[x, other, scale, shift]: [Tensor<1>; 4]| {
            add_layer_norm([x.reshape(shape), other.reshape(shape)], [scale, shift], 1e-5)
        };
        ([rows * hidden, rows * hidden, hidden, hidden], operation)
    });
}

#[test]
fn attention_matches_also_for_first_tokens_only() {
    check(|random| {
        let lengths: Vec<usize> = (0..between(random, 1, 4)).map(|_| between(random, 1, 45)).collect();
        let query_lengths = if random.random_bool(0.3) { vec![1; lengths.len()] } else { lengths.clone() };
        let heads = between(random, 1, 3);
        let hidden = heads * one_of(random, &[1, 7, 19, 64, 80, 160]);
        let rows = [&query_lengths, &lengths, &lengths].map(|lengths| lengths.iter().sum::<usize>());
        let operation = move |inputs: [Tensor<1>; 3]| {
            let inputs = [0, 1, 2].map(|input| inputs[input].clone().reshape([rows[input], hidden]));
            attention(inputs, Packing { query_lengths: &query_lengths, lengths: &lengths, heads })
        };
        (rows.map(|rows| rows * hidden), operation)
    });
}

#[test]
fn softmaxes_and_cross_entropies_match() {
    check(|random| {
        let shape = [between(random, 1, 9), one_of(random, &[2, 10, 1000])];
        let operation = move |inputs: [Tensor<1>; 2]| {
            let [one, other] = inputs.map(|logits| logits.reshape(shape) * 5.0);
            let entropies = soft_cross_entropies(one.clone(), one.clone());
            softmax(one.clone()) * 9.0
                + log_softmax(other.clone())
                + soft_cross_entropies(one, other)
                + entropies
        };
        ([shape[0] * shape[1]; 2], operation)
    });
}

#[test]
fn pixels_are_normalised_by_their_channel() {
    let images: [&[u8]; 3] = [&[0, 51, 255], &[255, 0, 102], &[51, 51, 51]];
    let by = Normalisation { mean: &[0.0, 0.2, 0.5], deviation: &[1.0, 0.1, 0.5] };
    for device in devices() {
        let found = numbers(pixels(&images, [3, 1, 1, 3], by, &device).reshape([9]));
        let expected = [0.0, 0.0, 1.0, 1.0, -2.0, -0.2, 0.2, 0.0, -0.6];
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
    }
}

#[test]
fn many_vectors_are_split_joined_and_measured() {
    let lengths: Vec<usize> = (1..70).chain([64, 20_000]).collect();
    let values = noise(&mut generator(0, Purpose::Initialise, 0), lengths.iter().sum());
    for device in devices() {
        let pieces = split(floats(values.clone(), [values.len()], &device), lengths.clone());
        assert_eq!(numbers(pieces[2].clone()), values[3..6]);
        assert_eq!(numbers(join(pieces.clone())), values);
        let squares: f32 = numbers(squared_lengths(pieces)).into_iter().sum();
        assert!((squares / values.iter().map(|value| value * value).sum::<f32>() - 1.0).abs() < 1e-4);
    }
}

#[test]
fn adams_step_matches() {
    let step = |device: &Device| {
        let wave = |phase: f32| {
            floats((0..40_001).map(|place| (place as f32 * 0.37 + phase).sin()).collect(), [40_001], device)
        };
        let step = AdamStep { betas: [0.9, 0.999], epsilon: 1e-8, unbias: [2.0, 30.0], rate: 0.01 };
        adam([wave(0.0), wave(1.0), wave(2.0).abs()], wave(3.0), step).map(numbers).concat()
    };
    use_reference_kernels(true);
    let expected = step(&Device::flex());
    use_reference_kernels(false);
    for device in devices() {
        assert!(step(&device).iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{device:?}");
    }
}

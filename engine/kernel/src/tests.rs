//! Checks each CPU kernel against its reference, on random and mostly odd shapes: its output, and the
//! gradients of a random choice of its inputs, at every vector width.

use std::sync::atomic::Ordering;

use driftwise_data::random::{Generator, Purpose, generator};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::*;

const CASES: usize = 48;

fn between(random: &mut Generator, low: usize, high: usize) -> usize {
    random.random_range(low as u32..=high as u32) as usize
}

fn one_of(random: &mut Generator, choices: &[usize]) -> usize {
    *choices.choose(random).unwrap()
}

fn noise(random: &mut Generator, len: usize) -> Tensor<1> {
    floats((0..len).map(|_| random.random_range(-2.0..2.0)).collect(), [len], &Device::flex())
}

fn numbers(tensor: Tensor<1>) -> Vec<f32> {
    tensor.without_autodiff().into_data().try_into_vec_as().unwrap()
}

/// Compares the two kernels. `case` draws the inputs' sizes and returns the operation on them.
fn check<const N: usize, const D: usize, Operation: Fn([Tensor<1>; N]) -> Tensor<D>>(
    case: impl Fn(&mut Generator) -> ([usize; N], Operation),
) {
    for index in 0..CASES {
        cpu::EMULATED_LANES.store([0, 0, 0, 1, 4, 16][index % 6], Ordering::Relaxed);
        let random = &mut generator(0, Purpose::Initialise, index);
        let (sizes, operation) = case(random);
        let inputs = sizes.map(|len| noise(random, len));
        let tracked: [bool; N] = std::array::from_fn(|input| input == index % N || random.random_bool(0.5));
        let [reference, cpu] = [true, false].map(|reference| {
            use_reference_kernels(reference);
            let leaves: [_; N] = std::array::from_fn(|i| {
                if tracked[i] { inputs[i].clone().autodiff().require_grad() } else { inputs[i].clone() }
            });
            let output = operation(leaves.clone());
            let len = output.dims().iter().product();
            let output = output.reshape([len]);
            let gradients =
                (output.clone() * noise(&mut generator(1, Purpose::Initialise, index), len)).sum().backward();
            let of_leaves = leaves
                .iter()
                .filter(|leaf| leaf.is_tracked())
                .map(|leaf| leaf.grad(&gradients).unwrap_or_else(|| leaf.zeros_like()));
            std::iter::once(output).chain(of_leaves).map(numbers).collect::<Vec<_>>()
        });
        for (part, (reference, cpu)) in reference.iter().zip(&cpu).enumerate() {
            let allowed = 1e-4 * reference.iter().fold(1.0, |most: f32, value| most.max(value.abs()));
            let miss = reference.iter().zip(cpu).find(|(a, b)| (*a - *b).abs() > allowed || b.is_nan());
            assert_eq!(
                (reference.len(), miss),
                (cpu.len(), None),
                "case {index}, sizes {sizes:?}, result {part}"
            );
        }
    }
}

fn convolutions(draw: impl Fn(&mut Generator) -> ([usize; 4], [usize; 4], usize)) {
    check(|random| {
        let (image, kernel, stride) = draw(random);
        let sizes = [image, kernel].map(|shape| shape.iter().product());
        (sizes, move |[x, weights]: [Tensor<1>; 2]| {
            convolve(x.reshape(image), weights.reshape(kernel), stride)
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
fn batch_norms_match_under_any_statistics_and_epilogue() {
    check(|random| {
        let (batch, height, width) = (between(random, 2, 5), between(random, 2, 19), between(random, 1, 19));
        let shape = [batch, height, width, one_of(random, &[1, 7, 16, 50, 300])];
        let (stored_share, choice) = (one_of(random, &[0, 0, 3, 10]) as f32 / 10.0, between(random, 0, 2));
        let running =
            Moments { mean: noise(random, shape[3]), variance: noise(random, shape[3]).abs() + 0.1 };
        let operation = move |[x, scale, shift, shortcut]: [Tensor<1>; 4]| {
            let added = shortcut.clone().reshape(shape);
            let epilogue = [Epilogue::Nothing, Epilogue::Relu, Epilogue::AddRelu(&added)][choice];
            let norm = Norm { scale, shift, running: running.clone(), stored_share };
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
fn max_pools_match() {
    check(|random| {
        let shape =
            [between(random, 1, 3), between(random, 1, 12), between(random, 1, 12), between(random, 1, 40)];
        ([shape.iter().product()], move |[x]: [Tensor<1>; 1]| max_pool(x.reshape(shape)))
    });
}

#[test]
fn linear_layers_and_gelu_match() {
    check(|random| {
        let rows = one_of(random, &[1, 5, 13, 131, 400]);
        let inputs = one_of(random, &[1, 9, 64, 391, 512]);
        let outputs = between(random, 1, 70);
        let operation = move |[x, weight, bias]: [Tensor<1>; 3]| {
            gelu(linear(x.reshape([rows, inputs]), (weight * 0.2).reshape([outputs, inputs]), Some(bias)))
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
fn attention_matches_with_padding_and_with_first_tokens_only() {
    check(|random| {
        let lengths: Vec<usize> = (0..between(random, 1, 4)).map(|_| between(random, 1, 45)).collect();
        let query_lengths = if random.random_bool(0.3) { vec![1; lengths.len()] } else { lengths.clone() };
        let (heads, padding) = (between(random, 1, 3), between(random, 0, 2));
        let hidden = heads * between(random, 1, 20);
        let rows =
            [&query_lengths, &lengths, &lengths].map(|lengths| lengths.iter().sum::<usize>() + padding);
        let operation = move |inputs: [Tensor<1>; 3]| {
            let inputs = [0, 1, 2].map(|input| inputs[input].clone().reshape([rows[input], hidden]));
            attention(inputs, Packing { query_lengths: &query_lengths, lengths: &lengths, heads })
        };
        (rows.map(|rows| rows * hidden), operation)
    });
}

#[test]
fn buckets_are_few_and_waste_at_most_a_quarter() {
    let sizes: std::collections::BTreeSet<usize> = (1..=4096).map(bucket).collect();
    assert!(sizes.len() <= 32);
    assert!((32..=4096).all(|tokens| (tokens..=tokens * 5 / 4).contains(&bucket(tokens))));
}

#[test]
fn adams_step_matches() {
    let wave = |phase: f32| {
        let values = (0..40_001).map(|place| (place as f32 * 0.37 + phase).sin()).collect();
        floats(values, [40_001], &Device::flex())
    };
    let step = AdamStep { betas: [0.9, 0.999], epsilon: 1e-8, unbias: [2.0, 30.0], rate: 0.01 };
    let state = || [wave(0.0), wave(1.0), wave(2.0).abs()];
    let [cpu, reference] = [cpu::adam, reference::adam].map(|adam| adam(state(), wave(3.0), step));
    for (cpu, reference) in cpu.into_iter().zip(reference) {
        assert!((cpu - reference).abs().max().into_scalar::<f32>() < 1e-5);
    }
}

//! Attention, one sequence and one head at a time, with no padding.

use std::ops::Range;

use burn::tensor::Tensor;

use super::extension::{Values, record, tracked};
use super::matrix::Matrix;
use super::simd::{exp, sum_over, vectorised};
use super::threads;
use crate::Packing;

#[derive(Clone)]
struct Sequence {
    queries: Range<usize>,
    keys: Range<usize>,
    hidden: usize,
    /// The width of one head.
    width: usize,
}

pub(crate) fn attention(inputs: [Tensor<2>; 3], packing: Packing) -> Tensor<2> {
    let shape @ [_, hidden] = inputs[0].dims();
    let (tensors, inputs) = (inputs.each_ref().map(tracked), inputs.map(Values::of));
    let mut last = Sequence { queries: 0..0, keys: 0..0, hidden, width: hidden / packing.heads };
    let follow = |(queries, keys): (&usize, &usize)| {
        (last.queries, last.keys) =
            (last.queries.end..last.queries.end + queries, last.keys.end..last.keys.end + keys);
        last.clone()
    };
    let sequences: Vec<Sequence> = packing.query_lengths.iter().zip(packing.lengths).map(follow).collect();
    let (outputs, weights): (Vec<_>, Vec<_>) =
        threads::map(&sequences, |sequence| sequence.forward(&inputs)).into_iter().unzip();

    record(tensors, outputs.concat(), shape, move |gradient, _| {
        let parts = threads::map(sequences.iter().zip(weights), |(sequence, weights)| {
            sequence.backward(&inputs, &weights, &gradient)
        });
        [0, 1, 2]
            .map(|input| Some(parts.iter().map(|part| &*part[input]).collect::<Vec<_>>().concat().into()))
    })
}

fn multiply(left: Matrix, right: Matrix, out: &mut [f32], step: usize) {
    left.multiply(right.pack().panels(), out, step, false);
}

impl Sequence {
    /// Returns one head's slice of some rows of a `[tokens, hidden]` matrix, from column `first`.
    fn part<'a>(&self, values: &'a [f32], rows: &Range<usize>, first: usize) -> Matrix<'a> {
        Matrix::new(values, self.hidden).rows(rows.clone()).columns(first..first + self.width)
    }

    fn head<'a>(&self, [query, key, value]: &'a [Values; 3], first: usize) -> [Matrix<'a>; 3] {
        [
            self.part(query, &self.queries, first),
            self.part(key, &self.keys, first),
            self.part(value, &self.keys, first),
        ]
    }

    fn scale(&self) -> f32 {
        1.0 / (self.width as f32).sqrt()
    }

    /// Returns the output, `[queries, hidden]`, and the attention weights, `[heads, queries, keys]`.
    fn forward(&self, inputs: &[Values; 3]) -> (Vec<f32>, Vec<f32>) {
        let (queries, keys, scale) = (self.queries.len(), self.keys.len(), self.scale());
        let mut output = vec![0.0; queries * self.hidden];
        let mut all_weights = vec![0.0; self.hidden / self.width * queries * keys];
        for (weights, first) in all_weights.chunks_mut(queries * keys).zip((0..).step_by(self.width)) {
            let [query, key, value] = self.head(inputs, first);
            multiply(query, key.transposed(), weights, keys);
            vectorised!({
                for row in weights.chunks_mut(keys) {
                    let top = row.iter().fold(f32::MIN, |top, score| if *score > top { *score } else { top });
                    for score in row.iter_mut() {
                        *score = exp((*score - top) * scale);
                    }
                    let share = 1.0 / sum_over(row, row, |weight, _| weight);
                    for weight in row {
                        // Tiny weights would make denormal numbers further on, which are slow.
                        *weight = if *weight < 1e-12 { 0.0 } else { *weight * share };
                    }
                }
            });
            multiply(Matrix::new(weights, keys), value, &mut output[first..], self.hidden);
        }
        (output, all_weights)
    }

    fn backward(&self, inputs: &[Values; 3], all_weights: &[f32], gradient: &[f32]) -> [Vec<f32>; 3] {
        let (queries, keys, scale) = (self.queries.len(), self.keys.len(), self.scale());
        let [mut grad_query, mut grad_key, mut grad_value] =
            [queries, keys, keys].map(|rows| vec![0.0; rows * self.hidden]);
        let mut grad_scores = vec![0.0; queries * keys];
        for (weights, first) in all_weights.chunks(queries * keys).zip((0..).step_by(self.width)) {
            let ([query, key, value], gradient) =
                (self.head(inputs, first), self.part(gradient, &self.queries, first));
            let by_key = Matrix::new(weights, keys).transposed();
            multiply(by_key, gradient, &mut grad_value[first..], self.hidden);
            multiply(gradient, value.transposed(), &mut grad_scores, keys);
            vectorised!({
                for (row, weights) in grad_scores.chunks_mut(keys).zip(weights.chunks(keys)) {
                    let level = sum_over(row, weights, |gradient, weight| gradient * weight);
                    for (gradient, weight) in row.iter_mut().zip(weights) {
                        *gradient = (*gradient - level) * weight * scale;
                    }
                }
            });
            let grad_scores = Matrix::new(&grad_scores, keys);
            multiply(grad_scores, key, &mut grad_query[first..], self.hidden);
            multiply(grad_scores.transposed(), query, &mut grad_key[first..], self.hidden);
        }
        [grad_query, grad_key, grad_value]
    }
}

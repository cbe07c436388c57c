//! Attention over packed tokens: the sequences of a batch laid end to end, with no padding.

use burn::tensor::{Tensor, activation};

/// Multi-head attention in which each sequence sees only itself.
///
/// `query` is `[sum(query_lengths), hidden]`; `key` and `value` are `[sum(lengths), hidden]`.
/// The result has the shape of `query`.
pub(crate) fn packed_attention(
    query: Tensor<2>,
    key: Tensor<2>,
    value: Tensor<2>,
    query_lengths: &[usize],
    lengths: &[usize],
    heads: usize,
) -> Tensor<2> {
    let [_, hidden] = query.dims();
    let width = hidden / heads;
    // Each piece is [heads, tokens, width].
    let by_sequence = |packed: Tensor<2>, lengths: &[usize]| {
        packed.split_with_sizes(lengths.to_vec(), 0).into_iter().map(move |sequence| {
            let [tokens, _] = sequence.dims();
            sequence.reshape([tokens, heads, width]).swap_dims(0, 1)
        })
    };
    let mixed = by_sequence(query / (width as f32).sqrt(), query_lengths)
        .zip(by_sequence(key, lengths))
        .zip(by_sequence(value, lengths))
        .map(|((query, key), value)| {
            let [_, tokens, _] = query.dims();
            let attention = activation::softmax(query.matmul(key.swap_dims(1, 2)), 2);
            attention.matmul(value).swap_dims(0, 1).reshape([tokens, hidden])
        });
    Tensor::cat(mixed.collect(), 0)
}

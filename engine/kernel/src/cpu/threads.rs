//! Shares work among threads. A browser's worker has only one.

#[cfg(not(target_arch = "wasm32"))]
pub(super) use rayon::current_num_threads as count;

use super::element::Element;

#[cfg(target_arch = "wasm32")]
pub(super) fn count() -> usize {
    1
}

/// Runs the jobs in parallel, and returns their results in order.
pub(super) fn map<T: Send, R: Send>(
    jobs: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let jobs: Vec<T> = jobs.into_iter().collect();
    #[cfg(not(target_arch = "wasm32"))]
    if jobs.len() > 1 && count() > 1 {
        use rayon::prelude::*;
        return jobs.into_par_iter().with_max_len(1).map(&work).collect();
    }
    jobs.into_iter().map(work).collect()
}

/// Builds a vector piece by piece, and returns each piece's result too. `work` gets an offset and zeros.
#[expect(
    unsafe_code,
    reason = "zeroing a piece just before its use keeps it in the cache, and saves a pass over memory"
)]
pub(super) fn fill_and_map<T: Element, R: Send>(
    len: usize,
    piece: usize,
    work: impl Fn(usize, &mut [T]) -> R + Sync,
) -> (Vec<T>, Vec<R>) {
    let mut values = Vec::with_capacity(len);
    let results = map(values.spare_capacity_mut()[..len].chunks_mut(piece).enumerate(), |(index, fresh)| {
        fresh.fill(std::mem::MaybeUninit::new(T::zeroed()));
        // SAFETY: the line above wrote every element.
        work(index * piece, unsafe { fresh.assume_init_mut() })
    });
    // SAFETY: the pieces cover the first `len` elements, and each has been written.
    unsafe { values.set_len(len) };
    (values, results)
}

pub(super) fn fill<T: Element>(len: usize, piece: usize, work: impl Fn(usize, &mut [T]) + Sync) -> Vec<T> {
    fill_and_map(len, piece, work).0
}

/// Returns a piece size of at most about `most` that gives every thread the same number of pieces.
pub(super) fn even_share(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most).next_multiple_of(count())).max(1)
}

/// Sums vectors of equal length, in their order.
pub(super) fn total(parts: Vec<Vec<f32>>) -> Vec<f32> {
    let add = |mut sum: Vec<f32>, part: Vec<f32>| {
        sum.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
        sum
    };
    parts.into_iter().reduce(add).unwrap_or_default()
}

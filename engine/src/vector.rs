//! Small vectors on the host: probabilities and features.

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(crate) fn cosine(a: &[f32], b: &[f32]) -> f32 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1e-12)
}

/// The mean of some rows, each with a weight. Empty if there are none.
pub(crate) fn weighted_mean<'a>(rows: impl IntoIterator<Item = (&'a Vec<f32>, f32)>) -> Vec<f32> {
    let (mut sums, mut total) = (Vec::new(), 0.0);
    for (row, weight) in rows {
        sums.resize(row.len(), 0.0);
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
        total += weight;
    }
    sums.into_iter().map(|sum| sum / total).collect()
}

pub(crate) fn mean<'a>(rows: impl IntoIterator<Item = &'a Vec<f32>>) -> Vec<f32> {
    weighted_mean(rows.into_iter().map(|row| (row, 1.0)))
}

/// average ← 0.9·average + 0.1·new. The first value sets an empty one.
pub(crate) fn follow(average: &mut Vec<f32>, new: Vec<f32>) {
    *average = if average.is_empty() { new } else { weighted_mean([(&*average, 0.9), (&new, 0.1)]) };
}

//! Small vectors on the host: probabilities and features.

use driftwise_protocol::Guess;

/// The longer vector is cut short. Eight sums side by side let the compiler use vector instructions.
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest), mut sums) =
        (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}

pub(crate) fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    let difference: Vec<f32> = a.iter().zip(b).map(|(a, b)| a - b).collect();
    dot(&difference, &difference)
}

pub(crate) fn softmax(mut logits: Vec<f32>) -> Vec<f32> {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - top).exp());
    let total: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|p| *p /= total);
    logits
}

/// Scales a vector to length 1. Zeros stay zeros.
pub(crate) fn unit(values: &[f32]) -> Vec<f32> {
    let length = dot(values, values).sqrt().max(1e-12);
    values.iter().map(|value| value / length).collect()
}

pub(crate) fn cosine(a: &[f32], b: &[f32]) -> f32 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1e-12)
}

/// Returns the weighted mean of some rows, which is empty if there are none.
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

/// Updates an EMA as average ← 0.9·average + 0.1·new. The first value initialises an empty one.
pub(crate) fn follow(average: &mut Vec<f32>, new: Vec<f32>) {
    *average = if average.is_empty() { new } else { weighted_mean([(&*average, 0.9), (&new, 0.1)]) };
}

/// Returns the indices that sort these values in ascending order. Ties keep their order.
pub(crate) fn ranked(values: &[f32]) -> Vec<usize> {
    let mut places: Vec<usize> = (0..values.len()).collect();
    places.sort_by(|a, b| values[*a].total_cmp(&values[*b]));
    places
}

/// Returns the `k` likeliest classes, likeliest first. Ties go to the lower index.
pub(crate) fn top_classes(probabilities: &[f32], k: usize) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..probabilities.len()).collect();
    classes.sort_by(|a, b| probabilities[*b].total_cmp(&probabilities[*a]));
    classes.truncate(k);
    classes
}

pub(crate) fn guess(probabilities: &[f32]) -> Guess {
    let class = (0..probabilities.len())
        .fold(0, |best, class| if probabilities[class] > probabilities[best] { class } else { best });
    Guess { class, confidence: probabilities[class] }
}

/// Returns the entropy H = −Σ p ln p.
pub(crate) fn entropy_of(probabilities: &[f32]) -> f32 {
    -probabilities.iter().filter(|p| **p != 0.0).map(|p| p * p.ln()).sum::<f32>()
}

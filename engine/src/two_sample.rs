//! A classifier two-sample test (Lopez-Paz and Oquab 2017): can a linear model tell two sets of features apart?
//!
//! It is fitted to half of each set and scores the other half, both ways round. If the sets are alike, the ranks of
//! those scores are random whatever the features are, so Mann and Whitney's test holds.

use crate::correction::minimize;
use crate::vector::{dot, mean, ranked};

/// The prior variance of what the standardised features add to the logit.
const PRIOR_VARIANCE: f32 = 20.0;

pub struct Separation {
    /// The chance that a recent input scores above a reference one: 0.5 if they are alike, and 1 at most.
    pub auc: f64,
    /// Mann and Whitney's statistic on each half, which is standard normal if the sets are alike.
    pub z: [f64; 2],
    /// How much each input looks like a recent one, for the reference and for the recent set.
    pub scores: [Vec<f32>; 2],
}

/// Each set needs a few rows in each half.
pub fn separate(reference: &[Vec<f32>], recent: &[Vec<f32>]) -> Separation {
    let sets = standardised([reference, recent]);
    let mut scores = sets.each_ref().map(|rows| vec![0.0; rows.len()]);
    let [first, second] = [0, 1].map(|half| {
        let weights = fit(sets.each_ref().map(|rows| rows.iter().skip(1 - half).step_by(2).collect()));
        for (scores, rows) in scores.iter_mut().zip(&sets) {
            scores
                .iter_mut()
                .zip(rows)
                .skip(half)
                .step_by(2)
                .for_each(|(score, row)| *score = dot(&weights, row));
        }
        mann_whitney(scores.each_ref().map(|all| all.iter().copied().skip(half).step_by(2).collect()))
    });
    Separation { auc: (first.0 + second.0) / 2.0, z: [first.1, second.1], scores }
}

/// Gives every feature the same variance over both sets, and each row a last entry for the bias.
fn standardised(sets: [&[Vec<f32>]; 2]) -> [Vec<Vec<f32>>; 2] {
    let all = || sets.iter().flat_map(|rows| rows.iter());
    let centre = mean(all());
    let squares =
        |row: &Vec<f32>| row.iter().zip(&centre).map(|(value, mean)| (value - mean).powi(2)).collect();
    let variances = mean(&all().map(squares).collect::<Vec<Vec<f32>>>());
    let scale = |variance: &f32| (PRIOR_VARIANCE / centre.len() as f32 / (variance + 1e-10)).sqrt();
    let scales: Vec<f32> = variances.iter().map(scale).collect();
    let row = |row: &Vec<f32>| {
        row.iter()
            .zip(&centre)
            .zip(&scales)
            .map(|((value, mean), scale)| (value - mean) * scale)
            .chain([1.0])
            .collect()
    };
    sets.map(|rows| rows.iter().map(row).collect())
}

/// Fits a logistic regression in which both sets count the same.
fn fit(sets: [Vec<&Vec<f32>>; 2]) -> Vec<f32> {
    let smaller = sets[0].len().min(sets[1].len());
    let objective = |point: &[f32]| {
        let (mut value, mut gradient) = (f64::from(dot(point, point)) / 2.0, point.to_vec());
        for (rows, sign) in sets.iter().zip([-1.0, 1.0]) {
            let weight = smaller as f32 / rows.len() as f32;
            for row in rows {
                let margin = sign * dot(point, row);
                value += f64::from(weight * ((-margin).max(0.0) + (-margin.abs()).exp().ln_1p()));
                let slope = -weight * sign / (1.0 + margin.exp());
                gradient.iter_mut().zip(*row).for_each(|(sum, feature)| *sum += slope * feature);
            }
        }
        (value, gradient)
    };
    minimize(vec![0.0; sets[0][0].len()], &objective).0
}

/// Returns the AUC and its z-score. Ties count half, which only makes the test more cautious.
fn mann_whitney([low, high]: [Vec<f32>; 2]) -> (f64, f64) {
    let sorted: Vec<f32> = ranked(&low).into_iter().map(|place| low[place]).collect();
    let wins =
        |score: &f32| sorted.partition_point(|own| own < score) + sorted.partition_point(|own| own <= score);
    let (n, m) = (low.len() as f64, high.len() as f64);
    let auc = high.iter().map(wins).sum::<usize>() as f64 / (2.0 * n * m);
    (auc, (auc - 0.5) / ((n + m + 1.0) / (12.0 * n * m)).sqrt())
}

#[cfg(test)]
mod tests {
    use driftwise_data::random::{Purpose, generator, normal};

    use super::*;

    fn draw(count: usize, shift: f32, seed: u64) -> Vec<Vec<f32>> {
        let mut random = generator(seed, Purpose::Draw, count);
        (0..count).map(|_| (0..16).map(|_| shift + normal(&mut random)).collect()).collect()
    }

    #[test]
    fn like_sets_give_a_standard_normal_statistic() {
        let z: Vec<f64> =
            (0..300).flat_map(|seed| separate(&draw(60, 0.0, seed), &draw(41, 0.0, seed)).z).collect();
        let [mean, square] = [1, 2].map(|power| z.iter().map(|z| z.powi(power)).sum::<f64>() / 600.0);
        assert!(mean.abs() < 0.15 && (square - 1.0).abs() < 0.2, "{mean}, {square}");
    }

    #[test]
    fn the_auc_of_shifted_gaussians_is_near_the_best_possible() {
        // The means are 1 apart, so the best is Φ(1 / √2) = 0.760.
        let auc = separate(&draw(2000, 0.0, 0), &draw(2001, 0.25, 0)).auc;
        assert!((auc - 0.76).abs() < 0.025, "{auc}");
    }
}

//! Two models' scores on the same items, and how far chance may have moved their difference.

/// One sample's decisions, over all the times that it came. They are not independent, so they count as one draw.
#[derive(Clone, Copy, Default)]
pub struct Draw {
    pub decisions: f64,
    /// How many of them each model had right.
    pub right: [f64; 2],
}

#[derive(Clone, Copy)]
pub struct Paired {
    pub scores: [f64; 2],
    /// The standard error of [`Self::lead`].
    pub standard_error: f64,
}

impl Paired {
    /// Each stratum counts the same. So one stratum gives accuracy, and one for each class balanced accuracy.
    pub fn of(strata: &[Vec<Draw>]) -> Self {
        let (mut scores, mut variance, weight) = ([0.0; 2], 0.0, 1.0 / strata.len() as f64);
        for draws in strata {
            let total: f64 = draws.iter().map(|draw| draw.decisions).sum();
            let own = [0, 1].map(|model| draws.iter().map(|draw| draw.right[model]).sum::<f64>() / total);
            let residual = |draw: &Draw| draw.right[0] - draw.right[1] - (own[0] - own[1]) * draw.decisions;
            // One draw's worth of doubt is added, so that a few that agree do not look certain.
            let doubt = (total / draws.len() as f64).powi(2);
            let squares: f64 = draws.iter().map(|draw| residual(draw).powi(2)).sum();
            variance += (squares + doubt) * (weight / total).powi(2);
            scores = [0, 1].map(|model| scores[model] + weight * own[model]);
        }
        Self { scores, standard_error: f64::sqrt(variance) }
    }

    /// How far the first model is ahead of the second.
    pub fn lead(self) -> f64 {
        self.scores[0] - self.scores[1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_stratum_counts_as_much_as_a_large_one() {
        let draws = |right: [f64; 2], count| vec![Draw { decisions: 1.0, right }; count];
        let paired =
            Paired::of(&[draws([1.0, 1.0], 8), [draws([1.0, 0.0], 1), draws([0.0, 0.0], 1)].concat()]);
        assert_eq!((paired.scores, paired.lead()), ([0.75, 0.5], 0.25));
        // The residuals' squares are 0 and ½, and each stratum has 1 of doubt.
        let variance = (1.0 / 64.0 + 1.5 / 4.0) / 4.0;
        assert!((paired.standard_error.powi(2) - variance).abs() < 1e-12);
    }
}

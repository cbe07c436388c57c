//! Running scores, by domain.

mod entropy;
mod tally;

use driftwise_protocol::{DomainScores, Metrics, Modality, Scores};
use serde::{Deserialize, Serialize};

use crate::data::Label;
use entropy::ByEntropy;
use tally::Tally;

/// One model's record over a stream.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Scoreboard {
    domains: Vec<(String, Tally)>,
    by_entropy: ByEntropy,
}

impl Scoreboard {
    pub fn begin_domain(&mut self, name: &str) {
        self.domains.push((name.to_owned(), Tally::default()));
    }

    pub fn record(&mut self, probabilities: &[f32], label: Option<Label>, asked: bool) {
        label.into_iter().for_each(|label| self.by_entropy.record(probabilities, label.class));
        if let Some((_, tally)) = self.domains.last_mut() {
            tally.record(probabilities, label, asked);
        }
    }

    pub fn scores(&self, modality: Modality) -> Scores {
        let mut scores = Scores::default();
        for (name, tally) in &self.domains {
            let mut domain = DomainScores::default();
            domain.name = name.clone();
            domain.samples = tally.samples;
            domain.asked = tally.asked as f64 / tally.samples.max(1) as f64;
            domain.metrics = tally.metrics(modality);
            domain.error = error(&domain.metrics);
            scores.domains.push(domain);
        }
        for name in scores.domains.iter().flat_map(|domain| domain.metrics.keys()) {
            if !scores.metrics.contains_key(name) {
                let values = scores.domains.iter().filter_map(|domain| domain.metrics.get(name).copied());
                scores.metrics.extend(mean(values).map(|mean| (name.clone(), mean)));
            }
        }
        scores.error = error(&scores.metrics);
        scores.by_entropy = self.by_entropy.bins();
        scores.samples = scores.domains.iter().map(|domain| domain.samples).sum();
        let asked: usize = self.domains.iter().map(|(_, tally)| tally.asked).sum();
        scores.asked = asked as f64 / scores.samples.max(1) as f64;
        scores
    }
}

fn error(metrics: &Metrics) -> Option<f64> {
    metrics.get("accuracy").map(|accuracy| 1.0 - accuracy)
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_scores_match_values_worked_by_hand() {
        let mut board = Scoreboard::default();
        board.begin_domain("comments");
        // (p(toxic), class, identity bits)
        for (p, class, groups) in
            [(0.1, 0, 1), (0.2, 0, 1), (0.4, 0, 0), (0.7, 0, 3), (0.4, 1, 0), (0.9, 1, 2)]
        {
            board.record(&[1.0 - p, p], Some(Label { class, groups }), false);
        }
        let metrics = board.scores(Modality::Text).metrics;
        assert_eq!(metrics["accuracy"], 4.0 / 6.0);
        assert_eq!(metrics["balanced_accuracy"], (0.75 + 0.5) / 2.0);
        // 0.9 beats all four. 0.4 beats two and ties with one.
        assert_eq!(metrics["auc"], 6.5 / 8.0);
        // Identity 2, not toxic, has one comment, and it is wrong.
        assert_eq!(metrics["worst_group_accuracy"], 0.0);
        assert_eq!(metrics["majority_accuracy"], 4.0 / 6.0);
        assert_eq!(metrics["predicted_positive"], 2.0 / 6.0);
    }

    #[test]
    fn the_overall_score_is_the_plain_mean_of_the_labelled_domains() {
        let mut board = Scoreboard::default();
        for (name, classes) in
            [("short", vec![Some(0)]), ("long", vec![Some(1); 3]), ("unlabelled", vec![None])]
        {
            board.begin_domain(name);
            for class in classes {
                board.record(&[0.9, 0.1], class.map(Label::of), name == "short");
            }
        }
        let scores = board.scores(Modality::Image);
        assert_eq!((scores.error, scores.samples, scores.asked), (Some(0.5), 5, 0.2));
        assert_eq!(scores.domains[2].error, None);
    }
}

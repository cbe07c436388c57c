//! The running scores of a stream, by domain.

mod calibration;
mod collapse;
mod confusion;
mod entities;
mod entropy;
mod overlap;
mod ranking;
mod tally;

use driftwise_protocol::{ClassScores, DomainScores, Guess, Metrics, Modality, Scores, Task};
use serde::{Deserialize, Serialize};

pub(crate) use collapse::Collapse;
pub use overlap::Overlap;

use crate::vector::guess;
use confusion::Confusion;
use driftwise_data::Label;
use entropy::ByEntropy;
use tally::Tally;

/// One model's scores over a stream. Each sample is counted, and then recorded by its task's method.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scoreboard {
    domains: Vec<(String, Tally)>,
    by_entropy: ByEntropy,
    #[serde(default)]
    confusion: Confusion,
}

impl Scoreboard {
    pub fn begin_domain(&mut self, name: &str) {
        self.domains.push((name.to_owned(), Tally::default()));
    }

    fn update(&mut self, change: impl FnOnce(&mut Tally)) {
        if let Some((_, tally)) = self.domains.last_mut() {
            change(tally);
        }
    }

    pub fn count(&mut self, decisions: usize, asked: usize) {
        self.update(|tally| {
            tally.samples += 1;
            tally.extra_decisions += decisions - 1;
            tally.asked += asked;
        });
    }

    /// Records an image or a text. Under a threshold, the `predicted` class need not be the likeliest.
    pub fn record_class(&mut self, probabilities: &[f32], predicted: Guess, label: Option<&Label>) {
        if let Some(class) = label.and_then(Label::class) {
            self.confusion.record(class, predicted.class);
        }
        self.record_decision(probabilities, predicted, label);
    }

    fn record_decision(&mut self, probabilities: &[f32], predicted: Guess, label: Option<&Label>) {
        self.record_rank(probabilities, label.and_then(Label::class).as_slice());
        self.update(|tally| tally.record_class(probabilities, predicted, label));
    }

    /// Records a tagged sentence. `names` are the class names.
    pub fn record_tags(&mut self, probabilities: &[Vec<f32>], labelled: &[usize], names: &[String]) {
        for (row, class) in probabilities.iter().zip(labelled) {
            self.record_decision(row, guess(row), Some(&Label::of(*class)));
        }
        self.update(|tally| tally.extra_labelled += labelled.len().saturating_sub(1));
        if entities::mark_spans(names) {
            let predicted: Vec<&str> =
                probabilities.iter().map(|row| names[guess(row).class].as_str()).collect();
            let labelled: Vec<&str> = labelled.iter().map(|class| names[*class].as_str()).collect();
            self.update(|tally| tally.entities.get_or_insert_default().record(&predicted, &labelled));
        }
    }

    pub fn record_answer(&mut self, overlap: Overlap) {
        self.update(|tally| tally.record_answer(overlap));
    }

    /// Records top-K accuracy, where any of the `accepted` classes counts. With none, nothing is recorded.
    pub fn record_rank(&mut self, probabilities: &[f32], accepted: &[usize]) {
        let likeliest = accepted.iter().max_by(|a, b| probabilities[**a].total_cmp(&probabilities[**b]));
        likeliest.into_iter().for_each(|class| self.by_entropy.record(probabilities, *class));
    }

    pub fn decisions(&self) -> usize {
        self.domains.iter().map(|(_, tally)| tally.decisions()).sum()
    }

    /// Returns the number of decisions for which a label was queried.
    pub fn asked(&self) -> usize {
        self.domains.iter().map(|(_, tally)| tally.asked).sum()
    }

    pub(crate) fn latest_collapse(&self) -> Collapse {
        self.domains.last().map(|(_, tally)| tally.collapse.clone()).unwrap_or_default()
    }

    /// Yields the domains whose predictions collapsed, each with its one class.
    pub fn collapsed(&self, last_has_ended: bool) -> impl Iterator<Item = (&str, usize)> {
        self.domains.iter().zip(1..).filter_map(move |((name, tally), number)| {
            Some((name.as_str(), tally.collapse.class(last_has_ended || number < self.domains.len())?))
        })
    }

    /// Returns nothing for a run that went on from a snapshot with no confusion table.
    pub fn by_class(&self, names: &[String]) -> Vec<ClassScores> {
        let labelled: usize = self.domains.iter().map(|(_, tally)| tally.labelled()).sum();
        if self.confusion.total() == labelled { self.confusion.by_class(names) } else { Vec::new() }
    }

    pub fn scores(&self, modality: Modality, task: Task) -> Scores {
        let mut scores = Scores::default();
        for (name, tally) in &self.domains {
            let mut domain = DomainScores::default();
            domain.name = name.clone();
            domain.samples = tally.samples;
            domain.labelled = Some(tally.labelled());
            domain.asked = tally.asked as f64 / tally.decisions().max(1) as f64;
            domain.metrics = tally.metrics(modality, task);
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
        scores.labelled = scores.domains.iter().map(|domain| domain.labelled).sum();
        scores.asked = self.asked() as f64 / self.decisions().max(1) as f64;
        scores
    }
}

fn error(metrics: &Metrics) -> Option<f64> {
    metrics.get("f1").or(metrics.get("accuracy")).map(|score| 1.0 - score)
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
        // Each case is (p(toxic), class, identity bits).
        for (p, class, groups) in
            [(0.1, 0, 1), (0.2, 0, 1), (0.4, 0, 0), (0.7, 0, 3), (0.4, 1, 0), (0.9, 1, 2)]
        {
            board.count(1, 0);
            board.record_class(&[1.0 - p, p], guess(&[1.0 - p, p]), Some(&Label::Class { class, groups }));
        }
        let metrics = board.scores(Modality::Text, Task::Classification).metrics;
        assert_eq!(metrics["accuracy"], 4.0 / 6.0);
        assert_eq!(metrics["balanced_accuracy"], (0.75 + 0.5) / 2.0);
        // 0.9 beats all four. 0.4 beats two and ties with one.
        assert_eq!(metrics["auc"], 6.5 / 8.0);
        // Identity 2, not toxic, has one comment, and it is wrong.
        assert_eq!(metrics["worst_group_accuracy"], 0.0);
        assert_eq!(metrics["majority_accuracy"], 4.0 / 6.0);
        assert_eq!(metrics["predicted_positive"], 2.0 / 6.0);
        // The bins of 0.9, 0.8, 0.7 and 0.6 have a confidence less right answers of −0.2, −0.2, 0.7 and 0.2.
        assert!((metrics["calibration_error"] - 1.3 / 6.0).abs() < 1e-6);
    }

    #[test]
    fn the_overall_score_is_the_plain_mean_of_the_labelled_domains() {
        let mut board = Scoreboard::default();
        for (name, classes) in
            [("short", vec![Some(0)]), ("long", vec![Some(1); 3]), ("unlabelled", vec![None])]
        {
            board.begin_domain(name);
            for class in classes {
                board.count(1, usize::from(name == "short"));
                board.record_class(&[0.9, 0.1], guess(&[0.9, 0.1]), class.map(Label::of).as_ref());
            }
        }
        let scores = board.scores(Modality::Image, Task::Classification);
        assert_eq!((scores.error, scores.samples, scores.asked), (Some(0.5), 5, 0.2));
        assert_eq!((scores.labelled, scores.domains[2].error), (Some(4), None));
    }
}

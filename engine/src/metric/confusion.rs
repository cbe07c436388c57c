//! The confusion table, and the precision and recall of each class.

use std::collections::BTreeMap;

use driftwise_protocol::ClassScores;
use serde::{Deserialize, Serialize};

/// The counts by label and predicted class. Only the pairs that occur are kept.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Confusion(BTreeMap<(usize, usize), usize>);

impl Confusion {
    pub fn record(&mut self, label: usize, predicted: usize) {
        *self.0.entry((label, predicted)).or_default() += 1;
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    pub fn by_class(&self, names: &[String]) -> Vec<ClassScores> {
        let mut all = BTreeMap::<usize, (ClassScores, usize)>::new();
        for (&(label, predicted), &count) in &self.0 {
            let (row, _) = all.entry(label).or_default();
            row.labelled += count;
            row.predicted_as.push((predicted, count));
            all.entry(predicted).or_default().1 += count;
        }
        let finish = |(class, (mut scores, predicted)): (usize, (ClassScores, usize))| {
            let right = self.0.get(&(class, class)).copied().unwrap_or(0);
            let share_of = |total: usize| (total > 0).then(|| right as f64 / total as f64);
            (scores.class, scores.name) = (class, names.get(class).cloned().unwrap_or_default());
            (scores.precision, scores.recall) = (share_of(predicted), share_of(scores.labelled));
            scores
        };
        all.into_iter().map(finish).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precision_and_recall_are_as_worked_out_by_hand() {
        let mut confusion = Confusion::default();
        for (label, predicted) in [(0, 0), (0, 0), (0, 2), (0, 1), (1, 0)] {
            confusion.record(label, predicted);
        }
        let found = confusion.by_class(&["a", "b", "c", "d"].map(str::to_owned));
        let scores: Vec<_> = found.iter().map(|own| (&*own.name, own.precision, own.recall)).collect();
        assert_eq!(
            scores,
            [("a", Some(2.0 / 3.0), Some(0.5)), ("b", Some(0.0), Some(0.0)), ("c", Some(0.0), None)]
        );
        assert_eq!(found[0].predicted_as, [(0, 2), (1, 1), (2, 1)]);
    }
}

//! Plots each row against Source with its decision threshold moved. A row on that curve has gained no more.

use std::collections::BTreeMap;

use anyhow::Result;

use super::draw::{Chart, Series};
use crate::report::estimate::{Estimate, mean};
use crate::report::gather::{Cell, Repeat, View};
use crate::report::predictions;
use crate::results::Folder;

const STEPS: u32 = 40;
const SHARE: &str = "predicted_positive";

/// A domain's labels, in descending order of Source's probability of class 1.
struct Ranking(Vec<bool>);

impl Ranking {
    /// Returns the accuracy and the balanced accuracy if this share is predicted as class 1.
    fn scores(&self, share: f64) -> [f64; 2] {
        let (called, passed) = self.0.split_at((share * self.0.len() as f64).round() as usize);
        let count = |part: &[bool], class| part.iter().filter(|own| **own == class).count() as f64;
        let classes =
            [(count(called, true), count(&self.0, true)), (count(passed, false), count(&self.0, false))];
        let recalls = classes.into_iter().filter(|(_, all)| *all > 0.0).map(|(right, all)| right / all);
        [(classes[0].0 + classes[1].0) / self.0.len() as f64, mean(recalls).unwrap_or(0.0)]
    }
}

fn rankings(repeat: &Repeat, folder: &Folder) -> Result<Vec<Ranking>> {
    let mut domains: BTreeMap<String, Vec<(f64, bool)>> = BTreeMap::new();
    for line in predictions::of(repeat, folder)? {
        let probability = if line.prediction == 1 { line.confidence } else { 1.0 - line.confidence };
        if let Some(label) = line.label {
            domains.entry(line.domain).or_default().push((probability, label == 1));
        }
    }
    let ranked = |mut samples: Vec<(f64, bool)>| {
        samples.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ranking(samples.into_iter().map(|(_, label)| label).collect())
    };
    Ok(domains.into_values().map(ranked).collect())
}

/// Returns the charts, of which there are none unless the task has two classes.
pub(super) fn charts(view: View) -> Result<Vec<Chart>> {
    let Some(source) = view.source().filter(|_| view.has_metric(SHARE)) else { return Ok(Vec::new()) };
    let repeats =
        source.repeats().map(|repeat| rankings(repeat, view.results.folder)).collect::<Result<Vec<_>>>()?;
    let share = |cell: &Cell| cell.mean(|repeat| repeat.metric(SHARE));
    let widest = (2.0 * view.cells().filter_map(|(_, cell)| share(cell)).fold(10.0, f64::max)).min(100.0);
    let chart = |place: usize, key: &str, name: &str| {
        let point = |cell: &Cell| Vec::from_iter(share(cell).zip(cell.estimate(|repeat| repeat.metric(key))));
        let mut series = super::by_row(view, point);
        let curve = (0..=STEPS).map(|step| widest * f64::from(step) / f64::from(STEPS)).filter_map(|share| {
            let score = |domains: &Vec<Ranking>| {
                mean(domains.iter().map(|domain| 100.0 * domain.scores(share / 100.0)[place]))
            };
            Some((share, Estimate::of(repeats.iter().filter_map(score))?))
        });
        let moved = Series {
            name: "Source, threshold moved".into(),
            look: Default::default(),
            points: curve.collect(),
        };
        series.insert(0, moved);
        let title = format!("{name} against a moved threshold");
        Chart::new(&title, "Said class 1, %", &format!("{name}, %"), series)
    };
    Ok(vec![chart(0, "accuracy", "accuracy"), chart(1, "balanced_accuracy", "balanced accuracy")])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_threshold_scores_as_worked_by_hand() {
        let ranking = Ranking(vec![true, false, true, false, false]);
        assert_eq!(ranking.scores(0.0), [0.6, 0.5]);
        assert_eq!(ranking.scores(0.2), [0.8, 0.75]);
        assert_eq!(ranking.scores(1.0), [0.4, 0.5]);
    }
}

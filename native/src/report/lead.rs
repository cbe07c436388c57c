//! How far one row is ahead of another, with an interval that is paired by sample.

use anyhow::{Result, ensure};

use super::estimate::Estimate;
use super::gather::{Cell, View};
use super::predictions;
use crate::gain::{Gain, Pairs};

/// Returns the lead in points of accuracy or balanced accuracy, over all the repeats that both cells have. A sample
/// counts as one draw, however often it came. Only classifiers that met the same samples have one.
pub fn by_sample(view: View, cells: [&Cell; 2], is_balanced: bool) -> Result<Estimate> {
    let classifies = |task: &str| ["image-classification", "text-classification"].contains(&task);
    ensure!(
        view.records().all(|record| classifies(&record.summary.task)),
        "only classifiers are paired by sample"
    );
    let pairs = pairs(view, cells)?;
    ensure!(pairs.samples() > 0, "the two share no labelled sample");
    let Gain { gain, low, high, .. } = pairs.gain(is_balanced, 1);
    Ok(Estimate { mean: 100.0 * gain, margin: Some(100.0 * (high - gain).max(gain - low)) })
}

fn pairs(view: View, [own, other]: [&Cell; 2]) -> Result<Pairs> {
    let mut pairs = Pairs::default();
    for repeats in own.beside(other) {
        let [own, other] = repeats.map(|repeat| predictions::of(repeat, view.results.folder));
        let (own, other) = (own?, other?);
        let is_same = own
            .iter()
            .map(|line| (line.index, line.label))
            .eq(other.iter().map(|line| (line.index, line.label)));
        ensure!(is_same, "the two met other samples");
        for (own, other) in own.iter().zip(&other).filter(|(own, _)| own.label.is_some()) {
            pairs.add(own.label, own.index, [own, other].map(|line| line.label == Some(line.prediction)));
        }
    }
    Ok(pairs)
}

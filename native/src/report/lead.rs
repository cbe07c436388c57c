//! How far one row is ahead of another, with an interval that is paired by sample.

use anyhow::{Result, ensure};

use super::estimate::Estimate;
use super::gather::{Cell, View};
use super::predictions;
use crate::failure::tell;
use crate::gain::Pairs;

/// Returns the lead in points of accuracy or balanced accuracy, over all the repeats that both cells have. A sample
/// counts as one draw, however often it came. Only classifiers that met the same samples have one.
pub fn by_sample(view: View, cells: [&Cell; 2], is_balanced: bool) -> Option<Estimate> {
    if !view
        .records()
        .all(|record| ["image-", "text-"].iter().any(|kind| record.summary.task.starts_with(kind)))
    {
        return None;
    }
    let pairs =
        pairs(view, cells).inspect_err(|error| tell(&format!("warning: {}: {error:#}", view.stream.name)));
    let gain = pairs.ok().filter(|pairs| pairs.samples() > 0)?.gain(is_balanced, 1);
    Some(Estimate {
        mean: 100.0 * gain.gain,
        margin: Some(100.0 * (gain.high - gain.gain).max(gain.gain - gain.low)),
    })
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
        ensure!(is_same, "two rows met other samples, so they have no interval by sample");
        for (own, other) in own.iter().zip(&other).filter(|(own, _)| own.label.is_some()) {
            pairs.add(own.label, own.index, [own, other].map(|line| line.label == Some(line.prediction)));
        }
    }
    Ok(pairs)
}

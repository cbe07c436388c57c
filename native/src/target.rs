//! Finds the threshold that gives the precision or the recall that a user asks for.

use anyhow::Result;
use driftwise_engine::{Config, Model, OperatingPoint, Threshold};

use crate::flags::numbers::share;
use crate::output::table::percent;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct TargetFlags {
    /// With two classes, find the threshold with the most recall at this precision of the positive class
    #[arg(long, value_name = "P", value_parser = share, conflicts_with_all = ["threshold", "target_recall"])]
    target_precision: Option<f32>,
    /// Find the one with the most precision at this recall
    #[arg(long, value_name = "P", value_parser = share, conflicts_with = "threshold")]
    target_recall: Option<f32>,
}

/// A target, with the labelled predictions so far.
pub struct Target {
    positive: usize,
    name: String,
    is_precision: bool,
    least: f32,
    /// Each sample's probability of the positive class, and whether that is its label.
    scored: Vec<(f32, bool)>,
}

impl TargetFlags {
    pub fn open(&self, config: &Config, model: &Model) -> Result<Option<Target>> {
        let Some(least) = self.target_precision.or(self.target_recall) else { return Ok(None) };
        let (positive, is_precision) = (Threshold::positive(config, model)?, self.target_precision.is_some());
        let name = model.classes()[positive].clone();
        Ok(Some(Target { positive, name, is_precision, least, scored: Vec::new() }))
    }
}

impl Target {
    pub fn record(&mut self, probabilities: &[f32], label: usize) {
        self.scored.push((probabilities[self.positive], label == self.positive));
    }

    /// Returns the best threshold on the samples so far, unless none is of the positive class.
    pub fn best(&mut self) -> Option<OperatingPoint> {
        self.scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let positives = self.scored.iter().filter(|(_, is_positive)| *is_positive).count();
        let (mut predicted, mut right, mut points) = (0, 0, Vec::new());
        for tied in self.scored.chunk_by(|a, b| a.0 == b.0).filter(|_| positives > 0) {
            predicted += tied.len();
            right += tied.iter().filter(|(_, is_positive)| *is_positive).count();
            let below = self.scored.get(predicted).map_or(0.0, |(probability, _)| *probability);
            points.push((
                between(below, tied[0].0),
                [predicted, positives].map(|all| right as f64 / all as f64),
            ));
        }
        let rank = |[precision, recall]: [f64; 2]| {
            let (aim, other) = if self.is_precision { (precision, recall) } else { (recall, precision) };
            if aim as f32 >= self.least { (true, other, aim) } else { (false, aim, other) }
        };
        let (threshold, rates) =
            points.into_iter().reduce(|a, b| if rank(b.1) > rank(a.1) { b } else { a })?;
        let mut point = OperatingPoint::default();
        (point.class, point.threshold, point.labelled) = (self.name.clone(), threshold, self.scored.len());
        ([point.precision, point.recall], point.is_met) = (rates, rank(rates).0);
        Some(point)
    }

    pub fn describe(&self, point: Option<&OperatingPoint>) -> String {
        let Some(OperatingPoint { class, threshold, precision, recall, labelled, is_met, .. }) = point else {
            return format!(
                "No threshold was chosen, since no sample to choose it on has the label {}.",
                self.name
            );
        };
        let (aim, least) =
            (if self.is_precision { "precision" } else { "recall" }, percent(f64::from(self.least)));
        let verdict = if *is_met { "the best for" } else { "the nearest to, but short of," };
        format!(
            "The threshold {threshold} is {verdict} a {aim} of {least}: {class} has {} precision and {} recall. It was \
             chosen on the same {labelled} labels, so expect somewhat less on other data.",
            percent(*precision),
            percent(*recall)
        )
    }
}

/// Returns a number with few digits that is over `low`, at most `high`, and near the middle.
fn between(low: f32, high: f32) -> f32 {
    let rounded =
        |digits| ((f64::from(low + high) / 2.0 * 10f64.powi(digits)).round() / 10f64.powi(digits)) as f32;
    let found = (2..9).map(rounded).find(|own| *own > low && *own <= high && *own < 1.0);
    found.unwrap_or(high.clamp(f32::MIN_POSITIVE, 1f32.next_down()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_threshold_is_as_worked_out_by_hand() {
        let scored =
            [(0.9, false), (0.8, true), (0.7, true), (0.7, true), (0.4, false), (0.3, true), (0.1, false)];
        let best = |is_precision, least| {
            let mut target =
                Target { positive: 1, name: String::new(), is_precision, least, scored: scored.into() };
            target.best().map(|point| (point.threshold, point.precision, point.recall, point.is_met)).unwrap()
        };
        assert_eq!(best(true, 0.75), (0.55, 0.75, 0.75, true));
        assert_eq!(best(true, 0.6), (0.2, 4.0 / 6.0, 1.0, true));
        assert_eq!(best(true, 0.9), (0.55, 0.75, 0.75, false));
        assert_eq!(best(false, 0.25), (0.55, 0.75, 0.75, true));
        assert_eq!(best(false, 0.9), (0.2, 4.0 / 6.0, 1.0, true));
    }
}

//! The accuracy of the method, the frozen model and the baseline on the latest items.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::paired::{Draw, Paired};
use crate::{BatchReport, Detail, StreamInfo, Summary, Task};

/// How many of the latest labelled items a score covers.
const WINDOW: usize = 200;
/// Fewer items than this tell nothing.
const FEWEST: usize = 24;
/// Past this, every second point of the chart is dropped, which keeps memory flat.
const MOST_POINTS: usize = 240;
const MOST_MARKS: usize = 60;
const MOST_RETIRED: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Method,
    Frozen,
    Baseline,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Outcome {
    /// Items are averaged within a stratum first. It is the label where classes count equally, and else 0.
    stratum: usize,
    /// Its order is that of [`Runner`].
    right: [bool; 3],
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RollingAccuracy {
    pub seen: usize,
    asked: usize,
    /// In tagged sentences each word counts. These are the words beyond one a sentence.
    #[serde(default)]
    extra_words: usize,
    /// Where each domain began.
    pub marks: Vec<(usize, String)>,
    /// (Items so far, each runner's score)
    points: Vec<(usize, [f64; 3])>,
    /// The fewest items between two points.
    spacing: usize,
    window: VecDeque<Outcome>,
    /// Where anything else changed, and what.
    #[serde(default)]
    pub changes: Vec<(usize, String)>,
    /// The lines of earlier baselines, each with its name.
    #[serde(default)]
    pub retired: Vec<(String, Vec<(usize, f64)>)>,
    /// Where the current baseline began, and how many of the window's oldest outcomes are from before that.
    #[serde(default)]
    baseline_start: usize,
    #[serde(default)]
    before_baseline: usize,
}

/// A difference of two scores on the same items.
#[derive(Clone, Copy, PartialEq)]
pub struct Gap {
    pub size: f64,
    /// Half the width of its 95% interval.
    pub margin: f64,
}

/// Returns a shift's name as a visitor would say it.
pub fn shift_title(name: &str) -> String {
    let plain = match name {
        "clean" => "nothing added",
        "rotate" => "a turn",
        "invert" => "inverted colours",
        "contrast" => "low contrast",
        "brightness" => "glare",
        "saturate" => "lurid colours",
        "pixelate" => "coarse pixels",
        "elastic_transform" => "ripples",
        "jpeg_compression" => "JPEG blocks",
        "keyboard" => "typos",
        "ocr" => "scanner errors",
        "spelling" => "misspellings",
        "synonym" => "swapped words",
        "back_translation" => "rewording",
        other => other,
    };
    plain.replace('_', " ")
}

/// Returns `keyboard:2 (round 2)` as `typos, level 2`.
pub fn domain_title(name: &str) -> String {
    let spec = name.split(" (").next().unwrap_or(name);
    match spec.split_once(':') {
        Some((shift, level)) => format!("{}, level {level}", shift_title(shift)),
        None => shift_title(spec),
    }
}

impl RollingAccuracy {
    /// With `balanced`, scores are balanced accuracy. A batch that comes again after a crash counts once.
    pub fn record(&mut self, report: &BatchReport, balanced: bool) {
        if report.position < self.seen {
            return;
        }
        let domain = domain_title(&report.domain);
        if self.marks.last().is_none_or(|(_, last)| *last != domain) {
            self.marks.push((report.position, domain));
            self.marks.drain(..self.marks.len().saturating_sub(MOST_MARKS));
        }
        self.seen = report.position + report.items.len();
        for item in &report.items {
            let (decisions, asked) = match &item.detail {
                Some(Detail::Tags { asked, .. }) => {
                    (asked.len(), asked.iter().filter(|asked| **asked).count())
                }
                _ => (1, usize::from(item.asked)),
            };
            self.extra_words += decisions - 1;
            self.asked += asked;
            let right = |runner: usize, unit: usize| {
                item.right.get(runner).and_then(|right| right.get(unit)) == Some(&true)
            };
            self.window.extend((0..item.right[0].len()).map(|unit| Outcome {
                stratum: item.label.filter(|_| balanced).unwrap_or(0),
                right: [0, 1, 2].map(|runner| right(runner, unit)),
            }));
        }
        let excess = self.window.len().saturating_sub(WINDOW);
        self.window.drain(..excess);
        self.before_baseline = self.before_baseline.saturating_sub(excess);

        if self.points.last().is_none_or(|(at, _)| self.seen >= at + self.spacing) {
            self.points.extend(self.now());
        }
        if self.points.len() > MOST_POINTS {
            self.points = self.points.iter().step_by(2).copied().collect();
            self.spacing = self.seen / self.points.len();
        }
    }

    /// Marks a change at the current place of the stream.
    pub fn mark(&mut self, change: String) {
        if self.seen > 0 {
            self.changes.pop_if(|(at, _)| *at == self.seen);
            self.changes.push((self.seen, change));
            self.changes.drain(..self.changes.len().saturating_sub(MOST_MARKS));
        }
    }

    /// Ends the baseline's line under this name. The next outcomes are another's.
    pub fn retire_baseline(&mut self, name: String) {
        let line = self.line(Runner::Baseline);
        self.retired.extend((!line.is_empty()).then_some((name, line)));
        self.retired.drain(..self.retired.len().saturating_sub(MOST_RETIRED));
        (self.baseline_start, self.before_baseline) = (self.seen, self.window.len());
    }

    pub fn asked_share(&self) -> f64 {
        self.asked as f64 / (self.seen + self.extra_words).max(1) as f64
    }

    /// Returns how many outcomes a runner's score covers.
    pub fn covered(&self, runner: Runner) -> usize {
        self.window.len() - if runner == Runner::Baseline { self.before_baseline } else { 0 }
    }

    pub fn line(&self, runner: Runner) -> Vec<(usize, f64)> {
        let is_later = runner == Runner::Baseline && self.baseline_start > 0;
        let start = if is_later { self.baseline_start + FEWEST } else { 0 };
        let points = self.points.iter().copied().chain(self.now()).filter(|(at, _)| *at >= start);
        points.map(|(at, scores)| (at, scores[runner as usize])).collect()
    }

    /// Returns how far one runner is ahead of another, on the items that both have met.
    pub fn gap(&self, one: Runner, other: Runner) -> Option<Gap> {
        let paired =
            self.paired([one, other]).filter(|_| self.covered(one).min(self.covered(other)) >= FEWEST)?;
        Some(Gap { size: paired.lead(), margin: 1.96 * paired.standard_error })
    }

    /// Returns a run's result as a file holds it, with the figures that its chart ends on.
    pub fn beside(&self, mut summary: Summary, stream: &StreamInfo, baseline: &str) -> serde_json::Value {
        let last = |runner| self.line(runner).last().map(|(_, score)| *score);
        summary.notes.push(
            "`chart` has the latest items only, as the page shows them. `error` and `metrics` are means over all the \
             run's `domains`."
                .to_owned(),
        );
        let mut file = serde_json::json!(summary);
        file["chart"] = serde_json::json!({
            "score": score_name(stream).0.to_lowercase(),
            "last": self.covered(Runner::Method),
            "method": last(Runner::Method),
            "frozen": last(Runner::Frozen),
            "rival": { "name": baseline, "last": self.covered(Runner::Baseline), "score": last(Runner::Baseline) },
        });
        file
    }

    fn now(&self) -> Option<(usize, [f64; 3])> {
        let [method, frozen] = self.paired([Runner::Method, Runner::Frozen])?.scores;
        let baseline = self.paired([Runner::Baseline; 2]).map_or(0.0, |paired| paired.scores[0]);
        (self.window.len() >= FEWEST).then_some((self.seen, [method, frozen, baseline]))
    }

    fn paired(&self, runners: [Runner; 2]) -> Option<Paired> {
        let mut strata: BTreeMap<usize, Vec<Draw>> = BTreeMap::new();
        for outcome in self.window.iter().rev().take(self.covered(runners[0]).min(self.covered(runners[1]))) {
            let right = runners.map(|runner| f64::from(outcome.right[runner as usize]));
            strata.entry(outcome.stratum).or_default().push(Draw { decisions: 1.0, right });
        }
        (!strata.is_empty()).then(|| Paired::of(&strata.into_values().collect::<Vec<_>>()))
    }
}

/// Returns what a stream's chart measures, and what it counts.
pub fn score_name(stream: &StreamInfo) -> (&'static str, &'static str) {
    match stream.task {
        Task::Tagging => ("Accuracy", "word"),
        Task::Answering => ("Exact answers", "question"),
        Task::Classification => (if stream.is_comments() { "Balanced accuracy" } else { "Accuracy" }, "item"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn play(accuracy: &mut RollingAccuracy, items: usize, right: [bool; 3]) {
        let item = serde_json::json!({
            "index": 0, "guess": { "class": 0, "confidence": 1.0 }, "probabilities": [], "asked": false,
            "baselines": [], "right": right.map(|right| [right]),
        });
        for _ in 0..items {
            let report = serde_json::json!({ "domain": "clean", "position": accuracy.seen, "items": [item] });
            accuracy.record(&serde_json::from_value(report).unwrap(), false);
        }
    }

    #[test]
    fn a_new_baseline_inherits_neither_the_line_nor_the_outcomes_of_the_old_one() {
        let mut accuracy = RollingAccuracy::default();
        play(&mut accuracy, 190, [true, false, false]);
        accuracy.retire_baseline("tent".into());
        play(&mut accuracy, 20, [true, false, true]);
        assert!(accuracy.line(Runner::Baseline).is_empty());
        assert!(accuracy.gap(Runner::Method, Runner::Baseline).is_none());

        play(&mut accuracy, 20, [true, false, true]);
        assert!(accuracy.line(Runner::Baseline).iter().all(|(at, score)| *at > 190 && *score == 1.0));
        assert_eq!(accuracy.gap(Runner::Method, Runner::Baseline).unwrap().size, 0.0);
        assert_eq!([Runner::Method, Runner::Baseline].map(|runner| accuracy.covered(runner)), [200, 40]);
        let (name, line) = &accuracy.retired[0];
        assert_eq!((name.as_str(), line.last()), ("tent", Some(&(190, 0.0))));
    }
}

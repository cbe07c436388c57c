//! The accuracy of the method, the frozen model and the baseline on the latest items.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::paired::{Draw, Paired};
use crate::{BatchReport, Detail};

/// How many of the latest labelled items a score covers.
const WINDOW: usize = 400;
/// Fewer items than this tell nothing.
const FEWEST: usize = 24;
/// Past this, every second point of the chart is dropped, which keeps memory flat.
const MOST_POINTS: usize = 240;
const MOST_MARKS: usize = 60;

#[derive(Clone, Copy)]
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
}

/// A difference of two scores on the same items.
#[derive(Clone, Copy, PartialEq)]
pub struct Gap {
    pub size: f64,
    /// Half the width of its 95% interval.
    pub margin: f64,
}

/// `gaussian_noise:5 (round 2)` as `gaussian noise 5`.
pub fn domain_title(name: &str) -> String {
    name.split(" (").next().unwrap_or(name).replace(['_', ':'], " ")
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
        self.window.drain(..self.window.len().saturating_sub(WINDOW));

        if self.points.last().is_none_or(|(at, _)| self.seen >= at + self.spacing) {
            self.points.extend(self.now());
        }
        if self.points.len() > MOST_POINTS {
            self.points = self.points.iter().step_by(2).copied().collect();
            self.spacing = self.seen / self.points.len();
        }
    }

    pub fn asked_share(&self) -> f64 {
        self.asked as f64 / (self.seen + self.extra_words).max(1) as f64
    }

    /// Returns how many items the scores cover.
    pub fn covered(&self) -> usize {
        self.window.len()
    }

    pub fn line(&self, runner: Runner) -> Vec<(usize, f64)> {
        self.points
            .iter()
            .copied()
            .chain(self.now())
            .map(|(at, scores)| (at, scores[runner as usize]))
            .collect()
    }

    /// How far the method is ahead of another runner.
    pub fn gap(&self, other: Runner) -> Option<Gap> {
        let paired = self.against(other)?;
        Some(Gap { size: paired.lead(), margin: 1.96 * paired.standard_error })
    }

    fn now(&self) -> Option<(usize, [f64; 3])> {
        let ([method, frozen], [_, baseline]) =
            (self.against(Runner::Frozen)?.scores, self.against(Runner::Baseline)?.scores);
        Some((self.seen, [method, frozen, baseline]))
    }

    /// Returns the method and another runner over the window.
    fn against(&self, other: Runner) -> Option<Paired> {
        let mut strata: BTreeMap<usize, Vec<Draw>> = BTreeMap::new();
        for outcome in &self.window {
            let right = [Runner::Method, other].map(|runner| f64::from(outcome.right[runner as usize]));
            strata.entry(outcome.stratum).or_default().push(Draw { decisions: 1.0, right });
        }
        (self.window.len() >= FEWEST).then(|| Paired::of(&strata.into_values().collect::<Vec<_>>()))
    }
}

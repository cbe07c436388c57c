//! Adaptation for a model that the engine can't run: thrift's corrected head and its guard, on that model's scores.

use driftwise_data::container::Container;
use driftwise_protocol::{AlertKind, Annotation, GuardReport, Input, Query, QueryId, SharedSettings, Source};
use serde::{Deserialize, Serialize};

use crate::correction::Reading;
use crate::feedback::{Ask, Budget};
use crate::guard::Guard;
use crate::method::{BUDGET, GUARD, Head};
use crate::threshold::Threshold;
use crate::vector::{guess, softmax};
use crate::{Error, Result};

const SNAPSHOT: Container = Container { magic: b"DWCORR\r\n", version: 1, noun: "corrector's snapshot" };
/// A probability of 0, as a forest or a rounded score gives, would have no logarithm.
const LEAST_PROBABILITY: f32 = 1e-6;
/// How far a row of rounded probabilities may be from a sum of 1, for each class.
const ROUNDING: f32 = 0.0051;

/// Thrift's settings of the same names. What is `None` is as thrift has it on text.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CorrectorSettings {
    pub budget: Option<f64>,
    pub guard: Option<f64>,
    pub k: Option<usize>,
    pub replay: Option<usize>,
    pub doubt: Option<f32>,
    pub seed: u64,
}

/// What a model's scores are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScoreKind {
    Logits,
    Probabilities,
}

impl ScoreKind {
    /// Tells the two apart in rows of so many classes. Rows from 0 to 1 that do not sum to 1 could be either, and
    /// percentages are neither.
    pub fn of(scores: &[f32], classes: usize) -> Option<Self> {
        let slack = (ROUNDING * classes as f32).min(0.1);
        let are_within = |whole: f32| scores.iter().all(|score| (0.0..=whole).contains(score));
        let sum_to = |whole: f32| {
            scores.chunks(classes.max(1)).all(|row| (row.iter().sum::<f32>() / whole - 1.0).abs() <= slack)
        };
        if are_within(1.0) {
            sum_to(1.0).then_some(Self::Probabilities)
        } else {
            (!(are_within(100.0) && sum_to(100.0))).then_some(Self::Logits)
        }
    }
}

/// What a model made of some inputs, row after row.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    /// `[rows, classes]`
    pub scores: &'a [f32],
    pub kind: ScoreKind,
    /// `[rows, features]`, or empty.
    pub features: &'a [f32],
}

/// What [`Corrector::predict`] returns.
#[non_exhaustive]
pub struct Corrected {
    pub probabilities: Vec<Vec<f32>>,
    /// Each holds an empty text in place of its input. `item` is its row.
    pub queries: Vec<Query>,
}

/// Corrects any classifier's scores from a few answers. It needs no device, and may move between threads.
#[derive(Serialize, Deserialize)]
pub struct Corrector {
    classes: Vec<String>,
    settings: CorrectorSettings,
    /// How many features a row has, once one has come.
    width: Option<usize>,
    head: Head,
    guard: Guard,
    position: usize,
    asked: usize,
}

impl Corrector {
    pub fn new(classes: Vec<String>, settings: CorrectorSettings) -> Result<Self> {
        let CorrectorSettings { budget, guard, k, replay, doubt, .. } = settings;
        let count = |count: Option<usize>| count.map(|count| count as f64);
        for (name, value, range) in [
            ("budget", budget, 0.0..=1.0),
            ("guard", guard, 0.0..=1.0),
            ("k", count(k), 1.0..=1000.0),
            ("replay", count(replay), 0.0..=1024.0),
            ("doubt", doubt.map(f64::from), 0.0..=1.0),
        ] {
            if let Some(value) = value.filter(|value| !range.contains(value)) {
                let (least, most) = range.into_inner();
                return Err(Error::Usage(format!(
                    "the setting `{name}` must be from {least} to {most}, not {value}"
                )));
            }
        }
        if classes.len() < 2 {
            return Err(Error::Usage("it needs a score for each of two classes or more".into()));
        }
        Ok(Self {
            classes,
            settings,
            width: None,
            head: Head::new(k, replay, doubt),
            guard: Guard::default(),
            position: 0,
            asked: 0,
        })
    }

    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Returns how many rows have been predicted.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn guard_report(&self) -> Option<GuardReport> {
        self.shared().is_guarded().then(|| self.guard.report())
    }

    /// Predicts one batch, and asks up to `most_queries` questions within the budget.
    pub fn predict(&mut self, rows: Scored, most_queries: usize) -> Result<Corrected> {
        let (readings, shared) = (self.read(rows)?, self.shared());
        let (start, count) = (self.position, readings.len());
        let (audited, capacity) =
            Budget::of(shared).share_out(start..start + count, self.asked, self.settings.seed, most_queries);
        let (mut prediction, mut audits) =
            (self.head.predict(&readings, start, shared, capacity), Vec::new());
        self.position += count;
        if shared.is_guarded() {
            let (frozen, features): (Vec<_>, Vec<_>) =
                readings.into_iter().map(|own| (softmax(own.logits), own.features)).unzip();
            audits = self.guard.review(&mut prediction, &frozen, &audited, (count, Threshold::default()));
            self.guard.watch(&features, count, self.position);
        }
        let query = |Ask { row, reason, candidates, guess: shown }| {
            let shown = shown.unwrap_or_else(|| guess(&prediction.probabilities[row]));
            let mut query =
                Query::new((start + row) as QueryId, Input::Text(String::new()), shown, candidates, reason);
            (query.item, query.audit) =
                (row, audits.iter().find(|(own, _)| *own == row).map(|(_, audit)| *audit));
            query
        };
        let queries: Vec<Query> = prediction.asks.into_iter().map(query).collect();
        self.asked += queries.len() - audits.len();
        Ok(Corrected { probabilities: prediction.probabilities, queries })
    }

    /// Learns from an annotation for each of these rows. Their inputs are not read. A refused call changes nothing.
    pub fn update(&mut self, rows: Scored, annotations: Vec<Annotation>) -> Result<()> {
        let mut named = annotations.iter().flat_map(|own| own.target.classes().iter().chain(&own.shown));
        if let Some(class) = named.find(|class| **class >= self.classes.len()) {
            return Err(Error::Usage(format!("the model has no class {class}")));
        }
        if rows.scores.len() != annotations.len() * self.classes.len() {
            return Err(Error::Usage("give one row of scores for each annotation".into()));
        }
        let readings = self.read(rows)?;
        for Annotation { source, target, id, .. } in &annotations {
            let Source::Audit { audit, .. } = source else { continue };
            let alert = self.guard.judge(*audit, (target.class(), *id), false, self.position);
            if alert.is_some_and(|alert| alert.kind == AlertKind::FellBack) {
                self.head.reset();
            }
        }
        self.head.update(readings.into_iter().zip(annotations).collect(), self.position);
        Ok(())
    }

    /// Takes back the annotation that has this id. Returns false if it had a part in the guard's change of model.
    #[must_use]
    pub fn withdraw(&mut self, id: u64) -> bool {
        self.head.withdraw(id);
        self.guard.withdraw(id)
    }

    pub fn snapshot(&self) -> Result<Vec<u8>> {
        SNAPSHOT.seal(self)
    }

    pub fn resume(snapshot: &[u8]) -> Result<Self> {
        SNAPSHOT.open(snapshot)
    }

    /// Sets the share of the rows from now on that it may ask about.
    pub fn with_budget(mut self, budget: f64) -> Result<Self> {
        self.settings =
            Self::new(self.classes.clone(), CorrectorSettings { budget: Some(budget), ..self.settings })?
                .settings;
        self.forgo_credit();
        Ok(self)
    }

    /// Gives up the questions that the rows so far have earned and it has not asked.
    pub fn forgo_credit(&mut self) {
        self.asked = Budget::of(self.shared()).credit(self.position, 0);
    }

    fn shared(&self) -> SharedSettings {
        let CorrectorSettings { budget, guard, .. } = self.settings;
        SharedSettings {
            budget: budget.or(Some(BUDGET)),
            guard: guard.or(Some(GUARD)),
            ..SharedSettings::default()
        }
    }

    /// Refuses rows that do not fit it, as [`Self::predict`] would. Returns how many there are, and their features.
    pub fn check(&self, Scored { scores, kind, features }: Scored) -> Result<[usize; 2]> {
        let (classes, rows) = (self.classes.len(), scores.len() / self.classes.len());
        let width = features.len() / rows.max(1);
        let unfit = |values: &[f32], is_fit: fn(f32) -> bool, width: usize| {
            Some(values.iter().position(|own| !is_fit(*own))? / width)
        };
        let refusal = if rows == 0 || scores.len() % classes != 0 || features.len() != rows * width {
            format!("give some rows, each with {classes} scores and with as many features as the others")
        } else if let Some(earlier) = self.width.filter(|earlier| *earlier != width) {
            format!(
                "these rows have {width} features, and the earlier ones had {earlier}; give the same ones throughout"
            )
        } else if let Some(row) =
            unfit(scores, f32::is_finite, classes).or(unfit(features, f32::is_finite, width))
        {
            format!("row {row} has a NaN or an infinity; leave it out, or fill it in")
        } else if let Some(row) = unfit(scores, |own| (0.0..=1.0).contains(&own), classes)
            .filter(|_| kind == ScoreKind::Probabilities)
        {
            format!("row {row} has a probability outside 0 to 1; if these are logits, say so")
        } else {
            return Ok([rows, width]);
        };
        Err(Error::Data(refusal))
    }

    fn read(&mut self, rows: Scored) -> Result<Vec<Reading>> {
        let [_, width] = self.check(rows)?;
        self.width = Some(width);
        let reading = |(row, scores): (usize, &[f32])| {
            let logit = |score: &f32| {
                if rows.kind == ScoreKind::Logits { *score } else { score.max(LEAST_PROBABILITY).ln() }
            };
            let logits: Vec<f32> = scores.iter().map(logit).collect();
            // Without features, the logits stand in for them, so that it can still mix classes and notice drift.
            let mean = logits.iter().sum::<f32>() / logits.len() as f32;
            let features = if width > 0 {
                rows.features[row * width..][..width].to_vec()
            } else {
                logits.iter().map(|own| own - mean).collect()
            };
            Reading { logits, change: Vec::new(), features }
        };
        Ok(rows.scores.chunks(self.classes.len()).enumerate().map(reading).collect())
    }
}

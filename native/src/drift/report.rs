//! The findings of a drift report, as `--json` prints them.

use anyhow::Result;
use driftwise_engine::{Config, Image, Input, Threshold};
use serde::Serialize;

use super::words::Words;
use crate::survey::{Survey, Verdict};

const FORMAT: u32 = 1;
pub(super) const BINS: usize = 10;
const MOST_TYPICAL: usize = 8;
/// So many of the classes whose shares changed most are shown to a person.
const MOST_SHOWN: usize = 10;

#[derive(Serialize)]
pub(super) struct Report {
    format: u32,
    pub model: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub reference: Side,
    pub recent: Side,
    /// Those that either set has predictions of, the most changed first.
    classes: Vec<ClassShares>,
    pub words: Words,
    pub notes: Vec<String>,
    /// The command to run next.
    pub next: String,
}

#[derive(Serialize)]
pub(super) struct Side {
    pub data: String,
    pub rows: usize,
    /// How many distinct inputs were drawn.
    pub samples: usize,
    /// The mean probability of the predicted class.
    pub confidence: f64,
    /// The shares of the samples, by tenths of that probability.
    pub confidence_histogram: [f64; BINS],
    /// The same by how much they look like a recent input.
    #[serde(skip)]
    pub score_histogram: [f64; BINS],
    /// The inputs that are least like the other set's. There are none without drift.
    pub typical: Vec<Example>,
}

#[derive(Serialize)]
pub(super) struct ClassShares {
    pub class: String,
    pub reference: f64,
    pub recent: f64,
}

#[derive(Serialize)]
pub(super) struct Example {
    /// Its row in the data, from 0.
    pub index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip)]
    pub image: Option<Image>,
    pub prediction: String,
}

impl Example {
    pub fn name(&self) -> String {
        self.text.clone().or(self.file.clone()).unwrap_or_else(|| format!("image {}", self.index))
    }
}

fn histogram(shares: impl ExactSizeIterator<Item = f32>) -> [f64; BINS] {
    let (mut bins, each) = ([0.0; BINS], 1.0 / shares.len() as f64);
    shares.for_each(|share| bins[((share * BINS as f32) as usize).min(BINS - 1)] += each);
    bins
}

impl Side {
    /// `scores` say how much each input looks like a recent one, and `sign` is −1 for the reference.
    fn of(name: &str, survey: &Survey, classes: &[String], (scores, sign): (&[f32], f32)) -> Result<Self> {
        let guesses: Vec<_> =
            survey.probabilities.iter().map(|row| Threshold::default().guess(row)).collect();
        let example = |place: usize| {
            let (row, data) = (survey.rows[place], &survey.data);
            let (index, input) = (data.index(row), data.sample(row)?.input);
            let text = input.text().map(str::to_owned);
            let has_files = text.is_none() && data.sheet().is_some_and(|sheet| sheet.columns[0] == "file");
            let file = data.cells(index)?.into_iter().next().filter(|_| has_files);
            let image = if let Input::Image(image) = input { Some(image) } else { None };
            Ok(Example { index, text, file, image, prediction: classes[guesses[place].class].clone() })
        };
        let mut places = Vec::from_iter(0..scores.len());
        places.sort_by(|a, b| (sign * scores[*b]).total_cmp(&(sign * scores[*a])));
        Ok(Self {
            data: name.to_owned(),
            rows: survey.data.count(),
            samples: guesses.len(),
            confidence: guesses.iter().map(|guess| f64::from(guess.confidence)).sum::<f64>()
                / guesses.len() as f64,
            confidence_histogram: histogram(guesses.iter().map(|guess| guess.confidence)),
            score_histogram: histogram(scores.iter().map(|score| 1.0 / (1.0 + (-score).exp()))),
            typical: places.into_iter().take(MOST_TYPICAL).map(example).collect::<Result<_>>()?,
        })
    }
}

impl Report {
    /// Takes the reference first, and then the recent data.
    pub fn of(
        config: &Config,
        classes: &[String],
        names: [&String; 2],
        surveys: &[Survey; 2],
        next: String,
    ) -> Result<Self> {
        let (verdict, scores) = Verdict::of(&surveys[0].features, &surveys[1].features);
        let side = |set: usize, sign| {
            let mut side = Side::of(names[set], &surveys[set], classes, (&scores[set], sign))?;
            side.typical.retain(|_| verdict.drifted);
            anyhow::Ok(side)
        };
        let words = if verdict.drifted {
            Words::of([&texts(&surveys[0])?, &texts(&surveys[1])?])
        } else {
            Words::default()
        };
        let passed = names.iter().zip(surveys).filter(|(_, survey)| survey.passed > 0);
        let notes = passed.map(|(name, survey)| {
            format!("{} blank or repeated rows of {name} were passed over.", survey.passed)
        });
        let caveat = if verdict.drifted {
            "Drift need not cost accuracy, and only labels can tell whether it does."
        } else {
            "Accuracy can fall while the inputs stay alike, and only labels can tell whether it has."
        };
        Ok(Self {
            format: FORMAT,
            model: config.model.clone().unwrap_or_default(),
            verdict,
            reference: side(0, -1.0)?,
            recent: side(1, 1.0)?,
            classes: class_shares(classes, surveys),
            words,
            notes: notes.chain([caveat.to_owned()]).collect(),
            next,
        })
    }

    pub fn heading(&self) -> String {
        let [old, new] = [&self.reference, &self.recent]
            .map(|side| format!("{} ({} of {} rows)", side.data, side.samples, side.rows));
        format!("{new} against {old}, as the model {} sees them.", self.model)
    }

    pub fn most_changed(&self) -> &[ClassShares] {
        &self.classes[..self.classes.len().min(MOST_SHOWN)]
    }
}

fn texts(survey: &Survey) -> Result<Vec<String>> {
    let rows = survey.rows.iter().filter(|_| survey.data.modality() == driftwise_protocol::Modality::Text);
    rows.map(|row| Ok(survey.data.sample(*row)?.input.text().unwrap_or_default().to_owned())).collect()
}

fn class_shares(classes: &[String], surveys: &[Survey; 2]) -> Vec<ClassShares> {
    let [old, new] = surveys.each_ref().map(|Survey { probabilities, .. }| {
        let mut counts = vec![0.0; classes.len()];
        probabilities.iter().for_each(|row| counts[Threshold::default().guess(row).class] += 1.0);
        counts.into_iter().map(|count| count / probabilities.len() as f64)
    });
    let shares =
        |(class, (reference, recent)): (&String, _)| ClassShares { class: class.clone(), reference, recent };
    let mut all: Vec<_> =
        classes.iter().zip(old.zip(new)).map(shares).filter(|own| own.reference + own.recent > 0.0).collect();
    let change = |own: &ClassShares| (own.recent - own.reference).abs() as f32;
    all.sort_by(|a, b| change(b).total_cmp(&change(a)));
    all
}

//! Writes predictions as JSON Lines, with one line for each sample.

use anyhow::Result;
use driftwise_protocol::{BatchReport, Detail, ItemReport};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct Line<'a> {
    index: usize,
    domain: &'a str,
    label: Value,
    prediction: Value,
    confidence: OneOrEach<f32>,
    asked: OneOrEach<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<OneOrEach<&'a [f32]>>,
}

/// One value for the sample, or one for each of its decisions.
#[derive(Serialize)]
#[serde(untagged)]
enum OneOrEach<T> {
    One(T),
    Each(Vec<T>),
}

impl<'a> Line<'a> {
    fn of(item: &'a ItemReport, domain: &'a str) -> Self {
        let rows = |count: usize| {
            Some(OneOrEach::Each(item.probabilities.chunks(item.probabilities.len() / count).collect()))
        };
        let line = Self {
            index: item.index,
            domain,
            label: json!(item.label),
            prediction: json!(item.guess.class),
            confidence: OneOrEach::One(item.guess.confidence),
            asked: OneOrEach::One(item.asked),
            probabilities: Some(OneOrEach::One(&item.probabilities)),
        };
        match &item.detail {
            None => line,
            Some(Detail::Answer { span, label }) => {
                Self { label: json!(label), prediction: json!(span), probabilities: rows(2), ..line }
            }
            Some(Detail::Tags { guesses, asked, label }) => Self {
                label: json!(label),
                prediction: guesses.iter().map(|guess| guess.class).collect(),
                confidence: OneOrEach::Each(guesses.iter().map(|guess| guess.confidence).collect()),
                asked: OneOrEach::Each(asked.clone()),
                probabilities: rows(guesses.len()),
                ..line
            },
        }
    }
}

pub fn prediction_lines(report: &BatchReport, with_probabilities: bool) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for item in &report.items {
        let mut line = Line::of(item, &report.domain);
        line.probabilities = line.probabilities.filter(|_| with_probabilities);
        serde_json::to_writer(&mut lines, &line)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

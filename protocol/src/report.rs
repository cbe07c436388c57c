//! What a session reports of one step: its predictions, and what it learned.

use serde::{Deserialize, Serialize};

use crate::{Gate, Guess, Input, Span};

/// The scored predictions for a batch, made before any answer about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchReport {
    pub domain: String,
    /// How many samples came before this batch.
    pub position: usize,
    pub items: Vec<ItemReport>,
    pub gate: Option<Gate>,
    /// Only a session that explains itself gives this.
    pub staf: Option<StafTrace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemReport {
    /// The sample's row in its part of the data, counted from 0.
    pub index: usize,
    /// This is the label of a whole image or text. Other labels are in `detail`.
    pub label: Option<usize>,
    /// For a sentence, its least sure word's. For an answer, its first token and the whole span's probability.
    pub guess: Guess,
    /// Decision after decision.
    pub probabilities: Vec<f32>,
    /// Whether any of its decisions was asked about.
    pub asked: bool,
    pub source: Option<Guess>,
    pub baselines: Vec<Guess>,
    pub detail: Option<Detail>,
    /// For the method, the frozen model and each baseline: whether the class, each word or the whole
    /// answer was right. A list is empty where that is not known.
    pub right: Vec<Vec<bool>>,
    /// What the model saw. Only from a session that explains itself.
    pub input: Option<Input>,
}

impl ItemReport {
    /// The model misses much in noisy text, so a comment with no label is veiled well before it is called toxic.
    const VEIL_FROM: f32 = 0.15;

    /// Whether a comment is toxic by its label, or else may be by the model.
    pub fn may_offend(&self) -> bool {
        let by_model = || self.probabilities.get(1).is_some_and(|p| *p >= Self::VEIL_FROM);
        let by_label = |label| label == 1 || self.source.is_some_and(|frozen| frozen.class == 1);
        matches!(self.input, Some(Input::Text(_))) && self.label.map_or_else(by_model, by_label)
    }
}

/// A prediction that is more than one class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// Each has an entry a word.
    Tags { guesses: Vec<Guess>, asked: Vec<bool>, label: Option<Vec<usize>> },
    /// Any of the label's spans is right.
    Answer { span: Span, label: Option<Vec<Span>> },
}

/// What one update did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    /// Optimiser steps since the last update.
    pub steps: usize,
    /// The loss before the first of them.
    pub loss: Option<f32>,
    /// For each adapted tensor, its Euclidean distance from the source weights.
    /// Only a session that explains itself gives this.
    #[serde(default)]
    pub distances_from_source: Vec<(String, f32)>,
}

/// The probabilities that the method gives an earlier item, just before and just after it learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub position: usize,
    pub before: Vec<f32>,
    pub after: Vec<f32>,
}

/// A recent item on a map where items with like features lie close together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MapPoint {
    pub position: usize,
    /// Both run from 0 to 1.
    pub place: [f32; 2],
    /// The method's latest prediction for it.
    pub guess: Guess,
}

/// STAF's working for the first item of a batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StafTrace {
    /// The probabilities before the step.
    pub before: Vec<f32>,
    /// The probabilities under each dropout view, at rates 0.1, 0.2 and so on.
    pub views: Vec<Vec<f32>>,
    /// The probabilities after the step, before the memory corrects them.
    pub after: Vec<f32>,
    pub neighbours: Vec<Neighbour>,
    /// The chance that each adapted value had of returning to its source value.
    pub restore_rate: f32,
    /// For each adapted tensor, how many of its values were restored and how many it has.
    pub restored: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    /// The neighbour's position in the stream.
    pub position: usize,
    pub cosine: f32,
    pub probabilities: Vec<f32>,
}

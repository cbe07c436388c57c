//! Thrift's corrected head and its choice of questions, with no network around them.

use driftwise_protocol::{Annotation, Modality, SharedSettings};
use serde::{Deserialize, Serialize};

use super::Thrift;
use super::candidates::Candidates;
use crate::correction::{Answer, Correction, Reading};
use crate::feedback::Margins;
use crate::method::Prediction;

#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    settings: Thrift,
    margins: Margins,
    candidates: Candidates,
}

impl Head {
    /// What is `None` is as thrift has it on text.
    pub fn new(k: Option<usize>, replay: Option<usize>, doubt: Option<f32>) -> Self {
        let usual = Thrift::usual(Modality::Text);
        let (k, replay, doubt) =
            (k.unwrap_or(usual.k), replay.unwrap_or(usual.replay), doubt.unwrap_or(usual.doubt));
        Self {
            settings: Thrift { k, replay, doubt, ..usual },
            margins: Margins::default(),
            candidates: Candidates::default(),
        }
    }

    /// Takes the batch at this place of the stream, and asks up to `capacity` questions.
    pub fn predict(
        &mut self,
        readings: &[Reading],
        place: usize,
        shared: SharedSettings,
        capacity: usize,
    ) -> Prediction {
        self.candidates.follow(readings.iter(), readings.len(), place..place + readings.len());
        self.candidates.refresh(readings, 1.0, &self.settings);
        let correction = self.correction();
        let probabilities: Vec<_> =
            readings.iter().map(|reading| correction.probabilities(reading)).collect();
        let asks = self.margins.ask(&probabilities, self.settings.k, shared, capacity);
        Prediction { probabilities, asks, ..Prediction::default() }
    }

    /// A volunteered label is taken to be of the stream's current `place`.
    pub fn update(&mut self, mut annotated: Vec<(Reading, Annotation)>, place: usize) {
        annotated.sort_by_key(|(_, annotation)| annotation.query());
        let serving = self.correction();
        for (reading, annotation) in annotated {
            if let Some(answer) = Answer::of(reading, &annotation, &serving) {
                self.candidates.take(
                    answer,
                    annotation.query().map_or(place, |id| id as usize),
                    &self.settings,
                );
            }
        }
        self.candidates.fit(1.0, &self.settings);
    }

    pub fn withdraw(&mut self, id: u64) {
        self.candidates.withdraw(id, 1.0, &self.settings);
    }

    pub fn reset(&mut self) {
        (self.margins, self.candidates) = Default::default();
    }

    fn correction(&self) -> Correction {
        self.candidates.correction(&self.settings).unwrap_or_else(|| Correction::plain(1.0))
    }
}

//! The candidate predictors, each weighted by how well it foretold the answers of the current domain.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Thrift;
use super::domains::{Change, Domains};
use crate::correction::{Answer, Correction, Priors, Reading};
use crate::vector::softmax;

/// What a candidate may learn from the answers.
struct Candidate {
    /// Its weight before any answer, against the others'.
    weight: f32,
    /// The prior variance of a class's bias, where the predictions spread evenly over the classes.
    bias_variance: f32,
    /// The prior variance of what the features add to a logit.
    head_variance: f32,
    /// Whether its weight grows as the predictions crowd into few classes.
    is_bold: bool,
    /// Whether it also fits the answers of other domains.
    is_pooled: bool,
}

const BOLD: Candidate =
    Candidate { weight: 1.0, bias_variance: 2.0, head_variance: 30.0, is_bold: true, is_pooled: false };
/// The first learns nothing, and is all there is without answers.
const CANDIDATES: [Candidate; 4] = [
    Candidate { bias_variance: 0.0, head_variance: 0.0, is_bold: false, ..BOLD },
    Candidate { bias_variance: 0.3, head_variance: 3.0, is_bold: false, ..BOLD },
    BOLD,
    Candidate { weight: 0.1, is_pooled: true, ..BOLD },
];
/// The prior variances of the logarithm of the temperature, and of the adapted network's say.
const SCALE_VARIANCE: f32 = 0.04;
const SAY_VARIANCE: f32 = 0.25;
/// What an answer's evidence is still worth after the next one.
const KEPT: f32 = 0.98;
/// It keeps so many times `replay` answers, for domains that come back.
const DOMAINS_KEPT: usize = 4;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Candidates {
    domains: Domains,
    /// Each answer with its domain's id, oldest first.
    answers: VecDeque<(usize, Answer)>,
    /// Each candidate's last fit. The first holds the say that they all started from.
    fits: Vec<Correction>,
}

impl Candidates {
    /// Takes the readings of a batch of so many samples at this place of the stream. Says whether it has drifted.
    pub fn follow<'a>(
        &mut self,
        readings: impl Iterator<Item = &'a Reading>,
        samples: usize,
        place: usize,
    ) -> bool {
        let rows: Vec<_> =
            readings.filter(|reading| reading.is_finite()).map(|reading| &reading.features).collect();
        let was_unseen = self.domains.current.features.spread == 0.0;
        let change = self.domains.follow(&rows, samples, place);
        if let Some(Change::Returned(young)) = change {
            let own = self.answers.iter_mut().filter(|(id, _)| *id == young);
            own.for_each(|(id, _)| *id = self.domains.current.id);
        }
        if change.is_some() || was_unseen {
            self.fits.clear();
        }
        change == Some(Change::Drifted)
    }

    /// Scores each candidate on an answer that none has seen, and then keeps it. The choice of a question rests
    /// only on inputs and earlier answers, so it leaves the likelihood of the answer, given its input, as it is.
    pub fn take(&mut self, answer: Answer, place: usize, settings: &Thrift) {
        let id = self.domains.id_at(place);
        if id == self.domains.current.id {
            let evidence = &mut self.domains.current.evidence;
            evidence.resize(CANDIDATES.len(), 0.0);
            for (evidence, fit) in evidence.iter_mut().zip(&self.fits) {
                let likelihood = answer.label.likelihood(&fit.probabilities(&answer.reading), settings.doubt);
                *evidence = KEPT * *evidence + likelihood.ln();
            }
        }
        self.answers.push_back((id, answer));
        self.answers.drain(..self.answers.len().saturating_sub(DOMAINS_KEPT * settings.replay));
    }

    /// Takes a batch's whole readings, and the say that the adapted network has without answers. It fits again
    /// if that or the domain has changed.
    pub fn refresh(&mut self, readings: &[Reading], say: f32, settings: &Thrift) {
        let plain = Correction::plain(say);
        readings
            .iter()
            .for_each(|reading| self.domains.current.classes.follow(&plain.probabilities(reading)));
        if self.fits.first().is_none_or(|plain| plain.say != say) {
            self.fit(say, settings);
        }
    }

    pub fn fit(&mut self, say: f32, settings: &Thrift) {
        let domain = &self.domains.current;
        let is_one_domain = self.answers.iter().all(|(id, _)| *id == domain.id);
        // Where the predictions crowd, few classes occur or the model has failed. Both call for large corrections.
        let (slack, spread) = (1.0 + 2.0 * domain.classes.crowding().log2(), domain.features.sound_spread());
        self.fits = vec![Correction::plain(say)];
        for candidate in &CANDIDATES[1..] {
            let own = self.answers.iter().rev().filter(|(id, _)| candidate.is_pooled || *id == domain.id);
            let answers: Vec<_> = own.map(|(_, answer)| answer).take(settings.replay).collect();
            let priors = Priors {
                say,
                say_variance: if say == 0.0 { 2.0 } else { 1.0 } * SAY_VARIANCE,
                scale_variance: slack * SCALE_VARIANCE,
                bias_variance: slack * candidate.bias_variance,
                weight_variance: if spread > 0.0 { candidate.head_variance / spread } else { 0.0 },
                centre: &domain.features.mean,
                doubt: settings.doubt,
            };
            let same = self.fits.last().filter(|_| candidate.is_pooled && is_one_domain).cloned();
            self.fits.push(same.unwrap_or_else(|| Correction::fit(&answers, priors)));
        }
    }

    /// Returns the weighted mean of the candidates, or `None` before the first fit.
    pub fn correction(&self, settings: &Thrift) -> Option<Correction> {
        if !settings.correct || self.answers.is_empty() || self.fits.is_empty() {
            return self.fits.first().cloned();
        }
        let domain = &self.domains.current;
        let score = |(place, candidate): (usize, &Candidate)| {
            let weight = candidate.weight * if candidate.is_bold { domain.classes.crowding() } else { 1.0 };
            weight.ln() + domain.evidence.get(place).unwrap_or(&0.0)
        };
        Some(Correction::mean(
            self.fits.iter().zip(softmax(CANDIDATES.iter().enumerate().map(score).collect())),
        ))
    }

    /// Returns the mean features of the current domain.
    pub fn centre(&self) -> &[f32] {
        &self.domains.current.features.mean
    }
}

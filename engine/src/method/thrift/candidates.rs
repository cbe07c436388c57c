//! The candidate predictors, each weighted by how well it foretold the answers of the current domain.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Thrift;
use super::domains::{Change, Domains, SETTLED};
use super::volunteered::{is_mix_fair, moments_of};
use crate::correction::{Answer, Correction, Priors, Reading, keep_latest};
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
/// When an answer is withdrawn, the candidates foretell the later ones again, up to so many. Each costs a fit.
const MOST_RESCORED: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Candidates {
    domains: Domains,
    /// Each answer with its domain's id, oldest first.
    answers: VecDeque<(usize, Answer)>,
    /// Each candidate's last fit. The first holds the say that they all started from.
    fits: Vec<Correction>,
    /// How many samples the domain had at that fit.
    #[serde(default)]
    fitted_at: usize,
    /// Each candidate's log-likelihood of the domain's volunteered labels, while those are a fair draw.
    #[serde(default)]
    volunteered_evidence: Vec<f32>,
    /// Where the last batch ended in the stream.
    #[serde(default)]
    followed: usize,
    /// Whether a host has replayed answers about later places, as it does on a snapshot from before them.
    #[serde(default)]
    has_replayed: bool,
}

/// Returns the evidence of these answers, oldest first.
fn evidence_of<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> Vec<f32> {
    let mut evidence = vec![0.0; CANDIDATES.len()];
    answers.into_iter().for_each(|answer| add_evidence(&mut evidence, answer));
    evidence
}

fn add_evidence(evidence: &mut [f32], answer: &Answer) {
    evidence.iter_mut().zip(&answer.foretold).for_each(|(sum, own)| *sum = KEPT * *sum + own);
}

impl Candidates {
    /// Takes the readings of a batch of so many samples at these places of the stream. Says whether it has drifted.
    pub fn follow<'a>(
        &mut self,
        readings: impl Iterator<Item = &'a Reading>,
        samples: usize,
        places: Range<usize>,
    ) -> bool {
        self.followed = places.end;
        let rows: Vec<_> =
            readings.filter(|reading| reading.is_finite()).map(|reading| &reading.features).collect();
        let was_unseen = self.domains.current.features.spread == 0.0;
        let change = self.domains.follow(&rows, samples, places.start);
        if let Some(Change::Returned(young)) = change {
            let own = self.answers.iter_mut().filter(|(id, _)| *id == young);
            // The young domain's evidence is gone.
            own.for_each(|(id, answer)| (*id, answer.foretold) = (self.domains.current.id, Vec::new()));
        }
        if change.is_some() || was_unseen {
            self.fits.clear();
        }
        change == Some(Change::Drifted)
    }

    /// Scores each candidate on an answer that none has seen, and then keeps it. The choice of a question rests
    /// only on inputs and earlier answers, so it leaves the likelihood of the answer, given its input, as it is.
    pub fn take(&mut self, answer: Answer, place: usize, settings: &Thrift) {
        self.has_replayed |= !answer.is_volunteered() && answer.id.is_some() && place >= self.followed;
        self.take_in(self.domains.id_at(place), answer, settings);
    }

    fn take_in(&mut self, id: usize, mut answer: Answer, settings: &Thrift) {
        if id == self.domains.current.id {
            let foretell = |fit: &Correction| {
                answer.label.likelihood(&fit.probabilities(&answer.reading), settings.doubt).ln()
            };
            answer.foretold = self.fits.iter().map(foretell).collect();
            if !answer.is_volunteered() {
                self.domains.current.evidence.resize(CANDIDATES.len(), 0.0);
                add_evidence(&mut self.domains.current.evidence, &answer);
            }
        }
        self.answers.push_back((id, answer));
        keep_latest(&mut self.answers, DOMAINS_KEPT * settings.replay, |(_, answer)| answer);
    }

    /// Drops the answer with this id and its evidence, and returns it.
    pub fn withdraw(&mut self, id: u64, say: f32, settings: &Thrift) -> Option<Answer> {
        let place = self.answers.iter().rposition(|(_, answer)| answer.id == Some(id))?;
        let mut later = Vec::new();
        while later.len() < MOST_RESCORED
            && self.answers.len() > place + 1
            && self.answers.back().is_some_and(|(domain, _)| *domain == self.domains.current.id)
        {
            later.extend(self.remove(self.answers.len() - 1));
        }
        let withdrawn = self.remove(place);
        self.fit(say, settings);
        while let Some(answer) = later.pop() {
            self.take_in(self.domains.current.id, answer, settings);
            self.fit(say, settings);
        }
        withdrawn
    }

    fn remove(&mut self, place: usize) -> Option<Answer> {
        let (id, answer) = self.answers.remove(place)?;
        let is_evidence = |answer: &Answer| !answer.is_volunteered() && !answer.foretold.is_empty();
        let later = self.answers.range(place..).filter(|(own, answer)| *own == id && is_evidence(answer));
        let later: Vec<&Answer> = later.map(|(_, answer)| answer).collect();
        if let Some(domain) = self.domains.find(id).filter(|_| is_evidence(&answer)) {
            let (since, faded) = (evidence_of(later.iter().copied()), KEPT.powi(later.len() as i32));
            for ((sum, since), own) in domain.evidence.iter_mut().zip(since).zip(&answer.foretold) {
                *sum = (*sum - since - faded * own) / KEPT + since;
            }
        }
        Some(answer)
    }

    /// Forgets every answer, and returns those of the current domain.
    pub fn hand_over(&mut self) -> Vec<Answer> {
        let Self { domains, answers, .. } = std::mem::take(self);
        let current = domains.current;
        (self.domains.current.features, self.domains.current.classes) = (current.features, current.classes);
        answers.into_iter().filter_map(|(id, answer)| (id == current.id).then_some(answer)).collect()
    }

    /// Takes a batch's whole readings, and the say that the adapted network has without answers. It fits again
    /// if that or the domain has changed.
    pub fn refresh(&mut self, readings: &[Reading], say: f32, settings: &Thrift) {
        let plain = Correction::plain(say);
        readings
            .iter()
            .for_each(|reading| self.domains.current.classes.follow(&plain.probabilities(reading)));
        let has_grown =
            self.fitted_at < SETTLED && self.domains.current.features.samples >= 2 * self.fitted_at;
        if self.fits.first().is_none_or(|plain| plain.say != say)
            || has_grown && self.early().next().is_some()
        {
            self.fit(say, settings);
        }
    }

    /// Yields the answers that a host may give before their domain's stream, whose features they must then stand for.
    fn early(&self) -> impl Iterator<Item = &Answer> {
        self.answers
            .iter()
            .map(|(_, answer)| answer)
            .filter(|own| own.is_volunteered() || self.has_replayed && own.id.is_some())
    }

    pub fn fit(&mut self, say: f32, settings: &Thrift) {
        let domain = &self.domains.current;
        let is_one_domain = self.answers.iter().all(|(id, _)| *id == domain.id);
        // Where the predictions crowd, few classes occur or the model has failed. Both call for large corrections.
        let slack = 1.0 + 2.0 * domain.classes.crowding().log2();
        let (mut features, early) = (domain.features.clone(), Vec::from_iter(self.early()));
        if features.is_scant() && !early.is_empty() {
            features.follow(&moments_of(&early), SETTLED);
        }
        let spread = features.sound_spread();
        (self.fits, self.fitted_at) = (vec![Correction::plain(say)], domain.features.samples);
        for candidate in &CANDIDATES[1..] {
            let [asked, volunteered] = [false, true].map(|is_volunteered| {
                let own = self.answers.iter().rev().filter(|(id, _)| candidate.is_pooled || *id == domain.id);
                let own = own.map(|(_, answer)| answer).filter(|own| own.is_volunteered() == is_volunteered);
                own.take(settings.replay).collect::<Vec<_>>()
            });
            let is_mix_fair = is_mix_fair(&volunteered, &domain.features);
            if !candidate.is_pooled {
                self.volunteered_evidence =
                    evidence_of(volunteered.iter().rev().copied().filter(|_| is_mix_fair));
            }
            let answers = [asked, volunteered].concat();
            let priors = Priors {
                say,
                say_variance: if say == 0.0 { 2.0 } else { 1.0 } * SAY_VARIANCE,
                scale_variance: slack * SCALE_VARIANCE,
                bias_variance: slack * candidate.bias_variance,
                weight_variance: if spread > 0.0 { candidate.head_variance / spread } else { 0.0 },
                centre: &features.mean,
                doubt: settings.doubt,
                is_mix_fair,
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
            let of = |evidence: &[f32]| evidence.get(place).copied().unwrap_or(0.0);
            weight.ln() + of(&domain.evidence) + of(&self.volunteered_evidence)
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

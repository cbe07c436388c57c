mod answers;
mod candidates;
mod domains;
mod head;
mod images;
mod memory;
mod prior;
mod reading;
mod replay;
mod respell;
mod statistics;
mod views;
mod volunteered;

use driftwise_protocol::{Case, Input, MethodInfo, Modality, Params, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::correction::{Correction, Example, HeldOut, Reading, Taught};
use crate::feedback::Margins;
use crate::learner::{Batch, Buffer, Learner};
use crate::model::Weights;
use crate::vector::guess;
use candidates::Candidates;
pub(crate) use head::Head;
use images::Images;
use memory::{Memory, ReplaySample, ReplayTarget};
use prior::{Balance, Prior};
use respell::Respeller;

/// So many images earn `steps`, and are what the running statistics and the pseudo-labels cover.
const IMAGES_A_ROUND: usize = 200;
pub(crate) const BUDGET: f64 = 0.05;
pub(crate) const GUARD: f64 = 0.2;

/// Our own method, for a person who answers few questions. `docs/thrift.md` has it on a page.
///
/// It starts as the frozen model. An adapted network gets a say where the inputs show a shift that it can mend, and
/// a corrected head where it has foretold the answers. It asks about the closest calls.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub(super) struct Thrift {
    /// The classes offered over both rounds (K).
    #[schemars(range(min = 1, max = 1000))]
    k: usize,
    /// Whether it corrects the logits from the answers.
    correct: bool,
    /// The optimiser steps for 200 images, or for 10 answers.
    #[schemars(range(min = 0, max = 100))]
    steps: usize,
    /// The answers to keep and learn from again.
    #[schemars(range(min = 0, max = 1024))]
    replay: usize,
    /// The chance that it gives any answer of being wrong.
    #[schemars(range(min = 0, max = 1))]
    doubt: f32,
    /// The weight of its own pseudo-labels against the answers.
    #[serde(default)]
    #[schemars(range(min = 0, max = 10), extend("only" = "image"))]
    trust: f32,
    /// The views of an image to average over.
    #[serde(default)]
    #[schemars(range(min = 1, max = views::VIEWS.len()), extend("only" = "image"))]
    views: usize,
    /// Whether it mirrors the classes that it has seen a mirror keep.
    #[serde(default)]
    #[schemars(extend("only" = "image"))]
    mirror: bool,
    /// What the EMA weights, which predict, keep at a step.
    #[serde(default)]
    #[schemars(range(min = 0, max = 0.999), extend("only" = "image"))]
    lag: f32,
    /// Whether the adapted network must earn its say over the frozen one.
    #[serde(default)]
    #[schemars(extend("only" = "image"))]
    wary: bool,
    /// Whether it corrects the words of a text that looks garbled.
    #[serde(default)]
    #[schemars(extend("only" = "text"))]
    respell: bool,
    /// When it favours rare classes, for balanced accuracy.
    balance: Balance,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    margins: Margins,
    answers: Memory,
    #[serde(rename = "guesses")]
    pseudo_labels: Memory,
    /// The optimiser steps that are earned and not yet taken.
    due: f32,
    taken: usize,
    #[serde(rename = "sight")]
    images: Images,
    respeller: Respeller,
    prior: Prior,
    #[serde(default)]
    candidates: Candidates,
    /// Whether the candidates have yet to see `answers`, which a snapshot from before them holds alone.
    #[serde(default = "yes")]
    has_unread_answers: bool,
    /// What it was taught away from the stream. The candidates start from that, in every domain.
    #[serde(default)]
    taught: Taught,
}

fn yes() -> bool {
    true
}

impl Method for Thrift {
    type State = State;

    const LEARNS_FROM_AUDITS: bool = true;

    fn info() -> MethodInfo {
        let defaults = |modality: Modality| {
            let (params, kernel_rms) =
                modality.pick((Some(Params::All), Some(0.09)), (Some(Params::Norm), None));
            let (learning_rate, budget, guard) = (Some(3e-4), Some(BUDGET), Some(GUARD));
            let usual = SharedSettings { stored_stats: None, ..SharedSettings::learning(modality) };
            (
                SharedSettings { params, kernel_rms, learning_rate, budget, guard, ..usual },
                Self::usual(modality),
            )
        };
        let summary =
            "Ours: gets the most from a small budget of questions, and changes nothing without evidence.";
        let info = describe("thrift", "Thrift", summary, defaults);
        // Training and views cost too much time and memory on large images.
        let large = json!({ "lr": 2e-5, "kernel_rms": 0.0, "steps": 0, "views": 1 });
        let vit = json!({ "params": "norm", "lr": 3e-4, "trust": 0.0, "steps": 0, "views": 1 });
        MethodInfo { asks: true, presets: Vec::new(), ..info }
            .needs_fixed_classes()
            .preset(Case::GREY, None, json!({ "mirror": false }))
            .preset(Case::IMAGENET, Some(16), large)
            .preset(Case::VIT, Some(16), vit)
            .preset(Case::PERSON, Some(8), json!({}))
            .preset(Case::NOBODY, None, json!({ "budget": 0.0 }))
            // A tab reads texts slowly, so at the usual budget a visitor would wait for each question.
            .preset(Case::PAGE_TEXT, None, json!({ "budget": 0.25 }))
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        self.read_old_answers(state, learner, batch).await?;
        let (readings, fresh) = self.read_next(state, learner, batch).await?;
        let frozen: Vec<usize> = readings.iter().map(|reading| guess(&reading.logits).class).collect();
        let readings: Vec<_> = readings.into_iter().map(|reading| state.taught.applied_to(reading)).collect();
        state.candidates.refresh(&readings, self.say(state, learner), &self.for_fitting(state));
        let correction = self.correction(state, learner);
        let mut probabilities: Vec<_> =
            readings.iter().map(|reading| correction.probabilities(reading)).collect();
        let guessed = |row: usize| ReplaySample {
            input: batch.subject(row),
            target: ReplayTarget::PseudoLabel(probabilities[row].clone()),
            frozen: Some(frozen[row]),
        };
        let recalled = if self.steps > 0 { IMAGES_A_ROUND } else { statistics::ENOUGH };
        state.pseudo_labels.keep(fresh.into_iter().map(guessed), recalled);
        for row in &mut probabilities {
            state.prior.follow(row);
            if self.balance.applies(state.respeller.finds_garbled()) {
                state.prior.divide(row);
            }
        }
        let asks = state.margins.ask(&probabilities, self.k, learner.settings(), context.capacity);
        if !context.explain {
            return Ok(Prediction { probabilities, asks, ..Prediction::default() });
        }
        // Without training or balancing, answers change nothing but the correction.
        let is_separable = self.steps == 0 && state.taken == 0 && matches!(self.balance, Balance::Never);
        let plain = Correction::plain(self.say(state, learner));
        let unanswered =
            is_separable.then(|| readings.iter().map(|reading| plain.probabilities(reading)).collect());
        Ok(Prediction { probabilities, asks, readings, unanswered, ..Prediction::default() })
    }

    async fn revisit(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        readings: &[Reading],
    ) -> Result<Vec<Vec<f32>>> {
        let readings = match readings {
            [] => &self.read_as_taught(state, learner, batch, &Vec::from_iter(0..batch.len())).await?,
            known => known,
        };
        let correction = self.correction(state, learner);
        let mut rows: Vec<_> = readings.iter().map(|reading| correction.probabilities(reading)).collect();
        if self.balance.applies(state.respeller.finds_garbled()) {
            rows.iter_mut().for_each(|row| state.prior.divide(row));
        }
        Ok(rows)
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        self.read_old_answers(state, learner, batch).await?;
        self.take_feedback(state, learner, batch, feedback).await?;
        learner.report_correction(self.correction(state, learner).length());
        self.replay(state, learner, batch, feedback).await
    }

    fn forget(&self, state: &mut State, learner: &Learner, id: u64) -> bool {
        let withdrawn = state.candidates.withdraw(id, self.say(state, learner), &self.for_fitting(state));
        self.steps == 0 && state.taken == 0 || withdrawn.is_some_and(|answer| answer.is_volunteered())
    }

    async fn examine(&self, state: &mut State, learner: &mut Learner, batch: &Batch) -> Result<Vec<Reading>> {
        self.read_again(state, learner, batch, &Vec::from_iter(0..batch.len())).await
    }

    fn teach(&self, state: &mut State, learner: &Learner, examples: Vec<Example>) -> Result<Vec<HeldOut>> {
        let earlier = answers::as_examples(state);
        Ok(state.taught.learn(earlier.into_iter().chain(examples), self.say(state, learner)))
    }

    /// A fallback must not cost someone's hour of labelling.
    fn reset(state: &mut State) {
        *state = State { taught: std::mem::take(&mut state.taught), ..State::default() };
    }

    fn taught(state: &State) -> Option<&Taught> {
        Some(&state.taught)
    }

    fn prepare(&self, state: &State, learner: &Learner, input: Input) -> Result<Input> {
        self.respelled(&state.respeller, learner, &input)
    }

    /// One set of weights can hold only the network that has more say. On images, W is for the frozen one's features.
    fn weights(&self, state: &State, learner: &mut Learner) -> Result<Weights> {
        let (mut correction, mut taught) = (self.correction(state, learner), state.taught.correction.clone());
        let weights = match learner.model().modality() {
            Modality::Text => learner.weights().clone(),
            Modality::Image if correction.say < 0.5 => learner.model().source.clone(),
            Modality::Image => {
                correction.drop_rows(state.candidates.centre());
                taught = taught.map(|_| state.taught.without_features(1.0));
                state.images.weights(learner, 0)?
            }
        };
        Ok(taught
            .iter()
            .chain([&correction])
            .fold(weights, |weights, own| own.fold_into(weights, learner.model())))
    }

    fn buffers(state: &State) -> Vec<(&'static str, &Buffer)> {
        vec![("ema", &state.images.ema.0)]
    }

    fn traits(&self, _: usize) -> Traits {
        let when = match self.balance {
            Balance::Never => None,
            Balance::Garbled => Some("On garbled text it"),
            Balance::Always => Some("It"),
        };
        let parts = [
            (self.views > 1, "the mean over several views (which views=1 turns off)"),
            (self.views > 0, "the mix of two networks (the one with more say is kept)"),
            (self.respell, "respelling (which respell=false turns off)"),
            (when.is_some(), "balancing (which balance=never turns off)"),
        ];
        let used: Vec<&str> =
            parts.into_iter().filter_map(|(is_used, part)| is_used.then_some(part)).collect();
        let effect =
            "favours rare classes, which trades accuracy for balanced accuracy; balance=never does not.";
        Traits {
            balances: when.is_some(),
            beyond_weights: (!used.is_empty()).then(|| used.join(" and ")),
            note: when.map(|when| format!("{when} {effect}")),
            // A step on images draws half as many as it is taken for, and on text far fewer.
            steps: self.steps as f64 * if self.views > 0 { 0.5 } else { 0.05 },
            forward_passes: 1.0 + self.views as f64,
        }
    }
}

impl Thrift {
    fn usual(modality: Modality) -> Self {
        let (steps, balance) = modality.pick((3, Balance::Never), (0, Balance::Garbled));
        let (k, replay, doubt, trust, views, lag) = (5, modality.pick(128, 256), 0.15, 1.0, 4, 0.7);
        let [correct, mirror, wary, respell] = [true; 4];
        Self { k, correct, steps, replay, doubt, trust, views, mirror, lag, wary, respell, balance }
    }

    /// Returns the adapted network's say before any answer. The respeller makes its own check, text by text.
    fn say(&self, state: &State, learner: &Learner) -> f32 {
        if self.wary && learner.model().has_batch_norm() { state.images.probe.say() } else { 1.0 }
    }

    /// While it balances, its questions are about items that are as seldom of a class as that class is rare. The
    /// usual doubt would put every answer of that class down to chance, and so erase the class.
    fn for_fitting(&self, state: &State) -> Self {
        let is_balancing = self.balance.applies(state.respeller.finds_garbled());
        Self { doubt: self.doubt * if is_balancing { state.prior.evenness() } else { 1.0 }, ..*self }
    }

    fn correction(&self, state: &State, learner: &Learner) -> Correction {
        state.candidates.correction(self).unwrap_or_else(|| Correction::plain(self.say(state, learner)))
    }
}

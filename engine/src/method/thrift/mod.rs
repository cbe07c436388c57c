mod augmentation;
mod memory;
mod prior;
mod replay;
mod respell;
mod source_weight;
mod statistics;
mod views;

use driftwise_protocol::{Case, Input, MethodInfo, Modality, Params, SharedSettings, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, PredictStep, Prediction, Traits, UpdateStep};
use crate::Result;
use crate::feedback::Margins;
use crate::learner::{Batch, Buffer, Learner};
use crate::model::Weights;
use augmentation::TestTimeAugmentation;
use memory::{Memory, ReplaySample, ReplayTarget};
use prior::{Balance, Prior};
use respell::Respeller;

/// So many images earn `steps`, and are what the running statistics and the pseudo-labels cover.
const IMAGES_A_ROUND: usize = 200;

/// Our own method, for a person who answers few questions. `docs/thrift.md` has it on a page.
///
/// It averages an image's views, or corrects a text's spelling. It asks about the closest calls, and
/// trains on replayed answers and on its own averaged pseudo-labels.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Thrift {
    /// The classes offered over both rounds (K).
    #[schemars(range(min = 1, max = 1000))]
    k: usize,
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
    /// Whether it mirrors images; switch it off for digits and signs.
    #[serde(default)]
    #[schemars(extend("only" = "image"))]
    mirror: bool,
    /// What the EMA weights, which predict, keep at a step.
    #[serde(default)]
    #[schemars(range(min = 0, max = 0.999), extend("only" = "image"))]
    lag: f32,
    /// Whether it watches for label shift, and mixes in the frozen model.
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
    augmentation: TestTimeAugmentation,
    respeller: Respeller,
    prior: Prior,
}

impl Method for Thrift {
    type State = State;

    const LEARNS_FROM_AUDITS: bool = true;

    fn info() -> MethodInfo {
        let defaults = |modality: Modality| {
            let (params, kernel_rms) =
                modality.pick((Some(Params::All), Some(0.09)), (Some(Params::Norm), None));
            let (learning_rate, budget, guard) = (Some(3e-4), Some(0.05), Some(0.2));
            let usual = SharedSettings { stored_stats: None, ..SharedSettings::learning(modality) };
            let (steps, balance) = modality.pick((3, Balance::Never), (5, Balance::Garbled));
            let (k, replay, doubt, trust, views, lag) = (5, 128, 0.1, 1.0, 4, 0.7);
            let (mirror, wary, respell) = (true, true, true);
            let own = Self { k, steps, replay, doubt, trust, views, mirror, lag, wary, respell, balance };
            (SharedSettings { params, kernel_rms, learning_rate, budget, guard, ..usual }, own)
        };
        let summary = "Ours: gets the most from a small budget of questions, and falls back if it does harm.";
        let info = describe("thrift", "Thrift", summary, defaults);
        let vit = json!({ "params": "norm", "lr": 3e-4, "trust": 0.0, "views": 1, "wary": false });
        // A rotated image passes for one class, so being wary would hold the answers back.
        let page_images = json!({
            "params": "head", "lr": 0.02, "steps": 50, "k": 10, "budget": 0.1, "guard": 0.05, "replay": 256,
            "doubt": 0.0, "trust": 0.0, "views": 1, "mirror": false, "lag": 0.0, "wary": false,
        });
        let page_text = json!({ "params": "head", "lr": 1e-4, "steps": 10, "budget": 0.25 });
        MethodInfo { asks: true, tasks: vec![Task::Classification], presets: Vec::new(), ..info }
            .preset(Case::GREY, None, json!({ "mirror": false }))
            .preset(Case::IMAGENET, Some(64), json!({ "lr": 2e-5, "kernel_rms": 0.0 }))
            .preset(Case::VIT, Some(16), vit)
            .preset(Case::PERSON, Some(8), json!({}))
            .preset(Case::NOBODY, None, json!({ "budget": 0.0 }))
            .preset(Case::PAGE_IMAGES, None, page_images)
            .preset(Case::PAGE_TEXT, None, page_text)
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let (mut probabilities, pairs) = match learner.model().modality() {
            Modality::Image => self.predict_images(state, learner, batch).await?,
            Modality::Text => {
                let corrected = self.corrected(&mut state.respeller, learner, batch, batch.inputs.iter())?;
                (
                    batch.probabilities(learner.infer(corrected.as_ref().unwrap_or(batch))?.logits).await?,
                    Vec::new(),
                )
            }
        };
        for row in &mut probabilities {
            state.prior.follow(row);
            if self.balance.applies(state.respeller.finds_garbled()) {
                state.prior.divide(row);
            }
        }
        let asks = state.margins.ask(&probabilities, self.k, learner.settings(), context.capacity);
        for (row, pair) in asks.iter().filter_map(|ask| Some((ask.row, pairs.get(ask.row)?))) {
            state.augmentation.source_weight.await_answer(batch.place_in_stream(row), pair.clone());
        }
        Ok(Prediction { probabilities, asks, ..Prediction::default() })
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, feedback } = step;
        let mut annotations: Vec<_> = feedback.annotations.iter().collect();
        annotations.sort_by_key(|(row, _)| *row);
        for (row, annotation) in annotations {
            let target = ReplayTarget::from(&annotation.target);
            state.augmentation.source_weight.weigh(batch.place_in_stream(*row), &target, self.doubt);
            state.answers.keep([ReplaySample { input: annotation.input.clone(), target }], self.replay);
        }
        self.replay(state, learner, batch, feedback).await
    }

    fn prepare(&self, state: &State, learner: &Learner, input: Input) -> Result<Input> {
        self.correct(&mut state.respeller.clone(), learner, &input)
    }

    fn weights(&self, state: &State, learner: &mut Learner) -> Result<Weights> {
        match learner.model().modality() {
            Modality::Image => state.augmentation.weights(learner, 0),
            Modality::Text => Ok(learner.weights().clone()),
        }
    }

    fn buffers(state: &State) -> Vec<(&'static str, &Buffer)> {
        vec![("ema", &state.augmentation.ema.0)]
    }

    fn traits(&self, _: usize) -> Traits {
        let when = match self.balance {
            Balance::Never => None,
            Balance::Garbled => Some("On garbled text it"),
            Balance::Always => Some("It"),
        };
        let parts = [
            (self.views > 1, "the mean over several views (which views=1 turns off)"),
            (self.wary, "the frozen model's say (which wary=false turns off)"),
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
            forward_passes: 1.0 + self.views.max(1) as f64,
        }
    }
}

impl Thrift {
    fn correct(&self, respeller: &mut Respeller, learner: &Learner, input: &Input) -> Result<Input> {
        let Input::Text(text) = input else { return Ok(input.clone()) };
        // It reads every text, as `balance` needs its verdict too.
        let corrected = respeller.correct(text, learner.model().tokenizer()?.lexicon());
        Ok(if self.respell { Input::Text(corrected) } else { input.clone() })
    }

    /// Returns `None` where correcting leaves the batch as it is, whose features may be known already.
    fn corrected<'a>(
        &self,
        respeller: &mut Respeller,
        learner: &Learner,
        batch: &Batch,
        inputs: impl Iterator<Item = &'a Input>,
    ) -> Result<Option<Batch>> {
        let inputs =
            inputs.map(|input| self.correct(respeller, learner, input)).collect::<Result<Vec<_>>>()?;
        Ok((inputs != batch.inputs).then(|| batch.with_inputs(inputs)))
    }
}

mod memory;
mod prior;
mod questions;
mod respell;
mod say;
mod sight;
mod statistics;
mod views;

use driftwise_protocol::{Input, MethodInfo, Modality, Range, Reason, Task};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{self, Describe, GREY, IMAGENET, PERSON, SHARE, VIT, choice, count, setting, up_to};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::feedback::{Ask, Feedback};
use crate::learner::{Batch, Feed, Learner};
use crate::model::Weights;
use crate::picture::Picture;
use crate::random::Purpose;
use crate::vector::top_classes;
use memory::{Lesson, Memory, Target};
use prior::{Balance, Prior};
use questions::Margins;
use respell::Respeller;
use sight::Sight;

/// `steps` are taken for so many images, or for so many answers if those come sooner.
const IMAGES_A_ROUND: usize = 200;
const ANSWERS_A_ROUND: usize = 10;
/// What one step draws: answered images, answered texts, and guessed images.
const IMAGE_ANSWERS: usize = 32;
const TEXT_ANSWERS: usize = 8;
const GUESSES: usize = 64;
/// An answer is drawn half as often as one that is so many newer.
const HALF_LIFE: f32 = 32.0;
/// After a step on images, how far the weights go back to the source's.
const PULL: f32 = 0.002;

/// Our own method, for a person who answers few questions. `docs/thrift.md` has it on a page.
///
/// It averages an image's views, or mends a text's spelling. It asks about the closest calls, and
/// trains on replayed answers and on its own averaged guesses.
#[derive(Deserialize)]
pub(super) struct Thrift {
    budget: f32,
    k: usize,
    steps: usize,
    replay: usize,
    doubt: f32,
    balance: Balance,
    #[serde(default)]
    trust: f32,
    #[serde(default)]
    views: usize,
    #[serde(default)]
    mirror: bool,
    #[serde(default)]
    lag: f32,
    #[serde(default)]
    wary: bool,
    #[serde(default)]
    respell: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    margins: Margins,
    answers: Memory,
    guesses: Memory,
    /// Steps that are earned and not yet taken, and those that are taken.
    due: f32,
    taken: usize,
    sight: Sight,
    respeller: Respeller,
    prior: Prior,
}

impl Method for Thrift {
    type State = State;

    const LEARNS_FROM_CHECKS: bool = true;
    const DOES_WITHOUT_ANSWERS: bool = true;

    fn info() -> MethodInfo {
        let own = [
            describe::budget(0.05),
            describe::listed(json!(5)),
            setting(
                "steps",
                count(0, 100),
                json!([3, 5]),
                "Optimiser steps for 200 images, or for 10 answers",
            ),
            setting(
                "kernel_rms",
                up_to(10.0),
                json!([0.09, null]),
                "With params=all, lr shrinks for a model whose kernels have a root mean square under this",
            ),
            setting("replay", count(0, 1024), json!(128), "Answers to keep and learn from again"),
            setting("doubt", SHARE, json!(0.1), "The chance that it gives any answer of being wrong"),
            setting(
                "trust",
                up_to(10.0),
                json!([1.0, null]),
                "The weight of its own guesses against the answers",
            ),
            setting(
                "views",
                count(1, views::VIEWS.len() as u64),
                json!([4, null]),
                "Views of an image to average over",
            ),
            setting(
                "mirror",
                Range::Switch,
                json!([true, null]),
                "Mirror images; switch it off for digits and signs",
            ),
            setting(
                "lag",
                up_to(0.999),
                json!([0.7, null]),
                "What the averaged weights, which predict, keep at a step",
            ),
            setting(
                "wary",
                Range::Switch,
                json!([true, null]),
                "Watch for batches of few classes, and give the frozen model a say",
            ),
            setting(
                "respell",
                Range::Switch,
                json!([null, true]),
                "Mend the words of a text that looks garbled",
            ),
            setting(
                "balance",
                choice(&Balance::NAMES),
                json!(["never", "garbled"]),
                "When to favour rare classes, for balanced accuracy",
            ),
        ];
        let summary = "Ours: gets the most from a small budget of questions, and falls back if it does harm.";
        let info = describe::method("thrift", "Thrift", summary, None, describe::learning(own));
        MethodInfo { asks: true, tasks: vec![Task::Classification], presets: Vec::new(), ..info }
            .defaults(
                json!({ "params": ["all", "norm"], "lr": [3e-4, 3e-4], "stored_stats": null, "guard": 0.2 }),
            )
            .preset(GREY, None, json!({ "mirror": false }))
            .preset(IMAGENET, Some(64), json!({ "lr": 2e-5, "kernel_rms": 0.0 }))
            .preset(
                VIT,
                Some(16),
                json!({ "params": "norm", "lr": 3e-4, "trust": 0.0, "views": 1, "wary": false }),
            )
            .preset(PERSON, Some(8), json!({}))
    }

    async fn predict(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn<'_>,
    ) -> Result<Prediction> {
        let (mut probabilities, pairs) = match learner.model().modality() {
            Modality::Image => self.look(state, learner, batch).await?,
            Modality::Text => {
                let mended = self.mended(&mut state.respeller, learner, batch, batch.inputs.iter())?;
                (
                    batch.probabilities(learner.infer(mended.as_ref().unwrap_or(batch))?.logits).await?,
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
        let margin = |row: &Vec<f32>| {
            let top = top_classes(row, 2);
            row[top[0]] - row[top[1]]
        };
        let margins: Vec<f32> = probabilities.iter().map(margin).collect();
        let ask = |row: usize| Ask::among_top(self.k, &probabilities[row], row, Reason::Close);
        let rows = state.margins.choose(&margins, self.budget, turn.capacity);
        for (row, pair) in rows.iter().filter_map(|row| Some((*row, pairs.get(*row)?))) {
            state.sight.say.await_answer(batch.place_in_stream(row), pair.clone());
        }
        let asks = rows.into_iter().map(ask).collect();
        Ok(Prediction { probabilities, asks, ..Prediction::default() })
    }

    async fn learn(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        let mut answers: Vec<_> = feedback.answers.iter().collect();
        answers.sort_by_key(|answer| answer.row);
        for answer in answers {
            let target = Target::from(answer);
            state.sight.say.weigh(batch.place_in_stream(answer.row), &target, self.doubt);
            state.answers.keep([Lesson { input: batch.inputs[answer.row].clone(), target }], self.replay);
        }
        // Answers of one class would tilt the model toward it.
        if state.sight.seems_lopsided()
            && state.answers.comes_in_runs(learner.model().classes().len()) == Some(true)
        {
            return Ok(());
        }
        let trains_itself = self.trust > 0.0 && state.sight.is_varied;
        let images = if trains_itself && !feedback.late { batch.len() } else { 0 };
        let rounds = (images as f32 / IMAGES_A_ROUND as f32)
            .max(feedback.answers.len() as f32 / ANSWERS_A_ROUND as f32);
        state.due += self.steps as f32 * rounds.min(1.0);
        while state.due >= 1.0 {
            state.due -= 1.0;
            self.rehearse(state, learner, batch, trains_itself).await?;
        }
        Ok(())
    }

    fn prepare(&self, state: &State, learner: &Learner, input: Input) -> Result<Input> {
        self.mend(&mut state.respeller.clone(), learner, &input)
    }

    fn weights(&self, state: &State, learner: &mut Learner) -> Result<Weights> {
        match learner.model().modality() {
            Modality::Image => state.sight.weights(learner, 0),
            Modality::Text => Ok(learner.weights().clone()),
        }
    }

    fn beyond_weights(&self) -> Option<String> {
        let parts = [
            (self.views > 1, "the mean over several views (which views=1 turns off)"),
            (self.wary, "the frozen model's say (which wary=false turns off)"),
            (self.respell, "respelling (which respell=false turns off)"),
            (self.balances(), "balancing (which balance=never turns off)"),
        ];
        let used: Vec<&str> =
            parts.into_iter().filter_map(|(is_used, part)| is_used.then_some(part)).collect();
        (!used.is_empty()).then(|| used.join(" and "))
    }

    fn balances(&self) -> bool {
        !matches!(self.balance, Balance::Never)
    }

    fn note(&self, _: usize) -> Option<String> {
        let when = match self.balance {
            Balance::Never => return None,
            Balance::Garbled => "On garbled text it",
            Balance::Always => "It",
        };
        Some(format!(
            "{when} favours rare classes, which trades accuracy for balanced accuracy; balance=never does not."
        ))
    }
}

impl Thrift {
    fn mend(&self, respeller: &mut Respeller, learner: &Learner, input: &Input) -> Result<Input> {
        let Input::Text(text) = input else { return Ok(input.clone()) };
        // It reads every text, as `balance` needs its verdict too.
        let mended = respeller.mend(text, learner.model().tokenizer()?.lexicon());
        Ok(if self.respell { Input::Text(mended) } else { input.clone() })
    }

    /// `None` where mending leaves the batch as it is, whose features may be known already.
    fn mended<'a>(
        &self,
        respeller: &mut Respeller,
        learner: &Learner,
        batch: &Batch,
        inputs: impl Iterator<Item = &'a Input>,
    ) -> Result<Option<Batch>> {
        let inputs = inputs.map(|input| self.mend(respeller, learner, input)).collect::<Result<Vec<_>>>()?;
        Ok((inputs != batch.inputs).then(|| batch.with_inputs(inputs)))
    }

    /// One step on a draw from the memories.
    async fn rehearse(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        trains_itself: bool,
    ) -> Result<()> {
        let is_text = learner.model().modality() == Modality::Text;
        let mut random = batch.generator_at(Purpose::Rehearse, state.taken);
        state.taken += 1;
        let mut lessons =
            state.answers.draw(if is_text { TEXT_ANSWERS } else { IMAGE_ANSWERS }, HALF_LIFE, &mut random);
        if trains_itself {
            lessons.extend(state.guesses.draw(GUESSES, f32::INFINITY, &mut random));
        }
        if lessons.is_empty() {
            return Ok(());
        }
        let inputs = lessons.iter().map(|lesson| &lesson.input);
        let pass = if is_text {
            // On a copy, so that a replayed text is not learned from twice.
            let mended = self.mended(&mut state.respeller.clone(), learner, batch, inputs)?;
            learner.track(Feed::Plain(mended.as_ref().unwrap_or(batch)))?
        } else {
            let view = state.taken % self.views;
            let jitter = |picture| views::jittered(&picture, view, self.mirror, &mut random);
            state.sight.track(
                learner,
                &inputs.filter_map(Picture::of).map(jitter).collect::<Vec<_>>(),
                view,
            )?
        };
        let loss = memory::loss(pass.logits(), &lessons, self.trust, self.doubt);
        learner.descend(pass, loss).await?;
        if !is_text {
            learner.tuned()?.pull_back(PULL);
            learner.tuned()?.move_teacher(1.0 - self.lag);
        }
        Ok(())
    }
}

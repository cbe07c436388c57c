mod memory;
mod prior;
mod questions;
mod rehearsal;
mod respell;
mod say;
mod settings;
mod sight;
mod statistics;
mod views;

use driftwise_protocol::{Input, MethodInfo, Modality, Reason};
use serde::{Deserialize, Serialize};

use super::{Method, Prediction, Turn};
use crate::Result;
use crate::feedback::{Ask, Feedback};
use crate::learner::{Batch, Learner};
use crate::model::Weights;
use crate::vector::top_classes;
use memory::{Lesson, Memory, Target};
use prior::{Balance, Prior};
use questions::Margins;
use respell::Respeller;
use sight::Sight;

/// So many images earn `steps`, and are what the running statistics and the guesses cover.
const IMAGES_A_ROUND: usize = 200;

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
        settings::info()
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
        self.rehearse(state, learner, batch, feedback).await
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
}

//! Running the methods that other crates register.

pub(crate) mod contract;

use std::sync::{PoisonError, RwLock};

use driftwise_protocol::{MethodInfo, Range, Reason};
use serde::Deserialize;
use serde_json::json;

use super::{Entry, Method, Prediction, Turn, catalog, describe, entry};
use crate::feedback::{Ask, Feedback};
use crate::learner::{Batch, Learner};
use crate::{Error, Result};
use contract::Step;

static REGISTERED: RwLock<Vec<Entry>> = RwLock::new(Vec::new());

/// Makes a method known to every session of this process, which then finds it by its name.
pub fn register<M: contract::Method>() -> Result<()> {
    let settings = Outside::<M>::info().settings;
    let is_repeated = |name: &&str| settings.iter().filter(|setting| setting.name == *name).count() > 1;
    let taken = M::SETTINGS.iter().map(|setting| setting.name).find(is_repeated);
    if let Some(name) = taken.or(catalog().iter().any(|info| info.name == M::NAME).then_some(M::NAME)) {
        return Err(Error::Usage(format!("the name `{name}` is taken; choose another")));
    }
    REGISTERED.write().unwrap_or_else(PoisonError::into_inner).push(entry::<Outside<M>>());
    Ok(())
}

pub(super) fn registered() -> Vec<Entry> {
    REGISTERED.read().unwrap_or_else(PoisonError::into_inner).clone()
}

#[derive(Deserialize)]
struct Outside<M> {
    steps: usize,
    #[serde(default)]
    k: usize,
    #[serde(flatten)]
    method: M,
}

impl<M: contract::Method> Method for Outside<M> {
    type State = M::State;

    fn info() -> MethodInfo {
        let own = M::SETTINGS.iter().map(|setting| {
            let range = Range::Number { min: *setting.range.start(), max: *setting.range.end() };
            describe::setting(setting.name, range, json!(setting.default), setting.summary)
        });
        let asking = [describe::budget(0.05), describe::listed(json!(5))].into_iter().filter(|_| M::ASKS);
        let settings = describe::learning([describe::steps(json!(1))].into_iter().chain(asking).chain(own));
        MethodInfo { asks: M::ASKS, ..describe::method(M::NAME, M::NAME, M::SUMMARY, None, settings) }
    }

    async fn predict(
        &self,
        state: &mut M::State,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn<'_>,
    ) -> Result<Prediction> {
        let mut prediction = Prediction::of(batch, learner.predict(batch)?).await?;
        let rows = if M::ASKS { self.method.ask(state, &prediction.probabilities) } else { Vec::new() };
        for row in rows {
            let probabilities = prediction.probabilities.get(row).ok_or_else(|| {
                Error::Usage(format!("`{}` asked about row {row} of a batch of {}", M::NAME, batch.len()))
            })?;
            if prediction.asks.len() < turn.capacity && prediction.asks.iter().all(|ask| ask.row != row) {
                prediction.asks.push(Ask::among_top(self.k, probabilities, row, Reason::Chosen));
            }
        }
        Ok(prediction)
    }

    async fn learn(
        &self,
        state: &mut M::State,
        learner: &mut Learner,
        batch: &Batch,
        feedback: &Feedback,
    ) -> Result<()> {
        for _ in 0..self.steps {
            let pass = learner.first_pass(batch)?;
            let step = Step {
                logits: pass.logits(),
                features: pass.outputs.features.clone(),
                answers: feedback.targets(),
                is_late: feedback.late,
            };
            let Some(loss) = self.method.loss(state, &step) else { break };
            learner.descend(pass, loss).await?;
        }
        Ok(())
    }
}

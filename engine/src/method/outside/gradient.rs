//! A method that is one function on plain numbers, so that another language can bring it.

use std::sync::Arc;

use driftwise_protocol::{MethodInfo, SharedSettings};
use serde::Deserialize;

use super::Common;
use crate::compute::{floats, read};
use crate::feedback::Margins;
use crate::method::describe::describe;
use crate::method::erased::{WithState, typed};
use crate::method::registry::Entry;
use crate::method::{Method, PredictStep, Prediction, UpdateStep};
use crate::{Error, Result};

/// Takes a batch's logits, `[decisions, classes]`, and the class that an answer gave each decision, if any did.
/// Returns a loss's gradient with respect to those logits, or `None` for no more steps on this batch.
pub type Gradient = dyn Fn(&[f32], &[Option<usize>]) -> Result<Option<Vec<f32>>> + Send + Sync;

/// Makes a function a method of this process. It takes the place of an earlier function of its name.
pub fn register_gradient(name: &str, gradient: Arc<Gradient>) -> Result<()> {
    let info = Arc::new(MethodInfo { name: name.into(), title: name.into(), ..ByGradient::info() });
    let start = move |settings: &_| {
        Ok(WithState::of(ByGradient { gradient: Some(Arc::clone(&gradient)), ..typed(settings)? }))
    };
    Entry { info, needs_batch_norm: false, start: Arc::new(start), is_replaceable: true }.register()
}

#[derive(Deserialize)]
struct ByGradient {
    #[serde(flatten)]
    common: Common,
    #[serde(skip)]
    gradient: Option<Arc<Gradient>>,
}

impl Method for ByGradient {
    type State = Margins;

    fn info() -> MethodInfo {
        let defaults = |modality| {
            (
                SharedSettings { budget: Some(0.0), ..SharedSettings::learning(modality) },
                Common { steps: 1, k: Some(5) },
            )
        };
        MethodInfo { asks: true, ..describe("", "", "Follows the gradient that a function gives.", defaults) }
    }

    fn reconfigure(&mut self, new: Self) {
        self.common = new.common;
    }

    async fn predict(&self, margins: &mut Margins, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        let mut prediction = Prediction::of(batch, learner.predict(batch)?).await?;
        let k = self.common.k.unwrap_or(1);
        prediction.asks = margins.ask(&prediction.probabilities, k, learner.settings(), context.capacity);
        Ok(prediction)
    }

    async fn update(&self, _: &mut Margins, step: UpdateStep<'_>) -> Result<()> {
        let (UpdateStep { learner, batch, feedback }, Some(gradient)) = (step, &self.gradient) else {
            return Ok(());
        };
        let mut answers = vec![None; batch.len()];
        feedback.targets().into_iter().for_each(|(row, class)| answers[row] = Some(class));
        for _ in 0..self.common.steps {
            let pass = learner.first_pass(batch)?;
            let (logits, [rows, classes]) = (pass.logits(), pass.logits().dims());
            let values = read(logits.clone().without_autodiff().reshape([rows * classes])).await?;
            let Some(slopes) = gradient(&values, &answers)? else { break };
            if slopes.len() != values.len() {
                return Err(Error::Usage(format!(
                    "the gradient must be {rows} × {classes}, as the logits are"
                )));
            }
            // The gradient of this sum with respect to the logits is the slopes.
            let loss = (logits * floats(slopes, [rows, classes], learner.model().device())).sum();
            learner.optimizer_step(pass, loss).await?;
        }
        Ok(())
    }
}

use burn::tensor::Tensor;
use driftwise_protocol::{Case, MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{CLASS_SCALED, Describe, ORIGINAL, describe};
use super::eta::{Eta, KeptMean};
use super::{Method, PredictStep, Prediction, UpdateStep};
use crate::Result;
use crate::learner::{Batch, Buffer, ForwardMode, Learner, loss};

/// ETA's loss plus β·Σ F·(θ − θ₀)², where F says how much each weight matters on clean data.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Eata {
    #[serde(flatten)]
    eta: Eta,
    /// The strength of the hold on important weights (β).
    #[schemars(range(min = 0, max = 1e6))]
    beta: f32,
    /// The clean samples that the Fisher values are measured on.
    #[schemars(range(min = 1, max = 100_000))]
    clean_samples: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    kept_mean: KeptMean,
    /// The Fisher values F, which are measured before the first batch, while θ is θ₀.
    #[serde(skip)]
    fisher: Buffer,
}

impl Method for Eata {
    type State = State;

    fn info() -> MethodInfo {
        let own = |modality| Self { eta: Eta::usual(modality), beta: 1.0, clean_samples: 2000 };
        let summary = "ETA that also holds on to the weights that matter on clean data.";
        let info =
            describe("eata", "EATA", summary, |modality| (SharedSettings::learning(modality), own(modality)));
        Eta::with_presets(MethodInfo { needs_clean_data: true, ..info })
            .preset(Case::IMAGENET, None, json!({ "beta": 2000.0 }))
            .named_preset(ORIGINAL, json!({ "beta": 2000.0 }))
            .named_preset(CLASS_SCALED, json!({ "beta": 1.0 }))
            .preset(Case::PAGE_IMAGES, None, json!({ "clean_samples": 256 }))
            .preset(Case::PAGE_TEXT, None, json!({ "clean_samples": 16 }))
    }

    async fn predict(&self, state: &mut State, step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, context } = step;
        if state.fisher.get().is_none() {
            state.fisher.set(fisher(learner, &(context.clean)(self.clean_samples)?).await?);
        }
        Prediction::of(batch, learner.predict(batch)?).await
    }

    async fn update(&self, state: &mut State, step: UpdateStep<'_>) -> Result<()> {
        let UpdateStep { learner, batch, .. } = step;
        let Some((pass, loss)) = self.eta.loss(&mut state.kept_mean, learner, batch).await? else {
            return Ok(());
        };
        let displacement = learner.trainable()?.displacement(&pass.weights);
        // Tokens that the clean samples lack have no importance.
        let fisher = state.fisher.padded(displacement.clone().without_autodiff().zeros_like());
        let penalty = (displacement.clone() * displacement * fisher).sum() * self.beta;
        learner.optimizer_step(pass, loss + penalty).await.map(drop)
    }

    fn buffers(state: &State) -> Vec<(&'static str, &Buffer)> {
        vec![("fisher", &state.fisher)]
    }

    fn reset(state: &mut State) {
        state.kept_mean.clear();
    }
}

/// Returns the mean over batches of the squared gradient of the pseudo-label loss.
async fn fisher(learner: &mut Learner, batches: &[Batch]) -> Result<Tensor<1>> {
    for batch in batches {
        learner.trainable()?.admit_tokens_of(&batch.inputs)?;
    }
    let mut sum = learner.trainable()?.values().zeros_like();
    for batch in batches {
        let pass = learner.track(ForwardMode::Plain(batch))?;
        let loss = loss::pseudo_label(pass.logits());
        if let Some(gradient) = learner.gradient(pass, loss).await? {
            let vector = learner.vector(&gradient)?;
            sum = sum + vector.clone() * vector;
        }
    }
    Ok(sum / batches.len() as f32)
}

use driftwise_protocol::MethodInfo;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{CLASS_SCALED, Describe, IMAGENET, ORIGINAL, count, setting, up_to};
use super::eta::{Eta, KeptMean};
use super::{Method, Prediction, Turn};
use crate::Result;
use crate::compute::{floats, read};
use crate::feedback::Feedback;
use crate::learner::{Batch, ForwardMode, Learner, loss};

/// ETA's loss plus β·Σ F·(θ − θ₀)², where F says how much each weight matters on clean data.
#[derive(Deserialize)]
pub(super) struct Eata {
    beta: f32,
    clean_samples: usize,
    #[serde(flatten)]
    eta: Eta,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    kept_mean: KeptMean,
    /// F. It is made before the first batch, while θ is θ₀.
    fisher: Vec<f32>,
}

impl Method for Eata {
    type State = State;

    fn info() -> MethodInfo {
        let summary = "ETA that also holds on to the weights that matter on clean data.".into();
        let mut info = MethodInfo {
            name: "eata".into(),
            title: "EATA".into(),
            summary,
            needs_clean_data: true,
            ..Eta::info()
        };
        info.settings.extend([
            setting("beta", up_to(1e6), json!(1.0), "Strength of the hold on important weights (β)"),
            setting(
                "clean_samples",
                count(1, 100_000),
                json!(2000),
                "Clean samples that importance is measured on",
            ),
        ]);
        info.preset(IMAGENET, None, json!({ "beta": 2000.0 }))
            .preset(ORIGINAL, None, json!({ "beta": 2000.0 }))
            .preset(CLASS_SCALED, None, json!({ "beta": 1.0 }))
    }

    async fn predict(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        turn: Turn<'_>,
    ) -> Result<Prediction> {
        if state.fisher.is_empty() {
            state.fisher = fisher(learner, &(turn.clean)(self.clean_samples)?).await?;
        }
        Prediction::of(batch, learner.predict(batch)?).await
    }

    async fn learn(
        &self,
        state: &mut State,
        learner: &mut Learner,
        batch: &Batch,
        _: &Feedback,
    ) -> Result<()> {
        let Some((pass, loss)) = self.eta.loss(&mut state.kept_mean, learner, batch).await? else {
            return Ok(());
        };
        let movement = learner.trainable()?.movement(&pass.weights);
        // Words that the clean samples lack have no importance.
        state.fisher.resize(movement.dims()[0], 0.0);
        let fisher = floats(state.fisher.clone(), [state.fisher.len()], learner.model().device());
        let penalty = (movement.clone() * movement * fisher).sum() * self.beta;
        learner.descend(pass, loss + penalty).await.map(drop)
    }

    fn reset(state: &mut State) {
        state.kept_mean.clear();
    }
}

/// The mean over batches of the squared gradient of the pseudo-label loss.
async fn fisher(learner: &mut Learner, batches: &[Batch]) -> Result<Vec<f32>> {
    for batch in batches {
        learner.trainable()?.admit_words_of(&batch.inputs)?;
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
    read(sum / batches.len() as f32).await
}

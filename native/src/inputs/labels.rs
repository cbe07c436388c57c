//! Tries the frozen model on some labels, before anything learns from them.

use anyhow::{Context, Result};
use driftwise_data::{OrderCheck, Sample};
use driftwise_engine::{Config, Model};

use super::Inputs;
use crate::store::{DATA, origin_of};

/// The most classes and the samples of a first look, and of the second that bears it out and names every class.
const LOOKS: [(usize, usize); 2] = [(12, 72), (250, 192)];
const BATCH: usize = 8;

impl Inputs {
    /// Refuses labels that are in another order than the model's classes.
    pub async fn check_labels(&self, config: &Config) -> Result<()> {
        let name = config.data.as_deref().unwrap_or_default();
        let is_known_pair = self.model_name == self.usual_model && origin_of(name, DATA).is_some();
        if is_known_pair || self.data.classes().len() != self.model.classes().len() {
            return Ok(());
        }
        let mut verdict = Ok(());
        for (classes, samples) in LOOKS {
            let mut check = OrderCheck::default();
            for rows in self.data.rows_by_class(classes, samples).chunks(BATCH) {
                // A damaged image is reported when its turn comes.
                let samples: Vec<Sample> = rows.iter().flat_map(|row| self.data.sample(*row)).collect();
                predict_into(&mut check, &self.model, &samples).await.with_context(|| self.misfit.clone())?;
                if check.is_cleared() {
                    return Ok(());
                }
            }
            verdict = check.verdict(&self.data);
            if verdict.is_ok() {
                break;
            }
        }
        verdict.with_context(|| name.to_owned())
    }
}

pub async fn predict_into(check: &mut OrderCheck, model: &Model, samples: &[Sample]) -> Result<()> {
    let labelled = || samples.iter().filter_map(|sample| Some((&sample.input, sample.label.as_ref()?)));
    let inputs: Vec<_> = labelled().map(|(input, _)| input.clone()).collect();
    if !inputs.is_empty() {
        let logits = model.logits(&inputs).await?;
        let mut rest = logits.as_slice();
        for (input, label) in labelled() {
            check.record(label, rest.split_off(..input.decisions()).unwrap_or_default());
        }
    }
    Ok(())
}

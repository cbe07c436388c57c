use burn::tensor::Tensor;
use driftwise_data::picture::Picture;
use driftwise_data::random::Purpose;
use driftwise_protocol::{Case, MethodInfo, SharedSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::describe::{Describe, describe};
use super::{Method, PredictStep, Prediction, Traits, memo};
use crate::Result;
use crate::learner::augmix::with_views;
use crate::learner::{Batch, ForwardMode};

/// Test-time augmentation. It predicts each image alone, from the mean logits of the image and its AugMix views.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Augment {
    /// The AugMix views of each image.
    #[schemars(range(min = 1, max = 256))]
    pub views: usize,
    /// The share of BatchNorm's stored statistics beside those of one image and its views.
    #[schemars(range(min = 0, max = 1))]
    stored_share: f32,
}

impl Method for Augment {
    type State = ();

    fn info() -> MethodInfo {
        let shared = SharedSettings { guard: Some(0.0), ..Default::default() };
        let summary = "Averages over augmented copies of each image, and learns nothing.";
        describe("augment", "Augment", summary, |_| (shared, Self::USUAL))
            .paper(memo::PAPER)
            .preset(Case::PAGE_IMAGES, None, json!({ "views": 4 }))
            .images_only()
    }

    fn traits(&self, _: usize) -> Traits {
        let beyond_weights = Some("the mean over augmented views".into());
        Traits { beyond_weights, forward_passes: self.views as f64, ..Traits::default() }
    }

    async fn predict(&self, _: &mut (), step: PredictStep<'_>) -> Result<Prediction> {
        let PredictStep { learner, batch, .. } = step;
        let (source, mut logits) = (learner.model().source.clone(), Vec::new());
        for views in self.views_of(batch) {
            logits.push(learner.run(&source, self.mode(&views))?.logits.mean_dim(0));
        }
        Prediction::of(batch, Tensor::cat(logits, 0)).await
    }
}

impl Augment {
    pub const USUAL: Self = Self { views: 32, stored_share: 0.9 };

    /// Yields each image with its views, which do not depend on the size of the batch.
    pub fn views_of(&self, batch: &Batch) -> impl Iterator<Item = Vec<Picture>> {
        batch.inputs.iter().filter_map(Picture::of).enumerate().map(|(row, picture)| {
            with_views(
                picture,
                self.views,
                &mut batch.generator_at(Purpose::Augment, batch.place_in_stream(row)),
            )
        })
    }

    pub fn mode<'a>(&self, views: &'a [Picture]) -> ForwardMode<'a> {
        ForwardMode::Blended(views, self.stored_share, usize::MAX)
    }
}

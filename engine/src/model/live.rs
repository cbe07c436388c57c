//! The placeholder dataset for a host that supplies samples batch by batch, as a service or a pipe does.

use driftwise_data::{Dataset, Label, Sample};
use driftwise_protocol::{Image, Input, Task};

use super::Model;
use crate::{Error, Result};

impl Model {
    /// Returns a dataset with one blank sample of the kind that the model reads.
    #[doc(hidden)]
    pub fn live_data(&self, has_labels: bool) -> Result<Dataset> {
        if self.task() != Task::Classification {
            return Err(Error::Usage(format!(
                "the model is for {}, and only a classifier takes requests or standard input; give `run` a file",
                self.task().noun()
            )));
        }
        let input = self.image_preprocessing().map_or(Input::Text(String::new()), |preprocessing| {
            let (side, channels) = (preprocessing.side, preprocessing.channels);
            let pixels = vec![0; side * side * channels];
            Input::Image(Image { width: side, height: side, channels, pixels })
        });
        let blank = Sample { input, label: has_labels.then(|| Label::of(0)) };
        Dataset::of_arrivals(blank, self.classes().to_vec())
    }
}

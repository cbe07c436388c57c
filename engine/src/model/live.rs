//! The kind of data that a model reads, for a host that brings it batch by batch, as a service or a pipe does.

use driftwise_data::{Dataset, Label, Sample};
use driftwise_protocol::{Image, Input, Task};

use super::Model;
use crate::{Error, Result};

impl Model {
    /// It holds one blank sample, which says what kind the real ones are.
    #[doc(hidden)]
    pub fn live_data(&self, has_labels: bool) -> Result<Dataset> {
        if self.task() != Task::Classification {
            return Err(Error::Usage(format!(
                "the model is for {}, and only a classifier takes requests or standard input; give `run` a file",
                self.task().noun()
            )));
        }
        let input = self.image_preprocessing().map_or(Input::Text(String::new()), |image_preprocessing| {
            let (side, channels) = (image_preprocessing.side, image_preprocessing.channels);
            Input::Image(Image {
                width: side,
                height: side,
                channels,
                pixels: vec![0; side * side * channels],
            })
        });
        let blank = Sample { input, label: has_labels.then(|| Label::of(0)) };
        Dataset::of_arrivals(blank, self.classes().to_vec())
    }
}

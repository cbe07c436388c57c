//! The kind of data that a model reads, for a host that brings it batch by batch, as a service or a pipe does.

use driftwise_protocol::{Image, Input, Task};

use super::Model;
use crate::data::{Dataset, Label, Sample};
use crate::{Error, Result};

impl Dataset {
    /// It holds one blank sample, which says what kind the real ones are.
    #[doc(hidden)]
    pub fn live(model: &Model, has_labels: bool) -> Result<Self> {
        if model.task() != Task::Classification {
            return Err(Error::Usage(format!(
                "the model is for {}, and only a classifier takes requests or standard input; give `run` a file",
                model.task().noun()
            )));
        }
        let input = model.framing().map_or(Input::Text(String::new()), |framing| {
            let (side, channels) = (framing.side, framing.channels);
            Input::Image(Image {
                width: side,
                height: side,
                channels,
                pixels: vec![0; side * side * channels],
            })
        });
        let blank = Sample { input, label: has_labels.then(|| Label::of(0)) };
        Self::of_arrivals(blank, model.classes().to_vec())
    }
}

//! Clean samples, for methods that first measure the model on some.

use driftwise_data::Dataset;
use driftwise_data::random::{Purpose, generator};
use driftwise_protocol::{Config, Order};
use rand::seq::SliceRandom;

use super::{AdaptedModel, Adapter};
use crate::learner::Batch;
use crate::{Error, Result};

impl Adapter {
    /// Gives it data like the model's training data, which EATA needs. The labels are not read.
    pub fn with_clean_data(mut self, data: Dataset) -> Result<Self> {
        self.clean = Some(data);
        self.check_clean_data(&self.adapted)?;
        Ok(self)
    }

    pub(crate) fn check_clean_data(&self, adapted: &AdaptedModel) -> Result<()> {
        let refuse = |why: &str| {
            Err(Error::Usage(format!(
                "`{}` needs clean samples{why}; name some with --clean-data",
                adapted.info.name
            )))
        };
        match self.clean.as_ref().filter(|clean| !clean.is_live()) {
            _ if !adapted.info.needs_clean_data => Ok(()),
            None => refuse(""),
            Some(clean) if clean.is_corrupted() => refuse(", and this data comes corrupted"),
            Some(clean) => self.model().network.check(&clean.sample(0)?.input),
        }
    }
}

/// Returns up to `count` inputs in batches. Their labels stay behind, as the stream's do.
pub(super) fn clean_batches(data: Option<&Dataset>, config: &Config, count: usize) -> Result<Vec<Batch>> {
    let data = data.ok_or_else(|| {
        Error::Usage("this method needs clean samples; give some to `with_clean_data`".into())
    })?;
    let mut rows: Vec<usize> = (0..data.count()).collect();
    if config.order != Order::File {
        rows.shuffle(&mut generator(config.seed, Purpose::Clean, 0));
    }
    rows.truncate(count);
    let batch = |rows: &[usize]| {
        let inputs = rows.iter().map(|row| Ok(data.sample(*row)?.input)).collect::<Result<_>>()?;
        Ok(Batch::new(inputs, 0, config.seed))
    };
    rows.chunks(config.batch.unwrap_or(1)).map(batch).collect()
}

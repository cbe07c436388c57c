//! Clean samples, for methods that first measure the model on some.

use driftwise_data::Dataset;
use driftwise_data::random::{Purpose, generator};
use driftwise_protocol::{Config, Order};
use rand::seq::SliceRandom;

use super::{Lane, Session};
use crate::learner::Batch;
use crate::{Error, Result};

impl Session {
    pub(super) fn check_clean_data(&self, lane: &Lane) -> Result<()> {
        let data = self.stream.data();
        let clean = data.clean().unwrap_or(data);
        if !lane.needs_clean_data {
            Ok(())
        } else if clean.is_live() {
            Err(Error::Usage(format!(
                "`{}` needs clean samples; name some with --clean-data",
                lane.choice.name
            )))
        } else if clean.is_corrupted() {
            Err(Error::Usage(format!(
                "`{}` needs clean samples, and this data comes corrupted; name some with --clean-data",
                lane.choice.name
            )))
        } else {
            self.model.network.check(&clean.sample(0)?.input)
        }
    }
}

/// Their labels stay behind, as the stream's do.
pub(super) fn clean_batches(data: &Dataset, config: &Config, count: usize) -> Result<Vec<Batch>> {
    let data = data.clean().unwrap_or(data);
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

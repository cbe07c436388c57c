//! Reads a random sample of a data set's distinct inputs, a batch at a time.

use std::collections::HashSet;

use anyhow::Result;
use driftwise_data::random::{Purpose, generator};
use driftwise_engine::{Dataset, Input, digest_of};
use rand::seq::index;

use crate::interrupt;
use crate::progress::Progress;

const BATCH: usize = 16;
/// It looks through so many times the rows that it wants, in case most of them are repeats.
const SEARCHED: usize = 20;

pub struct Distinct<'a> {
    data: &'a Dataset,
    rows: index::IndexVecIntoIter,
    left: usize,
    progress: Progress,
    /// The digests of the inputs that it does not give, or not again.
    pub seen: HashSet<u64>,
    /// How many rows it passed over for that, or for being blank.
    pub passed: usize,
    pub skips_labelled: bool,
    pub skips_unreadable: bool,
}

impl<'a> Distinct<'a> {
    pub fn new(data: &'a Dataset, most: usize, seed: u64) -> Self {
        let searched = data.count().min(most.saturating_mul(SEARCHED));
        let rows = index::sample(&mut generator(seed, Purpose::Draw, 0), data.count(), searched).into_iter();
        let progress = Progress::of_items(most.min(searched));
        Self {
            data,
            rows,
            left: most,
            progress,
            seen: HashSet::new(),
            passed: 0,
            skips_labelled: false,
            skips_unreadable: false,
        }
    }

    /// Returns the next rows with their inputs, until the sample is whole.
    pub fn next_batch(&mut self) -> Result<Option<(Vec<usize>, Vec<Input>)>> {
        interrupt::check()?;
        let mut batch = Vec::new();
        while batch.len() < BATCH.min(self.left)
            && let Some(row) = self.rows.next()
        {
            let sample = match self.data.sample(row) {
                Ok(sample) if self.skips_labelled && sample.label.is_some() => continue,
                Err(_) if self.skips_unreadable => continue,
                sample => sample?,
            };
            let is_blank = sample.input.text().is_some_and(|text| text.trim().is_empty());
            if !is_blank && self.seen.insert(digest_of(&sample.input)) {
                batch.push((row, sample.input));
            } else {
                self.passed += 1;
            }
        }
        self.left -= batch.len();
        self.progress.advance(batch.len(), "reading");
        Ok((!batch.is_empty()).then(|| batch.into_iter().unzip()))
    }
}

//! The stream, which yields batches of shifted samples in the order of a plan.

mod plan;
mod runs;

use std::collections::BTreeSet;

use driftwise_protocol::{Config, Input};
use serde::{Deserialize, Serialize};

use super::domain::Domain;
use super::{Dataset, Label, Sample};
use crate::shift::{RoundTrips, Shift};
use crate::{Error, Result};
use plan::Plan;

/// The nominal domain size of an endless stream, used when a warm-up is given as a share.
pub const LIVE_DOMAIN_SIZE: usize = 1000;

/// A stream's position, as a snapshot stores it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    position: usize,
    /// The index of the current leg in the plan.
    leg: usize,
    /// The number of samples drawn from the current leg.
    offset: usize,
    /// The number of samples that the earlier legs drew.
    drawn: usize,
    /// For each row, whether it has been in the stream.
    #[serde(with = "serde_bytes")]
    seen: Vec<u8>,
    repeated: usize,
}

impl Cursor {
    pub fn position(&self) -> usize {
        self.position
    }
}

pub struct Item {
    /// The sample's index in its part of the data.
    pub row: usize,
    pub input: Input,
    /// The input before a generated shift.
    pub clean: Option<Input>,
    pub label: Option<Label>,
}

/// One batch of the stream. It never spans two domains.
pub struct Drawn {
    pub domain: String,
    pub begins_domain: bool,
    pub ends_domain: bool,
    pub domain_size: usize,
    pub position: usize,
    pub items: Vec<Item>,
}

pub struct Stream {
    plan: Plan,
    cursor: Cursor,
    /// The current leg's samples as (domain, row). It is empty until they are needed.
    rows: Vec<(usize, usize)>,
    /// The next batch's items, if they were made ahead, with the batch size that they are for.
    prepared: Option<(usize, Vec<Item>)>,
}

impl Stream {
    pub fn new(data: Dataset, config: &Config) -> Result<Self> {
        let cursor = Cursor { seen: vec![0; data.count()], ..Cursor::default() };
        Ok(Self { plan: Plan::new(data, config)?, cursor, rows: Vec::new(), prepared: None })
    }

    pub fn data(&self) -> &Dataset {
        &self.plan.data
    }

    pub fn limit(&self) -> usize {
        self.plan.limit
    }

    /// Returns the shifts, with `all` and the severities expanded.
    pub fn shifts(&self) -> Vec<String> {
        self.plan.shifts.clone()
    }

    /// Returns the names of the parts that are streamed.
    pub fn parts(&self) -> Vec<String> {
        self.plan.parts.iter().filter_map(|part| part.name.clone()).collect()
    }

    /// Returns the caveats about the samples and the shifts.
    pub fn notes(&self) -> Vec<String> {
        let (limit, count) = (self.limit(), self.plan.largest_part());
        let up_to = if self.plan.parts.len() > 1 { "up to " } else { "" };
        let subset =
            (limit < count).then(|| format!("Each domain is a subset: {limit} of {up_to}{count} samples."));
        let shifts = || self.plan.domains().filter_map(|domain| domain.shift.as_ref());
        let generated = shifts()
            .next()
            .map(|_| "The shifts are generated here; they are not a published benchmark's files.");
        let stand_ins: BTreeSet<&str> = shifts().filter_map(Shift::note).collect();
        generated.into_iter().chain(stand_ins).map(str::to_owned).chain(subset).collect()
    }

    pub fn position(&self) -> usize {
        self.cursor.position
    }

    pub fn remaining(&self) -> usize {
        let planned = self.plan.samples_from(self.cursor.leg).saturating_sub(self.cursor.offset);
        if self.data().is_live { 0 } else { planned }
    }

    pub fn at_start_of_domain(&self) -> bool {
        self.cursor.offset == 0
    }

    pub fn repeated_share(&self) -> f64 {
        self.cursor.repeated as f64 / self.cursor.position.max(1) as f64
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub fn seek(&mut self, cursor: Cursor) -> Result<()> {
        if cursor.seen.len() != self.data().count() || cursor.offset >= self.plan.leg_size(cursor.leg) {
            return Err(Error::Snapshot("the snapshot's position does not fit this data".into()));
        }
        (self.cursor, self.prepared) = (cursor, None);
        self.rows.clear();
        Ok(())
    }

    /// Ends the current leg, and starts the plan again with other shifts.
    pub fn set_shifts(&mut self, shifts: &[String]) -> Result<()> {
        self.plan.set_shifts(shifts)?;
        self.end_leg();
        self.cursor.leg = 0;
        Ok(())
    }

    /// Returns the sentences that `back_translation` may need in the rest of the stream.
    pub fn sentences_to_translate(&self) -> Result<BTreeSet<String>> {
        let translates = |domain: &Domain| domain.shift.as_ref().is_some_and(Shift::translates);
        let (mut rows, mut drawn) = (BTreeSet::new(), self.cursor.drawn);
        let first = if self.plan.is_mixed() { 0 } else { self.cursor.leg };
        for leg in (first..self.plan.distinct_legs()).take_while(|_| self.plan.domains().any(translates)) {
            let (round, samples) = (self.plan.round(leg), self.plan.draw(leg, drawn));
            drawn += samples.len();
            rows.extend(
                samples.into_iter().filter(|(domain, _)| translates(round[*domain])).map(|(_, row)| row),
            );
        }
        let mut sentences = BTreeSet::new();
        for row in rows {
            let input = self.data().rows.input(row)?;
            sentences.extend(input.text().into_iter().flat_map(RoundTrips::sentences).map(str::to_owned));
        }
        Ok(sentences)
    }

    pub fn next(&mut self, batch: usize) -> Result<Option<Drawn>> {
        if self.remaining() == 0 {
            return Ok(None);
        }
        let items = match self.prepared.take() {
            Some((size, items)) if size == batch => items,
            _ => self.items(batch)?,
        };
        let Cursor { position, leg, offset, .. } = self.cursor;
        let end = offset + items.len();
        for (_, row) in &self.rows[offset..end] {
            self.cursor.repeated += usize::from(std::mem::replace(&mut self.cursor.seen[*row], 1));
        }
        let drawn = Drawn {
            domain: self.plan.leg_name(leg),
            begins_domain: offset == 0,
            ends_domain: end == self.rows.len(),
            domain_size: self.rows.len(),
            position,
            items,
        };
        self.cursor.position += end - offset;
        self.cursor.offset = end;
        if drawn.ends_domain {
            self.end_leg();
        }
        Ok(Some(drawn))
    }

    /// Makes the next batch ahead of its call, and changes nothing else. An error waits for that call.
    pub fn prepare(&mut self, batch: usize) {
        if self.prepared.is_none() && self.remaining() > 0 {
            self.prepared = self.items(batch).ok().map(|items| (batch, items));
        }
    }

    fn items(&mut self, batch: usize) -> Result<Vec<Item>> {
        let Cursor { position, leg, offset, drawn, .. } = self.cursor;
        if self.rows.is_empty() {
            self.rows = self.plan.draw(leg, drawn);
        }
        let (end, round) = (offset.saturating_add(batch).min(self.rows.len()), self.plan.round(leg));
        (offset..end).map(|place| self.item(&round, place, position + place - offset)).collect()
    }

    /// Makes a batch from a live stream's samples, applying its one shift.
    pub fn admit(&mut self, samples: Vec<Sample>) -> Result<Drawn> {
        let (position, domain) = (self.cursor.position, self.plan.round(0)[0]);
        let item = |(Sample { input, label }, row): (Sample, usize)| {
            let (input, clean) = self.shifted(domain, input, row)?;
            Ok(Item { row, input, clean, label })
        };
        let items = samples.into_iter().zip(position..).map(item).collect::<Result<Vec<_>>>()?;
        let (domain, domain_size) = (domain.name.clone(), LIVE_DOMAIN_SIZE);
        self.cursor.position += items.len();
        Ok(Drawn { domain, begins_domain: position == 0, ends_domain: false, domain_size, position, items })
    }

    fn end_leg(&mut self) {
        self.cursor.drawn += std::mem::take(&mut self.cursor.offset);
        (self.cursor.leg, self.prepared) = (self.cursor.leg + 1, None);
        self.rows.clear();
    }

    fn item(&self, round: &[&Domain], place: usize, position: usize) -> Result<Item> {
        let (domain, row) = self.rows[place];
        let Domain { rows, part, .. } = round[domain];
        let key = if self.plan.is_mixed() { place } else { position };
        let (input, clean) = self.shifted(round[domain], rows.input(row)?, key)?;
        Ok(Item { row: rows.index(row) - part.rows.start, input, clean, label: rows.label(row) })
    }

    /// Returns the input under the domain's shift, and the clean input if there is a shift.
    fn shifted(&self, domain: &Domain, stored: Input, key: usize) -> Result<(Input, Option<Input>)> {
        let Some(shift) = &domain.shift else { return Ok((stored, None)) };
        Ok((shift.apply(&stored, self.plan.config.seed, key)?, Some(stored)))
    }
}

#[cfg(test)]
mod tests;

//! The stream: which rows come in which order, under which shift.

use driftwise_protocol::{Config, Input, Order, Scenario};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::domain::{Domain, Phase, phases};
use super::{Dataset, Label};
use crate::random::{Purpose, generator};
use crate::{Error, Result};

/// Where a stream stands. A leg is one pass over one domain, or one round of a mixed stream.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cursor {
    position: usize,
    /// The leg's place in the plan of domains and rounds.
    leg: usize,
    /// How far into the leg.
    offset: usize,
    /// How many samples the earlier legs drew.
    drawn: usize,
    /// For each row, whether it has been in the stream.
    #[serde(with = "serde_bytes")]
    seen: Vec<u8>,
    repeated: usize,
}

pub(crate) struct Item {
    pub row: usize,
    pub input: Input,
    /// The input before a generated shift.
    pub clean: Option<Input>,
    pub label: Option<Label>,
}

/// One batch's worth of the stream. It never spans two domains.
pub(crate) struct Drawn {
    pub domain: String,
    pub begins_domain: bool,
    pub domain_size: usize,
    pub position: usize,
    pub items: Vec<Item>,
}

pub(crate) struct Stream {
    data: Dataset,
    phases: Vec<Phase>,
    scenario: Scenario,
    shuffles_domains: bool,
    order: Order,
    rounds: usize,
    limit: usize,
    seed: u64,
    cursor: Cursor,
    /// The current leg's samples as (domain, row), or nothing until they are needed.
    rows: Vec<(usize, usize)>,
}

impl Stream {
    pub fn new(data: Dataset, config: &Config) -> Result<Self> {
        if !config.domains.is_empty() {
            return Err(Error::Usage(
                "this data comes in one part, so leave the domains out; each shift makes a domain".into(),
            ));
        }
        let phases = phases(&data, &config.shifts, config.scenario)?;
        // Left alone, a mixed stream of generated shifts shows each sample once.
        let shares =
            if config.scenario == Scenario::Mixed && !data.is_corrupted() { phases.len() } else { 1 };
        Ok(Self {
            phases,
            shuffles_domains: config.shuffle_domains,
            scenario: config.scenario,
            order: config.order,
            rounds: config.rounds,
            limit: config.limit.unwrap_or(data.count().div_ceil(shares)).min(data.count()),
            seed: config.seed,
            cursor: Cursor { seen: vec![0; data.count()], ..Cursor::default() },
            rows: Vec::new(),
            data,
        })
    }

    pub fn data(&self) -> &Dataset {
        &self.data
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The shifts with `all` and the severities written out.
    pub fn shifts(&self) -> Vec<String> {
        self.phases.iter().map(|phase| phase.spec.clone()).collect()
    }

    /// What a reader must know about the shifts.
    pub fn notes(&self) -> Vec<&'static str> {
        let shifts = || self.domains().filter_map(|domain| domain.shift.as_ref());
        let generated = shifts()
            .next()
            .map(|_| "The shifts are generated here; they are not a published benchmark's files.");
        generated.into_iter().chain(shifts().find_map(|shift| shift.note())).collect()
    }

    pub fn position(&self) -> usize {
        self.cursor.position
    }

    pub fn remaining(&self) -> usize {
        self.legs()
            .saturating_sub(self.cursor.leg)
            .saturating_mul(self.leg_size())
            .saturating_sub(self.cursor.offset)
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
        if cursor.seen.len() != self.data.count() || cursor.offset >= self.leg_size() {
            return Err(Error::Snapshot("the snapshot's position does not fit this data".into()));
        }
        self.cursor = cursor;
        self.rows.clear();
        Ok(())
    }

    /// Ends the current leg, and starts the plan again with other shifts.
    pub fn set_shifts(&mut self, shifts: &[String]) -> Result<()> {
        self.phases = phases(&self.data, shifts, self.scenario)?;
        self.end_leg();
        self.cursor.leg = 0;
        Ok(())
    }

    pub fn next(&mut self, batch: usize) -> Result<Option<Drawn>> {
        if self.remaining() == 0 {
            return Ok(None);
        }
        if self.rows.is_empty() {
            self.rows = self.draw_rows();
        }
        let Cursor { position, offset, .. } = self.cursor;
        let end = offset.saturating_add(batch).min(self.rows.len());
        let round = self.round();
        let items = (offset..end)
            .map(|place| self.item(&round, place, position + place - offset))
            .collect::<Result<Vec<_>>>()?;
        for item in &items {
            self.cursor.repeated += usize::from(std::mem::replace(&mut self.cursor.seen[item.row], 1));
        }
        let drawn = Drawn {
            domain: self.leg_name(),
            begins_domain: offset == 0,
            domain_size: self.rows.len(),
            position,
            items,
        };
        self.cursor.position += end - offset;
        self.cursor.offset = end;
        if end == self.rows.len() {
            self.end_leg();
        }
        Ok(Some(drawn))
    }

    fn is_mixed(&self) -> bool {
        self.scenario == Scenario::Mixed
    }

    fn legs_a_round(&self) -> usize {
        if self.is_mixed() { 1 } else { self.domains().count() }
    }

    fn legs(&self) -> usize {
        self.rounds.saturating_mul(self.legs_a_round())
    }

    fn leg_size(&self) -> usize {
        let (count, domains) = (self.data.count(), self.phases.len());
        match self.is_mixed() {
            false => self.limit,
            true if self.limit == count.div_ceil(domains) && !self.data.is_corrupted() => count,
            true => self.limit * domains,
        }
    }

    fn domains(&self) -> impl Iterator<Item = &Domain> {
        self.phases.iter().flat_map(|phase| &phase.domains)
    }

    /// The domains in the current round's order.
    fn round(&self) -> Vec<&Domain> {
        let mut phases: Vec<&Phase> = self.phases.iter().collect();
        if self.shuffles_domains && !self.is_mixed() {
            phases.shuffle(&mut generator(
                self.seed,
                Purpose::Domains,
                self.cursor.leg / self.legs_a_round(),
            ));
        }
        phases.into_iter().flat_map(|phase| &phase.domains).collect()
    }

    fn leg_name(&self) -> String {
        let (round, domain) = (self.cursor.leg / self.legs_a_round(), self.cursor.leg % self.legs_a_round());
        let name = if self.is_mixed() { "mixed" } else { &self.round()[domain].name };
        if self.rounds > 1 { format!("{name} (round {})", round + 1) } else { name.to_owned() }
    }

    fn end_leg(&mut self) {
        self.cursor.drawn += std::mem::take(&mut self.cursor.offset);
        self.cursor.leg += 1;
        self.rows.clear();
    }

    /// Each leg takes the next rows of one deal, so that no image returns while the data lasts.
    /// Stored corruptions and mixed rounds repeat their rows by definition.
    fn draw_rows(&self) -> Vec<(usize, usize)> {
        let mut deal: Vec<usize> = (0..self.data.count()).collect();
        if self.order != Order::File {
            deal.shuffle(&mut generator(self.seed, Purpose::Draw, 0));
        }
        let (drawn, in_turn, mixed) = match self.is_mixed() {
            true => (0, 0, self.phases.len()),
            false => (self.cursor.drawn, self.cursor.leg % self.legs_a_round(), 1),
        };
        let places = 0..self.leg_size();
        let mut domains: Vec<usize> = places.clone().map(|place| in_turn + place % mixed).collect();
        let mut rows: Vec<(usize, usize)> = if self.data.is_corrupted() {
            domains.into_iter().zip(places.map(|place| deal[place / mixed])).collect()
        } else {
            domains.shuffle(&mut generator(self.seed, Purpose::Mix, 0));
            domains.into_iter().zip(places.map(|place| deal[(drawn + place) % deal.len()])).collect()
        };
        if self.order != Order::File {
            rows.shuffle(&mut generator(self.seed, Purpose::Order, drawn));
        }
        if self.order == Order::ByClass {
            rows.sort_by_key(|(_, row)| self.data.rows.label(*row).map(|label| label.class));
        }
        rows
    }

    fn item(&self, round: &[&Domain], place: usize, position: usize) -> Result<Item> {
        let (domain, row) = self.rows[place];
        let Domain { rows, shift, .. } = round[domain];
        let stored = rows.input(row)?;
        let key = if self.is_mixed() { place } else { position };
        let (input, clean) = match shift {
            Some(shift) => (shift.apply(&stored, self.seed, key)?, Some(stored)),
            None => (stored, None),
        };
        Ok(Item { row, input, clean, label: rows.label(row) })
    }
}

#[cfg(test)]
mod tests;

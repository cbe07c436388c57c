//! The stream: which rows come in which order, under which shift.

use std::rc::Rc;

use driftwise_protocol::{Config, Input, Order, Scenario};
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use super::{Dataset, Label, Rows};
use crate::random::{Purpose, generator};
use crate::shift::Shift;
use crate::{Error, Result};

struct Domain {
    name: String,
    rows: Rc<dyn Rows>,
    shift: Option<Shift>,
}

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
    domains: Vec<Domain>,
    scenario: Scenario,
    order: Order,
    rounds: usize,
    limit: usize,
    seed: u64,
    cursor: Cursor,
    /// The current leg's rows, or nothing until they are needed.
    rows: Vec<usize>,
}

impl Stream {
    pub fn new(data: Dataset, config: &Config) -> Result<Self> {
        if !config.domains.is_empty() {
            return Err(Error::Usage(
                "this data comes in one part, so leave the domains out; each shift makes a domain".into(),
            ));
        }
        Ok(Self {
            domains: domains(&data, &config.shifts)?,
            scenario: config.scenario,
            order: config.order,
            rounds: config.rounds,
            limit: config.limit.unwrap_or(usize::MAX).min(data.count()),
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
        self.domains.iter().map(|domain| domain.name.clone()).collect()
    }

    pub fn generates_shifts(&self) -> bool {
        self.domains.iter().any(|domain| domain.shift.is_some())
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
        self.domains = domains(&self.data, shifts)?;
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
        let items = (offset..end)
            .map(|place| self.item(place, position + place - offset))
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
        if self.is_mixed() { 1 } else { self.domains.len() }
    }

    fn legs(&self) -> usize {
        self.rounds.saturating_mul(self.legs_a_round())
    }

    fn leg_size(&self) -> usize {
        if self.is_mixed() { (self.limit * self.domains.len()).min(self.data.count()) } else { self.limit }
    }

    fn leg_name(&self) -> String {
        let (round, domain) = (self.cursor.leg / self.legs_a_round(), self.cursor.leg % self.legs_a_round());
        let name = if self.is_mixed() { "mixed" } else { &self.domains[domain].name };
        if self.rounds > 1 { format!("{name} (round {})", round + 1) } else { name.to_owned() }
    }

    fn end_leg(&mut self) {
        self.cursor.drawn += std::mem::take(&mut self.cursor.offset);
        self.cursor.leg += 1;
        self.rows.clear();
    }

    /// Each leg takes the next rows of one deal, so that no image returns while the data lasts.
    /// Stored corruptions and mixed rounds repeat their rows by definition.
    fn draw_rows(&self) -> Vec<usize> {
        let mut deal: Vec<usize> = (0..self.data.count()).collect();
        if self.order != Order::File {
            deal.shuffle(&mut generator(self.seed, Purpose::Draw, 0));
        }
        let drawn = if self.is_mixed() { 0 } else { self.cursor.drawn };
        let skip = if self.data.corrupted.is_some() { 0 } else { drawn % deal.len() };
        let mut rows: Vec<usize> = deal.iter().cycle().skip(skip).take(self.leg_size()).copied().collect();
        match self.order {
            Order::File => {}
            Order::ByClass => rows.sort_by_key(|row| self.data.rows.label(*row).map(|label| label.class)),
            _ => rows.shuffle(&mut generator(self.seed, Purpose::Order, drawn)),
        }
        rows
    }

    fn item(&self, place: usize, position: usize) -> Result<Item> {
        let in_turn = &self.domains[self.cursor.leg % self.domains.len()];
        let (domain, key) = if self.is_mixed() {
            (self.domains.choose(&mut generator(self.seed, Purpose::Mix, place)).unwrap_or(in_turn), place)
        } else {
            (in_turn, position)
        };
        let row = self.rows[place];
        let stored = domain.rows.input(row)?;
        let (input, clean) = match domain.shift {
            Some(shift) => (shift.apply(&stored, self.seed, key)?, Some(stored)),
            None => (stored, None),
        };
        Ok(Item { row, input, clean, label: domain.rows.label(row) })
    }
}

/// With no shifts, clean data is streamed clean, and corrupted data gives all its standard files.
fn domains(data: &Dataset, specs: &[String]) -> Result<Vec<Domain>> {
    let default = [if data.corrupted.is_some() { "all" } else { "clean" }.to_owned()];
    let mut domains = Vec::new();
    for spec in if specs.is_empty() { &default } else { specs } {
        match &data.corrupted {
            Some(folder) => domains.extend(folder.select(spec)?.into_iter().map(|(name, rows)| Domain {
                name,
                rows,
                shift: None,
            })),
            None => domains.extend(Shift::parse(spec, data.modality)?.into_iter().map(|shift| Domain {
                name: shift.map_or_else(|| "clean".to_owned(), |shift| shift.to_string()),
                rows: Rc::clone(&data.rows),
                shift,
            })),
        }
    }
    Ok(domains)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::data::Sample;

    /// Ten texts, under three shifts, four samples each.
    fn stream(change: impl FnOnce(&mut Config)) -> Stream {
        let sample = |row: usize| Sample {
            input: Input::Text(format!("comment {row}")),
            label: Some(Label::of(row % 2)),
        };
        let data = Dataset::new((0..10).map(sample).collect(), vec!["a".into(), "b".into()]).unwrap();
        let mut config = Config::default();
        config.shifts = vec!["all:3".into(), "clean".into()];
        config.limit = Some(4);
        change(&mut config);
        Stream::new(data, &config).unwrap()
    }

    fn play(stream: &mut Stream, batch: usize) -> Vec<(String, usize, Input)> {
        let batches = std::iter::from_fn(|| stream.next(batch).unwrap());
        batches
            .flat_map(|drawn| {
                drawn.items.into_iter().map(move |item| (drawn.domain.clone(), item.row, item.input))
            })
            .collect()
    }

    #[test]
    fn domains_draw_other_rows_while_the_data_lasts() {
        let mut stream = stream(|_| {});
        assert_eq!(
            (stream.shifts(), stream.remaining()),
            (vec!["keyboard:3".into(), "ocr:3".into(), "clean".into()], 12)
        );
        let rows: Vec<usize> = play(&mut stream, 3).into_iter().map(|(_, row, _)| row).collect();
        assert_eq!(rows[..8].iter().collect::<BTreeSet<_>>().len(), 8);
        assert_eq!(stream.repeated_share(), 2.0 / 12.0);
    }

    #[test]
    fn the_seed_decides_the_stream_and_the_batch_size_does_not() {
        assert_eq!(play(&mut stream(|_| {}), 1), play(&mut stream(|_| {}), 3));
        assert_ne!(play(&mut stream(|_| {}), 3), play(&mut stream(|config| config.seed = 1), 3));
    }

    #[test]
    fn file_order_and_class_order_hold() {
        let rows = |order| {
            play(&mut stream(|config| config.order = order), 4)
                .into_iter()
                .map(|(_, row, _)| row)
                .collect::<Vec<_>>()
        };
        assert_eq!(rows(Order::File), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1]);
        assert!(rows(Order::ByClass).chunks(4).all(|domain| domain.is_sorted_by_key(|row| row % 2)));
    }

    #[test]
    fn every_mixed_round_plays_the_same_stream() {
        let played = play(&mut stream(|config| (config.scenario, config.rounds) = (Scenario::Mixed, 2)), 4);
        let inputs: Vec<&Input> = played.iter().map(|(_, _, input)| input).collect();
        assert_eq!((&inputs[..10], played[10].0.as_str()), (&inputs[10..], "mixed (round 2)"));
        let clean =
            played.iter().filter(|(_, row, input)| *input == Input::Text(format!("comment {row}"))).count();
        assert!((1..20).contains(&clean), "the domains are not mixed");
    }
}

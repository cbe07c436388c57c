//! Plans the order of rows and domains. A leg is one pass over one domain, or one round of a mixed stream.

use std::collections::HashMap;

use driftwise_protocol::{Config, Order, Scenario};
use rand::seq::SliceRandom;

use super::runs::in_runs;
use crate::domain::{Domain, Phase, chosen_parts, expand_shifts, phases};
use crate::random::{Purpose, generator};
use crate::{Dataset, Part, Result};

pub(super) struct Plan {
    pub data: Dataset,
    pub parts: Vec<Part>,
    /// The shifts, with `all` and the severities expanded.
    pub shifts: Vec<String>,
    /// The most samples in a domain.
    pub limit: usize,
    phases: Vec<Phase>,
    pub config: Config,
}

impl Plan {
    pub fn new(data: Dataset, config: &Config) -> Result<Self> {
        let parts = chosen_parts(&data, &config.domains)?;
        let mut plan =
            Self { data, parts, shifts: Vec::new(), limit: 0, phases: Vec::new(), config: config.clone() };
        plan.set_shifts(&config.shifts)?;
        plan.limit = config.limit.unwrap_or(plan.default_limit()).min(plan.largest_part());
        Ok(plan)
    }

    pub fn set_shifts(&mut self, shifts: &[String]) -> Result<()> {
        let shifts = expand_shifts(&self.data, shifts)?;
        self.phases = phases(&self.data, &self.parts, &shifts, self.config.scenario)?;
        self.shifts = shifts;
        Ok(())
    }

    pub fn largest_part(&self) -> usize {
        self.parts.iter().map(|part| part.rows.len()).max().unwrap_or(0)
    }

    /// Returns the default limit, at which a mixed stream of generated shifts shows each sample once.
    fn default_limit(&self) -> usize {
        let shares = if self.is_mixed() && !self.data.is_corrupted() { self.shifts.len() } else { 1 };
        self.largest_part().div_ceil(shares)
    }

    pub fn is_mixed(&self) -> bool {
        self.config.scenario == Scenario::Mixed
    }

    pub fn domains(&self) -> impl Iterator<Item = &Domain> {
        self.phases.iter().flatten()
    }

    fn legs_a_round(&self) -> usize {
        if self.is_mixed() { 1 } else { self.domains().count() }
    }

    /// Returns the number of legs whose samples may differ from those of all earlier legs.
    pub fn distinct_legs(&self) -> usize {
        if self.is_mixed() { 1 } else { self.config.rounds.saturating_mul(self.legs_a_round()) }
    }

    /// Returns the domains in the order of this leg's round.
    pub fn round(&self, leg: usize) -> Vec<&Domain> {
        let mut phases: Vec<&Phase> = self.phases.iter().collect();
        if self.config.shuffle_domains && !self.is_mixed() {
            phases.shuffle(&mut generator(self.config.seed, Purpose::Domains, leg / self.legs_a_round()));
        }
        phases.into_iter().flatten().collect()
    }

    fn size_of(&self, domain: &Domain) -> usize {
        self.limit.min(domain.pool_size())
    }

    /// Returns the size of each leg in this leg's round.
    fn sizes(&self, leg: usize) -> Vec<usize> {
        let sizes = self.round(leg).into_iter().map(|domain| self.size_of(domain));
        let shows_each_once = self.limit == self.default_limit() && !self.data.is_corrupted();
        match self.is_mixed() {
            false => sizes.collect(),
            true if shows_each_once && self.parts.len() == 1 => {
                vec![sizes.sum::<usize>().min(self.largest_part())]
            }
            true => vec![sizes.sum()],
        }
    }

    pub fn leg_size(&self, leg: usize) -> usize {
        self.sizes(leg)[leg % self.legs_a_round()]
    }

    /// Returns the number of samples in this leg and all later ones.
    pub fn samples_from(&self, leg: usize) -> usize {
        let (sizes, rounds) = (self.sizes(leg), self.config.rounds.saturating_sub(leg / self.legs_a_round()));
        let played: usize = sizes[..leg % sizes.len()].iter().sum();
        rounds.saturating_mul(sizes.iter().sum()).saturating_sub(played)
    }

    pub fn leg_name(&self, leg: usize) -> String {
        let (round, domain) = (leg / self.legs_a_round(), leg % self.legs_a_round());
        let name = if self.is_mixed() { "mixed" } else { &self.round(leg)[domain].name };
        if self.config.rounds > 1 { format!("{name} (round {})", round + 1) } else { name.to_owned() }
    }

    /// Returns a leg's samples as (index of the domain in its round, row). Earlier legs drew `drawn`.
    ///
    /// Each leg takes the next rows of its part's permutation, so no sample repeats while the data lasts.
    /// Stored corruptions and mixed rounds repeat their rows by definition.
    pub fn draw(&self, leg: usize, drawn: usize) -> Vec<(usize, usize)> {
        let (round, size) = (self.round(leg), self.leg_size(leg));
        let drawn = if self.is_mixed() { 0 } else { drawn };
        let mut domains = vec![leg % self.legs_a_round(); size];
        if self.is_mixed() {
            let turns = (0..self.limit).flat_map(|turn| (0..round.len()).map(move |domain| (turn, domain)));
            let turns = turns.filter(|(turn, domain)| *turn < self.size_of(round[*domain]));
            domains = turns.map(|(_, domain)| domain).take(size).collect();
        }
        if !self.data.is_corrupted() {
            domains.shuffle(&mut generator(self.config.seed, Purpose::Mix, 0));
        }

        let (mut shuffles, mut taken) = (HashMap::new(), HashMap::new());
        let mut next_row = |place: usize| {
            let (domain, part) = (round[place], &round[place].part);
            let shuffled = shuffles.entry(place).or_insert_with(|| self.shuffled(domain));
            let pool = if self.data.is_corrupted() { place } else { part.rows.start };
            let taken = taken.entry(pool).or_insert_with(|| self.taken_before(leg, drawn, part));
            *taken += 1;
            let turn = (*taken - 1) % domain.pool_size();
            domain.pool_row(shuffled.as_ref().map_or(turn, |shuffled| shuffled[turn] as usize))
        };
        let mut rows: Vec<(usize, usize)> =
            domains.into_iter().map(|place| (place, next_row(place))).collect();
        let mut random = generator(self.config.seed, Purpose::Order, drawn);
        if self.config.order != Order::File {
            rows.shuffle(&mut random);
        }
        let class_of = |(_, row)| self.data.rows.label(row).and_then(|label| label.class());
        match self.config.order {
            Order::ByClass => rows.sort_by_cached_key(|sample| class_of(*sample)),
            Order::Dirichlet(concentration) => rows = in_runs(&rows, class_of, concentration, &mut random),
            _ => {}
        }
        rows
    }

    /// Shuffles a domain's pool, or returns `None` for file order. Each part has its own permutation, since
    /// parallel languages would otherwise show the same questions.
    fn shuffled(&self, domain: &Domain) -> Option<Vec<u32>> {
        (self.config.order != Order::File).then(|| {
            let mut shuffled: Vec<u32> = (0..domain.pool_size() as u32).collect();
            shuffled.shuffle(&mut generator(self.config.seed, Purpose::Draw, domain.part.key()));
            shuffled
        })
    }

    /// Returns how many of a part's rows the earlier legs took.
    fn taken_before(&self, leg: usize, drawn: usize, part: &Part) -> usize {
        if self.data.is_corrupted() || self.is_mixed() {
            return 0;
        }
        if self.parts.len() == 1 {
            return drawn;
        }
        let round = self.round(leg);
        let taken = |domains: &[&Domain]| -> usize {
            domains.iter().filter(|domain| domain.part == *part).map(|domain| self.size_of(domain)).sum()
        };
        leg / round.len() * taken(&round) + taken(&round[..leg % round.len()])
    }
}

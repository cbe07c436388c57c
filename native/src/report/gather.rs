//! Groups a plan's records by stream, row and repeat. Scores are in percent from here on.

use std::collections::{BTreeMap, BTreeSet};

use driftwise_engine::DomainScores;

use super::estimate::{Estimate, mean};
use crate::results::{Folder, Outcome, Plan, Record, Row, Scale, Stream, slug};

/// The seed and the order of the domains that identify a repeat.
type RepeatId = (u64, Option<usize>);

pub struct Results<'a> {
    pub plan: &'a Plan,
    pub folder: &'a Folder,
    cells: BTreeMap<(&'a str, &'a str), Cell>,
    pub problems: Vec<String>,
}

/// The results of one row on one stream.
#[derive(Default)]
pub struct Cell {
    /// The repeats whose runs are all done.
    repeats: BTreeMap<RepeatId, Repeat>,
    pub is_partial: bool,
}

/// The runs that make one score, each with its key. There are several where streams share a name.
#[derive(Default)]
pub struct Repeat(pub Vec<(String, Record)>);

impl<'a> Results<'a> {
    pub fn gather(plan: &'a Plan, folder: &'a Folder) -> Self {
        let (mut cells, mut problems, mut lacking) = (BTreeMap::<_, Cell>::new(), Vec::new(), Vec::new());
        for run in &plan.runs {
            let place = (run.stream.as_str(), run.row.as_str());
            let record = folder.outcome(&run.slot()).and_then(|outcome| match outcome {
                Some(Outcome::Done(key)) => {
                    folder.record(&key, &run.config).map(|record| Some((key, record)))
                }
                Some(Outcome::Failed(why)) => Err(anyhow::anyhow!("failed: {why}")),
                None => Ok(None),
            });
            let repeat = cells.entry(place).or_default().repeats.entry(run.repeat()).or_default();
            match record {
                Ok(Some(record)) => repeat.0.push(record),
                other => {
                    problems.extend(other.err().map(|error| format!("{}: {error:#}", run.title())));
                    lacking.push((place, run.repeat()));
                }
            }
        }
        if !lacking.is_empty() {
            problems.insert(0, format!("{} of {} runs have no result yet.", lacking.len(), plan.runs.len()));
        }
        for (place, repeat) in lacking {
            let cell = cells.entry(place).or_default();
            cell.repeats.remove(&repeat);
            cell.is_partial = true;
        }
        cells.values_mut().for_each(Cell::drop_copies);
        cells.retain(|_, cell| !cell.repeats.is_empty());
        Self { plan, folder, cells, problems }
    }

    pub fn title(&self) -> String {
        format!("{}{}", self.plan.name, if self.plan.scale == Scale::Small { ", at small scale" } else { "" })
    }

    /// Returns the note that every table and plot must carry if the suite was scaled down.
    pub fn stand_in(&self) -> Option<String> {
        let small = "Small scale: stand-in data or models and fewer samples, not a paper's benchmark.";
        let small = (self.plan.scale == Scale::Small).then(|| small.to_owned());
        let limit = self.plan.limit.map(|limit| format!("Cut to at most {limit} samples a domain."));
        small.into_iter().chain(limit).reduce(|a, b| format!("{a} {b}"))
    }

    /// Returns the streams that have any result.
    pub fn streams(&self) -> impl Iterator<Item = View<'_>> {
        let views =
            self.plan.streams.iter().enumerate().map(|(place, stream)| View { results: self, stream, place });
        views.filter(|view| view.cells().next().is_some())
    }
}

/// One stream's results.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub results: &'a Results<'a>,
    pub stream: &'a Stream,
    /// The stream's index in the plan.
    pub place: usize,
}

impl<'a> View<'a> {
    /// Returns a file name. The index separates streams whose names differ only in punctuation.
    pub fn file_name(self) -> String {
        format!("{}-{}", self.place + 1, slug(&self.stream.name))
    }

    pub fn cell(&self, row: &'a Row) -> Option<&'a Cell> {
        self.results.cells.get(&(self.stream.name.as_str(), row.name.as_str()))
    }

    pub fn cells(self) -> impl Iterator<Item = (&'a Row, &'a Cell)> {
        self.results.plan.rows.iter().filter_map(move |row| Some((row, self.cell(row)?)))
    }

    pub fn source(&self) -> Option<&'a Cell> {
        self.cell(self.results.plan.rows.first()?)
    }

    pub fn repeats(self) -> impl Iterator<Item = &'a Repeat> {
        self.cells().flat_map(|(_, cell)| cell.repeats())
    }

    pub fn records(self) -> impl Iterator<Item = &'a Record> {
        self.repeats().flat_map(Repeat::records)
    }

    pub fn source_records(self) -> impl Iterator<Item = &'a Record> {
        self.source().into_iter().flat_map(Cell::repeats).flat_map(Repeat::records)
    }

    pub fn has_metric(self, name: &str) -> bool {
        self.records().any(|record| record.summary.scores.metrics.contains_key(name))
    }

    /// Returns whether the stream has images, which are scored by their error, as in the papers.
    pub fn is_images(self) -> bool {
        self.records().any(|record| record.summary.task.starts_with("image"))
    }

    pub fn score_name(self) -> &'static str {
        match () {
            () if self.is_images() => "error",
            () if self.has_metric("f1") => "F1",
            () => "accuracy",
        }
    }

    /// Returns a function that scores a repeat on one domain, or by the unweighted mean over all domains.
    pub fn score(self, domain: Option<&'a str>) -> impl Fn(&Repeat) -> Option<f64> {
        let is_error = self.is_images();
        move |repeat| repeat.error(domain).map(|error| if is_error { error } else { 100.0 - error })
    }

    /// Returns the names of the domains, in the order of the first run.
    pub fn domains(self) -> Vec<&'a str> {
        let mut names: Vec<&str> = Vec::new();
        for domain in self.repeats().take(1).flat_map(Repeat::domains) {
            if !names.contains(&domain.name.as_str()) {
                names.push(&domain.name);
            }
        }
        names
    }
}

impl Cell {
    /// Drops duplicate runs, which would narrow the interval. With few domains, an order may be drawn twice.
    fn drop_copies(&mut self) {
        let mut seen = BTreeSet::new();
        self.repeats
            .retain(|_, repeat| seen.insert(Vec::from_iter(repeat.0.iter().map(|(key, _)| key.clone()))));
    }

    pub fn repeats(&self) -> impl Iterator<Item = &Repeat> {
        self.repeats.values()
    }

    pub fn estimate(&self, measure: impl Fn(&Repeat) -> Option<f64>) -> Option<Estimate> {
        Estimate::of(self.repeats().filter_map(measure))
    }

    pub fn mean(&self, measure: impl Fn(&Repeat) -> Option<f64>) -> Option<f64> {
        mean(self.repeats().filter_map(measure))
    }

    /// Yields the repeats that both cells have.
    pub fn beside<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = [&'a Repeat; 2]> {
        self.repeats.iter().filter_map(|(id, own)| Some([own, other.repeats.get(id)?]))
    }

    /// Estimates the difference from another cell, paired by seed and order so that the inputs are the same.
    pub fn over(&self, other: Option<&Self>, measure: impl Fn(&Repeat) -> Option<f64>) -> Option<Estimate> {
        Estimate::of(self.beside(other?).filter_map(|[own, other]| Some(measure(own)? - measure(other)?)))
    }
}

impl Repeat {
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.0.iter().map(|(_, record)| record)
    }

    pub fn domains(&self) -> impl Iterator<Item = &DomainScores> {
        self.records().flat_map(|record| &record.summary.scores.domains)
    }

    pub fn error(&self, domain: Option<&str>) -> Option<f64> {
        let chosen = self.domains().filter(|own| domain.is_none_or(|name| own.name == name));
        mean(chosen.filter_map(|domain| Some(100.0 * domain.error?)))
    }

    pub fn metric(&self, name: &str) -> Option<f64> {
        mean(self.domains().filter_map(|domain| Some(100.0 * domain.metrics.get(name)?)))
    }

    pub fn sum(&self, amount: impl Fn(&Record) -> f64) -> Option<f64> {
        Some(self.records().map(amount).sum())
    }

    pub fn seconds(&self) -> Option<f64> {
        self.sum(|record| record.summary.seconds)
    }

    pub fn asked(&self) -> Option<f64> {
        let samples = |record: &Record| record.summary.scores.samples as f64;
        Some(100.0 * self.sum(|record| record.summary.scores.asked * samples(record))? / self.sum(samples)?)
    }
}

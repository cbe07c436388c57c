//! Runs each job in its own process, so that a crash fails one run and each has its own peak memory.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use driftwise_engine::{Compute, DeviceChoice};

use super::jobs::Job;
use super::worker::{Order, Signal, WORKER_COMMAND};
use crate::device::threads;
use crate::failure::{Interrupted, tell};
use crate::interrupt;
use crate::progress::Progress;
use crate::results::{Folder, Outcome};

/// The environment variables that give each worker its share of the machine.
pub struct Workers(Vec<Vec<(&'static str, String)>>);

impl Workers {
    pub async fn new(count: usize, device: DeviceChoice) -> Self {
        let cards = if count > 1 && device != DeviceChoice::Cpu { Compute::cards().await } else { 0 };
        let cards = match env::var("CUDA_VISIBLE_DEVICES") {
            Ok(list) if device == DeviceChoice::Cuda => list.split(',').map(str::to_owned).collect(),
            _ => (0..cards).map(|card| card.to_string()).collect::<Vec<_>>(),
        };
        Self::sharing(count, threads(), &cards, device)
    }

    fn sharing(count: usize, threads: usize, cards: &[String], device: DeviceChoice) -> Self {
        let environment = |worker: usize| {
            let card = cards.get(worker % cards.len().max(1)).map(|card| match device {
                DeviceChoice::Cuda => ("CUDA_VISIBLE_DEVICES", card.clone()),
                _ => ("CUBECL_WGPU_DEFAULT_DEVICE", format!("DiscreteGpu({card})")),
            });
            [("RAYON_NUM_THREADS", (threads / count).max(1).to_string())].into_iter().chain(card).collect()
        };
        Self((0..count).map(environment).collect())
    }
}

enum Update {
    Signal(Signal),
    Ended(Result<()>),
}

/// Runs the jobs and returns how many failed. At Ctrl-C, running jobs save their state and no others start.
pub fn run_all(jobs: &[Job], folder: &Folder, workers: &Workers, save_every: u64) -> Result<usize> {
    interrupt::watch("batch")?;
    let mut tracker = JobTracker::open(jobs, folder)?;
    let queue = Mutex::new(tracker.open.values().map(|open| (open.place, false)).collect::<VecDeque<_>>());
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    queue().make_contiguous().sort();
    let (program, (sender, updates)) = (env::current_exe()?, mpsc::channel());
    thread::scope(|scope| {
        for environment in &workers.0 {
            let (sender, program) = (sender.clone(), &program);
            scope.spawn(move || {
                for (place, wait) in
                    std::iter::from_fn(|| queue().pop_front()).take_while(|_| !interrupt::is_requested())
                {
                    // The receiver lives until every sender is gone.
                    let send = |update| drop(sender.send((place, update)));
                    let order = Order { job: jobs[place].clone(), folder: folder.clone(), wait, save_every };
                    match run_one(program, environment, &order, |signal| send(Update::Signal(signal))) {
                        // Another worker has the job. After the rest, wait for that worker or take over.
                        Ok(false) => queue().push_back((place, true)),
                        Err(_) if interrupt::is_requested() => {}
                        outcome => send(Update::Ended(outcome.map(drop))),
                    }
                }
            });
        }
        drop(sender);
        updates.into_iter().for_each(|(place, update)| tracker.note(&jobs[place], update));
    });
    Ok(tracker.failed)
}

/// Runs one job in a child process. Returns false if another worker has the job.
fn run_one(
    program: &Path,
    environment: &[(&str, String)],
    order: &Order,
    forward: impl Fn(Signal),
) -> Result<bool> {
    let (output, writer) = io::pipe()?;
    let mut child = Command::new(program)
        .arg(WORKER_COMMAND)
        .envs(environment.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()
        .with_context(|| format!("can't start {}", program.display()))?;
    // The worker's input stays open, since the worker stops when it closes.
    let mut input = child.stdin.take().context("the worker has no input")?;
    let sent = writeln!(input, "{}", serde_json::to_string(order)?);
    let (mut is_busy, mut messages) = (false, Vec::new());
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        if interrupt::is_requested() {
            // The signal may have reached only this process. A worker that has ended needs no notice.
            let _ = writeln!(input);
        }
        match serde_json::from_slice(&line) {
            Ok(Signal::Busy) => is_busy = true,
            Ok(signal) => forward(signal),
            Err(_) => messages.push(String::from_utf8_lossy(&line).trim_start_matches("error: ").to_owned()),
        }
    }
    match child.wait()? {
        status if status.success() => Ok(sent.map(|()| !is_busy)?),
        status if status.code().is_none() => {
            bail!("it was stopped ({status}); if memory ran out, lower --jobs")
        }
        status if status.code() == Some(Interrupted::STATUS.into()) => bail!("it was told to stop"),
        _ => bail!("{}", messages.join("\n").trim()),
    }
}

/// Records each job's status in the results folder, and keeps the progress bar up to date.
struct JobTracker<'a> {
    jobs: &'a [Job],
    folder: &'a Folder,
    /// The unfinished jobs by key, since two requested runs may resolve to the same job.
    open: BTreeMap<&'a str, Unfinished>,
    progress: Progress,
    ended: usize,
    failed: usize,
}

struct Unfinished {
    place: usize,
    position: usize,
}

/// Returns the estimated milliseconds of work in a job's first `samples`.
fn work(job: &Job, samples: usize) -> usize {
    (job.seconds.max(1.0) * 1e3 * samples as f64 / job.samples.max(1) as f64) as usize
}

impl<'a> JobTracker<'a> {
    fn open(jobs: &'a [Job], folder: &'a Folder) -> Result<Self> {
        let mut open = BTreeMap::new();
        for (place, job) in jobs.iter().enumerate() {
            if job.is_done {
                folder.set_outcome(&job.slot, Outcome::Done(job.key.clone()))?;
            } else {
                open.entry(job.key.as_str()).or_insert(Unfinished { place, position: 0 });
            }
        }
        let ended = jobs.iter().filter(|job| job.is_done).count();
        tell(&format!("{} runs, {ended} of them done already.", jobs.len()));
        let total = open.values().map(|open| work(&jobs[open.place], jobs[open.place].samples)).sum();
        Ok(Self { jobs, folder, open, progress: Progress::of_work(total), ended, failed: 0 })
    }

    fn note(&mut self, job: &Job, update: Update) {
        let Some(open) = self.open.get_mut(job.key.as_str()) else { return };
        let mut reach = |position| {
            work(job, position).saturating_sub(work(job, std::mem::replace(&mut open.position, position)))
        };
        match update {
            Update::Signal(Signal::Reached(position)) => self.progress.advance(reach(position), &job.title),
            Update::Signal(Signal::Resumed(position)) => {
                self.progress.discount(reach(position));
                self.progress.announce(&format!("{} goes on from sample {position}", job.title));
            }
            Update::Signal(Signal::Warning(message)) => {
                self.progress.announce(&format!("warning: {}: {message}", job.title))
            }
            Update::Signal(Signal::Busy) => {}
            Update::Ended(outcome) => {
                self.progress.discount(reach(job.samples));
                self.end(job, outcome);
            }
        }
    }

    fn end(&mut self, job: &Job, outcome: Result<()>) {
        let record = outcome.and_then(|()| self.folder.record(&job.key, &job.config));
        let mut status = match &record {
            Ok(record) => {
                let error = record
                    .summary
                    .scores
                    .error
                    .map_or(String::new(), |error| format!("error {:.1}% in ", 100.0 * error));
                format!("{error}{:.1} s", record.summary.seconds)
            }
            Err(error) => format!("failed: {error:#}"),
        };
        for same in self.jobs.iter().filter(|other| other.key == job.key && !other.is_done) {
            let outcome = record.as_ref().map_or_else(
                |error| Outcome::Failed(format!("{error:#}")),
                |_| Outcome::Done(job.key.clone()),
            );
            let noted = self.folder.set_outcome(&same.slot, outcome);
            if let (Ok(_), Err(error)) = (&record, &noted) {
                status = format!("failed: {error:#}");
            }
            self.ended += 1;
            self.failed += usize::from(record.is_err() || noted.is_err());
        }
        self.progress.announce(&format!("[{}/{}] {}: {status}", self.ended, self.jobs.len(), job.title));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_take_the_cards_in_turn_and_split_the_threads() {
        let shares = |device| {
            let Workers(workers) = Workers::sharing(3, 8, &["0".into(), "1".into()], device);
            workers
                .into_iter()
                .map(|own| own.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "))
                .collect::<Vec<_>>()
        };
        assert_eq!(shares(DeviceChoice::Gpu), ["2 DiscreteGpu(0)", "2 DiscreteGpu(1)", "2 DiscreteGpu(0)"]);
        assert_eq!(shares(DeviceChoice::Cuda), ["2 0", "2 1", "2 0"]);
    }
}

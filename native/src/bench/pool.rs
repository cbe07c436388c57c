//! Runs each job in its own process, so that a crash fails one run and each has its own peak memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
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
use crate::results::{Folder, Outcome, Record};

/// The environment variables that give a worker its share of the machine.
type Environment = Vec<(&'static str, String)>;

/// Returns an environment for each of `count` workers.
pub async fn environments(count: usize, device: DeviceChoice) -> Vec<Environment> {
    let cards = if count > 1 && device != DeviceChoice::Cpu { Compute::cards().await } else { 0 };
    let cards = match env::var("CUDA_VISIBLE_DEVICES") {
        Ok(list) if device == DeviceChoice::Cuda => list.split(',').map(str::to_owned).collect(),
        _ => (0..cards).map(|card| card.to_string()).collect::<Vec<_>>(),
    };
    share(count, threads(), &cards, device)
}

fn share(count: usize, threads: usize, cards: &[String], device: DeviceChoice) -> Vec<Environment> {
    let environment = |worker: usize| {
        let card = cards.get(worker % cards.len().max(1)).map(|card| match device {
            DeviceChoice::Cuda => ("CUDA_VISIBLE_DEVICES", card.clone()),
            _ => ("CUBECL_WGPU_DEFAULT_DEVICE", format!("DiscreteGpu({card})")),
        });
        [("RAYON_NUM_THREADS", (threads / count).max(1).to_string())].into_iter().chain(card).collect()
    };
    (0..count).map(environment).collect()
}

enum Update {
    Signal(Signal),
    Ended(Result<()>),
}

/// Runs the jobs and returns how many failed. At Ctrl-C, running jobs save their state and no others start.
pub fn run_all(jobs: &[Job], folder: &Folder, workers: &[Environment], save_every: u64) -> Result<usize> {
    interrupt::watch("batch")?;
    // Two requested runs may resolve to the same job.
    let mut keys = BTreeSet::new();
    let unfinished: Vec<&Job> = jobs.iter().filter(|job| !job.is_done && keys.insert(&job.key)).collect();
    let mut tracker = JobTracker::open(jobs, &unfinished, folder)?;
    let queue = Mutex::new(VecDeque::from_iter(unfinished.into_iter().map(|job| (job, false))));
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || queue().pop_front().filter(|_| !interrupt::is_requested());
    let (program, (sender, updates)) = (crate::host::program()?, mpsc::channel());
    thread::scope(|scope| {
        for environment in workers {
            let (sender, program) = (sender.clone(), &program);
            scope.spawn(move || {
                while let Some((job, wait)) = next() {
                    // The receiver lives until every sender is gone.
                    let send = |update| drop(sender.send((job, update)));
                    let order = Order { job: job.clone(), folder: folder.clone(), wait, save_every };
                    match run_one(program, environment, &order, |signal| send(Update::Signal(signal))) {
                        // Another worker has the job. After the rest, wait for that worker or take over.
                        Ok(false) => queue().push_back((job, true)),
                        Err(_) if interrupt::is_requested() => {}
                        outcome => send(Update::Ended(outcome.map(drop))),
                    }
                }
            });
        }
        drop(sender);
        updates.into_iter().for_each(|(job, update)| tracker.note(job, update));
    });
    Ok(tracker.failed)
}

/// Runs one job in a child process. Returns false if another worker has the job.
fn run_one(
    program: &Path,
    environment: &Environment,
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
    let status = child.wait()?;
    match status.code() {
        Some(0) => Ok(sent.map(|()| !is_busy)?),
        None => bail!("it was stopped ({status}); if memory ran out, lower --jobs"),
        Some(code) if code == i32::from(Interrupted::STATUS) => bail!("it was told to stop"),
        Some(_) => bail!("{}", messages.join("\n").trim()),
    }
}

/// Records each job's status in the results folder, and keeps the progress bar up to date.
struct JobTracker<'a> {
    jobs: &'a [Job],
    folder: &'a Folder,
    /// The number of samples that each started job has reached, by its key.
    positions: BTreeMap<String, usize>,
    progress: Progress,
    ended: usize,
    failed: usize,
}

/// Returns the estimated milliseconds of work in a job's first `samples`.
fn work(job: &Job, samples: usize) -> usize {
    (job.seconds.max(1.0) * 1e3 * samples as f64 / job.samples.max(1) as f64) as usize
}

impl<'a> JobTracker<'a> {
    fn open(jobs: &'a [Job], unfinished: &[&Job], folder: &'a Folder) -> Result<Self> {
        let mut ended = 0;
        for job in jobs.iter().filter(|job| job.is_done) {
            folder.set_outcome(&job.slot, Outcome::Done(job.key.clone()))?;
            ended += 1;
        }
        tell(&format!("{} runs, {ended} of them done already.", jobs.len()));
        let progress = Progress::of_work(unfinished.iter().map(|job| work(job, job.samples)).sum());
        Ok(Self { jobs, folder, positions: BTreeMap::new(), progress, ended, failed: 0 })
    }

    fn note(&mut self, job: &Job, update: Update) {
        let mut reach = |position| {
            let earlier = self.positions.insert(job.key.clone(), position).unwrap_or(0);
            work(job, position).saturating_sub(work(job, earlier))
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
        let (outcome, mut status) = match &record {
            Ok(Record { summary, .. }) => {
                let error = summary.scores.error.map(|error| format!("error {:.1}% in ", 100.0 * error));
                let status = format!("{}{:.1} s", error.unwrap_or_default(), summary.seconds);
                (Outcome::Done(job.key.clone()), status)
            }
            Err(error) => (Outcome::Failed(format!("{error:#}")), format!("failed: {error:#}")),
        };
        for same in self.jobs.iter().filter(|other| other.key == job.key && !other.is_done) {
            let noted = self.folder.set_outcome(&same.slot, outcome.clone());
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
        let values = |own: &Environment| Vec::from_iter(own.iter().map(|(_, value)| &value[..])).join(" ");
        let shares =
            |device| Vec::from_iter(share(3, 8, &["0".into(), "1".into()], device).iter().map(values));
        assert_eq!(shares(DeviceChoice::Gpu), ["2 DiscreteGpu(0)", "2 DiscreteGpu(1)", "2 DiscreteGpu(0)"]);
        assert_eq!(shares(DeviceChoice::Cuda), ["2 0", "2 1", "2 0"]);
    }
}

//! One job, in a process of its own. It reads an `Order` on standard input, and writes `Signal`s.

mod workbench;

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use driftwise_engine::Session;
use driftwise_protocol::{Command, Event};
use serde::{Deserialize, Serialize};

use super::jobs::Job;
use crate::device::{open_for, threads};
use crate::failure::Interrupted;
use crate::inputs::Inputs;
use crate::interrupt;
use crate::memory;
use crate::output::lines::prediction_lines;
use crate::results::{Folder, Record, Trace};
use crate::store::Store;
use workbench::{SoFar, Workbench};

pub const WORKER_COMMAND: &str = "bench-worker";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    pub folder: Folder,
    /// Whether to wait for another worker that has the job.
    pub wait: bool,
    pub save_every: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Signal {
    /// Another worker has the job.
    Busy,
    Resumed(usize),
    Reached(usize),
    Warning(String),
}

fn signal(signal: Signal) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&signal)?)?)
}

pub async fn work() -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line).context("only `driftwise bench` starts this command")?;
    let Order { job, folder, .. } = &order;
    ensure!(job.identity.version == env!("CARGO_PKG_VERSION"), "driftwise was replaced while the suite ran");
    std::thread::spawn(|| {
        // Any further line asks it to save and stop.
        io::stdin().lines().map_while(Result::ok).for_each(|_| interrupt::request());
        // Input ends when `bench` is killed. Going on would keep the lock from the next try.
        std::process::exit(1);
    });

    let Some(_lock) = folder.lock(&job.key, order.wait)? else { return signal(Signal::Busy) };
    if folder.is_done(&job.key, &job.config).unwrap_or(false) {
        return Ok(());
    }
    let mut bench = Workbench::open(folder, &job.key)?;
    let mut session = start(job, &mut bench).await?;
    memory::release_freed();
    interrupt::watch("batch")?;
    play(&mut session, &mut bench, &order).await?;

    let mut summary = session.summary();
    summary.seconds = bench.so_far.seconds;
    let trace = Trace { threads: threads(), ..bench.so_far.trace.clone() };
    bench.finish(&Record { summary, identity: job.identity.clone(), trace })
}

async fn start(job: &Job, bench: &mut Workbench<'_>) -> Result<Session> {
    let (store, compute) = (Store::from_environment()?, open_for(&mut job.config.clone()).await?);
    let inputs = Inputs::open(&store, &job.config, &compute)?;
    let start = |snapshot: Option<&[u8]>| inputs.start(&store, job.config.clone(), snapshot);
    let resumed = bench
        .saved()
        .and_then(|saved| saved.map(|(so_far, snapshot)| Ok((start(Some(&snapshot))?, so_far))).transpose());
    let (started, so_far) = match resumed {
        Ok(Some((started, so_far))) => {
            signal(Signal::Resumed(started.session.position()))?;
            (started, so_far)
        }
        Ok(None) => (start(None)?, SoFar::default()),
        Err(error) => {
            let path = bench.state_path().display().to_string();
            signal(Signal::Warning(format!("it starts afresh, as {path} can't be used ({error:#})")))?;
            (start(None)?, SoFar::default())
        }
    };
    bench.rewind_to(so_far)?;
    let mut session = started.translated(&store, &compute).await?;
    if job.identity.examples > 0 {
        session.explain();
    }
    Ok(session)
}

async fn play(session: &mut Session, bench: &mut Workbench<'_>, order: &Order) -> Result<()> {
    let mut saved = Instant::now();
    while session.remaining() > 0 {
        let started = Instant::now();
        let events = session.handle(Command::STEP).await?;
        let so_far = &mut bench.so_far;
        so_far.seconds += started.elapsed().as_secs_f64();
        so_far.trace.peak_bytes = so_far.trace.peak_bytes.max(memory::peak_bytes());
        for event in events {
            match event {
                Event::Predicted(batch) => {
                    bench.so_far.trace.add(&batch, order.job.samples, order.job.identity.examples);
                    bench.append(&prediction_lines(&batch, false)?)?;
                }
                Event::Warning { message } => signal(Signal::Warning(message))?,
                _ => {}
            }
        }
        let is_stopping = interrupt::is_requested();
        if session.remaining() > 0 && (is_stopping || saved.elapsed().as_secs() >= order.save_every) {
            bench.save(&session.snapshot().await?)?;
            if is_stopping {
                return Err(Interrupted.into());
            }
            // The snapshot's buffers are no cost of the method.
            memory::release_freed();
            saved = Instant::now();
        }
        signal(Signal::Reached(session.position()))?;
    }
    Ok(())
}

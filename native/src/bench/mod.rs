//! `driftwise bench` plans a suite, checks that it can run, runs what is missing, and reports.

mod dry_run;
mod effort;
mod jobs;
mod needs;
mod pool;
mod slurm;
pub mod suite;
mod training;
mod worker;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use driftwise_engine::{Compute, DeviceChoice, Precision, unknown_name};

pub use suite::built_in_suites;
pub use worker::{WORKER_COMMAND, work};

use crate::device::open_device;
use crate::failure::{is_closed_pipe, refuse, tell};
use crate::files::Force;
use crate::flags::numbers::count;
use crate::results::{Folder, Plan, Run, Scale};
use crate::store::Store;
use crate::{interrupt, report};
use needs::Needs;

#[derive(clap::Args)]
#[command(after_help = "`driftwise list` shows the built-in suites.")]
pub struct Arguments {
    /// A built-in suite, or a TOML file of your own
    #[arg(value_name = "SUITE|FILE")]
    suite: String,
    /// Where the results and the report go. Suites can share a folder, and then share runs
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// [default: full]
    #[arg(long)]
    scale: Option<Scale>,
    /// At most so many samples in each domain
    #[arg(long, value_name = "N", value_parser = count(u32::MAX))]
    limit: Option<usize>,
    /// How many seeds, in place of the suite's
    #[arg(long, value_name = "N", value_parser = count(1000))]
    seeds: Option<usize>,
    /// A source model for one stream or for all, in place of the suite's; may be repeated
    #[arg(long = "model", value_name = "[STREAM=]NAME|PATH|HUB_ID")]
    models: Vec<String>,
    /// Run only this stream, which is a column of the table; may be repeated
    #[arg(long = "stream", value_name = "NAME")]
    streams: Vec<String>,
    /// Run only the Ith of every N runs. I counts from 1, and 0 stands for N
    #[arg(long, value_name = "I/N", value_parser = shard, conflicts_with = "slurm")]
    shard: Option<(usize, usize)>,
    /// Runs at once, spread over the graphics cards or the cores; with --slurm, tasks in the array [default: 1; 16]
    #[arg(long, value_name = "N", value_parser = count(1000))]
    jobs: Option<usize>,
    /// `auto` takes a hardware GPU, else the CPU
    #[arg(long, value_name = "auto|cpu|gpu|cuda", default_value = "auto")]
    device: DeviceChoice,
    /// bf16 is faster and less exact, on a device that has it [default: float32]
    #[arg(long, value_name = "float32|bf16")]
    precision: Option<Precision>,
    /// How often a run saves the state to go on from
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    save_every: u64,
    /// List the runs, the downloads and a rough time, and do none of it
    #[arg(long)]
    dry_run: bool,
    /// Only download, train and translate what the runs need
    #[arg(long, conflicts_with_all = ["dry_run", "slurm"])]
    prepare: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    cluster: slurm::Arguments,
}

fn shard(word: &str) -> Result<(usize, usize), &'static str> {
    let numbers = word.split_once('/').and_then(|(own, all)| own.parse().ok().zip(all.parse().ok()));
    numbers.filter(|(own, all)| own <= all && *all > 0).ok_or("write it as in 2/4, with I at most N")
}

impl Arguments {
    fn choices(&self) -> suite::Choices {
        let absolute = |word: &str| {
            Path::new(word).canonicalize().map_or(word.to_owned(), |path| path.display().to_string())
        };
        let model = |word: &String| match word.rsplit_once('=').filter(|_| !Path::new(word).exists()) {
            Some((stream, model)) => (Some(stream.to_owned()), absolute(model)),
            None => (None, absolute(word)),
        };
        let models = self.models.iter().map(model).collect();
        suite::Choices {
            scale: self.scale,
            limit: self.limit,
            seeds: self.seeds,
            models,
            precision: self.precision,
        }
    }

    /// Returns the runs of the chosen streams and shard.
    fn runs<'a>(&self, plan: &'a Plan) -> Result<Vec<&'a Run>> {
        let names = || plan.streams.iter().map(|stream| &stream.name);
        if let Some(unknown) = self.streams.iter().find(|name| !names().any(|known| known == *name)) {
            return Err(unknown_name("stream", unknown, names()).into());
        }
        let (own, all) = self.shard.unwrap_or((1, 1));
        let chosen =
            plan.runs.iter().filter(|run| self.streams.is_empty() || self.streams.contains(&run.stream));
        Ok(chosen.skip((own + all - 1) % all).step_by(all).collect())
    }
}

/// Opens the device in the precision that a plan's runs share.
async fn open_for_runs(device: DeviceChoice, runs: &[&Run]) -> Result<(Compute, DeviceChoice)> {
    let (compute, device) = open_device(device).await?;
    Ok((
        compute.with_precision(runs.first().map_or(Precision::Float32, |run| run.config.precision)).await?,
        device,
    ))
}

pub async fn bench(arguments: &Arguments) -> Result<()> {
    let (store, plan) = (Store::from_environment()?, suite::plan(&arguments.suite, &arguments.choices())?);
    let runs = arguments.runs(&plan)?;
    let folder = arguments.out.as_deref().map(Folder::new).transpose()?;
    let mut needs = Needs::of(&store, &plan, &runs, folder.as_ref());
    let Some(folder) = folder.clone().filter(|_| !arguments.dry_run) else {
        return dry_run::describe(&store, &runs, needs, folder.as_ref(), arguments.device).await;
    };
    if folder.path().is_file() {
        refuse!("{} is a file; give --out a folder", folder.path().display());
    }
    folder.claim(Some(&plan), arguments.force)?;
    needs.download_all(&store)?;
    // Runs that need no training are checked first, so that a mistake does not cost hours.
    let (trained, ready): (Vec<&Run>, Vec<&Run>) =
        runs.iter().partition(|run| training::is_due(run, Some(&folder)));
    if arguments.cluster.slurm {
        return slurm::submit(arguments, &store, &plan, &ready, &trained, &folder).await;
    }

    let (compute, device) = open_for_runs(arguments.device, &runs).await?;
    let resolver =
        jobs::Resolver { store: &store, folder: Some(&folder), compute: &compute, device, translates: true };
    let mut jobs = resolver.resolve(&ready).await?;
    folder.write_plan(&plan)?;
    for training in trained.iter().filter_map(|run| run.train.as_ref()) {
        training::train(training, &folder, device).await?;
    }
    jobs.extend(resolver.resolve(&trained).await?);
    if arguments.prepare {
        return Ok(());
    }

    let workers = pool::environments(arguments.jobs.unwrap_or(1), device).await;
    let failed = pool::run_all(&jobs, &folder, &workers, arguments.save_every)?;
    // Other shards may still be running.
    let reported = if arguments.shard.is_none() { show_report(&plan, &folder) } else { Ok(()) };
    if failed == 0 && !interrupt::is_requested() {
        return reported;
    }
    if let Some(error) = reported.err().filter(|error| !is_closed_pipe(error)) {
        tell(&format!("warning: {error:#}"));
    }
    interrupt::check().inspect_err(|_| tell("Stopped. The same command goes on from here."))?;
    bail!("{failed} of {} runs failed; the same command tries those again", jobs.len())
}

fn show_report(plan: &Plan, folder: &Folder) -> Result<()> {
    let page = report::write_all(folder)?;
    Ok(writeln!(io::stdout(), "{}\n\nThe full report is {}", report::headline(plan, folder), page.display())?)
}

//! `--slurm` submits a job array of shards, and a job that reports once they have ended.

use std::io::{self, Write};
use std::process::Command;

use anyhow::{Result, bail};
use driftwise_data::shift::CorruptionAsset;
use driftwise_engine::{Compute, DeviceChoice};
use driftwise_protocol::Modality;

use super::jobs::Resolver;
use crate::failure::{bad_input, refuse};
use crate::files::create_folder;
use crate::results::{Folder, Plan, Run};
use crate::store::Store;

const USUAL_TASKS: usize = 16;

#[derive(clap::Args)]
#[group(id = "cluster")]
#[command(next_help_heading = "On a cluster")]
pub struct Arguments {
    /// Submit the suite as a Slurm job array, with a report job after it. Downloads happen first, here
    #[arg(long, conflicts_with = "dry_run")]
    pub slurm: bool,
    /// Slurm's partition
    #[arg(long, value_name = "NAME", requires = "slurm")]
    partition: Option<String>,
    /// GPUs for each task
    #[arg(long, value_name = "[TYPE:]N", requires = "slurm")]
    gpus: Option<String>,
    /// Time limit of each task, as Slurm writes it
    #[arg(long, value_name = "TIME", requires = "slurm")]
    time: Option<String>,
    /// Any other option for every sbatch, as in --sbatch=--mem=16G; may be repeated
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
}

/// Quotes a word so that a POSIX shell reads it back unchanged.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word.chars().all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Submits the runs that are `ready` and those whose model must first be `trained`.
pub async fn submit(
    arguments: &super::Arguments,
    store: &Store,
    plan: &Plan,
    ready: &[&Run],
    trained: &[&Run],
    folder: &Folder,
) -> Result<()> {
    // A mistake in a setting shows now, not after hours in the queue.
    let (compute, device) = (&Compute::cpu(), DeviceChoice::Cpu);
    let jobs =
        Resolver { store, folder: Some(folder), compute, device, translates: false }.resolve(ready).await?;

    let cluster = &arguments.cluster;
    let plan_path = folder.write_plan(plan)?;
    let logs = folder.path().join("logs");
    create_folder(&logs)?;
    let [program, plan_path, out] = [&crate::host::program()?, &plan_path, folder.path()]
        .map(|path: &std::path::Path| quoted(&path.to_string_lossy()));
    // With `auto`, a node whose GPU did not start would fall back to its CPU.
    let wants_gpu =
        arguments.device == DeviceChoice::Auto && cluster.gpus.as_ref().is_some_and(|gpus| gpus != "0");
    let device = if wants_gpu { DeviceChoice::Gpu } else { arguments.device };
    let streams: String =
        arguments.streams.iter().map(|name| format!(" --stream={}", quoted(name))).collect();
    let bench = format!(
        "exec {program} bench {plan_path} --out {out} --device {device} --save-every {}{streams}",
        arguments.save_every
    );
    let option = |name: &str, value: &Option<String>| value.as_ref().map(|value| format!("--{name}={value}"));
    let mut heavy: Vec<String> =
        [option("gpus", &cluster.gpus), option("time", &cluster.time)].into_iter().flatten().collect();
    let submit = |name: &str, log: &str, options: &[String], command: &str| {
        // In the name of a log, `%` starts a pattern.
        let logs = logs.display().to_string().replace('%', "%%");
        let named =
            [format!("--job-name={}-{name}", plan.stem()), format!("--output={logs}/{name}-{log}.log")];
        let all = named.into_iter().chain(option("partition", &cluster.partition)).chain(options.to_vec());
        let id = sbatch(all.chain(cluster.sbatch.clone()), command)?;
        // A closed pipe must not keep the later jobs from being submitted.
        let _ = writeln!(io::stdout(), "Submitted job {id}: {name}");
        anyhow::Ok(id)
    };

    let translates =
        jobs.iter().any(|job| CorruptionAsset::RoundTrips.is_needed(&job.config.shifts, Modality::Text));
    if !trained.is_empty() || translates {
        let id = submit("prepare", "%j", &heavy, &format!("{bench} --prepare"))?;
        heavy.extend([format!("--dependency=afterok:{id}"), "--kill-on-invalid-dep=yes".into()]);
    }
    let tasks = arguments.jobs.unwrap_or(USUAL_TASKS).min(ready.len() + trained.len()).max(1);
    heavy.push(format!("--array=1-{tasks}"));
    let id = submit("runs", "%A-%a", &heavy, &format!("{bench} --shard \"$SLURM_ARRAY_TASK_ID/{tasks}\""))?;
    let after_runs = format!("--dependency=afterany:{id}");
    submit("report", "%j", &[after_runs], &format!("exec {program} report {out}"))?;
    Ok(writeln!(io::stdout(), "The logs and the report will be in {}", folder.path().display())?)
}

/// Submits a job and returns its id. A pre-empted job is requeued, and resumes from its snapshots.
fn sbatch(options: impl Iterator<Item = String>, command: &str) -> Result<String> {
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--parsable", "--requeue", "--open-mode=append"]).args(options).args(["--wrap", command]);
    let output = sbatch.output().map_err(|error| {
        let why = error.kind();
        bad_input(format!("can't start sbatch: {why}; run this where Slurm takes jobs, or leave out --slurm"))
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr).replace("sbatch: error: ", "");
        refuse!("Slurm refused the job: {}", said.trim());
    }
    // The cluster's name may follow a semicolon.
    match String::from_utf8_lossy(&output.stdout).lines().last().and_then(|line| line.split(';').next()) {
        Some(id) if id.trim().parse::<u64>().is_ok() => Ok(id.trim().to_owned()),
        _ => bail!("sbatch printed no job id; see with squeue whether it took the job"),
    }
}

//! `driftwise speed` times driftwise and PyTorch in separate processes, on the same weights and inputs.

mod report;
mod traffic;
mod trial;
mod works;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use driftwise_engine::{DeviceChoice, Precision, kernel};
use driftwise_protocol::Input;

use crate::device::{cores, open_device};
use crate::failure::{bad_input, tell};
use crate::flags::numbers::count;
use crate::interrupt;
use crate::store::{DISTILBERT, Store, open_data, open_encoder};
use crate::workload::Comments;
use report::Row;
use trial::Trial;
use works::{WORKS, Work};

pub use trial::peak_rate;

const BASELINE: &str = include_str!("baseline.py");
/// These make glibc keep freed memory for PyTorch, as driftwise's allocator does, which saves page faults.
const KEEP_FREED_MEMORY: [(&str, &str); 2] =
    [("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "68719476736")];
/// A GPU's clock and allocator take a few batches to settle, and it needs many more for a steady time.
const GPU_WARM_UP: usize = 5;
const GPU_LENGTHENING: usize = 20;
/// The number of comments, which a long run repeats.
const COMMENTS: usize = 512;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to time [default: all]
    #[arg(long = "work", value_name = "NAME,...", value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKS.map(|work| work.name)))]
    works: Vec<String>,
    /// `auto` takes a hardware GPU, else the CPU. On any GPU, PyTorch uses CUDA
    #[arg(long, value_name = "auto|cpu|gpu|cuda", default_value = "auto")]
    device: DeviceChoice,
    /// driftwise's precision. PyTorch is timed in each that it has [default: each that the device has]
    #[arg(long, value_name = "float32|bf16")]
    precision: Option<Precision>,
    /// Threads for both [default: all]
    #[arg(long, value_name = "N", value_parser = count(1024))]
    threads: Option<usize>,
    /// Runs of each, to take the median of
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = count(u32::MAX))]
    repeats: usize,
    /// Timed batches in a run, after those that warm up [default: by the work and the device]
    #[arg(long, value_name = "N", value_parser = count(1000))]
    batches: Option<usize>,
    /// Samples in a batch [default: the method's published one]
    #[arg(long, value_name = "N", value_parser = count(1000))]
    batch: Option<usize>,
    /// Real comments for the text works, read by the hub's tokenizer [default: synthetic ones]
    #[arg(long, value_name = "NAME|PATH")]
    comments: Option<String>,
    /// A Python with torch and transformers [default: python3, if it has them]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Time driftwise alone
    #[arg(long, conflicts_with_all = ["python", "compile"])]
    alone: bool,
    /// Also time torch.compile, which needs a C++ compiler and minutes for each work
    #[arg(long)]
    compile: bool,
    /// Use plain burn's operations in place of driftwise's own
    #[arg(long)]
    plain: bool,
    /// Print every run's figures as one JSON object
    #[arg(long)]
    json: bool,
    /// Runs the workload in this folder, as one of the processes.
    #[arg(long, hide = true)]
    trial: Option<PathBuf>,
}

pub async fn speed(arguments: &Arguments) -> Result<()> {
    let (compute, device) = open_device(arguments.device).await?;
    let precisions = arguments.precision.map_or(compute.precisions(), |precision| vec![precision]);
    let compute = compute.with_precision(precisions[0]).await?;
    if let Some(folder) = &arguments.trial {
        kernel::use_reference_kernels(arguments.plain);
        let trial = trial::run(folder, &compute).await?;
        return Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&[trial])?)?);
    }
    let threads = arguments.threads.unwrap_or_else(cores);
    let python = find_python(arguments)?;
    let comments =
        arguments.comments.as_deref().map_or_else(|| Comments::synthetic(COMMENTS), real_comments)?;
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("baseline.py");
    std::fs::write(&script, BASELINE)?;

    let run = |program: &Path, words: &[&str]| run_trial(program, words, folder.path(), threads);
    let (script, own_device) = (script.to_string_lossy(), device.to_string());
    let is_cpu = device == DeviceChoice::Cpu;
    let torch_device = if is_cpu { "cpu" } else { "cuda" };
    let (warm_up, lengthening) =
        if compute.is_hardware_gpu() { (GPU_WARM_UP, GPU_LENGTHENING) } else { (1, 1) };
    // On the CPU, each mode has a process of its own, so that its peak memory is its own too.
    let processes = |work: &Work| -> Vec<String> {
        // Thrift has no PyTorch side.
        if work.method == "thrift" {
            return Vec::new();
        }
        let has_onnx = is_cpu && work.method == "source";
        let wanted = [
            ("float32", true),
            ("tf32", !is_cpu),
            ("bf16", true),
            ("compiled", arguments.compile),
            ("onnx", has_onnx),
        ];
        let modes: Vec<&str> =
            wanted.into_iter().filter_map(|(mode, is_wanted)| is_wanted.then_some(mode)).collect();
        modes.chunks(if is_cpu { 1 } else { modes.len() }).map(|modes| modes.join(",")).collect()
    };
    let time = |work: &Work| {
        let batches = arguments.batches.unwrap_or(work.batches * lengthening);
        let work = &Work { batch: arguments.batch.unwrap_or(work.batch), ..*work };
        trial::prepare(work, warm_up, batches, &comments, folder.path())?;
        let mut row = Row { work: work.name, samples: batches * work.batch, ..Row::default() };
        for repeat in 1..=arguments.repeats {
            interrupt::check()?;
            tell(&format!("{}: run {repeat} of {}", work.name, arguments.repeats));
            for precision in &precisions {
                let precision = precision.to_string();
                let mut words = vec!["speed", "--device", &own_device, "--precision", &precision];
                words.extend(arguments.plain.then_some("--plain").into_iter().chain(["--trial"]));
                row.driftwise.extend(run(&crate::host::program()?, &words)?);
            }
            let Some(python) = &python else { continue };
            for modes in &processes(work) {
                let trials = run(python, &[&script, torch_device, modes]);
                row.pytorch.extend(trials.context("PyTorch failed; --alone leaves it out")?);
            }
        }
        for (mode, name) in [("compiled", "torch.compile"), ("onnx", "ONNX Runtime")] {
            let has_run = row.pytorch.iter().any(|trial| trial.mode.contains(mode));
            if python.is_some() && processes(work).concat().contains(mode) && !has_run {
                tell(&format!("{}: {name} could not be run, and is left out.", work.name));
            }
        }
        anyhow::Ok(row)
    };
    interrupt::watch("run")?;
    let is_chosen =
        |work: &&Work| arguments.works.is_empty() || arguments.works.iter().any(|name| name == work.name);
    let mut rows = Vec::new();
    for work in WORKS.iter().filter(is_chosen) {
        match time(work) {
            Err(_) if interrupt::is_requested() => break,
            row => rows.push(row?),
        }
    }
    let comments = arguments.comments.as_deref().unwrap_or("synthetic");
    let setting = report::Setting { device: compute.name(), threads, comments };
    let report = if arguments.json { report::json(&setting, &rows) } else { report::table(&setting, &rows) };
    writeln!(io::stdout(), "{report}")?;
    interrupt::check()
}

/// Runs a program on the workload in `folder`, and returns the figures that it prints.
fn run_trial(program: &Path, words: &[&str], folder: &Path, threads: usize) -> Result<Vec<Trial>> {
    let threads = ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"].map(|name| (name, threads.to_string()));
    let Output { status, stdout, stderr } =
        Command::new(program).args(words).arg(folder).envs(threads).envs(KEEP_FREED_MEMORY).output()?;
    let stderr = String::from_utf8_lossy(&stderr);
    let complaint = stderr.trim().lines().last().unwrap_or_default();
    ensure!(status.success(), "{} stopped ({status}): {complaint}", program.display());
    Ok(serde_json::from_slice(&stdout)?)
}

fn find_python(arguments: &Arguments) -> Result<Option<PathBuf>> {
    let python = arguments.python.clone().unwrap_or_else(|| "python3".into());
    let has_torch = || {
        let status =
            Command::new(&python).args(["-c", "import torch, safetensors"]).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    };
    if arguments.alone {
        Ok(None)
    } else if has_torch() {
        Ok(Some(python))
    } else if arguments.python.is_some() {
        let python = python.display();
        Err(bad_input(format!(
            "{python} can't import torch and safetensors; install them, with transformers"
        )))
    } else {
        tell(
            "python3 can't import torch and safetensors, so driftwise is timed alone; --python names another.",
        );
        Ok(None)
    }
}

/// Takes comments that are spread evenly through the data.
fn real_comments(word: &str) -> Result<Comments> {
    let classes = ["not toxic", "toxic"].map(str::to_owned);
    let data = open_data(&Store::from_environment()?, word, None)?.into_dataset(&classes, None)?;
    let text = |place: usize| match data.sample(place * data.count() / COMMENTS)?.input {
        Input::Text(text) => Ok(text),
        _ => Err(bad_input(format!("`{word}` is images; give --comments text"))),
    };
    Ok(Comments {
        texts: (0..COMMENTS).map(text).collect::<Result<_>>()?,
        tokenizer: open_encoder(DISTILBERT)?.files.tokenizer,
    })
}

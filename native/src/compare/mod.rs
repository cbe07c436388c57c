//! `driftwise compare`: which methods help on this data, if any do.

mod conclusion;

use std::time::Instant;

use anyhow::{Context, Result};
use driftwise_engine::{Config, Model, Session};
use driftwise_protocol::{Command, Event, Modality, Task};

use crate::device::open_for;
use crate::failure::{Interrupted, bad_input, tell};
use crate::flags::{AdapterFlags, DataFlags, key_and_value};
use crate::gain::Pairs;
use crate::inputs::{Inputs, LIVE};
use crate::interrupt;
use crate::output::print_result;
use crate::progress::Progress;
use crate::store::Store;
use conclusion::{Comparison, Trial};

/// Enough to show a gain of a few points, and done in minutes on a CPU.
const USUAL_LIMIT: usize = 1000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Metric {
    Accuracy,
    Balanced,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Methods to try, each with any settings, as in tent,thrift:budget=0.1 [default: those that suit the model]
    #[arg(long, value_name = "NAME[:KEY=VALUE]...,...", value_delimiter = ',')]
    methods: Vec<String>,
    /// What decides [default: balanced accuracy if one class has three quarters of the labels, else accuracy]
    #[arg(long)]
    metric: Option<Metric>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    model: AdapterFlags,
}

/// Returns the methods that suit the model. The first ones need no person.
fn usual_methods(model: &Model) -> &'static [&'static str] {
    match (model.task(), model.modality()) {
        (Task::Classification, Modality::Text) => {
            &["tent", "staf", "thrift:budget=0", "calibrate", "finetune", "thrift"]
        }
        (Task::Classification, _) if model.has_batch_norm() => {
            &["norm", "tent", "roid", "thrift:budget=0", "calibrate", "finetune", "thrift"]
        }
        (Task::Classification, _) => &["tent", "roid", "thrift:budget=0", "calibrate", "finetune", "thrift"],
        (Task::Tagging, _) => &["tent", "uitta", "calibrate", "finetune", "thrift"],
        _ => &["tent", "uitta"],
    }
}

pub async fn compare(arguments: &Arguments) -> Result<()> {
    let (store, mut config) = (Store::from_environment()?, Config::default());
    config.limit = Some(USUAL_LIMIT);
    arguments.model.apply(&mut config);
    arguments.data.apply(&mut config);
    if config.data.as_deref() == Some(LIVE) {
        return Err(bad_input("`compare` plays the data once for each method; save it as a file"));
    }
    let compute = open_for(&mut config).await?;
    let mut inputs = Inputs::open(&store, &config, &compute)?;
    inputs.check_labels(&config).await?;
    inputs.data = inputs.data.around_labels(config.limit.unwrap_or(USUAL_LIMIT));
    let no_labels = || {
        bad_input(format!(
            "without labels there is no telling whether a method helps. Label a few hundred samples, in a column \
             (--label-column) or by class folders; the others may stay unlabelled. {}",
            inputs.data.notes().join(" ")
        ))
    };
    if !inputs.data.has_labels() {
        return Err(no_labels());
    }

    let given: Vec<&str> = arguments.methods.iter().map(|spec| spec.trim()).collect();
    let specs = if given.is_empty() { usual_methods(&inputs.model) } else { &given };
    let start =
        |spec: &str| inputs.start(&store, with_method(&config, spec)?, None).with_context(|| spec.to_owned());
    // A mistake in the last one should not wait for the others to run. No session is kept, as each may
    // hold a copy of the weights.
    let sizes = specs.iter().map(|spec| Ok(start(spec)?.session.remaining())).collect::<Result<Vec<_>>>()?;
    let (mut progress, mut trials) = (Progress::of_items(sizes.iter().sum()), Vec::new());
    interrupt::watch("batch")?;
    for spec in specs {
        let session = start(spec)?.translated(&store, &compute).await?;
        let Some(trial) = try_out(spec, session, &mut progress).await? else { break };
        if trial.pairs.samples() == 0 {
            return Err(no_labels().context("no labelled sample was drawn; raise --limit"));
        }
        trials.push(trial);
    }
    drop(progress);
    if trials.len() < specs.len() {
        tell(&format!("Left out, as they did not finish: {}.", specs[trials.len()..].join(", ")));
    }

    let first = trials.first().ok_or(Interrupted)?;
    let is_balanced = arguments.metric.map_or(first.pairs.is_lopsided(), |metric| metric == Metric::Balanced);
    let comparison = Comparison::of(trials, is_balanced, inputs.model.task());
    print_result(&comparison, arguments.json, || comparison.render())?;
    interrupt::check()
}

fn with_method(config: &Config, spec: &str) -> Result<Config> {
    let (mut config, mut parts) = (config.clone(), spec.split(':'));
    config.method = parts.next().map(str::to_owned);
    for part in parts {
        let (key, value) =
            key_and_value(part).map_err(|_| bad_input("write a setting as in tent:lr=0.001"))?;
        config.settings.insert(key, value.into());
    }
    Ok(config)
}

/// Plays a session to its end. Returns `None` if Ctrl-C stops it.
async fn try_out(name: &str, mut session: Session, progress: &mut Progress) -> Result<Option<Trial>> {
    let (started, mut pairs) = (Instant::now(), Pairs::default());
    while session.remaining() > 0 {
        if interrupt::is_requested() {
            return Ok(None);
        }
        for event in session.handle(Command::STEP).await? {
            if let Event::Predicted(report) = event {
                report.items.iter().for_each(|item| pairs.record(item));
                progress.advance(report.items.len(), name);
            }
        }
    }
    let mut summary = session.summary();
    summary.seconds = started.elapsed().as_secs_f64();
    Ok(Some(Trial { name: name.to_owned(), pairs, summary }))
}

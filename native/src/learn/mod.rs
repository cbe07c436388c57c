//! `driftwise learn`: learns from labelled sheets, writes a snapshot, and estimates the gain.

mod estimate;
mod fairness;
mod sheets;

use std::path::PathBuf;

use anyhow::{Context, Result};
use driftwise_engine::{Adapter, Config, Dataset, Input, Labelled, Threshold};

use crate::device::open_for;
use crate::failure::{bad_input, refuse};
use crate::files::{Force, Kind, Outputs};
use crate::flags::{ModelFlags, ReadingFlags, ThresholdFlags};
use crate::inputs::{Classes, Distinct, Inputs, Snapshot};
use crate::labelling::{open_adapter, starting_config};
use crate::output::print_result;
use crate::progress::Progress;
use crate::store::Store;
use crate::target::TargetFlags;
use estimate::{Estimate, Outcome};
use fairness::Blank;
use sheets::{Images, Row};

/// Thrift sees so many inputs first, so that the labels correct the model as it will run.
const WARM_UP: usize = 200;
const BATCH: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// Sheets that `ask` wrote, with labels filled in, or any labelled data that is a random sample
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    /// The snapshot to write
    #[arg(long, visible_alias = "save", value_name = "FILE")]
    out: PathBuf,
    /// Add to the labels of an earlier snapshot, whose model and classes are kept
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// What a row with no label means [default: skip, unless only errors have labels]
    #[arg(long)]
    blank: Option<Blank>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    force: Force,
    /// The images that a sheet names [default: the folder that it links to]
    #[arg(long, value_name = "NAME|PATH", help_heading = "Data")]
    data: Option<String>,
    /// Their part [default: test, where there is one]
    #[arg(long, value_name = "NAME", requires = "data", help_heading = "Data")]
    split: Option<String>,
    #[command(flatten, next_help_heading = "Data")]
    reading: ReadingFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    threshold: ThresholdFlags,
    #[command(flatten)]
    target: TargetFlags,
}

pub async fn learn(arguments: &Arguments) -> Result<()> {
    let (store, snapshot) =
        (Store::from_environment()?, arguments.resume.as_deref().map(Snapshot::read).transpose()?);
    let mut config = starting_config(snapshot.as_ref());
    arguments.model.apply(&mut config);
    arguments.threshold.apply(&mut config);
    arguments.reading.apply(&mut config);
    let (inputs, tables) = open(&store, &mut config, &arguments.files).await?;
    let mut target = arguments.target.open(&config, &inputs.model)?;

    let (mut images, mut sheets) = (Images::new(&store, &inputs, arguments), Vec::new());
    for (name, table) in arguments.files.iter().zip(&tables) {
        let mut read = || sheets::rows(&inputs.classes.limit_data(table.clone())?, &mut images, config.seed);
        sheets.push(read().with_context(|| name.clone())?);
    }
    let out = Outputs::new(arguments.force).file("--out", &arguments.out, Kind::Snapshot)?;
    let mut adapter = open_adapter(&store, &inputs, &config, snapshot.as_ref()).await?;
    warm_up(&mut adapter, images.data(), &sheets).await?;

    let (mut labels, mut notes) =
        (Vec::new(), Vec::from_iter(tables.iter().flat_map(Dataset::notes).cloned()));
    let is_vouched_for = config.label_map.as_deref() == Some("as-is");
    for (name, rows) in arguments.files.iter().zip(sheets) {
        let rows = examine(&mut adapter, rows).await?;
        let (own, note) =
            fairness::labels(rows, arguments.blank, is_vouched_for).with_context(|| name.clone())?;
        labels.extend(own);
        notes.extend(note.map(|note| format!("{name}: {note}")));
    }
    let given = labels.len();
    let held_out = teach(&mut adapter, labels, &mut notes)?;

    let (mut config, mut operating_point) = (adapter.config().clone(), None);
    if let Some(target) = &mut target {
        held_out.iter().for_each(|own| target.record(&own.learned, own.label));
        operating_point = target.best();
        config.threshold = operating_point.as_ref().map(|point| point.threshold).or(config.threshold);
        notes.push(target.describe(operating_point.as_ref()));
    }
    let estimate = Estimate::of(&held_out, Threshold::of(&config, &inputs.model)?);
    // The counts start again, so that the warm-up earns no questions.
    let adapter = Adapter::new(inputs.model.clone(), config)?.carry_on(&adapter.snapshot().await?).await?;
    out.write(&adapter.snapshot().await?)?;

    let outcome =
        Outcome::new(&arguments.out, [given, adapter.taught().len()], estimate, operating_point, notes);
    print_result(&outcome, arguments.json, || outcome.render(adapter.config()))
}

/// Returns the limited model, and the tables with labels of the whole model's classes, which they may be limited to.
async fn open(store: &Store, config: &mut Config, files: &[String]) -> Result<(Inputs, Vec<Dataset>)> {
    let name = config
        .model
        .clone()
        .ok_or_else(|| bad_input("name the model that the labels are for, with --model or --resume"))?;
    let (compute, mut whole) = (open_for(config).await?, config.clone());
    whole.classes.clear();
    let inputs = Inputs::live(store, &name, &whole, &compute)?;
    let tables =
        files.iter().map(|name| sheets::open(store, &inputs, name, config)).collect::<Result<Vec<_>>>()?;
    if let Some((name, _)) = files.iter().zip(&tables).find(|(_, table)| !table.has_labels()) {
        refuse!(
            "{name} has no labels; fill in its column `label` and save it, or name another with --label-column"
        );
    }
    let classes = Classes::of(config, &inputs.model, &tables)?;
    Ok((inputs.limited(classes)?, tables))
}

async fn warm_up(adapter: &mut Adapter, images: Option<&Dataset>, sheets: &[Vec<Row>]) -> Result<()> {
    let mut inputs: Vec<Input> = Vec::new();
    if let Some(data) = images {
        let mut sample = Distinct::new(data, WARM_UP, adapter.config().seed);
        sample.skips_unreadable = true;
        while let Some((_, batch)) = sample.next_batch()? {
            inputs.extend(batch);
        }
    } else {
        inputs.extend(sheets.iter().flatten().take(WARM_UP).map(|row| row.input.clone()));
    }
    for batch in inputs.chunks(adapter.config().batch.unwrap_or(BATCH)) {
        adapter.predict_asking(batch.to_vec(), 0).await?;
    }
    Ok(adapter.update(Vec::new()).await?)
}

async fn examine(adapter: &mut Adapter, rows: Vec<Row>) -> Result<Vec<(Row, driftwise_engine::Examined)>> {
    let (mut progress, mut examined) = (Progress::of_items(rows.len()), Vec::new());
    for batch in rows.chunks(BATCH) {
        examined.extend(adapter.examine(batch.iter().map(|row| row.input.clone()).collect()).await?);
        progress.advance(batch.len(), "reading");
    }
    Ok(rows.into_iter().zip(examined).collect())
}

fn teach(
    adapter: &mut Adapter,
    labels: Vec<Labelled>,
    notes: &mut Vec<String>,
) -> Result<Vec<driftwise_engine::HeldOut>> {
    let held_out = adapter.teach(labels)?;
    if adapter.taught().len() == Adapter::MOST_TAUGHT {
        notes.push(format!(
            "It learns from {} labels at most. `driftwise train` takes any number.",
            Adapter::MOST_TAUGHT
        ));
    }
    Ok(held_out)
}

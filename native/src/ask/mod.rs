//! `driftwise ask`: picks the rows that are most worth a label, and writes them as a spreadsheet.

mod earlier;
mod write;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use driftwise_engine::{Choice, Config, Examined};
use driftwise_protocol::Modality;

use crate::device::open_for;
use crate::failure::{printable, refuse};
use crate::files::{Force, extension};
use crate::flags::numbers::count;
use crate::flags::{CommandLine, ModelFlags, ReadingFlags};
use crate::inputs::{Distinct, Inputs, Snapshot};
use crate::labelling::{RowId, image_name, open_adapter, starting_config};
use crate::store::Store;
use write::Row;

/// It chooses among so many rows, drawn at random. The choice takes time and memory by their square.
const POOL: usize = 2000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The inputs to choose from
    #[arg(long, value_name = "NAME|PATH")]
    data: String,
    /// How many rows to pick
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = count(1000))]
    count: usize,
    /// The sheet to write, as .xlsx or .csv. One that has labels is never replaced
    #[arg(long, value_name = "FILE", default_value = "to-label.xlsx")]
    out: PathBuf,
    /// Pick for the model that `learn` wrote, and leave out the rows that it has labels of
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    /// Part of the data [default: test, where there is one]
    #[arg(long, value_name = "NAME", help_heading = "Data")]
    split: Option<String>,
    #[command(flatten, next_help_heading = "Data")]
    reading: ReadingFlags,
    #[command(flatten)]
    model: ModelFlags,
}

pub async fn ask(arguments: &Arguments) -> Result<()> {
    let is_workbook = match extension(&arguments.out).as_str() {
        "xlsx" => true,
        "csv" => false,
        _ => refuse!("give --out a name that ends in .xlsx or .csv"),
    };
    let (store, snapshot) =
        (Store::from_environment()?, arguments.resume.as_deref().map(Snapshot::read).transpose()?);
    let mut config = starting_config(snapshot.as_ref());
    arguments.model.apply(&mut config);
    arguments.reading.apply(&mut config);
    (config.data, config.split) = (Some(arguments.data.clone()), arguments.split.clone());
    let compute = open_for(&mut config).await?;
    // A table's labels spare its rows. Folders are as often dates as classes.
    let inputs = Inputs::open_classifier(&store, &config, &compute, !Path::new(&arguments.data).is_dir())?;
    let Inputs { data, model, photo_root, .. } = &inputs;
    if data.modality() == Modality::Image && photo_root.is_none() && !is_workbook {
        refuse!(
            "these images are no files that a CSV could link to; give --out a name in .xlsx, which shows them"
        );
    }
    earlier::claim(&arguments.out, arguments.force)?;
    let mut adapter = open_adapter(&store, &inputs, &config, snapshot.as_ref()).await?;

    let (mut sample, labelled) = (Distinct::new(data, POOL, config.seed), data.labels().flatten().count());
    sample.seen.extend(adapter.taught().into_iter().flatten());
    sample.skips_labelled = labelled < data.count();
    let (mut rows, mut pool) = (Vec::new(), Vec::<Examined>::new());
    while let Some((own, batch)) = sample.next_batch()? {
        rows.extend(own);
        pool.extend(adapter.examine(batch).await?);
    }
    drop(sample);
    if pool.is_empty() {
        refuse!("every row of {} is blank or has a label already; give other data", arguments.data);
    }

    let row = |Choice { place, is_random }| {
        let (row, Examined { key, guess, .. }) = (rows[place], &pool[place]);
        let (prediction, file) =
            (model.classes()[guess.class].clone(), image_name(data, row, photo_root.is_some())?);
        let link = photo_root.as_ref().map(|root| std::path::absolute(root.join(&file))).transpose()?;
        let (id, input) = (RowId::new(is_random, *key, &prediction), data.sample(row)?.input);
        Ok(Row { input, prediction, confidence: guess.confidence, file, link, index: data.index(row), id })
    };
    let chosen = adapter.choose(&pool, arguments.count).into_iter().map(row).collect::<Result<Vec<_>>>()?;
    let bytes = if is_workbook {
        write::workbook(&chosen, model.classes())
    } else {
        write::csv(&chosen, data.sheet())
    }?;
    // Someone may have saved labels there meanwhile.
    earlier::claim(&arguments.out, arguments.force)?
        .private_like(Path::new(&arguments.data))
        .write(&bytes)?;

    let (out, known) = (arguments.out.display(), model.classes());
    let classes = if known.len() <= 12 {
        format!("one of {}", known.join(", "))
    } else {
        format!("one of the model's {} classes", known.len())
    };
    let spared = (1..data.count())
        .contains(&labelled)
        .then(|| format!(" The {labelled} rows that have labels were left out."));
    let message = format!(
        "Wrote {} of {} rows to {out}.{}\nFill in the column `label` from the top, also where the prediction is right, \
         with {classes}. Leave a row blank if you can't tell. Then:\n  {}",
        chosen.len(),
        data.count(),
        spared.unwrap_or_default(),
        next_command(arguments, &inputs, adapter.config())
    );
    Ok(writeln!(io::stdout(), "{}", printable(&message))?)
}

fn next_command(
    Arguments { data, split, out, resume, .. }: &Arguments,
    inputs: &Inputs,
    config: &Config,
) -> CommandLine {
    let line = CommandLine::new("learn").path(out.display());
    let line = match resume {
        Some(snapshot) => line.flag("--resume", Some(snapshot.display())),
        None => line.model(config),
    };
    let needs_data = inputs.data.modality() == Modality::Image && inputs.photo_root.is_none();
    let line =
        if needs_data { line.flag("--data", Some(data)).flag("--split", split.as_ref()) } else { line };
    line.flag("--out", Some(out.with_extension("snapshot").display()))
}

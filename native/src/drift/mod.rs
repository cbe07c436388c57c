//! `driftwise drift`: whether and how recent inputs differ from a reference, with no labels.

mod html;
mod report;
mod terminal;
mod words;

use std::path::{Path, PathBuf};

use anyhow::Result;
use driftwise_engine::Config;

use crate::device::open_for;
use crate::failure::tell;
use crate::files::{Force, Kind, Outputs};
use crate::flags::{CommandLine, ModelFlags, ReadingFlags};
use crate::inputs::{Inputs, wanted};
use crate::output::print_result;
use crate::store::{Store, Wanted};
use crate::survey::{FEWEST, Survey, USUAL_SAMPLE};
use report::Report;

#[derive(clap::Args)]
pub struct Arguments {
    /// Inputs like those that the model was trained or checked on
    #[arg(long, value_name = "NAME|PATH")]
    reference: String,
    /// The recent inputs
    #[arg(long, value_name = "NAME|PATH")]
    data: String,
    /// Distinct inputs to draw from each
    #[arg(long, value_name = "N", default_value_t = USUAL_SAMPLE as u32, value_parser = clap::value_parser!(u32).range(FEWEST as i64..=50_000))]
    limit: u32,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
    /// Also write it as one HTML file, with plots
    #[arg(long, visible_alias = "html", value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    #[command(flatten, next_help_heading = "Data")]
    reading: ReadingFlags,
    #[command(flatten)]
    model: ModelFlags,
}

pub async fn drift(arguments: &Arguments) -> Result<()> {
    let (store, mut config) = (Store::from_environment()?, Config::default());
    arguments.model.apply(&mut config);
    arguments.reading.apply(&mut config);
    config.data = Some(arguments.data.clone());
    let compute = open_for(&mut config).await?;
    let inputs = Inputs::open_classifier(&store, &config, &compute, false)?;
    let (reference, _) = inputs.open_other(
        &store,
        &arguments.reference,
        Wanted { ignores_labels: true, ..wanted(&config) },
    )?;
    let names = [&arguments.reference, &arguments.data];
    let claim = |path: &PathBuf| Outputs::new(arguments.force).file("--out", path, Kind::DriftReport);
    let out = arguments.out.as_ref().map(claim).transpose()?;
    let out = out.map(|out| names.iter().fold(out, |out, name| out.private_like(Path::new(name))));

    let (model, limit) = (&inputs.model, arguments.limit as usize);
    let surveys = [
        Survey::of(model, (names[0], reference), limit, config.seed).await?,
        Survey::of(model, (names[1], inputs.data.clone()), limit, config.seed).await?,
    ];
    inputs.complete(&store, &mut config)?;
    let next = CommandLine::new("ask").model(&config).data(&config).flag("--count", Some(100));
    let next = next.flag("--out", Some("to-label.xlsx")).to_string();
    let report = Report::of(&config, model.classes(), names, &surveys, next)?;
    if let Some(out) = out {
        out.write(html::render(&report)?.as_bytes())?;
        tell(&format!("Wrote {}.", out.path.display()));
    }
    print_result(&report, arguments.json, || terminal::render(&report))
}

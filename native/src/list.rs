//! `driftwise list`

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use driftwise_protocol::{Catalog, MethodInfo, Modality, as_typed};
use serde_json::{Value, json};

use crate::store::{DATA, MODELS};

const SHIFTS_HINT: &str = "--shift NAME:SEVERITY, from 1 to 5; also `clean`, and `all` for the standard ones";
const DATA_TITLE: &str = "Data (--data; or a path to images, class folders, or a table, tagged sentences, questions, CIFAR, CIFAR-C or IDX files)";
const MODELS_TITLE: &str =
    "Models (--model; or a path, or the hub id of a ResNet, ViT, DistilBERT, BERT, RoBERTa or XLM-R)";
const SUITES_TITLE: &str = "Suites (driftwise bench NAME; or the path of a TOML file)";
const OUR_ENTRY: &str = concat!(
    "@misc{driftwise,\n  author = {{The driftwise authors}},\n  title = {{driftwise: Test-Time Adaptation with Few Answers}},\n  ",
    "note = {Software, version ",
    env!("CARGO_PKG_VERSION"),
    "},\n  year = {2026}\n}"
);

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print a BibTeX entry for each method's paper, and one for driftwise
    #[arg(long, conflicts_with = "json")]
    bibtex: bool,
}

pub fn list(arguments: &Arguments) -> Result<()> {
    let Catalog { methods, shifts } = driftwise_engine::catalog();
    let suites = crate::bench::built_in_suites()?;
    let mut out = io::stdout().lock();
    if arguments.json {
        let json = json!({ "format": 1, "methods": methods, "shifts": shifts, "data": DATA, "models": MODELS, "suites": suites });
        return Ok(writeln!(out, "{json:#}")?);
    }
    if arguments.bibtex {
        return bibliography(&mut out, &methods);
    }
    writeln!(out, "Methods (--method), and their settings with defaults (--set KEY=VALUE)")?;
    for method in &methods {
        writeln!(out, "\n  {:<7} {}", method.name, method.summary)?;
        method.paper.iter().try_for_each(|paper| writeln!(out, "    From {paper}"))?;
        for setting in &method.settings {
            let defaults = defaults(&setting.image_default, &setting.text_default);
            writeln!(out, "    {:<16} {defaults:<24} {}: {}", setting.name, setting.summary, setting.range)?;
        }
        let batch = |modality, size| Value::from(method.modalities.contains(&modality).then_some(size));
        let sizes =
            defaults(&batch(Modality::Image, method.image_batch), &batch(Modality::Text, method.text_batch));
        writeln!(out, "    --batch {sizes}")?;
        for preset in &method.presets {
            let batch = preset.batch.map(|batch| format!("--batch {batch}"));
            let changes = preset.settings.iter().map(|(name, value)| format!("{name}={}", as_typed(value)));
            let changes: Vec<String> = batch.into_iter().chain(changes).collect();
            let when =
                preset.applies_to.as_ref().map_or("with --preset".to_owned(), |case| format!("for {case}"));
            let scaling = if preset.scales_lr { ", in proportion to --batch for lr" } else { "" };
            writeln!(out, "    Preset {} ({when}): {}{scaling}", preset.name, changes.join(" "))?;
        }
    }
    for modality in [Modality::Image, Modality::Text] {
        let title = format!("Shifts for {} ({SHIFTS_HINT})", modality.noun());
        let shifts = shifts.iter().filter(|shift| shift.modality == modality);
        section(&mut out, &title, shifts.map(|shift| (&shift.name, &shift.summary)))?;
    }
    section(&mut out, DATA_TITLE, DATA.iter().map(|data| (data.name, data.summary)))?;
    section(&mut out, MODELS_TITLE, MODELS.iter().map(|model| (model.name, model.summary)))?;
    section(&mut out, SUITES_TITLE, suites.iter().map(|suite| (suite.name, &suite.summary)))
}

/// Writes each entry once, under a comment that names its methods. Those with no paper are ours.
fn bibliography(out: &mut impl Write, methods: &[MethodInfo]) -> Result<()> {
    let mut entries: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for method in methods {
        entries.entry(method.bibtex.as_deref().unwrap_or(OUR_ENTRY)).or_default().push(&method.name);
    }
    Ok(entries.iter().try_for_each(|(entry, names)| writeln!(out, "% {}\n{entry}\n", names.join(", ")))?)
}

/// Writes a title, and under it each name with its summary.
fn section(
    out: &mut impl Write,
    title: &str,
    rows: impl Iterator<Item = (impl Display, impl Display)>,
) -> Result<()> {
    writeln!(out, "\n{title}")?;
    for (name, summary) in rows {
        writeln!(out, "  {name:<20} {summary}")?;
    }
    Ok(())
}

fn defaults(for_images: &Value, for_text: &Value) -> String {
    match (as_typed(for_images), as_typed(for_text)) {
        (image, text) if image == text => image,
        (image, _) if for_text.is_null() => format!("{image} (images only)"),
        (_, text) if for_images.is_null() => format!("{text} (text only)"),
        (image, text) => format!("{image} (text: {text})"),
    }
}

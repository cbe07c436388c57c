//! `driftwise list`

use std::io::{self, Write};

use anyhow::Result;
use driftwise_protocol::{Catalog, Modality, as_typed};
use serde_json::{Value, json};

use crate::store::{DATA, MODELS};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn list(arguments: &Arguments) -> Result<()> {
    let Catalog { methods, shifts } = driftwise_engine::catalog();
    let suites = crate::bench::built_in_suites()?;
    let mut out = io::stdout().lock();
    if arguments.json {
        return Ok(writeln!(
            out,
            "{:#}",
            json!({ "format": 1, "methods": methods, "shifts": shifts, "data": DATA, "models": MODELS, "suites": suites })
        )?);
    }
    writeln!(out, "Methods (--method), and their settings with defaults (--set KEY=VALUE)")?;
    for method in &methods {
        writeln!(out, "\n  {:<7} {}", method.name, method.summary)?;
        for setting in &method.settings {
            writeln!(
                out,
                "    {:<16} {:<24} {}: {}",
                setting.name,
                defaults(&setting.image_default, &setting.text_default),
                setting.summary,
                setting.range
            )?;
        }
        writeln!(
            out,
            "    --batch {}",
            defaults(
                &method.modalities.contains(&Modality::Image).then_some(method.image_batch).into(),
                &method.modalities.contains(&Modality::Text).then_some(method.text_batch).into()
            )
        )?;
        for preset in &method.presets {
            let batch = preset.batch.map(|batch| format!("--batch {batch}"));
            let changes = preset.settings.iter().map(|(name, value)| format!("{name}={}", as_typed(value)));
            writeln!(
                out,
                "    Preset {} ({}): {}",
                preset.name,
                preset.applies_to.as_ref().map_or("with --preset".to_owned(), |case| format!("for {case}")),
                batch.into_iter().chain(changes).collect::<Vec<_>>().join(" ")
            )?;
        }
    }
    for modality in [Modality::Image, Modality::Text] {
        writeln!(
            out,
            "\nShifts for {} (--shift NAME:SEVERITY, from 1 to 5; also `clean`, and `all` for the standard ones)",
            modality.noun()
        )?;
        for shift in shifts.iter().filter(|shift| shift.modality == modality) {
            writeln!(out, "  {:<20} {}", shift.name, shift.summary)?;
        }
    }
    writeln!(
        out,
        "\nData (--data; or a path to images, class folders, or a table, tagged sentences, questions, CIFAR, CIFAR-C or IDX files)"
    )?;
    for data in DATA {
        writeln!(out, "  {:<20} {}", data.name, data.summary)?;
    }
    writeln!(
        out,
        "\nModels (--model; or a path, or the hub id of a ResNet, ViT, DistilBERT, BERT, RoBERTa or XLM-R)"
    )?;
    for model in MODELS {
        writeln!(out, "  {:<20} {}", model.name, model.summary)?;
    }
    writeln!(out, "\nSuites (driftwise bench NAME; or the path of a TOML file)")?;
    for suite in &suites {
        writeln!(out, "  {:<20} {}", suite.name, suite.summary)?;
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

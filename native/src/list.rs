//! `driftwise list`

use std::io::{self, Write};

use anyhow::Result;
use driftwise_protocol::{Catalog, Modality, SettingInfo};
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
    let mut out = io::stdout().lock();
    if arguments.json {
        return Ok(writeln!(
            out,
            "{:#}",
            json!({ "format": 1, "methods": methods, "shifts": shifts, "data": DATA, "models": MODELS })
        )?);
    }
    writeln!(out, "Methods (--method), and their settings with defaults (--set KEY=VALUE)")?;
    for method in &methods {
        writeln!(out, "\n  {:<7} {}", method.name, method.summary)?;
        for setting in &method.settings {
            writeln!(
                out,
                "    {:<13} {:<24} {}: {}",
                setting.name,
                defaults(setting),
                setting.summary,
                setting.range
            )?;
        }
    }
    for modality in [Modality::Image, Modality::Text] {
        writeln!(
            out,
            "\nShifts for {} (--shift NAME:SEVERITY, from 1 to 5; also `clean` and `all`)",
            modality.noun()
        )?;
        for shift in shifts.iter().filter(|shift| shift.modality == modality) {
            writeln!(out, "  {:<18} {}", shift.name, shift.summary)?;
        }
    }
    writeln!(out, "\nData (--data; or a path to CSV, JSONL, CIFAR, CIFAR-C or IDX files)")?;
    for data in DATA {
        writeln!(out, "  {:<18} {}", data.name, data.summary)?;
    }
    writeln!(out, "\nModels (--model; or a path, or the hub id of a DistilBERT classifier)")?;
    for model in MODELS {
        writeln!(out, "  {:<18} {}", model.name, model.summary)?;
    }
    Ok(())
}

fn defaults(setting: &SettingInfo) -> String {
    let show = |value: &Value| value.to_string().replace('"', "");
    match (&setting.image_default, &setting.text_default) {
        (image, text) if image == text => show(image),
        (image, Value::Null) => format!("{} (images only)", show(image)),
        (image, text) => format!("{} (text: {})", show(image), show(text)),
    }
}

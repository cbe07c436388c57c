//! The methods and shifts that the page offers for a stream, and the settings that they start with.

use serde_json::json;

use crate::{Manifest, MethodChoice, MethodInfo, Modality, ShiftInfo, StreamInfo, Task};

/// The methods for a stream, less those whose graphs of all a text model's weights would not fit in a tab.
pub fn offered<'a>(
    manifest: &'a Manifest,
    stream: &StreamInfo,
) -> impl Iterator<Item = &'a MethodInfo> + use<'a> {
    let (modality, task) = (stream.modality, stream.task);
    let is_too_large = move |name: &str| modality == Modality::Text && matches!(name, "bitta" | "simatta");
    let methods = manifest.catalog.methods.iter();
    methods.filter(move |method| method.runs_on(modality, task) && !is_too_large(&method.name))
}

/// The shifts for a stream. Only the site's own texts come with translations.
pub fn shifts<'a>(
    manifest: &'a Manifest,
    stream: &StreamInfo,
    own: bool,
) -> impl Iterator<Item = &'a ShiftInfo> + use<'a> {
    let (modality, has_translations) = (stream.modality, stream.round_trips.is_some() && !own);
    manifest
        .catalog
        .shifts
        .iter()
        .filter(move |shift| shift.modality == modality && (has_translations || !shift.needs_translations))
}

/// A method's defaults, changed where a visitor's 30 answers and small batches call for it.
pub fn preset(manifest: &Manifest, name: &str, stream: &StreamInfo) -> MethodChoice {
    let modality = stream.modality;
    let changes = match (name, modality) {
        // A turned image passes for one class, so being wary would hold the answers back.
        ("thrift", Modality::Image) => json!({
            "params": "head", "lr": 0.02, "steps": 50, "k": 10, "budget": 0.1, "guard": 0.05, "replay": 256,
            "doubt": 0.0, "trust": 0.0, "views": 1, "mirror": false, "lag": 0.0, "wary": false,
        }),
        ("thrift", Modality::Text) => json!({ "params": "head", "lr": 0.0001, "steps": 10, "budget": 0.25 }),
        // Replaying whole passages would take seconds a step.
        ("uitta" | "oal", _) if stream.task == Task::Answering => json!({
            "params": "norm", "lr": 0.0003, "steps": 1, "k": 3, "warmup": 4,
        }),
        ("uitta" | "oal", _) if stream.task == Task::Tagging => json!({
            "params": "head", "lr": 0.001, "steps": 5, "k": 4, "warmup": 8, "budget": 0.25, "spend": true, "replay": 64,
        }),
        ("uitta" | "oal", Modality::Image) => json!({
            "params": "head", "lr": 0.01, "steps": 10, "k": 10, "warmup": 16,
            "budget": 0.25, "spend": true, "replay": 256, "stored_stats": 0.1,
        }),
        ("uitta" | "oal", Modality::Text) => json!({
            "params": "head", "lr": 0.0001, "steps": 3, "warmup": 16,
            "budget": 0.25, "spend": true, "replay": 256,
        }),
        ("eata", Modality::Text) => json!({ "clean_samples": 16 }),
        // Any that a method lacks are passed over. These keep its start quick and its memory flat.
        _ => json!({ "stored_stats": 0.1, "clean_samples": 256, "anchors": 128 }),
    };
    let described = manifest.catalog.method(name).into_iter().flat_map(|method| &method.settings);
    let settings = described.filter_map(|setting| {
        let default = setting.default_for(modality)?;
        Some((setting.name.clone(), changes.get(&setting.name).unwrap_or(default).clone()))
    });
    MethodChoice { name: name.to_owned(), settings: settings.collect() }
}

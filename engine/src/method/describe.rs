//! The vocabulary in which a method describes itself and its settings.

use driftwise_protocol::{MethodInfo, Modality, Preset, Range, SettingInfo, Task};
use serde_json::{Value, json};

use crate::learner::{Optimizer, Params};

pub(super) const SHARE: Range = Range::Number { min: 0.0, max: 1.0 };
pub(super) const GREY: &str = "grey";
pub(super) const CIFAR100: &str = "cifar100";
pub(super) const IMAGENET: &str = "imagenet";
pub(super) const VIT: &str = "vit";
pub(super) const TAGGING: &str = "tagging";
pub(super) const ANSWERING: &str = "answering";
pub(super) const PERSON: &str = "person";
/// The thresholds of ETA and SAR as published, and as we scale them for two classes.
pub(super) const ORIGINAL: &str = "original";
pub(super) const CLASS_SCALED: &str = "class-scaled";

/// The presets that apply by themselves, and when.
const AUTOMATIC: [(&str, &str); 7] = [
    (GREY, "small grey images"),
    (CIFAR100, "small images in 100 classes or more"),
    (IMAGENET, "large images"),
    (VIT, "vision transformers"),
    (TAGGING, "tagging"),
    (ANSWERING, "question answering"),
    (PERSON, "a person's answers"),
];

/// A method that runs on images and text, and asks nothing. It takes the usual ImageNet optimiser if
/// it takes steps. One with no settings changes nothing, and so needs no guard.
pub(super) fn method(
    name: &str,
    title: &str,
    summary: &str,
    paper: Option<&str>,
    mut settings: Vec<SettingInfo>,
) -> MethodInfo {
    if !settings.is_empty() {
        let summary =
            "Share of the budget, or without one of all items, for random checks against the frozen model";
        settings.push(setting("guard", SHARE, json!(0.0), summary));
    }
    let takes_steps = settings.iter().any(|setting| setting.name == "lr");
    let imagenet = if takes_steps { json!({ "optimizer": "nesterov", "lr": 2.5e-4 }) } else { json!({}) };
    let info = MethodInfo {
        name: name.into(),
        title: title.into(),
        summary: summary.into(),
        paper: paper.map(Into::into),
        modalities: vec![Modality::Image, Modality::Text],
        tasks: Task::ALL.into(),
        asks: false,
        needs_clean_data: false,
        // The papers' batch sizes.
        image_batch: 200,
        text_batch: 8,
        settings,
        presets: Vec::new(),
    };
    info.preset(IMAGENET, Some(64), imagenet)
}

pub(super) trait Describe {
    /// Changes the defaults of shared settings, each given as in [`setting`]. Null takes one away.
    fn defaults(self, changes: Value) -> Self;
    /// Adds to a preset, or starts one.
    fn preset(self, name: &str, batch: Option<usize>, changes: Value) -> Self;
    fn images_only(self) -> Self;
    /// For a method that can't answer questions, since each of those has classes of its own.
    fn needs_fixed_classes(self) -> Self;
    /// UiTTA's settings for its language tasks, which it gives its baselines too.
    fn with_language_presets(self) -> Self;
}

impl Describe for MethodInfo {
    fn defaults(mut self, changes: Value) -> Self {
        for setting in &mut self.settings {
            if let Some(defaults) = changes.get(&setting.name) {
                (setting.image_default, setting.text_default) = by_modality(defaults.clone());
            }
        }
        self.settings.retain(|setting| !setting.image_default.is_null() || !setting.text_default.is_null());
        for preset in &mut self.presets {
            preset.settings.retain(|name, _| self.settings.iter().any(|setting| setting.name == *name));
        }
        self
    }

    fn preset(mut self, name: &str, batch: Option<usize>, changes: Value) -> Self {
        let earlier = self
            .presets
            .iter()
            .position(|preset| preset.name == name)
            .map(|place| self.presets.remove(place));
        let applies_to = AUTOMATIC.iter().find(|(known, _)| *known == name).map(|(_, when)| (*when).into());
        let mut preset = earlier.unwrap_or_else(|| Preset {
            name: name.into(),
            applies_to,
            batch,
            settings: Default::default(),
        });
        preset.batch = batch.or(preset.batch);
        preset.settings.extend(changes.as_object().cloned().unwrap_or_default());
        self.presets.push(preset);
        self
    }

    fn images_only(mut self) -> Self {
        self.modalities = vec![Modality::Image];
        self.tasks = vec![Task::Classification];
        self.settings.iter_mut().for_each(|setting| setting.text_default = Value::Null);
        self
    }

    fn needs_fixed_classes(mut self) -> Self {
        self.tasks.retain(|task| *task != Task::Answering);
        self
    }

    fn with_language_presets(self) -> Self {
        self.preset(TAGGING, Some(32), json!({ "params": "all", "lr": 5e-7, "steps": 5 })).preset(
            ANSWERING,
            Some(8),
            json!({ "params": "all", "lr": 1e-6, "steps": 5 }),
        )
    }
}

/// `defaults` is one value, or `[for images, for text]`.
pub(super) fn setting(name: &str, range: Range, defaults: Value, summary: &str) -> SettingInfo {
    let (image_default, text_default) = by_modality(defaults);
    SettingInfo { name: name.into(), summary: summary.into(), range, image_default, text_default }
}

fn by_modality(defaults: Value) -> (Value, Value) {
    match defaults {
        Value::Array(pair) => (pair[0].clone(), pair[1].clone()),
        both => (both.clone(), both),
    }
}

pub(super) const fn up_to(max: f64) -> Range {
    Range::Number { min: 0.0, max }
}

pub(super) const fn count(min: u64, max: u64) -> Range {
    Range::Count { min, max }
}

pub(super) fn choice(names: &[&str]) -> Range {
    Range::Choice { options: names.iter().map(|name| (*name).into()).collect() }
}

pub(super) fn steps(defaults: Value) -> SettingInfo {
    setting("steps", count(1, 100), defaults, "Optimiser steps a batch (T)")
}

pub(super) fn budget(default: f64) -> SettingInfo {
    setting("budget", SHARE, json!(default), "The most it may ask about, as a share of the decisions so far")
}

pub(super) fn listed(defaults: Value) -> SettingInfo {
    setting("k", count(1, 1000), defaults, "Classes offered over both rounds (K)")
}

pub(super) fn margin(default: f64) -> SettingInfo {
    setting("margin", SHARE, json!(default), "Learn only where the entropy is under this share of ln C")
}

pub(super) fn restore(default: f64) -> SettingInfo {
    setting(
        "restore",
        SHARE,
        json!(default),
        "Chance that a weight returns to its source value after a batch",
    )
}

pub(super) fn stored_stats() -> SettingInfo {
    let summary =
        "Share of BatchNorm's stored statistics blended into the batch's; raise it for small batches";
    setting("stored_stats", SHARE, json!([0.0, null]), summary)
}

/// The settings of every method that takes steps, followed by its own.
pub(super) fn learning(own: impl IntoIterator<Item = SettingInfo>) -> Vec<SettingInfo> {
    let shared = [
        setting("params", choice(&Params::NAMES), json!("norm"), "Which weights adapt"),
        setting("lr", up_to(10.0), json!([1e-3, 1e-5]), "Learning rate"),
        setting("optimizer", choice(&Optimizer::NAMES), json!("adam"), "Adam, or SGD with momentum 0.9"),
        stored_stats(),
    ];
    shared.into_iter().chain(own).collect()
}

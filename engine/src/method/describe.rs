//! Deriving a method's description, which help, validation and the page read, from its typed config.

use driftwise_protocol::{Case, MethodInfo, Modality, Preset, Range, SettingInfo, SharedSettings, Task};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Value, json};

use super::Paper;

/// These presets hold the thresholds of ETA and SAR as published, and as we scale them for two classes.
pub(super) const ORIGINAL: &str = "original";
pub(super) const CLASS_SCALED: &str = "class-scaled";

/// Describes a method that runs on images and text, and asks nothing. `defaults` returns its shared settings and its
/// own. A field marked `extend("only" = "image")` or `"text"` is no setting for the other modality.
pub(super) fn describe<M: Serialize + JsonSchema>(
    name: &str,
    title: &str,
    summary: &str,
    defaults: impl Fn(Modality) -> (SharedSettings, M),
) -> MethodInfo {
    let [(image_shared, image_own), (text_shared, text_own)] =
        [Modality::Image, Modality::Text].map(defaults);
    let info = MethodInfo {
        name: name.into(),
        title: title.into(),
        summary: summary.into(),
        paper: None,
        bibtex: None,
        modalities: vec![Modality::Image, Modality::Text],
        tasks: Task::ALL.into(),
        asks: false,
        needs_clean_data: false,
        // These are the papers' batch sizes.
        image_batch: 200,
        text_batch: 8,
        settings: [settings_of([image_shared, text_shared]), settings_of([image_own, text_own])].concat(),
        presets: Vec::new(),
    };
    let takes_steps = image_shared.learning_rate.is_some();
    info.preset(
        Case::IMAGENET,
        Some(64),
        if takes_steps { json!({ "optimizer": "nesterov", "lr": 2.5e-4 }) } else { json!({}) },
    )
}

/// Takes a config's defaults for images and for text.
fn settings_of<C: Serialize + JsonSchema>(defaults: [C; 2]) -> Vec<SettingInfo> {
    let generator =
        SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    // JSON text keeps the order of the fields, and has each float32 in its short form.
    let texts = defaults.map(|config| serde_json::to_string(&config).unwrap_or_default());
    settings_in(generator.into_root_schema_for::<C>().as_value(), &texts)
}

fn settings_in(schema: &Value, texts: &[String; 2]) -> Vec<SettingInfo> {
    let [images, text] = texts.each_ref().map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
    let setting = |(name, field): (&String, &Value)| {
        let default =
            |all: &Value, other: &str| if field["only"] == other { Value::Null } else { all[name].clone() };
        let (image_default, text_default) = (default(&images, "text"), default(&text, "image"));
        let range =
            range_of(field, [&image_default, &text_default].into_iter().find(|value| !value.is_null())?);
        let summary =
            field["description"].as_str().unwrap_or_default().trim_end_matches('.').replace('\n', " ");
        Some(SettingInfo { name: name.clone(), summary, range, image_default, text_default })
    };
    let mut settings: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().filter_map(setting).collect();
    settings.sort_by_key(|setting| texts[0].find(&format!("\"{}\":", setting.name)));
    settings
}

fn range_of(field: &Value, default: &Value) -> Range {
    let (min, max) =
        (field["minimum"].as_f64().unwrap_or(0.0), field["maximum"].as_f64().unwrap_or(f64::MAX));
    match default {
        Value::Bool(_) => Range::Switch,
        Value::String(_) => Range::Choice { options: variants(field) },
        _ if field["format"] == "count-or-share" => Range::CountOrShare,
        _ if default.is_u64() => Range::Count { min: min as u64, max: max as u64 },
        _ => Range::Number { min, max },
    }
}

fn variants(schema: &Value) -> Vec<String> {
    let each = |key| schema[key].as_array().into_iter().flatten();
    let own = each("enum").chain([&schema["const"]]).filter_map(|name| Some(name.as_str()?.to_owned()));
    own.chain(each("oneOf").chain(each("anyOf")).flat_map(variants)).collect()
}

pub(super) trait Describe {
    fn paper(self, paper: Paper) -> Self;
    /// Changes the batch size and some settings wherever this case applies.
    fn preset(self, case: Case, batch: Option<usize>, changes: Value) -> Self;
    /// Does the same for a preset that is chosen only by its name.
    fn named_preset(self, name: &str, changes: Value) -> Self;
    /// Adds UiTTA's presets for its language tasks, which it gives its baselines too.
    fn with_language_presets(self) -> Self;
    /// Adds the preset that SAR's and DeYO's authors share on ViTs.
    fn with_vit_preset(self) -> Self;
    fn images_only(self) -> Self;
    /// Rules out question answering, where each question has classes of its own.
    fn needs_fixed_classes(self) -> Self;
}

impl Describe for MethodInfo {
    fn paper(self, paper: Paper) -> Self {
        Self { paper: Some(paper.citation()), bibtex: Some(paper.bibtex()), ..self }
    }

    fn preset(self, case: Case, batch: Option<usize>, changes: Value) -> Self {
        let mut info = self.named_preset(case.name, changes);
        if let Some(preset) = info.presets.last_mut() {
            (preset.applies_to, preset.batch) = (Some(case.description.into()), batch.or(preset.batch));
        }
        info
    }

    fn named_preset(mut self, name: &str, changes: Value) -> Self {
        let earlier = self.presets.extract_if(.., |preset| preset.name == name).next();
        let mut preset = earlier.unwrap_or(Preset { name: name.into(), ..Preset::default() });
        preset.settings.extend(changes.as_object().cloned().unwrap_or_default());
        self.presets.push(preset);
        self
    }

    fn with_language_presets(self) -> Self {
        let changes = |lr: f64| json!({ "params": "all", "lr": lr, "steps": 5 });
        self.preset(Case::TAGGING, Some(32), changes(5e-7)).preset(Case::ANSWERING, Some(8), changes(1e-6))
    }

    fn with_vit_preset(self) -> Self {
        let changes = json!({ "params": "early_norm", "optimizer": "sgd", "lr": 1e-3 });
        let mut info = self.preset(Case::VIT, Some(64), changes);
        info.presets.last_mut().into_iter().for_each(|preset| preset.scales_lr = true);
        info
    }

    fn images_only(mut self) -> Self {
        self.settings.iter_mut().for_each(|setting| setting.text_default = Value::Null);
        Self { modalities: vec![Modality::Image], tasks: vec![Task::Classification], ..self }
    }

    fn needs_fixed_classes(mut self) -> Self {
        self.tasks.retain(|task| *task != Task::Answering);
        self
    }
}

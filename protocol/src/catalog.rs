//! Descriptions of the methods and shifts. Help, validation and the page's controls read these.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Modality, Settings, Task};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub methods: Vec<MethodInfo>,
    pub shifts: Vec<ShiftInfo>,
}

impl Catalog {
    pub fn method(&self, name: &str) -> Option<&MethodInfo> {
        self.methods.iter().find(|method| method.name == name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MethodInfo {
    pub name: String,
    /// The name as its paper writes it.
    pub title: String,
    pub summary: String,
    pub paper: Option<String>,
    /// That paper's entry for a bibliography.
    #[serde(default)]
    pub bibtex: Option<String>,
    pub modalities: Vec<Modality>,
    pub tasks: Vec<Task>,
    /// Whether it asks a user questions.
    pub asks: bool,
    /// Whether it first looks at samples like those that the model was trained on.
    pub needs_clean_data: bool,
    pub image_batch: usize,
    pub text_batch: usize,
    pub settings: Vec<SettingInfo>,
    pub presets: Vec<Preset>,
}

impl MethodInfo {
    pub fn runs_on(&self, modality: Modality, task: Task) -> bool {
        self.modalities.contains(&modality) && self.tasks.contains(&task)
    }
}

/// Defaults that replace the usual ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preset {
    pub name: String,
    /// When it applies by itself. One that never does is chosen by name.
    pub applies_to: Option<String>,
    pub batch: Option<usize>,
    pub settings: Settings,
    /// Whether its `lr` is for its `batch`, and in proportion to any other.
    #[serde(default)]
    pub scales_lr: bool,
}

impl Preset {
    /// Returns its settings for a run that may have its own batch size.
    pub fn settings_at(&self, batch: Option<usize>) -> Settings {
        let mut settings = self.settings.clone();
        if let (true, Some(lr), Some((own, usual))) =
            (self.scales_lr, settings.get_mut("lr"), batch.zip(self.batch))
        {
            *lr = lr.as_f64().map(|lr| lr * own as f64 / usual as f64).into();
        }
        settings
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingInfo {
    pub name: String,
    pub summary: String,
    pub range: Range,
    /// Null where the setting does not apply to images.
    pub image_default: Value,
    /// Null where the setting does not apply to text.
    pub text_default: Value,
}

impl SettingInfo {
    pub fn default_for(&self, modality: Modality) -> Option<&Value> {
        Some(modality.pick(&self.image_default, &self.text_default)).filter(|default| !default.is_null())
    }
}

/// Returns a setting's value as a person would type it.
pub fn as_typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The values that a setting takes. Bounds are inclusive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Range {
    Number {
        min: f64,
        max: f64,
    },
    Count {
        min: u64,
        max: u64,
    },
    /// A whole number of items, or a share below 1.
    CountOrShare,
    Choice {
        options: Vec<String>,
    },
    Switch,
}

impl Range {
    /// Returns the value in its proper JSON type, if it is in range. Text is parsed first.
    pub fn accept(&self, value: &Value) -> Option<Value> {
        let text = value.as_str().map(str::trim);
        let number = value.as_f64().or_else(|| text?.parse().ok());
        let whole = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
        let count = whole.map(|number| number as u64);
        match self {
            Self::Number { min, max } => number.filter(|n| (*min..=*max).contains(n)).map(Value::from),
            Self::Count { min, max } => count.filter(|n| (*min..=*max).contains(n)).map(Value::from),
            Self::CountOrShare => {
                count.map(Value::from).or_else(|| number.filter(|n| (0.0..1.0).contains(n)).map(Value::from))
            }
            Self::Choice { options } => {
                text.filter(|text| options.iter().any(|option| option == text)).map(Value::from)
            }
            Self::Switch => match text {
                Some("true" | "on") => Some(true.into()),
                Some("false" | "off") => Some(false.into()),
                _ => value.as_bool().map(Value::from),
            },
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number { min, max } => write!(formatter, "a number from {min} to {max}"),
            Self::Count { min, max } => write!(formatter, "a whole number from {min} to {max}"),
            Self::CountOrShare => formatter.write_str("a whole number, or a share below 1"),
            Self::Choice { options } => write!(formatter, "one of {}", options.join(", ")),
            Self::Switch => formatter.write_str("true or false"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShiftInfo {
    pub name: String,
    pub summary: String,
    pub paper: Option<String>,
    pub modality: Modality,
    /// Whether each text must first have been through the translation models.
    pub needs_translations: bool,
}

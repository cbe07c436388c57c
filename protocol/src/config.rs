//! The set-up of a run.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

/// A method's settings by name. `driftwise list` gives the names and ranges.
pub type Settings = BTreeMap<String, serde_json::Value>;

/// Everything that decides a run's result.
///
/// `None` and missing settings stand for defaults. A session fills them in, so the config in a
/// summary repeats its run even after the defaults change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// A data name or path. Hosts open it; the engine only records it.
    pub data: Option<String>,
    pub split: Option<String>,
    /// Which columns of a table to read, and whether to leave out its bad rows. These too are for hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_column: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_column: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_bad: bool,
    /// What the data's labels mean, the encoding of its text, and a workbook's sheet, each as its flag takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_map: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// Data like the model's training data, for methods that need some. Hosts open it.
    pub clean_data: Option<String>,
    /// A model name, path or hub id. Hosts open it; the engine only records it.
    pub model: Option<String>,
    /// What an image model's files do not say. Hosts apply it as they open the model.
    #[serde(skip_serializing_if = "Preprocessing::is_empty")]
    pub preprocessing: Preprocessing,
    /// The classes that the model is limited to. Empty means all of them. Hosts apply it as they open the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    /// With two classes, the probability from which `positive` is predicted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f32>,
    /// The class that `threshold` is for. `None` is the second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive: Option<String>,
    pub method: Option<String>,
    pub settings: Settings,
    /// Which parts of the data to use. Empty means all of them.
    pub domains: Vec<String>,
    /// Each is `name` or `name:severity`, and makes one domain.
    pub shifts: Vec<String>,
    pub scenario: Scenario,
    /// Whether each round plays the shifts in an order that the seed decides.
    pub shuffle_domains: bool,
    pub rounds: usize,
    pub batch: Option<usize>,
    /// Samples in each domain.
    pub limit: Option<usize>,
    pub order: Order,
    pub seed: u64,
    pub user: User,
    pub device: DeviceChoice,
    /// Hosts apply it as they open the device. The engine records the one that its model has.
    #[serde(skip_serializing_if = "Precision::is_float32")]
    pub precision: Precision,
    /// Whether the frozen model is scored beside the method.
    pub source: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data: None,
            split: None,
            text_column: None,
            label_column: None,
            skip_bad: false,
            label_map: None,
            encoding: None,
            sheet: None,
            clean_data: None,
            model: None,
            preprocessing: Preprocessing::default(),
            classes: Vec::new(),
            threshold: None,
            positive: None,
            method: None,
            settings: Settings::new(),
            domains: Vec::new(),
            shifts: Vec::new(),
            scenario: Scenario::Continual,
            shuffle_domains: false,
            rounds: 1,
            batch: None,
            limit: None,
            order: Order::Shuffled,
            seed: 0,
            user: User::Simulated,
            device: DeviceChoice::Auto,
            precision: Precision::Float32,
            source: true,
        }
    }
}

/// How an image model reads its input, as far as the user has said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Preprocessing {
    /// The side of the square images that it was trained on.
    pub side: Option<usize>,
    /// For each channel or for all, on pixels from 0 to 1.
    pub mean: Option<Vec<f32>>,
    pub std: Option<Vec<f32>>,
    /// Whether a max-pool follows a ResNet's 3×3 stem.
    pub max_pool: Option<bool>,
    /// How many of a 16-bit image's bits are used.
    pub bit_depth: Option<u8>,
}

impl Preprocessing {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A method and the settings that differ from its defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MethodChoice {
    pub name: String,
    pub settings: Settings,
}

/// How the domains follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scenario {
    /// The model is reset before each domain.
    Independent,
    /// One domain after another, with no reset.
    Continual,
    /// The domains' samples, shuffled together. Every round plays the same stream.
    Mixed,
    /// Continual, with each shift rising from severity 1 to its own and easing off again.
    Gradual,
}

/// The order of the samples inside a domain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum Order {
    Shuffled,
    File,
    ByClass,
    /// Classes come in runs, by a Dirichlet draw with this concentration. A smaller one makes longer runs.
    Dirichlet(f64),
}

/// A concentration that was parsed is never NaN.
impl Eq for Order {}

impl FromStr for Order {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word.split_once(':').unwrap_or((word, "0.1")) {
            _ if word == "shuffled" => Ok(Self::Shuffled),
            _ if word == "file" => Ok(Self::File),
            _ if word == "by-class" => Ok(Self::ByClass),
            ("dirichlet", number) => match number.parse() {
                Ok(concentration) if (0.01..=1000.0).contains(&concentration) => {
                    Ok(Self::Dirichlet(concentration))
                }
                _ => {
                    Err(format!("`{number}` is not a number from 0.01 to 1000; write it as in dirichlet:0.1"))
                }
            },
            _ => Err(format!(
                "unknown order `{word}`; choose shuffled, file, by-class or dirichlet:CONCENTRATION"
            )),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Shuffled => formatter.write_str("shuffled"),
            Self::File => formatter.write_str("file"),
            Self::ByClass => formatter.write_str("by-class"),
            Self::Dirichlet(concentration) => write!(formatter, "dirichlet:{concentration}"),
        }
    }
}

/// Which device to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DeviceChoice {
    /// A hardware GPU, else the CPU.
    Auto,
    Cpu,
    /// Any wgpu adapter, a software one too.
    Gpu,
    Cuda,
}

/// The numbers that a network's large products use. Weights, sums and statistics are always float32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Precision {
    Float32,
    /// Keeps 8 bits of each operand. It needs a device that has such products.
    Bf16,
}

impl Precision {
    fn is_float32(&self) -> bool {
        *self == Self::Float32
    }
}

/// Gives an enum the same spellings on a command line as in JSON.
macro_rules! spelled_as_in_json {
    ($($name:ty),*) => {$(
        impl FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                Self::deserialize(word.into_deserializer()).map_err(|error: serde::de::value::Error| {
                    error.to_string().replace("unknown variant", "unknown name")
                })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}

spelled_as_in_json!(Scenario, DeviceChoice, Precision);

/// Who answers the questions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum User {
    /// Answers from the labels, at once.
    Simulated,
    /// The same, but spoils this share of its answers.
    Noisy(f64),
    /// The host shows the questions to a person. The command line calls this `terminal`.
    Person,
}

impl FromStr for User {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word.split_once(':') {
            None if word == "simulated" => Ok(Self::Simulated),
            None if word == "terminal" => Ok(Self::Person),
            Some(("noisy", share)) => match share.parse() {
                Ok(share) if (0.0..=1.0).contains(&share) => Ok(Self::Noisy(share)),
                _ => Err(format!("`{share}` is not a share from 0 to 1; write it as in noisy:0.2")),
            },
            _ => Err(format!("unknown user `{word}`; choose simulated, noisy:P or terminal")),
        }
    }
}

impl fmt::Display for User {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Simulated => formatter.write_str("simulated"),
            Self::Noisy(share) => write!(formatter, "noisy:{share}"),
            Self::Person => formatter.write_str("terminal"),
        }
    }
}

/// Gives a type the same spellings in JSON as on a command line.
macro_rules! stored_as_spelled {
    ($($name:ty),*) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(word: String) -> Result<Self, String> {
                word.parse()
            }
        }
    )*};
}

stored_as_spelled!(Order, User);

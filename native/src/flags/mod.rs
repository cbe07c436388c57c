//! The flags that several commands share, and how each changes a config.

mod command;
pub mod numbers;
mod reading;

use anyhow::Result;
use driftwise_engine::{Config, DeviceChoice, Order, Precision, Scenario, unknown_name};
use driftwise_protocol::Preset;

pub use command::CommandLine;
use reading::PreprocessingFlags;
pub use reading::ReadingFlags;

use crate::failure::bad_input;

/// What a run that names no data streams.
const SHOWCASE_DATA: &str = "starter-images";
const SHOWCASE_SHIFTS: [&str; 3] = ["gaussian_noise:5", "fog:5", "rotate:2"];

fn replace<T: Clone>(field: &mut Option<T>, flag: &Option<T>) {
    *field = flag.clone().or(field.take());
}

#[derive(clap::Args)]
#[command(next_help_heading = "Data")]
pub struct DataFlags {
    /// Data to stream; - is standard input [default: starter-images, under three shifts]
    #[arg(long, value_name = "NAME|PATH")]
    pub data: Option<String>,
    /// Part of the data [default: test, where there is one]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    #[command(flatten)]
    reading: ReadingFlags,
    /// Languages or sets to play, for data that comes in them [default: all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    domains: Vec<String>,
    /// Shifts, each of which makes a domain [default: clean; severity 5]
    #[arg(long = "shift", value_name = "NAME[:SEVERITY],...", value_delimiter = ',')]
    shifts: Vec<String>,
    /// Reset for each domain, never reset, mix the domains, or ramp each severity up and down [default: continual]
    #[arg(long, value_name = "independent|continual|mixed|gradual")]
    scenario: Option<Scenario>,
    /// Play the domains in an order that the seed decides
    #[arg(long)]
    shuffle_domains: bool,
    /// Times to play the domains [default: 1]
    #[arg(long, value_name = "N")]
    rounds: Option<usize>,
    /// Samples in each domain [default: all for `run`, 1000 for `compare`]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Order inside a domain [default: shuffled]
    #[arg(long, value_name = "shuffled|file|by-class|dirichlet:C")]
    order: Option<Order>,
}

impl DataFlags {
    pub fn apply(&self, config: &mut Config) {
        replace(&mut config.data, &self.data);
        replace(&mut config.split, &self.split);
        self.reading.apply(config);
        replace(&mut config.limit, &self.limit);
        for (field, flag) in [(&mut config.domains, &self.domains), (&mut config.shifts, &self.shifts)] {
            if !flag.is_empty() {
                field.clone_from(flag);
            }
        }
        config.scenario = self.scenario.unwrap_or(config.scenario);
        config.rounds = self.rounds.unwrap_or(config.rounds);
        config.order = self.order.unwrap_or(config.order);
        config.shuffle_domains |= self.shuffle_domains;
        if config.data.is_none() {
            config.data = Some(SHOWCASE_DATA.to_owned());
            if config.shifts.is_empty() {
                config.shifts = SHOWCASE_SHIFTS.map(str::to_owned).into();
            }
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// Model to adapt: ours, a folder that transformers, timm or PEFT saved, or a hub id [default: the data's usual one]
    #[arg(long, value_name = "NAME|PATH|HUB_ID")]
    pub model: Option<String>,
    /// Limit the model to these classes, or with `data` to those that the data has labels of [default: all]
    #[arg(long, value_name = "CLASS,...|data", value_delimiter = ',')]
    classes: Vec<String>,
    /// Decides every random draw [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// `auto` takes a hardware GPU, else the CPU [default: auto]
    #[arg(long, value_name = "auto|cpu|gpu|cuda")]
    pub device: Option<DeviceChoice>,
    /// bf16 is faster and less exact, on a device that has it [default: float32]
    #[arg(long, value_name = "float32|bf16")]
    pub precision: Option<Precision>,
    #[command(flatten)]
    preprocessing: PreprocessingFlags,
}

impl ModelFlags {
    pub fn apply(&self, config: &mut Config) {
        replace(&mut config.model, &self.model);
        if !self.classes.is_empty() {
            config.classes.clone_from(&self.classes);
        }
        self.preprocessing.apply(&mut config.preprocessing);
        config.seed = self.seed.unwrap_or(config.seed);
        config.device = self.device.unwrap_or(config.device);
        config.precision = self.precision.unwrap_or(config.precision);
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ThresholdFlags {
    /// With two classes, predict the positive one from this probability on [default: 0.5]
    #[arg(long, value_name = "P", value_parser = numbers::share)]
    threshold: Option<f32>,
    /// The class that a threshold or a target is for [default: the second]
    #[arg(long, value_name = "CLASS")]
    positive: Option<String>,
}

impl ThresholdFlags {
    pub fn apply(&self, config: &mut Config) {
        replace(&mut config.threshold, &self.threshold);
        replace(&mut config.positive, &self.positive);
    }
}

/// The flags of a model that plays a stream or serves requests.
#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct AdapterFlags {
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    threshold: ThresholdFlags,
    /// Samples like the model's training data, for eata [default: the data's train split]
    #[arg(long, value_name = "NAME|PATH")]
    clean_data: Option<String>,
    /// Samples in a batch [default: the method's published one, mostly 200 small images, 64 large ones or 8 texts; 32 for `serve`]
    #[arg(long, value_name = "N")]
    pub batch: Option<usize>,
}

impl AdapterFlags {
    pub fn apply(&self, config: &mut Config) {
        self.model.apply(config);
        self.threshold.apply(config);
        replace(&mut config.clean_data, &self.clean_data);
        replace(&mut config.batch, &self.batch);
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Method")]
pub struct MethodFlags {
    /// How to adapt [default: thrift, or uitta for tags and answers]
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// A setting of the method; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    settings: Vec<(String, String)>,
    /// A preset of the method, such as `original` for eata and sar; --set overrides it
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
}

impl MethodFlags {
    pub fn is_given(&self) -> bool {
        self.method.is_some() || self.preset.is_some() || !self.settings.is_empty()
    }

    /// `batch` is any `--batch`, which the caller applies afterwards.
    pub fn apply(&self, config: &mut Config, batch: Option<usize>) -> Result<()> {
        // One method's settings mean nothing to another.
        if self.method.is_some() && config.method.is_some() && self.method != config.method {
            config.settings.clear();
        }
        replace(&mut config.method, &self.method);
        if let Some(name) = &self.preset {
            let preset = preset(config.method.as_ref(), name)?;
            config.settings.extend(preset.settings_at(batch));
            replace(&mut config.batch, &preset.batch);
        }
        config.settings.extend(self.settings.iter().map(|(key, value)| (key.clone(), value.as_str().into())));
        Ok(())
    }
}

/// Returns a snapshot's model and method, with the defaults for everything about its stream.
pub fn without_stream(saved: &Config) -> Config {
    let mut config = Config::default();
    (config.model, config.method) = (saved.model.clone(), saved.method.clone());
    (config.settings, config.seed) = (saved.settings.clone(), saved.seed);
    (config.preprocessing, config.classes) = (saved.preprocessing.clone(), saved.classes.clone());
    (config.threshold, config.positive) = (saved.threshold, saved.positive.clone());
    if let Some(method) = driftwise_engine::catalog().method(saved.method.as_deref().unwrap_or_default()) {
        config.settings = method.carried(config.settings);
    }
    config
}

pub fn preset(method: Option<&String>, name: &str) -> Result<Preset> {
    let method = method.ok_or_else(|| bad_input("a preset belongs to a method; name that with --method"))?;
    let catalog = driftwise_engine::catalog();
    let names = catalog.methods.iter().map(|info| &info.name);
    let presets = &catalog.method(method).ok_or_else(|| unknown_name("method", method, names))?.presets;
    let unknown =
        || unknown_name(&format!("{method} preset"), name, presets.iter().map(|preset| &preset.name));
    Ok(presets.iter().find(|preset| preset.name == name).ok_or_else(unknown)?.clone())
}

pub fn key_and_value(pair: &str) -> Result<(String, String), String> {
    let (key, value) = pair.split_once('=').ok_or("write it as KEY=VALUE, as in lr=0.001")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

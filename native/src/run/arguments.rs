//! The flags of `driftwise run`, and the config that they and `--config` make together.

use std::path::{Path, PathBuf};

use anyhow::Result;
use driftwise_engine::{Config, DeviceChoice, Order, Scenario, User, unknown_name};
use driftwise_protocol::Preset;
use serde_json::Value;

use crate::failure::bad_input;
use crate::files;

/// What a run that names no data streams.
const SHOWCASE_DATA: &str = "starter-images";
const SHOWCASE_SHIFTS: [&str; 3] = ["gaussian_noise:5", "fog:5", "rotate:2"];

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, after_help = "`driftwise list` shows the names and settings.")]
pub struct Arguments {
    /// Data to stream [default: starter-images, under three shifts]
    #[arg(long, value_name = "NAME|PATH")]
    data: Option<String>,
    /// Part of the data [default: test, where there is one]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// Samples like the model's training data, for eata [default: the data's train split]
    #[arg(long, value_name = "NAME|PATH")]
    clean_data: Option<String>,
    /// Model to adapt [default: the data's usual one]
    #[arg(long, value_name = "NAME|PATH|HUB_ID")]
    model: Option<String>,
    /// How to adapt [default: thrift, or uitta for tags and answers]
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// A setting of the method; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    settings: Vec<(String, String)>,
    /// A preset of the method, such as `original` for eata and sar; --set overrides it
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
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
    /// Samples in a batch [default: the method's published one, mostly 200 small images, 64 large ones or 8 texts]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// Samples in each domain [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Order inside a domain [default: shuffled]
    #[arg(long, value_name = "shuffled|file|by-class")]
    order: Option<Order>,
    /// Decides every random draw [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Who answers: the labels, the labels with a share P spoiled, or you [default: simulated]
    #[arg(long, value_name = "simulated|noisy:P|terminal")]
    user: Option<User>,
    /// `auto` takes a hardware GPU, else the CPU [default: auto]
    #[arg(long, value_name = "auto|cpu|gpu|cuda")]
    device: Option<DeviceChoice>,
    /// Skip scoring the frozen model
    #[arg(long)]
    no_source: bool,
    /// Add a table of top-K accuracy by entropy, which --json always has
    #[arg(long)]
    pub by_entropy: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Write one JSON line for each sample
    #[arg(long, value_name = "FILE")]
    pub predictions: Option<PathBuf>,
    /// Add every class's probability to those lines
    #[arg(long, requires = "predictions")]
    pub probabilities: bool,
    /// Repeat a run from its JSON result, or from that result's `config`. Flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Arguments {
    pub fn config_path(&self) -> Option<&str> {
        self.config.as_deref()?.to_str()
    }

    pub fn config(&self) -> Result<Config> {
        let mut config = self.config.as_deref().map_or_else(|| Ok(Config::default()), read_config)?;
        // One method's settings mean nothing to another.
        if self.method.is_some() && config.method.is_some() && self.method != config.method {
            config.settings.clear();
        }
        if let Some(name) = &self.preset {
            let preset = preset(self.method.as_ref().or(config.method.as_ref()), name)?;
            config.settings.extend(preset.settings);
            config.batch = preset.batch.or(config.batch);
        }
        config.settings.extend(self.settings.iter().map(|(key, value)| (key.clone(), value.as_str().into())));
        for (field, flag) in [
            (&mut config.data, &self.data),
            (&mut config.split, &self.split),
            (&mut config.clean_data, &self.clean_data),
            (&mut config.model, &self.model),
            (&mut config.method, &self.method),
        ] {
            *field = flag.clone().or(field.take());
        }
        for (field, flag) in [(&mut config.domains, &self.domains), (&mut config.shifts, &self.shifts)] {
            if !flag.is_empty() {
                field.clone_from(flag);
            }
        }
        config.scenario = self.scenario.unwrap_or(config.scenario);
        config.rounds = self.rounds.unwrap_or(config.rounds);
        config.batch = self.batch.or(config.batch);
        config.limit = self.limit.or(config.limit);
        config.order = self.order.unwrap_or(config.order);
        config.seed = self.seed.unwrap_or(config.seed);
        config.user = self.user.unwrap_or(config.user);
        config.device = self.device.unwrap_or(config.device);
        config.shuffle_domains |= self.shuffle_domains;
        config.source &= !self.no_source;
        if config.data.is_none() {
            config.data = Some(SHOWCASE_DATA.to_owned());
            if config.shifts.is_empty() {
                config.shifts = SHOWCASE_SHIFTS.map(str::to_owned).into();
            }
        }
        Ok(config)
    }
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

fn key_and_value(pair: &str) -> Result<(String, String), String> {
    let (key, value) = pair.split_once('=').ok_or("write it as KEY=VALUE, as in lr=0.001")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

fn read_config(path: &Path) -> Result<Config> {
    let refuse = |why: String| {
        bad_input(format!(
            "{}: {why}; give what `driftwise run --json` printed, or its `config`",
            path.display()
        ))
    };
    let bytes = files::read(path)?;
    // PowerShell's `>` writes UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let json: Value = serde_json::from_str(&text).map_err(|error| refuse(error.to_string()))?;
    if let Some(format) = json["format"].as_u64().filter(|format| *format > 1) {
        return Err(bad_input(format!(
            "{} is in format {format}; upgrade driftwise to open it",
            path.display()
        )));
    }
    match json.get("config").unwrap_or(&json) {
        config @ Value::Object(_) => {
            serde_json::from_value(config.clone()).map_err(|error| refuse(error.to_string()))
        }
        _ => Err(refuse("this is not a JSON object".into())),
    }
}

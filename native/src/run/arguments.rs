//! The flags of `driftwise run`, and the config that they make together with `--config` or `--resume`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use driftwise_engine::{Config, DeviceChoice, Precision, User};
use serde_json::Value;

use crate::failure::{bad_input, refuse};
use crate::files::{self, Force, Limit};
use crate::flags::{AdapterFlags, DataFlags, MethodFlags, without_stream};
use crate::target::TargetFlags;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, after_help = "`driftwise list` shows the names and settings.")]
pub struct Arguments {
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    model: AdapterFlags,
    #[command(flatten)]
    pub target: TargetFlags,
    #[command(flatten)]
    method: MethodFlags,
    /// Who answers: the labels, the labels with a share P spoiled, or you [default: simulated]
    #[arg(long, value_name = "simulated|noisy:P|terminal")]
    user: Option<User>,
    /// Skip scoring the frozen model
    #[arg(long, help_heading = "Results")]
    no_source: bool,
    /// Add a table of top-K accuracy by entropy, which --json always has
    #[arg(long, help_heading = "Results")]
    pub by_entropy: bool,
    /// Print the result as one JSON object
    #[arg(long, help_heading = "Results")]
    pub json: bool,
    /// Write one JSON line for each sample, or with a name in .csv or .tsv one row beside the data's own columns
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub predictions: Option<PathBuf>,
    /// Add every class's probability to those
    #[arg(long, requires = "predictions", help_heading = "Results")]
    pub probabilities: bool,
    /// Write a snapshot of the run at its end, or at Ctrl-C
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub save: Option<PathBuf>,
    /// Go on from a snapshot: where it stopped, or with what it has learned on the data that the flags name
    #[arg(long, value_name = "FILE", conflicts_with = "config", help_heading = "Results")]
    pub resume: Option<PathBuf>,
    /// Repeat a run from its JSON result, or from that result's `config`. Flags override it
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub config: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Results")]
    pub force: Force,
}

impl Arguments {
    /// Returns the run's config. `saved` is that of the snapshot to resume.
    pub fn config(&self, saved: Option<&Config>) -> Result<Config> {
        let is_its_data = |saved: &Config| {
            self.data.data.iter().all(|data| saved.data.iter().any(|own| files::is_same(own, data)))
        };
        let mut config = match (saved, &self.config) {
            (Some(saved), _) if is_its_data(saved) => saved.clone(),
            (Some(saved), _) => without_stream(saved),
            (None, Some(path)) => read_config(path)?,
            (None, None) => Config::default(),
        };
        if saved.is_some() {
            (config.device, config.precision) = (DeviceChoice::Auto, Precision::Float32);
        }
        self.method.apply(&mut config, self.model.batch)?;
        self.model.apply(&mut config);
        self.data.apply(&mut config);
        config.user = self.user.unwrap_or(config.user);
        config.source &= !self.no_source;
        Ok(config)
    }
}

fn read_config(path: &Path) -> Result<Config> {
    let fix = "give what `driftwise run --json` printed, or its `config`";
    let refusal = |why: String| bad_input(format!("{}: {why}; {fix}", path.display()));
    let text = Limit::RESULT.read_text(path)?;
    let json: Value = serde_json::from_str(&text).map_err(|error| refusal(error.to_string()))?;
    if let Some(format) = json["format"].as_u64().filter(|format| *format > 1) {
        refuse!("{} is in format {format}; upgrade driftwise to open it", path.display());
    }
    let config = json.get("config").unwrap_or(&json);
    if !config.is_object() {
        return Err(refusal("this is not a JSON object".into()));
    }
    serde_json::from_value(config.clone()).map_err(|error| refusal(error.to_string()))
}

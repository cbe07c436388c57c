//! Builds the config of one cell of the grid, and a run for each seed and order.

use anyhow::Result;
use driftwise_engine::Config;
use driftwise_protocol::MethodInfo;
use serde::Deserialize;
use serde_json::Value;

use super::{Column, Grid};
use crate::bench::suite::keys::SETTING;
use crate::bench::suite::layer::Values;
use crate::bench::suite::names::Point;
use crate::results::Run;

impl Grid<'_> {
    pub(super) fn config(&self, column: &Column, method: &MethodInfo, mut point: Point) -> Result<Config> {
        let preset = point.remove("preset");
        let (settings, fields): (Vec<_>, Vec<_>) =
            column.point.clone().into_iter().chain(point).partition(|(key, _)| key.starts_with(SETTING));
        let mut config = Config::deserialize(Value::Object(fields.into_iter().collect()))?;
        (config.method, config.source) = (Some(method.name.clone()), false);
        if let Some(name) = preset.as_ref().and_then(Value::as_str) {
            let preset = crate::flags::preset(Some(&method.name), name)?;
            (config.settings, config.batch) =
                (preset.settings_at(config.batch), config.batch.or(preset.batch));
        }
        let unprefixed = |(key, value): (String, Value)| (key[SETTING.len()..].to_owned(), value);
        config.settings.extend(settings.into_iter().map(unprefixed));
        config.limit = config.limit.into_iter().chain(self.choices.limit).min();
        config.precision = self.choices.precision.unwrap_or(config.precision);
        for word in [&mut config.data, &mut config.clean_data, &mut config.model].into_iter().flatten() {
            self.anchor(word);
        }
        config.model = self.given_model(column).cloned().or(config.model);
        Ok(config)
    }

    /// Resolves a path against the suite's folder. A built-in name stays a name, even if a file has it.
    fn anchor(&self, word: &mut String) {
        let is_named = crate::store::built_in_names().any(|name| name == word);
        let path = self.folder.and_then(|folder| folder.join(&*word).canonicalize().ok());
        if let Some(path) = path.filter(|_| !is_named) {
            *word = path.display().to_string();
        }
    }

    pub(super) fn add_repeats(
        &mut self,
        column: &Column,
        row: String,
        config: Config,
        values: &Values,
    ) -> Result<()> {
        let numbers = |key| Some(values.get(key)?.iter().filter_map(Value::as_u64));
        let one = |key| values.get(key)?.first();
        let seeds: Vec<u64> = match self.choices.seeds {
            Some(count) => (0..count as u64).collect(),
            None => numbers("seeds").map_or(vec![0], Iterator::collect),
        };
        let orders =
            numbers("orders").map_or(vec![None], |orders| orders.map(|order| Some(order as usize)).collect());
        let train = one("train").filter(|_| config.model.is_none());
        let mut run = Run {
            stream: column.name.clone(),
            row,
            domain_order: None,
            train: train.map(Deserialize::deserialize).transpose()?,
            size: one("size").map(Deserialize::deserialize).transpose()?,
            examples: one("examples").and_then(Value::as_u64).unwrap_or(0) as usize,
            config,
        };
        if let Some(train) = &mut run.train {
            [&mut train.data, &mut train.base].into_iter().for_each(|word| self.anchor(word));
        }
        self.check_count(self.plan.runs.len() + seeds.len() * orders.len())?;
        for seed in seeds {
            run.config.seed = seed;
            self.plan.runs.extend(orders.iter().map(|order| Run { domain_order: *order, ..run.clone() }));
        }
        Ok(())
    }
}

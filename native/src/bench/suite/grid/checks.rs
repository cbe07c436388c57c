//! Checks the names in a suite that can be checked only once its streams and rows are known.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use driftwise_engine::unknown_name;
use driftwise_protocol::MethodInfo;

use super::{Column, Grid, has_setting};
use crate::bench::suite::keys::SETTING;
use crate::bench::suite::layer::Layer;
use crate::failure::bad_input;

impl Grid<'_> {
    /// Refuses a name that matches nothing, which would otherwise be silently ignored.
    pub(super) fn check_names(&self, columns: &[Column], rows: &[Layer]) -> Result<()> {
        let all_methods: Vec<&MethodInfo> = rows.iter().flat_map(|row| self.methods(row)).collect();
        let streams: Vec<&String> = columns.iter().flat_map(|column| &column.known_as).collect();
        let shared = [&self.suite.shared].into_iter().chain(&self.suite.streams);
        let layers = shared
            .map(|layer| (layer, all_methods.clone()))
            .chain(rows.iter().map(|row| (row, self.methods(row))));
        for (layer, methods) in layers {
            if methods.is_empty() {
                let place =
                    Some(layer.place_of("")).filter(|place| !place.is_empty()).unwrap_or(&self.suite.file);
                return Err(bad_input(format!(
                    "{place}: no method is named; add method = \"tent\", or a list"
                )));
            }
            let mut settings = layer.places.iter().filter(|(key, _)| key.starts_with(SETTING));
            if let Some((key, place)) =
                settings.find(|(key, _)| !methods.iter().any(|method| has_setting(method, key)))
            {
                let known = methods.iter().flat_map(|method| &method.settings).map(|setting| &setting.name);
                let known: BTreeSet<_> = known.collect();
                return Err(unknown_name("setting", key.trim_start_matches(SETTING), known))
                    .context(place.clone());
            }
            let known = || streams.iter().copied().chain(methods.iter().map(|method| &method.name));
            let used = layer.on.iter().flat_map(|(names, _)| names.clone()).chain(layer.texts("only"));
            if let Some(name) = used.into_iter().find(|name| !known().any(|known| known == name)) {
                let known: BTreeSet<_> = known().collect();
                return Err(unknown_name("stream, tag or method", &name, known))
                    .context(layer.place_of("only").to_owned());
            }
        }
        let is_stream = |name: &&String| columns.iter().any(|column| column.name == **name);
        match self
            .choices
            .models
            .iter()
            .filter_map(|(stream, _)| stream.as_ref())
            .find(|name| !is_stream(name))
        {
            Some(name) => Err(unknown_name("stream", name, columns.iter().map(|column| &column.name)).into()),
            None => Ok(()),
        }
    }
}

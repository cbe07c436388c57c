//! Checks the names in a suite that can be checked only once its streams and rows are known.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use driftwise_engine::unknown_name;
use driftwise_protocol::MethodInfo;

use super::{Column, Grid, has_setting, refuse};
use crate::bench::suite::keys::SETTING;
use crate::bench::suite::layer::Layer;

impl<'a> Grid<'a> {
    pub(super) fn check_claims(&self) -> Result<()> {
        let rows: Vec<&String> = self.plan.rows.iter().map(|row| &row.name).collect();
        let streams: Vec<&String> = self.plan.streams.iter().map(|stream| &stream.name).collect();
        for claim in &self.plan.claims {
            let of_rows = [&claim.row, &claim.over].map(|name| ("row", name, &rows));
            let of_streams =
                claim.stream.iter().chain(&claim.over_stream).map(|name| ("stream", name, &streams));
            if let Some((kind, name, known)) =
                of_streams.chain(of_rows).find(|(_, name, known)| !known.contains(name))
            {
                return Err(unknown_name(kind, name, known))
                    .context(format!("{}: `{}`", self.suite.file, claim.says));
            }
        }
        Ok(())
    }

    /// Refuses a name that matches nothing, which would otherwise be silently ignored.
    pub(super) fn check_names(&self, columns: &[Column], rows: &'a [Layer]) -> Result<()> {
        let all_methods: Vec<&MethodInfo> = rows.iter().flat_map(|row| self.methods(row)).collect();
        let streams: Vec<&String> = columns.iter().flat_map(|column| &column.known_as).collect();
        let shared = [&self.suite.shared].into_iter().chain(&self.suite.streams);
        let shared = shared.map(|layer| (layer, all_methods.clone()));
        for (layer, methods) in shared.chain(rows.iter().map(|row| (row, self.methods(row)))) {
            if methods.is_empty() {
                let why = "no method is named; add method = \"tent\", or a list";
                return Err(refuse(self.start_of(&[layer]), why));
            }
            for (key, place) in &layer.places {
                if key.starts_with(SETTING) && !methods.iter().any(|method| has_setting(method, key)) {
                    let known =
                        methods.iter().flat_map(|method| &method.settings).map(|setting| &setting.name);
                    let unknown =
                        unknown_name("setting", key.trim_start_matches(SETTING), BTreeSet::from_iter(known));
                    return Err(unknown).context(place.clone());
                }
            }
            let known: BTreeSet<&String> =
                streams.iter().copied().chain(methods.iter().map(|method| &method.name)).collect();
            let mut used = layer.on.iter().flat_map(|(names, _)| names.clone()).chain(layer.texts("only"));
            if let Some(name) = used.find(|name| !known.contains(name)) {
                return Err(unknown_name("stream, tag or method", &name, known))
                    .context(layer.place_of("only").to_owned());
            }
        }
        let names = || columns.iter().map(|column| &column.name);
        let mut given = self.choices.models.iter().filter_map(|(stream, _)| stream.as_ref());
        match given.find(|name| !names().any(|known| known == *name)) {
            Some(name) => Err(unknown_name("stream", name, names()).into()),
            None => Ok(()),
        }
    }
}

//! Expands one `[[row]]` into the rows of a column.

use anyhow::{Context, Result};
use driftwise_protocol::MethodInfo;

use super::{Column, Grid, SOURCE, has_setting, refuse};
use crate::bench::suite::keys::{OF_STREAMS, ROW_KEYS, SETTING, STREAM_KEYS};
use crate::bench::suite::layer::Layer;
use crate::bench::suite::names::{name, name_without};
use crate::failure::refuse;
use crate::results::Row;

impl Grid<'_> {
    /// Adds a layer's rows to a column whose runs start at index `first` of the plan.
    pub(super) fn add_rows(
        &mut self,
        column: &Column,
        layer: &Layer,
        methods: &[&MethodInfo],
        first: usize,
    ) -> Result<()> {
        let of_stream = self.values(&column.layers, &column.known_as);
        for method in methods {
            let names = [column.known_as.clone(), vec![method.name.clone()]].concat();
            let values = self.values(&[&column.layers[..], &[layer]].concat(), &names);
            let mut fixed =
                STREAM_KEYS.into_iter().chain(OF_STREAMS).filter(|key| !layer.values.contains_key(*key));
            if let Some(key) = fixed.find(|key| values.get(*key) != of_stream.get(*key)) {
                refuse!(
                    "{}: {}: `{key}` can't be changed under `on` for {} alone, as all rows meet the same samples",
                    self.suite.file,
                    column.name,
                    method.name
                );
            }
            let is_wanted = |key: &str| match key {
                "scenario" => layer.values.contains_key(key),
                "user" => method.asks,
                _ if method.name == SOURCE => key == "batch" && values[key].len() == 1,
                _ => ROW_KEYS[1..].contains(&key) || has_setting(method, key),
            };
            let (points, mut shown) = self.points(&values, is_wanted)?;
            let varied = shown.clone();
            let template = match layer.texts("name").pop() {
                Some(own) if methods.len() > 1 && !own.contains("{method}") => {
                    format!("{}, {own}", method.title)
                }
                Some(own) => own.replace("{method}", &method.title),
                None => {
                    shown.extend(layer.values.keys().cloned());
                    method.title.clone()
                }
            };
            for point in points {
                let name = name(&template, &point, &shown);
                if self.plan.runs[first..].iter().any(|run| run.row == name) {
                    let why = format!("two rows are called `{name}`; give each its own `name`");
                    return Err(refuse(layer.place_of("name"), why));
                }
                if !self.plan.rows.iter().any(|row| row.name == name) {
                    let entry = |key: &String| {
                        let without = name_without(key, &template, &point, &shown);
                        (key.trim_start_matches(SETTING).to_owned(), (point[key].clone(), without))
                    };
                    let varied = varied.iter().map(entry).collect();
                    self.plan.rows.push(Row { name: name.clone(), method: method.name.clone(), varied });
                }
                let config =
                    self.config(column, method, point).with_context(|| format!("{}: {name}", column.name))?;
                self.add_repeats(column, name, config, &of_stream)?;
            }
        }
        Ok(())
    }
}

//! Expands one `[[stream]]` into columns.

use anyhow::{Context, Result};
use driftwise_engine::unknown_name;
use serde_json::Value;

use super::{Column, Grid, refuse};
use crate::bench::suite::keys::STREAM_KEYS;
use crate::bench::suite::layer::{Layer, texts};
use crate::bench::suite::names::{Point, name};

/// Returns the streams that this one inherits from through `like`, the most general first.
fn ancestors<'a>(stream: &Layer, known: &'a [Layer]) -> Result<Vec<&'a Layer>> {
    let Some(like) = stream.texts("like").pop() else { return Ok(Vec::new()) };
    let parent = known.iter().find(|known| known.texts("name") == [like.as_str()]);
    let unknown = || unknown_name("stream", &like, known.iter().flat_map(|known| known.texts("name")));
    let parent = parent.ok_or_else(unknown).with_context(|| stream.place_of("like").to_owned())?;
    Ok([ancestors(parent, known)?, vec![parent]].concat())
}

impl<'a> Grid<'a> {
    pub(super) fn columns(&self, own: &'a Layer, known: &'a [Layer]) -> Result<Vec<Column<'a>>> {
        let layers = [ancestors(own, known)?, vec![&self.suite.shared, own]].concat();
        let plain = self.values(&layers, &[]);
        let (template, tags) = (texts(&plain, "name").pop(), texts(&plain, "tags"));
        let known_as: Vec<String> = template.iter().cloned().chain(own.texts("like")).chain(tags).collect();
        let (points, mut shown) =
            self.points(&self.values(&layers, &known_as), |key| STREAM_KEYS.contains(&key))?;
        if template.is_none() {
            shown.extend(own.values.keys().cloned());
        }
        let no_data =
            || refuse(self.start_of(&[own, &self.suite.shared]), "no data is named; add data = \"NAME\"");
        let column = |point: Point| {
            let data = point.get("data").and_then(Value::as_str).ok_or_else(no_data)?.to_owned();
            let name = name(template.as_deref().unwrap_or("{data}"), &point, &shown);
            let known_as = [known_as.clone(), vec![name.clone(), data]].concat();
            Ok(Column { name, is_named: template.is_some(), layers: layers.clone(), own, known_as, point })
        };
        points.into_iter().map(column).collect()
    }
}

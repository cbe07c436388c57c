//! Multiplying a suite's layers out into runs: streams × rows × seeds × orders.

mod checks;
mod runs;

use std::path::Path;

use anyhow::{Context, Result};
use driftwise_engine::unknown_name;
use driftwise_protocol::{Catalog, MethodInfo};
use serde_json::Value;

use super::layer::{Layer, OF_STREAMS, ROW_KEYS, SETTING, STREAM_KEYS, Suite, Values, texts};
use super::names::{Point, name, name_without};
use crate::failure::bad_input;
use crate::results::{FORMAT, Plan, Row, Scale, Stream};

const SOURCE: &str = "source";
const MOST_RUNS: usize = 100_000;

/// What the command line changes about a suite.
#[derive(Default, PartialEq)]
pub struct Choices {
    pub scale: Option<Scale>,
    pub limit: Option<usize>,
    pub seeds: Option<usize>,
    /// Each with the name of its stream, or none for them all.
    pub models: Vec<(Option<String>, String)>,
}

struct Grid<'a> {
    suite: &'a Suite,
    /// Where the suite's relative paths start.
    folder: Option<&'a Path>,
    choices: &'a Choices,
    catalog: Catalog,
    plan: Plan,
}

/// One stream, with every key of it settled.
struct Column<'a> {
    name: String,
    /// Streams that were given the same name are scored as one.
    is_named: bool,
    layers: Vec<&'a Layer>,
    /// The last of them.
    own: &'a Layer,
    /// What `on` and `only` know it by.
    known_as: Vec<String>,
    point: Point,
}

pub fn expand(
    name: &str,
    suite: &Suite,
    known: &[Layer],
    folder: Option<&Path>,
    choices: &Choices,
) -> Result<Plan> {
    let plan = Plan {
        format: FORMAT,
        name: name.into(),
        summary: suite.summary.clone(),
        scale: choices.scale.unwrap_or(Scale::Full),
        limit: choices.limit,
        streams: Vec::new(),
        rows: Vec::new(),
        runs: Vec::new(),
        published: suite.published.clone(),
        figures: suite.figures.clone(),
    };
    let mut grid = Grid { suite, folder, choices, catalog: driftwise_engine::catalog(), plan };
    let blank = [Layer::default()];
    let [streams, rows] =
        [&suite.streams, &suite.rows].map(|own| if own.is_empty() { &blank[..] } else { own });
    let mut columns = Vec::new();
    for stream in streams {
        let mut layers = ancestors(stream, known)?;
        layers.extend([&suite.shared, stream]);
        columns.extend(grid.columns(layers, stream)?);
    }
    grid.check_names(&columns, rows)?;
    for column in &columns {
        grid.add_column(column, rows)?;
    }
    Ok(grid.plan)
}

/// The streams that it is `like`, the most general first.
fn ancestors<'a>(stream: &Layer, known: &'a [Layer]) -> Result<Vec<&'a Layer>> {
    let Some(like) = stream.texts("like").pop() else { return Ok(Vec::new()) };
    let parent = known.iter().find(|known| known.texts("name") == [like.as_str()]);
    let unknown = || unknown_name("stream", &like, known.iter().flat_map(|known| known.texts("name")));
    let parent = parent.ok_or_else(unknown).with_context(|| stream.place_of("like").to_owned())?;
    Ok([ancestors(parent, known)?, vec![parent]].concat())
}

/// Every way to take one value of each key, with the keys that have several.
fn points(values: &Values, is_wanted: impl Fn(&str) -> bool) -> Result<(Vec<Point>, Vec<String>)> {
    let (mut points, mut varied) = (vec![Point::new()], Vec::new());
    for (key, choices) in values.iter().filter(|(key, _)| is_wanted(key)) {
        check_count(points.len() * choices.len())?;
        let with = |point: &Point, value: &Value| {
            point.clone().into_iter().chain([(key.clone(), value.clone())]).collect()
        };
        points = points.iter().flat_map(|point| choices.iter().map(|value| with(point, value))).collect();
        varied.extend((choices.len() > 1).then(|| key.clone()));
    }
    Ok((points, varied))
}

fn check_count(runs: usize) -> Result<()> {
    match runs {
        ..=MOST_RUNS => Ok(()),
        _ => Err(bad_input(format!("the suite has over {MOST_RUNS} runs; shorten its lists"))),
    }
}

fn has_setting(method: &MethodInfo, key: &str) -> bool {
    method.settings.iter().any(|setting| key.strip_prefix(SETTING) == Some(&setting.name))
}

impl<'a> Grid<'a> {
    fn values(&self, layers: &[&Layer], names: &[String]) -> Values {
        let mut values = Values::new();
        layers.iter().for_each(|layer| layer.apply(&mut values, self.plan.scale, names));
        values
    }

    fn columns(&self, layers: Vec<&'a Layer>, own: &'a Layer) -> Result<Vec<Column<'a>>> {
        let plain = self.values(&layers, &[]);
        let (template, tags) = (texts(&plain, "name").pop(), texts(&plain, "tags"));
        let known_as: Vec<String> = template.iter().cloned().chain(own.texts("like")).chain(tags).collect();
        let (points, mut shown) = points(&self.values(&layers, &known_as), |key| STREAM_KEYS.contains(&key))?;
        if template.is_none() {
            shown.extend(own.values.keys().cloned());
        }
        let column = |point: Point| {
            let place = [own, &self.suite.shared]
                .map(|layer| layer.place_of(""))
                .into_iter()
                .find(|place| !place.is_empty());
            let no_data = || {
                bad_input(format!(
                    "{}: no data is named; add data = \"NAME\"",
                    place.unwrap_or(&self.plan.name)
                ))
            };
            let data = point.get("data").and_then(Value::as_str).ok_or_else(no_data)?.to_owned();
            let name = name(template.as_deref().unwrap_or("{data}"), &point, &shown);
            Ok(Column {
                known_as: [known_as.clone(), vec![name.clone(), data]].concat(),
                name,
                is_named: template.is_some(),
                layers: layers.clone(),
                own,
                point,
            })
        };
        points.into_iter().map(column).collect()
    }

    fn methods(&self, row: &Layer) -> Vec<&MethodInfo> {
        let names = texts(&self.values(&[&self.suite.shared, row], &[]), "method");
        names.iter().filter_map(|name| self.catalog.method(name)).collect()
    }

    fn given_model(&self, column: &Column) -> Option<&'a String> {
        let is_for_it =
            |(stream, _): &&(Option<String>, _)| stream.as_ref().is_none_or(|name| *name == column.name);
        self.choices.models.iter().rfind(is_for_it).map(|(_, model)| model)
    }

    fn add_column(&mut self, column: &Column, rows: &[Layer]) -> Result<()> {
        if !self.plan.streams.iter().any(|stream| stream.name == column.name) {
            let mut caveats = texts(&self.values(&column.layers, &column.known_as), "caveat");
            caveats.extend(self.given_model(column).map(|_| "Its model was given with --model.".to_owned()));
            self.plan.streams.push(Stream { name: column.name.clone(), caveats });
        } else if !column.is_named {
            let place = column.own.place_of("");
            return Err(bad_input(format!(
                "{place}: two streams are called `{}`; give each its own `name`",
                column.name
            )));
        }
        let first = self.plan.runs.len();
        let source: Vec<MethodInfo> = self.catalog.method(SOURCE).cloned().into_iter().collect();
        self.add_rows(column, &Layer::default(), &source, first)?;
        for row in rows {
            let only = row.texts("only");
            if only.is_empty() || only.iter().any(|name| column.known_as.contains(name)) {
                let methods: Vec<MethodInfo> =
                    self.methods(row).into_iter().filter(|method| method.name != SOURCE).cloned().collect();
                self.add_rows(column, row, &methods, first)?;
            }
        }
        Ok(())
    }

    /// The column's runs start at `first`.
    fn add_rows(
        &mut self,
        column: &Column,
        layer: &Layer,
        methods: &[MethodInfo],
        first: usize,
    ) -> Result<()> {
        for method in methods {
            let names = [column.known_as.clone(), vec![method.name.clone()]].concat();
            let values = self.values(&[&column.layers[..], &[layer]].concat(), &names);
            let of_stream = self.values(&column.layers, &column.known_as);
            let mut fixed =
                STREAM_KEYS.into_iter().chain(OF_STREAMS).filter(|key| !layer.values.contains_key(*key));
            if let Some(key) = fixed.find(|key| values.get(*key) != of_stream.get(*key)) {
                return Err(bad_input(format!(
                    "{}: `{key}` can't be changed under `on` for {} alone, as all rows meet the same samples",
                    column.name, method.name
                )));
            }
            let is_wanted = |key: &str| match key {
                "scenario" => layer.values.contains_key(key),
                "user" => method.asks,
                _ if method.name == SOURCE => key == "batch" && values[key].len() == 1,
                _ => ROW_KEYS[1..].contains(&key) || has_setting(method, key),
            };
            let (points, mut shown) = points(&values, is_wanted)?;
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
                    let place = layer.place_of("name");
                    return Err(bad_input(format!(
                        "{place}: two rows are called `{name}`; give each its own `name`"
                    )));
                }
                if !self.plan.rows.iter().any(|row| row.name == name) {
                    let without =
                        |key: &String| (point[key].clone(), name_without(key, &template, &point, &shown));
                    let varied =
                        varied.iter().map(|key| (key.trim_start_matches(SETTING).to_owned(), without(key)));
                    self.plan.rows.push(Row {
                        name: name.clone(),
                        method: method.name.clone(),
                        varied: varied.collect(),
                    });
                }
                let config =
                    self.config(column, method, point).with_context(|| format!("{}: {name}", column.name))?;
                self.add_repeats(column, name, config, &of_stream)?;
            }
        }
        Ok(())
    }
}

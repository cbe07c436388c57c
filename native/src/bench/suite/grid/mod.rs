//! Multiplies a suite's layers out into runs: streams × rows × seeds × orders.

mod checks;
mod columns;
mod rows;
mod runs;

use std::path::Path;

use anyhow::Result;
use driftwise_engine::Precision;
use driftwise_protocol::{Catalog, MethodInfo, SOURCE};
use serde_json::Value;

use super::keys::SETTING;
use super::layer::{Layer, Suite, Values, texts};
use super::names::Point;
use crate::failure::bad_input;
use crate::results::{FORMAT, Plan, Scale, Stream};

const MOST_RUNS: usize = 10_000;

/// What the command line changes about a suite.
#[derive(Default, PartialEq)]
pub struct Choices {
    pub scale: Option<Scale>,
    pub limit: Option<usize>,
    pub seeds: Option<usize>,
    pub precision: Option<Precision>,
    /// The models, each with the name of its stream, or with none if it is for them all.
    pub models: Vec<(Option<String>, String)>,
}

struct Grid<'a> {
    suite: &'a Suite,
    /// Where the suite's relative paths start.
    folder: Option<&'a Path>,
    choices: &'a Choices,
    catalog: &'a Catalog,
    plan: Plan,
}

/// One stream, with every key of it settled.
struct Column<'a> {
    name: String,
    /// Streams that were given the same name are scored as one.
    is_named: bool,
    layers: Vec<&'a Layer>,
    /// The last of the layers, which is the `[[stream]]` itself.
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
        claims: suite.claims.clone(),
    };
    let mut grid = Grid { suite, folder, choices, catalog: &driftwise_engine::catalog(), plan };
    let blank = [Layer::default()];
    let [streams, rows] =
        [&suite.streams, &suite.rows].map(|own| if own.is_empty() { &blank[..] } else { own });
    let mut columns = Vec::new();
    for stream in streams {
        columns.extend(grid.columns(stream, known)?);
        grid.check_count(columns.len())?;
    }
    grid.check_names(&columns, rows)?;
    for column in &columns {
        grid.add_column(column, rows)?;
    }
    grid.check_claims()?;
    Ok(grid.plan)
}

fn refuse(place: &str, why: impl std::fmt::Display) -> anyhow::Error {
    bad_input(format!("{place}: {why}"))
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

    /// Returns every way to take one value of each key, with the keys that have several.
    fn points(&self, values: &Values, is_wanted: impl Fn(&str) -> bool) -> Result<(Vec<Point>, Vec<String>)> {
        let (mut points, mut varied) = (vec![Point::new()], Vec::new());
        for (key, choices) in values.iter().filter(|(key, _)| is_wanted(key)) {
            self.check_count(points.len() * choices.len())?;
            let with = |point: &Point, value: &Value| {
                point.clone().into_iter().chain([(key.clone(), value.clone())]).collect()
            };
            points = points.iter().flat_map(|point| choices.iter().map(|value| with(point, value))).collect();
            varied.extend((choices.len() > 1).then(|| key.clone()));
        }
        Ok((points, varied))
    }

    fn check_count(&self, runs: usize) -> Result<()> {
        if runs > MOST_RUNS {
            let fix = "shorten its lists, take fewer seeds, or split it";
            return Err(refuse(&self.suite.file, format!("the suite has over {MOST_RUNS} runs; {fix}")));
        }
        Ok(())
    }

    /// Returns where the first of these layers that has a key starts, or else the suite's file.
    fn start_of(&self, layers: &[&'a Layer]) -> &'a str {
        layers.iter().find_map(|layer| layer.places.first()).map_or(&self.suite.file, |(_, place)| place)
    }

    fn methods(&self, row: &Layer) -> Vec<&'a MethodInfo> {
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
            let why = format!("two streams are called `{}`; give each its own `name`", column.name);
            return Err(refuse(column.own.place_of(""), why));
        }
        let first = self.plan.runs.len();
        self.add_rows(column, &Layer::default(), self.catalog.method(SOURCE).as_slice(), first)?;
        for row in rows {
            let only = row.texts("only");
            if only.is_empty() || only.iter().any(|name| column.known_as.contains(name)) {
                let mut methods = self.methods(row);
                methods.retain(|method| method.name != SOURCE);
                self.add_rows(column, row, &methods, first)?;
            }
        }
        Ok(())
    }
}

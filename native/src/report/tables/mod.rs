//! Chooses the tables for a suite's results.

mod claims;
mod columns;
mod corruptions;
mod notes;

use std::iter::once;

use super::gather::{Results, View};
use super::table::{Entry, Table};
use crate::results::{Row, Run};
use columns::{Column, score_column, seconds_column, shows_gains, with_cost};
use notes::notes;

/// The most domains that fit across a page, as in the papers.
const MOST_ACROSS: usize = 8;

/// Returns the main tables, with a column for each stream, or for each domain if there is one stream.
pub fn main(results: &Results) -> Vec<Table> {
    let views: Vec<View> = results.streams().collect();
    if let Some(examples) = examples(results) {
        return vec![examples];
    }
    let mut tables = match views[..] {
        [] => return Vec::new(),
        [view] if is_shown_by_domain(view) => vec![by_domain(view, "scores")],
        _ => {
            let heading = |view: &View| format!("{}, {}", view.stream.name, view.score_name());
            let columns = views.iter().map(|view| score_column(*view, &heading(view), None)).collect();
            let caption = format!("scores in percent{}", gains_caption(results));
            vec![table(results, "scores", &caption, &views, columns)]
        }
    };
    if results.plan.published.as_ref().is_some_and(|published| !published.seconds.is_empty()) {
        let columns = views.iter().copied().map(seconds_column).collect();
        tables.push(table(results, "seconds", "seconds", &views, columns));
    }
    tables.extend(claims::table(results));
    tables
}

/// Returns each stream's tables of every score with its cost, and of the scores by domain.
pub fn details(results: &Results) -> Vec<Table> {
    let mut tables = Vec::new();
    for view in results.streams().filter(|_| examples(results).is_none()) {
        let name = view.file_name();
        let caption = format!("{}, scores in percent and their cost", view.stream.name);
        tables.push(table(results, &format!("{name}-cost"), &caption, &[view], with_cost(view)));
        if view.domains().len() > 1 && !is_shown_by_domain(view) {
            tables.push(by_domain(view, &format!("{name}-domains")));
        }
    }
    tables
}

fn is_shown_by_domain(view: View) -> bool {
    view.results.plan.streams.len() == 1 && (2..=MOST_ACROSS).contains(&view.domains().len())
}

fn gains_caption(results: &Results) -> &'static str {
    if shows_gains(results) { " for Source, and points over it for the others" } else { "" }
}

fn by_domain(view: View, name: &str) -> Table {
    let mut domains = view.domains();
    let severity = corruptions::shared_severity(&domains);
    // An order that the suite wrote is the order in time, and stays.
    let mut runs = view.results.plan.runs.iter().filter(|run| run.stream == view.stream.name);
    if severity.is_some() && runs.any(|run| run.domain_order.is_some()) {
        domains.sort_by_key(|domain| corruptions::find(domain));
    }
    let columns = domains.iter().map(|domain| score_column(view, domain, Some(domain)));
    let columns = columns.chain([score_column(view, "Mean", None)]).collect();
    let level = severity.map_or(String::new(), |severity| format!(" at severity {severity}"));
    let (score, gains) = (view.score_name(), gains_caption(view.results));
    let caption = format!("{}, {score} in percent{level}{gains}", view.stream.name);
    let mut table = table(view.results, name, &caption, &[view], columns);
    for heading in table.short_headings.iter_mut().filter(|_| severity.is_some()) {
        *heading = corruptions::short_heading(heading).to_owned();
    }
    table
}

fn table(results: &Results, name: &str, caption: &str, views: &[View], columns: Vec<Column>) -> Table {
    let plan = results.plan;
    let is_shown = |run: &&Run| views.iter().any(|view| view.stream.name == run.stream);
    let is_planned = |row: &Row| plan.runs.iter().filter(is_shown).any(|run| run.row == row.name);
    let entries = |(place, row): (usize, &Row)| {
        let numbers = columns.iter().map(|column| Entry::Number(column.entries[place]));
        once(Entry::Text(row.name.clone())).chain(numbers).collect()
    };
    let mut table = Table::new(
        format!("{}-{name}", plan.stem()),
        format!("{}: {caption}", results.title()),
        once("Method").chain(columns.iter().map(|column| column.heading.as_str())),
        plan.rows.iter().enumerate().filter(|(_, row)| is_planned(row)).map(entries).collect(),
    );
    table.notes = notes(&table, results, views);
    table
}

/// Returns a table of the inputs that each stream began with, if the suite keeps them.
fn examples(results: &Results) -> Option<Table> {
    let mut rows = Vec::new();
    for view in results.streams() {
        let texts = view.records().take(1).flat_map(|record| &record.trace.examples);
        let row = |text: &String| vec![Entry::Text(view.stream.name.clone()), Entry::Text(text.clone())];
        rows.extend(texts.map(row).enumerate());
    }
    rows.sort_by_key(|(place, _)| *place);
    let name = format!("{}-examples", results.plan.stem());
    let caption = format!("{}: what the model reads", results.title());
    let table = Table::new(name, caption, ["Stream", "Text"], rows.into_iter().map(|(_, row)| row).collect());
    (!table.rows.is_empty()).then(|| Table { notes: Vec::from_iter(results.stand_in()), ..table })
}

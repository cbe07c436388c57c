use anyhow::Result;

use crate::report::table::{Number, Table};
use driftwise_protocol::spreadsheet::inert;

/// One of the columns that a number expands to: its heading's suffix and its cell. Empty ones are left out.
type Part = (&'static str, fn(&Number) -> Option<String>);
const PARTS: [Part; 6] = [
    ("", |number| Some(decimal(number.estimate?.mean))),
    (" margin", |number| number.estimate?.margin.map(decimal)),
    (" asked", |number| number.asked.map(decimal)),
    (" published", |number| number.published.map(decimal)),
    (" comparable", |number| number.published.map(|_| number.is_comparable.to_string())),
    (" lacks runs", |number| number.is_partial.then(|| true.to_string())),
];

fn decimal(value: f64) -> String {
    ((value * 1e4).round() / 1e4 + 0.0).to_string()
}

/// Renders a table as CSV. Every row carries the notes, so that they survive sorting and merging.
pub fn csv(table: &Table) -> Result<Vec<u8>> {
    let mut columns: Vec<(String, Vec<String>)> = Vec::new();
    for (place, heading) in table.headings.iter().enumerate() {
        let entries = || table.rows.iter().map(|row| &row[place]);
        if !table.is_numeric(place) {
            columns.push((heading.clone(), entries().map(|entry| inert(&entry.text())).collect()));
            continue;
        }
        for (ending, part) in PARTS {
            let cells = || entries().map(|entry| entry.number().and_then(part));
            if ending.is_empty() || cells().any(|cell| cell.is_some()) {
                let cells = cells().map(Option::unwrap_or_default).collect();
                columns.push((format!("{heading}{ending}"), cells));
            }
        }
    }
    columns.push(("Notes".into(), vec![inert(&table.notes.join(" ")); table.rows.len()]));

    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.iter().map(|(heading, _)| inert(heading)))?;
    for row in 0..table.rows.len() {
        writer.write_record(columns.iter().map(|(_, cells)| &cells[row]))?;
    }
    Ok(writer.into_inner()?)
}

//! Builds plain tables, with the figures aligned to the right.

use comfy_table::{CellAlignment, Table, presets};

pub fn table<'a>(headings: impl IntoIterator<Item = &'a str>) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(headings);
    table
}

pub fn finish(mut table: Table) -> String {
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

pub fn percent(share: impl Into<Option<f64>>) -> String {
    share.into().map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

/// Writes a difference of two shares in percentage points, with its sign.
pub fn points(share: f64) -> String {
    format!("{:+.1}", (1000.0 * share).round() / 10.0 + 0.0)
}

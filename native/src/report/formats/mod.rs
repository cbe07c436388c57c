//! Renders tables and sections. Names and texts come from users' files, so each format escapes them.

mod csv;
mod html;
mod latex;
mod markdown;

pub use csv::csv;
pub use html::html;
pub use latex::{latex, latex_document};
pub use markdown::markdown;

use super::table::{Entry, Table};

pub fn terminal(table: &Table) -> String {
    let mut lines = crate::output::table::table(table.short_headings.iter().map(String::as_str));
    lines.add_rows(table.rows.iter().map(|row| row.iter().map(Entry::text).collect::<Vec<_>>()));
    let lines = if table.is_numeric(1) { crate::output::table::finish(lines) } else { lines.trim_fmt() };
    format!("{}\n\n{lines}\n\n{}", table.caption, table.notes.join("\n"))
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

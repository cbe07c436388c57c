//! Keeps a user's text a text in a spreadsheet.

/// Puts a quote before a cell that starts like a formula, which a spreadsheet would otherwise run.
pub fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
    if is_formula && !is_number { format!("'{text}") } else { text.to_owned() }
}

/// Takes off a quote that [`inert`] put there.
pub fn as_written(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| inert(text) == cell).unwrap_or(cell)
}

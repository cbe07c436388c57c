use super::one_line;
use crate::report::table::{Entry, Table};

fn escape(text: &str) -> String {
    let written = |character: char| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        // After `\\`, these would be read as its options.
        '[' | ']' | '*' => format!("{{{character}}}"),
        '<' | '>' | '|' => format!("${character}$"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '±' => r"$\pm$".into(),
        '−' => "$-$".into(),
        '†' => r"$^\dagger$".into(),
        'α' => r"$\alpha$".into(),
        other => other.to_string(),
    };
    one_line(text).chars().map(written).collect()
}

pub fn latex(table: &Table) -> String {
    let line = |cells: Vec<String>| {
        cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" & ") + " \\\\\n"
    };
    let align = |column| match column {
        0 => "l",
        _ if table.is_numeric(column) => "r",
        _ => r"p{0.7\linewidth}",
    };
    let rows: String = table.rows.iter().map(|row| line(row.iter().map(Entry::text).collect())).collect();
    format!(
        "% Needs the packages booktabs and adjustbox.\n\
         \\begin{{table*}}\n\\centering\n\\caption{{{caption}. {notes}}}\n\\label{{tab:{name}}}\n\
         \\begin{{adjustbox}}{{max width=\\linewidth}}\n\\begin{{tabular}}{{{alignment}}}\n\
         \\toprule\n{headings}\\midrule\n{rows}\\bottomrule\n\
         \\end{{tabular}}\n\\end{{adjustbox}}\n\\end{{table*}}\n",
        caption = escape(&table.caption),
        notes = escape(&table.notes.join(" ")),
        name = table.name,
        alignment = (0..table.headings.len()).map(align).collect::<String>(),
        headings = line(table.headings.clone()),
    )
}

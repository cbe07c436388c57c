use super::one_line;
use crate::report::Section;
use crate::report::table::{Entry, Table};

fn escape(text: &str) -> String {
    let written = |character: char| {
        if r"\`*_[]<>|#~&$".contains(character) { format!("\\{character}") } else { character.to_string() }
    };
    one_line(text).chars().map(written).collect()
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let entry = |entry: &Entry| match entry {
        Entry::Text(text) => escape(text),
        Entry::Number(number) => {
            let mark = if number.is_best { "**" } else { "" };
            format!("{mark}{}{mark}{}", number.ours().replace('*', r"\*"), number.beside())
        }
    };
    let rule = (0..table.headings.len())
        .map(|column| if table.is_numeric(column) { "--:" } else { "---" }.to_owned());
    format!(
        "### {}\n\n{}{}{}\n{}",
        escape(&table.caption),
        line(table.short_headings.iter().map(|heading| escape(heading)).collect()),
        line(rule.collect()),
        table.rows.iter().map(|row| line(row.iter().map(entry).collect())).collect::<String>(),
        escape(&table.notes.join(" "))
    )
}

pub fn markdown(sections: &[Section]) -> String {
    let list = |lines: &[String]| {
        lines.iter().map(|line| format!("- {}", escape(line))).collect::<Vec<_>>().join("\n")
    };
    let mut blocks = vec!["# Benchmark report".to_owned()];
    for section in sections {
        blocks.push(format!("## {}", escape(&section.title)));
        blocks.extend([escape(&section.summary), list(&section.problems)]);
        blocks.extend(section.main.iter().map(table));
        for plot in &section.plots {
            blocks.push(format!("![{}](plots/{}.svg)", escape(&plot.title), plot.name));
        }
        blocks.extend(section.details.iter().map(table));
        if !section.provenance.is_empty() {
            blocks.extend(["### What was measured".to_owned(), list(&section.provenance)]);
        }
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

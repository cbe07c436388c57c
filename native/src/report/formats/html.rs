use maud::{Markup, PreEscaped, html};

use crate::output::html::document;
use crate::report::Section;
use crate::report::table::{Entry, Table};

pub fn html(sections: &[Section]) -> String {
    let body = html! {
        @if sections.len() > 1 {
            nav { @for (place, own) in sections.iter().enumerate() { a href={ "#suite-" (place) } { (own.title) } } }
        }
        @for (place, own) in sections.iter().enumerate() {
            section id={ "suite-" (place) } { (section(own)) }
        }
    };
    document("Benchmark report", body)
}

fn section(section: &Section) -> Markup {
    html! {
        h2 { (section.title) }
        p { (section.summary) }
        @if !section.problems.is_empty() {
            ul.problems { @for problem in &section.problems { li { (problem) } } }
        }
        @for own in &section.main { (table(own)) }
        .plots {
            // plotters escapes the text in them.
            @for plot in &section.plots { figure role="img" aria-label=(plot.title) { (PreEscaped(&plot.svg)) } }
        }
        @for own in &section.details { (table(own)) }
        @if !section.provenance.is_empty() {
            h3 { "What was measured" }
            ul.notes { @for line in &section.provenance { li { (line) } } }
        }
    }
}

fn table(table: &Table) -> Markup {
    html! {
        h3 { (table.caption) }
        .scrolls tabindex="0" {
            table {
                thead { tr { @for (column, heading) in table.short_headings.iter().enumerate() {
                    th.number[table.is_numeric(column)] scope="col" { (heading) }
                } } }
                tbody { @for row in &table.rows { tr { @for (column, entry) in row.iter().enumerate() {
                    @match entry {
                        Entry::Text(text) if column == 0 => th scope="row" { (text) },
                        Entry::Text(text) => td dir="auto" { (text) },
                        Entry::Number(number) => td.number {
                            @if number.is_best { strong { (number.ours()) } } @else { (number.ours()) }
                            span.beside { (number.beside()) }
                        },
                    }
                } } } }
            }
        }
        p.notes { (table.notes.join(" ")) }
    }
}

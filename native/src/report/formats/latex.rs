use super::one_line;
use crate::report::Section;
use crate::report::table::{Entry, Number, PARTIAL, Table};

/// A column of text wraps if any cell has more characters.
const LONGEST_UNWRAPPED: usize = 36;
/// A table with more columns shows only the last one's intervals, so that it can be read at a page's width.
const MOST_WITH_INTERVALS: usize = 15;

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
        '–' => "--".into(),
        '‘' => "`".into(),
        '’' => "'".into(),
        // pdfLaTeX stops at a character that its fonts lack, so it gets the code point. The other engines take any.
        _ if character.is_ascii() || ('À'..='ÿ').contains(&character) && !"ÐðÞþ".contains(character) => {
            character.into()
        }
        _ => {
            format!(r"\ifdefined\Umathcode {character}\else\texttt{{U+{:04X}}}\fi{{}}", u32::from(character))
        }
    };
    one_line(text).chars().map(written).collect()
}

fn number(number: &Number, with_interval: bool) -> String {
    let Some(estimate) = number.estimate else { return escape(&(number.ours() + &number.beside())) };
    let mean = escape(&number.style.write(estimate.mean));
    let margin = estimate.margin.filter(|_| with_interval).map(|margin| number.style.write(margin));
    let margin = margin.map_or(String::new(), |margin| format!(" ±{}", margin.trim_start_matches('+')));
    let rest =
        escape(&format!("{}{margin}{}", if number.is_partial { PARTIAL } else { "" }, number.beside()));
    let mean = if number.is_best { format!(r"\textbf{{{mean}}}") } else { mean };
    if rest.is_empty() { mean } else { format!(r"{mean}{{\scriptsize{{}}{rest}}}") }
}

pub fn latex(table: &Table) -> String {
    let line = |cells: Vec<String>| cells.join(" & ") + " \\\\\n";
    let columns = table.headings.len();
    let wraps = |column: &usize| {
        let is_long = |row: &Vec<Entry>| row[*column].text().chars().count() > LONGEST_UNWRAPPED;
        !table.is_numeric(*column) && table.rows.iter().any(is_long)
    };
    let width = 0.8 / (0..columns).filter(wraps).count() as f32;
    let align = |column| match column {
        _ if table.is_numeric(column) => "r".into(),
        _ if wraps(&column) => format!(r"p{{{width:.2}\linewidth}}"),
        _ => "l".to_owned(),
    };
    let is_wide = columns > MOST_WITH_INTERVALS && table.headings[columns - 1] == "Mean";
    let cell = |(column, entry): (usize, &Entry)| match entry {
        Entry::Text(text) => escape(text),
        Entry::Number(own) => number(own, !is_wide || column + 1 == columns),
    };
    let bold = table.numbers().any(|number| number.is_best).then(|| "The best is in bold.".to_owned());
    format!(
        "% Needs the packages booktabs and adjustbox.\n\
         \\begin{{table*}}\n\\centering\n\\caption{{{caption}. {notes}}}\n\\label{{tab:{name}}}\n\\smallskip\n\
         \\setlength{{\\tabcolsep}}{{{gap}pt}}\n\
         \\begin{{adjustbox}}{{max width=\\linewidth}}\n\\begin{{tabular}}{{{alignment}}}\n\
         \\toprule\n{headings}\\midrule\n{rows}\\bottomrule\n\
         \\end{{tabular}}\n\\end{{adjustbox}}\n\\end{{table*}}\n",
        caption = escape(&table.caption),
        notes = escape(&Vec::from_iter(table.notes.iter().cloned().chain(bold)).join(" ")),
        name = table.name.replace(|character: char| !character.is_ascii(), "-"),
        gap = if columns > 8 { 3 } else { 6 },
        alignment = (0..columns).map(align).collect::<String>(),
        headings = line(table.short_headings.iter().map(|heading| escape(heading)).collect()),
        rows =
            table.rows.iter().map(|row| line(row.iter().enumerate().map(cell).collect())).collect::<String>(),
    )
}

/// Returns a whole document with a suite's tables and plots, to compile in the folder of the tables.
pub fn latex_document(section: &Section) -> String {
    let tables =
        section.main.iter().chain(&section.details).map(|table| format!("\\input{{{}}}\n", table.name));
    let plots = section.plots.iter().map(|plot| {
        format!(
            "\\begin{{figure*}}\n\\includegraphics[width=\\linewidth]{{../plots/{}.pdf}}\n\\caption{{{}.}}\n\\end{{figure*}}\n",
            plot.name,
            escape(&plot.title)
        )
    });
    // LaTeX holds only so many floats that are waiting for a place.
    let floats: Vec<String> = tables.chain(plots).collect();
    format!(
        "\\documentclass{{article}}\n\\usepackage[margin=2cm]{{geometry}}\n\\usepackage{{booktabs,adjustbox,graphicx}}\n\
         \\makeatletter\\def\\fps@table{{!hbp}}\\def\\fps@figure{{!hbp}}\\makeatother\n\
         \\begin{{document}}\n\\section*{{{}}}\n{}\n\n{}\\end{{document}}\n",
        escape(&section.title),
        escape(&section.summary),
        floats.chunks(12).map(|some| some.concat() + "\\clearpage\n").collect::<String>()
    )
}

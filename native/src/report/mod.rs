//! `driftwise report` turns a benchmark's folder into tables and plots.

mod estimate;
mod formats;
mod gather;
mod lead;
mod plots;
mod predictions;
mod provenance;
mod table;
mod tables;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::failure::{bad_input, printable, tell};
use crate::files::{Force, write_if_changed};
use crate::results::{Folder, Plan};
use gather::Results;
use plots::Plot;
use table::Table;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that `driftwise bench` wrote to. It may still be running
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    force: Force,
}

/// The part of the report that covers one suite.
struct Section {
    title: String,
    summary: String,
    /// Runs that are missing, failed or damaged.
    problems: Vec<String>,
    /// The main tables, laid out as in the paper.
    main: Vec<Table>,
    plots: Vec<Plot>,
    details: Vec<Table>,
    /// A description of what each stream was measured on.
    provenance: Vec<String>,
}

pub fn report(arguments: &Arguments) -> Result<()> {
    let folder = Folder::new(&arguments.folder)?;
    if !folder.plan_files().is_empty() {
        folder.claim(None, arguments.force)?;
    }
    let page = write_all(&folder)?;
    Ok(writeln!(io::stdout(), "{}", page.display())?)
}

/// Writes the whole report, and returns the path of its HTML file.
pub fn write_all(folder: &Folder) -> Result<PathBuf> {
    let (mut sections, mut unreadable) = (Vec::new(), Vec::new());
    for path in folder.plan_files() {
        match Folder::read_plan(&path) {
            Ok(plan) => sections.push(section(&plan, folder)?),
            Err(error) => unreadable.push(error),
        }
    }
    if sections.is_empty() {
        let place = folder.path().display();
        return Err(unreadable.pop().unwrap_or_else(|| {
            bad_input(format!("{place} holds no benchmark; give the --out of `driftwise bench`"))
        }));
    }
    unreadable.iter().for_each(|error| tell(&format!("warning: {error:#}")));
    let page = folder.path().join("report.html");
    write_if_changed(&page, formats::html(&sections).as_bytes())?;
    write_if_changed(&page.with_extension("md"), formats::markdown(&sections).as_bytes())?;
    Ok(page)
}

/// Builds a suite's section, and writes the files of its tables and plots.
fn section(plan: &Plan, folder: &Folder) -> Result<Section> {
    let results = Results::gather(plan, folder);
    results.problems.iter().for_each(|problem| tell(&format!("warning: {}: {problem}", plan.name)));
    let section = Section {
        title: results.title(),
        summary: plan.summary.clone(),
        main: tables::main(&results),
        plots: plots::all(&results)?,
        details: tables::details(&results),
        provenance: provenance::describe(&results),
        problems: results.problems.clone(),
    };
    let write = |kind, name: &str, extension, bytes: &[u8]| {
        write_if_changed(&folder.place(kind, &format!("{name}.{extension}"))?, bytes)
    };
    for table in section.main.iter().chain(&section.details) {
        write("tables", &table.name, "csv", &formats::csv(table)?)?;
        write("tables", &table.name, "tex", formats::latex(table).as_bytes())?;
    }
    for plot in &section.plots {
        write("plots", &plot.name, "svg", plot.svg.as_bytes())?;
        write("plots", &plot.name, "pdf", &plot.pdf)?;
    }
    write(
        "tables",
        &format!("{}-document", plan.stem()),
        "tex",
        formats::latex_document(&section).as_bytes(),
    )?;
    Ok(section)
}

/// Renders a suite's main tables for a terminal.
pub fn headline(plan: &Plan, folder: &Folder) -> String {
    let tables = tables::main(&Results::gather(plan, folder));
    printable(&tables.iter().map(formats::terminal).collect::<Vec<_>>().join("\n\n"))
}

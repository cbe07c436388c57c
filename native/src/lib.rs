//! The `driftwise` command. It owns files, downloads and the terminal; the engine does the maths.
//!
//! This crate has no Rust API; `driftwise-engine` does. It is a library only so that the fuzzer and the
//! Python package can link it.

// One for each command.
mod ask;
mod bench;
mod compare;
mod correct;
mod corrupt;
mod doctor;
mod drift;
mod export;
mod fetch;
mod learn;
mod list;
mod report;
mod run;
mod serve;
mod site;
mod speed;
mod train;

// What they share. None of these imports a command.
mod device;
mod failure;
mod files;
mod flags;
mod gain;
mod host;
mod inputs;
mod interrupt;
mod labelling;
mod memory;
mod output;
mod progress;
mod results;
mod store;
mod survey;
mod target;
mod workload;

#[doc(hidden)]
pub mod embed;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Adapts a model to drifting input while it predicts.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Stream data through a model, adapt it, and score it beside the frozen model
    Run(run::Arguments),
    /// Try the methods that suit a model on labelled data, and say which help
    Compare(compare::Arguments),
    /// Say whether and how recent inputs differ from a reference, with no labels
    Drift(drift::Arguments),
    /// Pick the rows that are most worth a label, and write them as a spreadsheet
    Ask(ask::Arguments),
    /// Learn from a labelled spreadsheet, write a snapshot, and estimate the gain
    Learn(learn::Arguments),
    /// Correct any model's scores from a few labels, and mark the rows that are worth one
    Correct(correct::Arguments),
    /// Write a snapshot's adapted model as a folder that transformers or timm loads
    Export(export::Arguments),
    /// Serve a model that adapts over HTTP, the page, or a classroom
    Serve(serve::Arguments),
    /// Run a table of a paper, or a grid of your own. The same command again does only what is missing
    Bench(bench::Arguments),
    /// Write a benchmark's tables and plots as HTML, Markdown, CSV, LaTeX and SVG
    Report(report::Arguments),
    /// Show the methods with their settings, and the shifts, data, models and suites
    List(list::Arguments),
    /// Download data, models or what a shift draws on, and check them
    Fetch(fetch::Arguments),
    /// Write noisy copies of a text file, or corrupted copies of images
    Corrupt(corrupt::Arguments),
    /// Train a source model
    #[command(subcommand)]
    Train(train::Arguments),
    /// Time adaptation beside PyTorch, on seeded weights
    Speed(speed::Arguments),
    /// Show the devices, caches and data here, and check that a device computes what it should
    Doctor(doctor::Arguments),
    /// Write the page, its models and its data as a static site
    Site(site::Arguments),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// One run of a suite, which `bench` starts in a process of its own
    #[command(hide = true, name = bench::WORKER_COMMAND)]
    Worker,
}

#[doc(hidden)]
pub fn main() -> ExitCode {
    memory::keep_freed();
    ExitCode::from(execute(Cli::parse()).map_or_else(failure::report, |()| 0))
}

fn execute(Cli { command }: Cli) -> anyhow::Result<()> {
    match command {
        Command::Run(arguments) => pollster::block_on(run::run(arguments)),
        Command::Compare(arguments) => pollster::block_on(compare::compare(&arguments)),
        Command::Drift(arguments) => pollster::block_on(drift::drift(&arguments)),
        Command::Ask(arguments) => pollster::block_on(ask::ask(&arguments)),
        Command::Learn(arguments) => pollster::block_on(learn::learn(&arguments)),
        Command::Correct(arguments) => correct::correct(&arguments),
        Command::Export(arguments) => pollster::block_on(export::export(&arguments)),
        Command::Bench(arguments) => pollster::block_on(bench::bench(&arguments)),
        Command::Report(arguments) => report::report(&arguments),
        Command::Worker => pollster::block_on(bench::work()),
        Command::List(arguments) => list::list(&arguments),
        Command::Fetch(arguments) => fetch::fetch(&arguments),
        Command::Corrupt(arguments) => pollster::block_on(corrupt::corrupt(&arguments)),
        Command::Train(arguments) => pollster::block_on(train::train(arguments)),
        Command::Speed(arguments) => pollster::block_on(speed::speed(&arguments)),
        Command::Doctor(arguments) => pollster::block_on(doctor::doctor(&arguments)),
        Command::Site(arguments) => pollster::block_on(site::site(&arguments)),
        Command::Completions { shell } => completions(shell),
        Command::Serve(arguments) => serve::serve(arguments),
    }
}

/// Prints the completions by way of a buffer, since the crate panics on a closed pipe.
fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "driftwise", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

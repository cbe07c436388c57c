//! The `driftwise` command. It owns files, downloads and the terminal; the engine does the maths.

mod bench;
mod corrupt;
mod device;
mod doctor;
mod failure;
mod fetch;
mod files;
mod inputs;
mod list;
mod memory;
mod numbers;
mod progress;
mod report;
mod results;
mod run;
mod serve;
mod site;
mod speed;
mod store;
mod table;
mod train;
mod workload;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Check that a device computes what it should
    Doctor(doctor::Arguments),
    /// Write the page, its models and its data as a static site
    Site(site::Arguments),
    /// Serve a site on this computer
    Serve(serve::Arguments),
    /// One run of a suite, which `bench` starts in a process of its own
    #[command(hide = true, name = bench::WORKER_COMMAND)]
    Worker,
}

fn main() -> ExitCode {
    memory::keep_freed();
    let outcome = match Cli::parse().command {
        Command::Run(arguments) => pollster::block_on(run::run(arguments)),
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
        Command::Serve(arguments) => serve::serve(&arguments),
    };
    outcome.map_or_else(failure::report, |()| ExitCode::SUCCESS)
}

//! The `driftwise` command. It owns files, downloads and the terminal; the engine does the maths.

mod corrupt;
mod device;
mod doctor;
mod failure;
mod fetch;
mod files;
mod list;
mod numbers;
mod progress;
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

/// Tensors are large and short-lived. The system's allocator returns each to the kernel, and
/// the page faults then cost more than the maths.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Show the methods with their settings, and the shifts, data and models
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
}

/// mimalloc too hands freed memory back after a second, which is less than a step of a large network.
#[expect(unsafe_code, reason = "the option has no safe setter")]
fn keep_freed_memory() {
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    const MILLISECONDS: std::ffi::c_long = 60_000;
    // SAFETY: options are not thread-safe, and no other thread has started.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, MILLISECONDS) };
}

fn main() -> ExitCode {
    keep_freed_memory();
    let outcome = match Cli::parse().command {
        Command::Run(arguments) => pollster::block_on(run::run(arguments)),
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

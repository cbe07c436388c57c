//! End-to-end tests of the engine and the command line.
//!
//! Those marked `ignore` take minutes; `./dev test --full` runs them.

mod bad_input;
mod bench;
mod command_line;
mod corruptions;
mod encoders;
mod fetch;
mod folders;
mod gpu;
mod guard;
mod hub;
mod language;
mod networks;
mod noises;
mod parity;
mod quality;
mod report;
mod session;
mod slurm;
mod speed;
mod suites;
mod support;
mod thrift;
mod training;

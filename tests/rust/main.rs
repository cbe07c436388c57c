//! End-to-end tests of the engine and the command line.
//!
//! Those marked `ignore` take minutes; `./dev test --full` runs them.

mod bad_input;
mod bench;
mod command_line;
mod compare;
mod corruptions;
mod encoders;
mod fetch;
mod folders;
mod formats;
mod gpu;
mod guard;
mod guide;
mod hub;
mod language;
mod library;
mod limits;
mod networks;
mod noises;
mod own_data;
mod own_model;
mod parity;
mod properties;
mod quality;
mod report;
mod resume;
mod service;
mod session;
mod slurm;
mod speed;
mod suites;
mod support;
mod surface;
mod thrift;
mod training;

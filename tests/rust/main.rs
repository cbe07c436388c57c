//! End-to-end tests of the engine and the command line.
//!
//! Those marked `ignore` need something that may be missing, so that they are reported as skipped and never pass
//! unrun. `./dev test` runs those named `with_data_…` if `DRIFTWISE_DATA` is set, and those named `with_mounts_…`
//! if it can mount a disk. The others take minutes, and wait for `--full`; `slow_with_data_…` needs both.

mod adapter;
mod bad_input;
mod baselines;
mod bench;
mod classes;
mod command_line;
mod compare;
mod correct;
mod corruptions;
mod drift;
mod encoders;
mod fetch;
mod folders;
mod formats;
mod gpu;
mod guard;
mod guide;
mod hub;
mod labelling;
mod labelling_study;
mod labels;
mod language;
mod library;
mod limits;
mod loading;
mod networks;
mod noises;
mod outputs;
mod own_data;
mod own_model;
mod page;
mod parity;
mod properties;
mod quality;
mod report;
mod resume;
mod service;
mod session;
mod slurm;
mod snapshots;
mod speed;
mod suites;
mod support;
mod surface;
mod thrift;
mod training;

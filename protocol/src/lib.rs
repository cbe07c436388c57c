//! What driftwise's engine and its hosts say to each other, as plain serde types.
//!
//! A run's [`Config`] and its [`Summary`] are stable, and `driftwise-engine` exports them too. The rest
//! is for driftwise's own hosts. This crate holds no tensor code, so the page can link it and stay small.

mod catalog;
mod config;
mod excerpt;
mod guard;
mod input;
mod message;
mod question;
mod report;
mod site;
mod summary;

pub use config::{Config, DeviceChoice, Order, Preprocessing, Scenario, Settings, User};
pub use guard::{Accuracies, Alert, AlertKind, GuardReport, Interval};
pub use summary::{Answers, Cost, DomainScores, EntropyBin, Metrics, Scores, Skipped, Summary};

// What driftwise's own hosts need beyond those. It may change in any release.
#[doc(hidden)]
pub mod class;
#[doc(hidden)]
pub mod line;
#[doc(hidden)]
pub mod paired;
#[doc(hidden)]
pub mod race;
#[doc(hidden)]
pub mod setup;

#[doc(hidden)]
pub use {
    catalog::{Catalog, MethodInfo, Preset, Range, SettingInfo, ShiftInfo, as_typed},
    config::MethodChoice,
    excerpt::{MOST_LISTED, Piece},
    input::{Image, Input, Modality, Passage, Span, Task},
    message::{Command, Event},
    question::{Answerer, Focus, Gate, Guess, Question, QuestionId, Reason, Reply, Round},
    report::{BatchReport, Detail, ItemReport, Neighbour, StafTrace, Update},
    site::{Asset, Hosting, Manifest, ModelFiles, StreamInfo},
};

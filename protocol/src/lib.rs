//! What driftwise's engine and its hosts say to each other, as plain serde types.
//!
//! `driftwise-engine` exports the stable ones too: a run's [`Config`] and [`Summary`], and a [`Query`] with its
//! [`Annotation`]. The rest is for driftwise's own hosts. There is no tensor code here, so the page stays small.

mod catalog;
mod config;
mod excerpt;
mod guard;
mod input;
mod message;
mod query;
mod report;
mod settings;
mod site;
mod summary;

pub use config::{Config, DeviceChoice, Order, Precision, Preprocessing, Scenario, Settings, User};
pub use guard::{Accuracies, Alert, AlertKind, GuardReport, Interval};
pub use input::{Image, Input, Passage, Span};
pub use query::{
    Annotation, Audit, Focus, Gate, Guess, Outcome, Query, QueryId, Reason, Reply, Round, Source, Target,
    WrongRound,
};
pub use summary::{
    Answers, ClassScores, Cost, DomainScores, EntropyBin, Metrics, OperatingPoint, Scores, Skipped, Summary,
};

// What driftwise's own hosts need beyond those. It may change in any release.
#[doc(hidden)]
pub mod class;
#[doc(hidden)]
pub mod collection;
#[doc(hidden)]
pub mod given;
#[doc(hidden)]
pub mod line;
#[doc(hidden)]
pub mod paired;
#[doc(hidden)]
pub mod rolling;
#[doc(hidden)]
pub mod setup;
#[doc(hidden)]
pub mod spreadsheet;

#[doc(hidden)]
pub use {
    catalog::{Catalog, MethodInfo, Preset, Range, SettingInfo, ShiftInfo, as_typed},
    config::MethodChoice,
    excerpt::{MOST_LISTED, Piece, explained},
    input::{Modality, Task},
    message::{Command, Event},
    query::Answerer,
    report::{BatchReport, Detail, ItemReport, MapPoint, Neighbour, Revision, StafTrace, Update},
    settings::{Audience, Case, Context, ImageModel, Optimizer, Params, SOURCE, SharedSettings},
    site::{Asset, Example, Hosting, Manifest, ModelFiles, Story, StreamInfo},
};

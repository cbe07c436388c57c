//! What driftwise's engine and its hosts say to each other, as plain serde types.
//!
//! This crate holds no tensor code, so the page can link it and stay small.

mod catalog;
pub mod class;
mod config;
mod excerpt;
mod guard;
mod input;
pub mod line;
mod message;
pub mod paired;
mod question;
pub mod race;
mod report;
mod site;
mod summary;

pub use catalog::{Catalog, MethodInfo, Preset, Range, SettingInfo, ShiftInfo, as_typed};
pub use config::{Config, DeviceChoice, MethodChoice, Order, Scenario, Settings, User};
pub use excerpt::{MOST_LISTED, Piece};
pub use guard::{Accuracies, Alert, AlertKind, GuardReport, Interval};
pub use input::{Image, Input, Modality, Passage, Span, Task};
pub use message::{Command, Event};
pub use question::{Answerer, Focus, Gate, Guess, Question, QuestionId, Reason, Reply, Round};
pub use report::{BatchReport, Detail, ItemReport, Neighbour, StafTrace, Update};
pub use site::{Asset, Hosting, Manifest, ModelFiles, StreamInfo};
pub use summary::{Answers, Cost, DomainScores, EntropyBin, Metrics, Scores, Skipped, Summary};

//! Test-time adaptation: a trained model keeps learning from drifting input while it predicts.
//!
//! An [`Adapter`] predicts the inputs that you bring, and learns from them and from any [`Annotation`].
//! A [`Session`] plays a data set through one, and scores it. The engine touches no file, network or clock,
//! so the same code runs natively and in a browser.
//!
//! ```no_run
//! use driftwise_engine::{Compute, Config, Dataset, Model, Session};
//!
//! # async fn adapt(weights: &[u8], records: &[u8]) -> driftwise_engine::Result<()> {
//! let model = Model::resnet_from_safetensors(weights, &Compute::cpu())?;
//! let data = Dataset::from_cifar10(records)?;
//! let mut config = Config::default();
//! config.method = Some("tent".into());
//! config.shifts = vec!["fog:5".into()];
//! let summary = Session::new(model, data, config)?.run().await?;
//! println!("error: {:?}", summary.scores.error);
//! # Ok(())
//! # }
//! ```

mod adapter;
mod answer;
mod collection;
mod compute;
mod correction;
mod corrector;
mod decoded;
mod design;
mod feedback;
mod guard;
mod learner;
mod method;
mod session;
mod stored;
mod threshold;
mod two_sample;
mod vector;

pub mod extend;

// What driftwise's own hosts need beyond the facade. It may change in any release.
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub use driftwise_kernel as kernel;
#[doc(hidden)]
pub mod metric;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod train;

#[doc(inline)]
pub use driftwise_data::{Dataset, Error, Result};
#[doc(inline)]
pub use model::Model;

pub use adapter::{Adapter, ItemPrediction, Predictions};
pub use compute::Compute;
#[doc(hidden)]
pub use compute::{read_backs, read_bytes};
pub use corrector::{Corrected, Corrector, CorrectorSettings, ScoreKind, Scored};
#[doc(hidden)]
pub use driftwise_data::unknown_name;
pub use driftwise_protocol::{
    Accuracies, Alert, AlertKind, Annotation, Answers, ClassScores, Config, Cost, Detail, DeviceChoice,
    DomainScores, EntropyBin, Focus, GuardReport, Guess, Image, Input, Interval, Metrics, OperatingPoint,
    Order, Outcome, Precision, Preprocessing, Query, Reply, Round, Scenario, Scores, Settings, Skipped,
    Source, Summary, Target, User,
};
pub use session::Session;
#[doc(hidden)]
pub use {
    adapter::{Examined, Exported, Labelled},
    collection::Collection,
    correction::HeldOut,
    design::Choice,
    feedback::SimulatedUser,
    guard::digest_of,
    method::outside::gradient::register_gradient,
    method::passes,
    stored::{Bookmark, open_query, seal_query},
    threshold::Threshold,
    two_sample::{Separation, separate},
};

/// Returns every method and shift, with its settings.
#[doc(hidden)]
pub fn catalog() -> driftwise_protocol::Catalog {
    driftwise_protocol::Catalog { methods: method::catalog(), shifts: driftwise_data::shift::catalog() }
}

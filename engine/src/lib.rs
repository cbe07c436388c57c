//! Test-time adaptation: a trained model keeps learning from drifting input while it predicts.
//!
//! The engine touches no file, network or clock, so the same code runs natively and in a browser.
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

mod answer;
mod compute;
mod feedback;
mod guard;
mod learner;
mod method;
mod session;
mod vector;

pub mod extend;

// What driftwise's own hosts need beyond the facade. It may change in any release.
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod kernel;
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

pub use compute::Compute;
#[doc(hidden)]
pub use compute::read_backs;
#[doc(hidden)]
pub use driftwise_data::unknown_name;
pub use driftwise_protocol::{
    Accuracies, Alert, AlertKind, Answers, Config, Cost, DeviceChoice, DomainScores, EntropyBin, GuardReport,
    Interval, Metrics, Order, Preprocessing, Scenario, Scores, Settings, Skipped, Summary, User,
};
#[doc(hidden)]
pub use feedback::Verdict;
pub use session::Session;
#[doc(hidden)]
pub use session::{Bookmark, Exported};

/// Every method and shift, with its settings.
#[doc(hidden)]
pub fn catalog() -> driftwise_protocol::Catalog {
    driftwise_protocol::Catalog { methods: method::catalog(), shifts: driftwise_data::shift::catalog() }
}

//! The errors of this crate and of the engine. Each message names the place and, where there is one, the fix.

use driftwise_protocol::line::{Failure, FailureKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An unknown name, a value out of range, or a command that makes no sense now.
    #[error("{0}")]
    Usage(String),
    /// Data that can't be read.
    #[error("{0}")]
    Data(String),
    /// Weights that can't be read, or that do not fit the data.
    #[error("{0}")]
    Model(String),
    /// A snapshot that is damaged, or that belongs to another run.
    #[error("{0}")]
    Snapshot(String),
    /// The CPU, the GPU or scratch space failed. Unlike the others, this is no fault of the input.
    #[error("{0}")]
    Device(String),
}

/// Returns early with an [`Error::Data`], whose message is written as for `format!`.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::Error::Data(format!($($message)+)))
    };
}
pub(crate) use bail;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Device(_) => FailureKind::Crash,
            Error::Snapshot(_) => FailureKind::Snapshot,
            _ => FailureKind::Input,
        };
        kind.with(error.to_string())
    }
}

/// Returns the error for an unknown name, with the choices and the nearest match if one is close.
pub fn unknown_name<S: AsRef<str>>(kind: &str, name: &str, choices: impl IntoIterator<Item = S>) -> Error {
    let choices: Vec<S> = choices.into_iter().collect();
    let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
    let likeness = |choice: &str| strsim::jaro_winkler(&name.to_lowercase(), choice);
    let nearest = choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let advice = match nearest {
        None => "There are none to choose from".to_owned(),
        Some(near) if likeness(near) > 0.85 => {
            format!("Did you mean `{near}`? The choices are {}", choices.join(", "))
        }
        Some(_) => format!("The choices are {}", choices.join(", ")),
    };
    Error::Usage(format!("unknown {kind} `{name}`. {advice}"))
}

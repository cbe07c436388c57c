//! A classroom: one model on a server, which a teacher sets up and every student teaches.

use serde::{Deserialize, Serialize};

use crate::rolling::RollingAccuracy;
use crate::{BatchReport, Config, MethodChoice, Query, QueryId, Reply};

/// A query that awaits a person.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Open {
    pub query: Query,
    /// Whether its text may be offensive.
    pub sensitive: bool,
}

impl Open {
    /// Makes one for a query about this batch, which is of comments or not.
    pub fn new(query: Query, batch: &BatchReport, is_comments: bool) -> Self {
        Self { sensitive: is_comments && batch.items[query.item].may_offend(), query }
    }
}

/// What a member asks of the classroom. All but `Answer` is for the teacher.
#[derive(Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    Answer {
        query: QueryId,
        reply: Reply,
    },
    /// From the original weights, on the stream that `config.data` names.
    Start {
        config: Box<Config>,
        baseline: MethodChoice,
    },
    Shift {
        shifts: Vec<String>,
    },
    Pause {
        paused: bool,
    },
}

/// All that a member sees. It comes whole after every change.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub is_teacher: bool,
    pub students: usize,
    /// `None` until the teacher starts it.
    pub run: Option<Run>,
    /// This member's alone.
    pub open: Option<Open>,
    pub own_answers: usize,
    /// Why this member's last act was refused, or why the run stopped.
    pub notice: Option<String>,
    /// The teacher shows this to the class.
    pub invitation: Option<Invitation>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub config: Config,
    pub baseline: String,
    pub accuracy: RollingAccuracy,
    pub answers: usize,
    pub paused: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    pub link: String,
    /// The link as a QR code, in a `data:` address.
    pub code: String,
}

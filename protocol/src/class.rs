//! A classroom: one model on a server, which a teacher sets up and every student teaches.

use serde::{Deserialize, Serialize};

use crate::rolling::RollingAccuracy;
use crate::setup::Setup;
use crate::{BatchReport, Query, QueryId, Reply};

/// A query that awaits a person.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Open {
    pub query: Query,
    /// Whether its text may be offensive.
    pub sensitive: bool,
    /// Its item's row in the data.
    #[serde(default)]
    pub index: Option<usize>,
}

impl Open {
    /// Makes one for a query about this batch, which is of comments or not.
    pub fn new(query: Query, batch: &BatchReport, is_comments: bool) -> Self {
        let item = &batch.items[query.item];
        Self { sensitive: is_comments && item.may_offend(), index: Some(item.index), query }
    }
}

/// What a member asks of the classroom. All but `Answer` and `Undo` is for the teacher.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    /// Gives the reply that both rounds came to.
    Answer {
        query: QueryId,
        reply: Reply,
    },
    /// Takes back this student's last answer, while the model has yet to learn from it.
    Undo,
    /// Starts from the original weights, and sets the running class aside.
    Start {
        setup: Setup,
    },
    /// Swaps the running class with the one that was set aside.
    GoBack,
    Shift {
        shifts: Vec<String>,
    },
    Pause {
        paused: bool,
    },
}

/// All that a member sees. It comes after every change.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub is_teacher: bool,
    pub students: usize,
    /// `None` until the teacher starts it.
    pub run: Option<Run>,
    /// This member's alone.
    pub open: Option<Open>,
    /// Whether `open` is left out since it is the last view's. A photograph would be most of every view.
    pub keeps_open: bool,
    pub own_answers: usize,
    pub can_undo: bool,
    /// How many answers the class that was set aside has.
    pub set_aside: Option<usize>,
    /// Why this member's last act was refused, or why the run stopped.
    pub notice: Option<String>,
    /// The teacher shows this to the class.
    pub invitation: Option<Invitation>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub setup: Setup,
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

//! Queries and annotations inside the engine: what a method asks and is told, and who answers in a session.

mod budget;
mod margins;
mod pending;
mod simulated;

use std::rc::Rc;

use driftwise_protocol::{Annotation, Guess, Reason, Source};

pub(crate) use budget::Budget;
pub(crate) use margins::Margins;
pub(crate) use pending::{PendingBatch, PendingQueries, PendingQuery};
pub use simulated::SimulatedUser;

use crate::learner::Batch;
use crate::vector::top_classes;

/// A method's wish to ask about one decision of a batch. The adapter makes a query of it.
pub(crate) struct Ask {
    pub row: usize,
    pub reason: Reason,
    /// The classes that round 2 offers. With none there is no round 2.
    pub candidates: Vec<usize>,
    /// The prediction to show, where it is not the scored one.
    pub guess: Option<Guess>,
}

impl Ask {
    /// Asks about the likeliest class in round 1, and offers the rest of the `k` likeliest in round 2.
    pub fn among_top(k: usize, probabilities: &[f32], row: usize, reason: Reason) -> Self {
        Self { row, reason, candidates: top_classes(probabilities, k).split_off(1), guess: None }
    }
}

/// A batch with annotations, each by its row.
pub(crate) type AnnotatedBatch = (Rc<Batch>, Vec<(usize, Annotation)>);

/// The annotations about one batch.
#[derive(Default)]
pub(crate) struct Feedback {
    /// Each comes with its row of the batch.
    pub annotations: Vec<(usize, Annotation)>,
    /// Whether the method has been updated on this batch before.
    pub late: bool,
}

impl Feedback {
    /// Yields the annotations that answer a query.
    pub fn asked(&self) -> impl Iterator<Item = &(usize, Annotation)> {
        self.annotations.iter().filter(|(_, annotation)| annotation.source != Source::Volunteered)
    }

    /// Returns the (row, class) pairs of the full labels.
    pub fn targets(&self) -> Vec<(usize, usize)> {
        self.annotations
            .iter()
            .filter_map(|(row, annotation)| Some((*row, annotation.target.class()?)))
            .collect()
    }
}

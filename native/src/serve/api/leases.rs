//! Which reviewer has which open question. A restart forgets that, and each reviewer then claims theirs again.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use super::Refusal;
use super::database::Database;
use super::question::StoredQuestion;

const TERM: Duration = Duration::from_secs(300);
const MOST_REVIEWERS: usize = 1000;
const LONGEST_NAME: usize = 100;
/// A reviewer's latest questions stay theirs, so that one which they undo goes to nobody else.
const HELD: usize = 20;

struct Lease {
    /// The current question comes last.
    questions: Vec<u64>,
    renewed: Instant,
}

#[derive(Default)]
pub(super) struct Leases(Mutex<HashMap<String, Lease>>);

impl Leases {
    /// Returns the `wanted` question, or an open one that the reviewer has, or the newest that nobody has.
    pub fn claim(
        &self,
        database: &Database,
        reviewer: String,
        wanted: Option<u64>,
    ) -> Result<Option<StoredQuestion>, Refusal> {
        if reviewer.is_empty() || reviewer.len() > LONGEST_NAME {
            return Err(Refusal::bad(format!("give `reviewer` a name of up to {LONGEST_NAME} bytes")));
        }
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, lease| lease.renewed.elapsed() < TERM);
        let mut own = all.remove(&reviewer).map_or(Vec::new(), |lease| lease.questions);
        if all.len() >= MOST_REVIEWERS {
            return Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "there are 1,000 reviewers already; try again later",
            ));
        }
        let taken: std::collections::HashSet<u64> =
            all.values().flat_map(|lease| &lease.questions).copied().collect();
        let newest = database.open_ids(i64::MAX, taken.len() + 1)?;
        let free = wanted.iter().chain(own.iter().rev()).chain(&newest).filter(|id| !taken.contains(id));
        let mut open = free.filter_map(|id| database.question(*id).transpose());
        let found = open
            .find(|question| !question.as_ref().is_ok_and(|question| question.turn.is_some()))
            .transpose()?;
        if let Some(question) = &found {
            own.retain(|id| *id != question.id);
            own.push(question.id);
            own.drain(..own.len().saturating_sub(HELD));
        }
        all.insert(reviewer, Lease { questions: own, renewed: Instant::now() });
        Ok(found)
    }
}

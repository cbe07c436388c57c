//! Questions and answers in SQLite. Whatever a client has been told is on the disk first.

mod retention;
mod schema;

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use driftwise_engine::{open_query, seal_query};
use driftwise_protocol::{Annotation, Outcome, Query, Reply, Target};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::question::StoredQuestion;
use retention::SIZE;

/// Ids are reserved on the disk so many at a time, in case the clock is set back before a restart.
const ID_BLOCK: u64 = 10_000;
/// A service starts at the id of the time since 2026, at more ids a second than it can give out. So it gives out no
/// old one, also after its folder is deleted or is restored from a backup.
const ID_EPOCH: Duration = Duration::from_secs(1_767_225_600);
const ID_TICK: Duration = Duration::from_micros(100);

pub(super) struct Database {
    connection: Connection,
    /// The ids that are reserved and not yet given out.
    ids: Range<u64>,
    /// The turn of the latest finished answer, which is also how many there have been.
    pub answered: u64,
    pub open: usize,
    /// Tells it from every other database.
    pub store: u64,
    /// The bytes of answered questions that it may keep, and that it does keep.
    retention: u64,
    retained: u64,
    /// The answers up to this turn were stored with no retention, and stay until they are deleted.
    exempt: u64,
}

fn read_question(row: &Row) -> Result<StoredQuestion> {
    let mut question: StoredQuestion = serde_json::from_str(row.get_ref("asked")?.as_str()?)?;
    question.reply = match row.get_ref("stage")?.as_str()? {
        "confirm" => None,
        "choose" => Some(Reply::No),
        "class" => Some(Reply::Pick(row.get("class")?)),
        "none" => Some(Reply::NoneOfThese),
        _ => Some(Reply::Skip),
    };
    Ok(question)
}

impl Database {
    /// Opens the database, which may keep `retention` bytes of answered questions.
    pub fn open(path: &Path, retention: u64) -> Result<Self> {
        let (connection, damaged) = (schema::open(path)?, |error| schema::damaged(path, error));
        let facts = connection
            .query_row("SELECT reserved, answered, exempt, store FROM ids", [], |row| row.try_into());
        let (reserved, answered, exempt, store): (u64, _, _, _) = facts.map_err(damaged)?;
        let age = (SystemTime::UNIX_EPOCH + ID_EPOCH).elapsed().unwrap_or_default();
        let next = reserved.max((age.as_micros() / ID_TICK.as_micros()) as u64);
        let mut database =
            Self { connection, ids: next..next, answered, open: 0, store, retention, retained: 0, exempt };
        database.count().map_err(damaged)?;
        Ok(database)
    }

    fn count(&mut self) -> rusqlite::Result<()> {
        let counts = format!(
            "SELECT (SELECT count(*) FROM questions WHERE turn IS NULL),
                    (SELECT coalesce(sum({SIZE}), 0) FROM questions WHERE turn > ?)"
        );
        (self.open, self.retained) =
            self.connection.query_row(&counts, [self.exempt], |row| row.try_into())?;
        Ok(())
    }

    /// Returns the first of so many new ids. Predictions need them on a full disk too, where the clock alone keeps them new.
    pub fn take_ids(&mut self, count: u64) -> u64 {
        let reserved = self.ids.start + count + ID_BLOCK;
        if self.ids.start + count > self.ids.end
            && self.connection.execute("UPDATE ids SET reserved = ?", [reserved]).is_ok()
        {
            self.ids.end = reserved;
        }
        self.ids.start += count;
        self.ids.start - count
    }

    /// Returns an id that was never used, also if its snapshot has been deleted since, and is above `highest`.
    pub fn take_snapshot_id(&self, highest: u64) -> Result<u64> {
        let update = "UPDATE ids SET snapshot = max(snapshot, ?) + 1 RETURNING snapshot";
        Ok(self.connection.query_row(update, [highest], |row| row.get(0))?)
    }

    pub fn add(&mut self, questions: &[(StoredQuestion, Query)]) -> Result<()> {
        let all = self.connection.transaction()?;
        for (question, query) in questions {
            let asked = serde_json::to_string(question)?;
            all.execute("INSERT INTO questions (id, asked) VALUES (?, ?)", params![question.id, asked])?;
            all.execute("INSERT INTO slips VALUES (?, ?)", params![question.id, seal_query(query)?])?;
        }
        all.commit()?;
        self.open += questions.len();
        Ok(())
    }

    pub fn question(&self, id: u64) -> Result<Option<StoredQuestion>> {
        let Ok(id) = i64::try_from(id) else { return Ok(None) };
        let select = "SELECT * FROM questions WHERE id = ?";
        self.connection.query_row(select, [id], |row| Ok(read_question(row))).optional()?.transpose()
    }

    /// Returns the open questions, newest first.
    pub fn open_questions(&self, before: i64, limit: usize) -> Result<Vec<StoredQuestion>> {
        let query =
            "SELECT * FROM questions INDEXED BY open WHERE turn IS NULL AND id < ? ORDER BY id DESC LIMIT ?";
        let mut statement = self.connection.prepare_cached(query)?;
        statement.query_and_then(params![before, limit], read_question)?.collect()
    }

    /// Stores where a reply has led an open question.
    pub fn advance(&mut self, id: u64, outcome: &Outcome) -> Result<()> {
        let (name, class) = match outcome {
            Outcome::NextRound(_) => ("choose", None),
            Outcome::Answered(Annotation { target: Target::Class(class), .. }) => ("class", Some(*class)),
            Outcome::Answered(_) => ("none", None),
            Outcome::Skipped => ("skip", None),
        };
        let turn = (!matches!(outcome, Outcome::NextRound(_))).then_some(self.answered + 1);
        let all = self.connection.transaction()?;
        let update =
            format!("UPDATE questions SET stage = ?, class = ?, turn = ? WHERE id = ? RETURNING {SIZE}");
        let size: u64 = all.query_row(&update, params![name, class, turn, id], |row| row.get(0))?;
        all.execute("UPDATE ids SET answered = coalesce(?, answered)", [turn])?;
        all.commit()?;
        if let Some(turn) = turn {
            (self.answered, self.open, self.retained) = (turn, self.open - 1, self.retained + size);
        }
        Ok(())
    }

    /// Returns the answers in these turns that are still kept. A skip has no annotation.
    pub fn annotations(&self, turns: RangeInclusive<u64>) -> Result<Vec<Option<Annotation>>> {
        let select =
            "SELECT * FROM questions LEFT JOIN slips USING (id) WHERE turn BETWEEN ? AND ? ORDER BY turn";
        let annotation = |row: &Row| {
            let question = read_question(row)?;
            // The whole query is dropped once a snapshot has learned from it.
            let query = row
                .get::<_, Option<Vec<u8>>>("slip")?
                .map_or_else(|| question.query(), |whole| Ok(open_query(&whole)?))?;
            let outcome = question.reply.map(|reply| query.apply(reply)).transpose()?;
            Ok(if let Some(Outcome::Answered(annotation)) = outcome { Some(annotation) } else { None })
        };
        let mut statement = self.connection.prepare_cached(select)?;
        statement.query_and_then([turns.start(), turns.end()], annotation)?.collect()
    }

    /// Returns the first turn after this one whose answer is still kept.
    pub fn next_turn(&self, after: u64) -> Result<Option<u64>> {
        let select = "SELECT min(turn) FROM questions WHERE turn > ?";
        Ok(self.connection.query_row(select, [after], |row| row.get(0))?)
    }
}

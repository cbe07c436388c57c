//! Questions and answers in SQLite. Whatever a client has been told is on the disk first.

use std::path::Path;

use anyhow::{Context, Result};
use driftwise_engine::Verdict;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::question::{Asked, Stage};
use crate::failure::bad_input;

const FORMAT: u32 = 1;
/// Ids are reserved on the disk so many at a time, so that a restart never gives one out twice.
const ID_BLOCK: u64 = 10_000;

const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE ids (reserved INTEGER NOT NULL, snapshot INTEGER NOT NULL);
    INSERT INTO ids VALUES (1, 0);
    CREATE TABLE questions (
        id INTEGER PRIMARY KEY,
        stage TEXT NOT NULL DEFAULT 'confirm', -- then choose, and at last class, none or skip
        class INTEGER,
        turn INTEGER UNIQUE, -- counts the finished answers
        asked TEXT NOT NULL -- JSON
    );
    CREATE INDEX open ON questions (id) WHERE turn IS NULL;
    -- What the engine needs to learn from a question, until a snapshot holds that lesson.
    CREATE TABLE slips (id INTEGER PRIMARY KEY, slip BLOB NOT NULL);
    PRAGMA user_version = 1;
    COMMIT;
";

pub(super) struct Ledger {
    connection: Connection,
    ids: std::ops::Range<u64>,
    /// The turn of the latest finished answer, which is also how many there are.
    pub answered: u64,
    pub open: usize,
}

fn read_question(row: &Row) -> Result<(Asked, Stage)> {
    let stage = match row.get_ref("stage")?.as_str()? {
        "confirm" => Stage::Confirm,
        "choose" => Stage::Choose,
        "class" => Stage::Done(Some(Verdict::Is(row.get("class")?))),
        "none" => Stage::Done(Some(Verdict::NoneOffered)),
        _ => Stage::Done(None),
    };
    Ok((serde_json::from_str(row.get_ref("asked")?.as_str()?)?, stage))
}

impl Ledger {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> rusqlite::Result<Result<Self, u32>> {
            let connection = Connection::open(path)?;
            let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if format > FORMAT {
                return Ok(Err(format));
            }
            connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
            if format == 0 {
                connection.execute_batch(SCHEMA)?;
            }
            let counts = "SELECT (SELECT reserved FROM ids), (SELECT coalesce(max(turn), 0) FROM questions),
                                 (SELECT count(*) FROM questions WHERE turn IS NULL)";
            let (next, answered, open): (u64, _, _) =
                connection.query_row(counts, [], |row| row.try_into())?;
            Ok(Ok(Self { connection, ids: next..next, answered, open }))
        };
        let place = path.display();
        open()
            .map_err(|error| {
                bad_input(format!(
                    "{place} can't be opened ({error}); restore it, or give --state another folder"
                ))
            })?
            .map_err(|format| {
                bad_input(format!("{place} is in format {format}; upgrade driftwise to open it"))
            })
    }

    /// The first of so many new ids.
    pub fn take_ids(&mut self, count: u64) -> Result<u64> {
        if self.ids.start + count > self.ids.end {
            let reserved = self.ids.start + count + ID_BLOCK;
            self.connection
                .execute("UPDATE ids SET reserved = ?", [reserved])
                .context("the ledger can't be written")?;
            self.ids.end = reserved;
        }
        self.ids.start += count;
        Ok(self.ids.start - count)
    }

    /// One that was never used, also if its snapshot has been deleted since, and is above `highest`.
    pub fn take_snapshot_id(&self, highest: u64) -> Result<u64> {
        let update = "UPDATE ids SET snapshot = max(snapshot, ?) + 1 RETURNING snapshot";
        Ok(self.connection.query_row(update, [highest], |row| row.get(0))?)
    }

    pub fn add(&mut self, questions: &[(Asked, Vec<u8>)]) -> Result<()> {
        let all = self.connection.transaction()?;
        for (asked, slip) in questions {
            all.execute(
                "INSERT INTO questions (id, asked) VALUES (?, ?)",
                params![asked.id, serde_json::to_string(asked)?],
            )?;
            all.execute("INSERT INTO slips VALUES (?, ?)", params![asked.id, slip])?;
        }
        all.commit()?;
        self.open += questions.len();
        Ok(())
    }

    pub fn question(&self, id: u64) -> Result<Option<(Asked, Stage)>> {
        let Ok(id) = i64::try_from(id) else { return Ok(None) };
        let found = self
            .connection
            .query_row("SELECT * FROM questions WHERE id = ?", [id], |row| Ok(read_question(row)));
        found.optional()?.transpose()
    }

    /// Newest first.
    pub fn open_questions(&self, before: i64, limit: usize) -> Result<Vec<(Asked, Stage)>> {
        let query =
            "SELECT * FROM questions INDEXED BY open WHERE turn IS NULL AND id < ? ORDER BY id DESC LIMIT ?";
        self.connection
            .prepare_cached(query)?
            .query_and_then(params![before, limit], read_question)?
            .collect()
    }

    /// For a question that is open.
    pub fn advance(&mut self, id: u64, stage: Stage) -> Result<()> {
        let (name, class) = match stage {
            Stage::Confirm => ("confirm", None),
            Stage::Choose => ("choose", None),
            Stage::Done(Some(Verdict::Is(class))) => ("class", Some(class)),
            Stage::Done(Some(Verdict::NoneOffered)) => ("none", None),
            Stage::Done(None) => ("skip", None),
        };
        let turn = matches!(stage, Stage::Done(_)).then_some(self.answered + 1);
        let update = "UPDATE questions SET stage = ?, class = ?, turn = ? WHERE id = ?";
        self.connection
            .execute(update, params![name, class, turn, id])
            .context("the answer was not stored")?;
        if let Some(turn) = turn {
            (self.answered, self.open) = (turn, self.open - 1);
        }
        Ok(())
    }

    /// The slips and verdicts of the answers in these turns, less the skips.
    pub fn lessons(&self, turns: std::ops::RangeInclusive<u64>) -> Result<Vec<(Vec<u8>, Verdict)>> {
        let query = "SELECT slip, class FROM questions JOIN slips USING (id)
                     WHERE turn BETWEEN ? AND ? AND stage != 'skip' ORDER BY turn";
        let lesson = |row: &Row| {
            Ok((row.get(0)?, row.get::<_, Option<usize>>(1)?.map_or(Verdict::NoneOffered, Verdict::Is)))
        };
        self.connection.prepare_cached(query)?.query_and_then([turns.start(), turns.end()], lesson)?.collect()
    }

    /// Once a snapshot on the disk has learned from the answers in these turns.
    pub fn drop_slips(&self, turns: std::ops::RangeInclusive<u64>) -> Result<()> {
        let delete = "DELETE FROM slips WHERE id IN (SELECT id FROM questions WHERE turn BETWEEN ? AND ?)";
        self.connection.execute(delete, [turns.start(), turns.end()])?;
        Ok(())
    }
}

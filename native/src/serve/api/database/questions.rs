//! The table of questions, each with its latest reply.

use anyhow::Result;
use driftwise_protocol::{Annotation, Outcome, Reply, Target};
use rusqlite::{Row, params};

use super::super::question::StoredQuestion;
use super::Database;

pub(super) fn read(row: &Row) -> Result<StoredQuestion> {
    let mut question: StoredQuestion = serde_json::from_str(row.get_ref("asked")?.as_str()?)?;
    question.turn = row.get("turn")?;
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
    pub(super) fn add_question(&mut self, question: &StoredQuestion) -> Result<()> {
        let row = params![question.id, serde_json::to_string(question)?];
        self.connection.execute("INSERT INTO questions (id, asked) VALUES (?, ?)", row)?;
        self.counts.open += 1;
        Ok(())
    }

    pub fn question(&self, id: u64) -> Result<Option<StoredQuestion>> {
        self.find("questions", id, read)
    }

    /// Returns the ids of the open questions, newest first.
    pub fn open_ids(&self, before: i64, limit: usize) -> Result<Vec<u64>> {
        let query =
            "SELECT id FROM questions INDEXED BY open WHERE turn IS NULL AND id < ? ORDER BY id DESC LIMIT ?";
        let mut statement = self.connection.prepare_cached(query)?;
        statement.query_and_then(params![before, limit], |row| Ok(row.get(0)?))?.collect()
    }

    /// Stores where a reply has led an open question.
    pub fn advance(&mut self, id: u64, outcome: &Outcome) -> Result<()> {
        let (name, class) = match outcome {
            Outcome::NextRound(_) => ("choose", None),
            Outcome::Answered(Annotation { target: Target::Class(class), .. }) => ("class", Some(*class)),
            Outcome::Answered(_) => ("none", None),
            Outcome::Skipped => ("skip", None),
        };
        let update = |own: &Self, turn: Option<u64>| {
            let update = "UPDATE questions SET stage = ?, class = ?, turn = ? WHERE id = ?";
            own.connection.execute(update, params![name, class, turn, id])
        };
        if matches!(outcome, Outcome::NextRound(_)) {
            return Ok(update(self, None).map(drop)?);
        }
        self.counts.open -= 1;
        self.take_turn(|own, turn| update(own, Some(turn)))
    }

    /// Withdraws its replies, so that it is open in round 1.
    pub fn reopen(&mut self, question: &mut StoredQuestion) -> Result<()> {
        let was_label = question.reply.take() != Some(Reply::Skip);
        if let Some(turn) = question.turn.take() {
            self.withdraw(turn, was_label)?;
            self.counts.open += 1;
        }
        let update = "UPDATE questions SET stage = 'confirm', class = NULL, turn = NULL WHERE id = ?";
        Ok(self.connection.execute(update, [question.id]).map(drop)?)
    }
}

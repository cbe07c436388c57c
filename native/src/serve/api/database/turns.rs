//! The turns: what the engine has to learn and to unlearn, in order.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use driftwise_engine::open_query;
use driftwise_protocol::{Annotation, Outcome, Target};
use rusqlite::{OptionalExtension, Row, params};

use super::{Database, labels, questions};

pub(in super::super) enum Turn {
    Label(Annotation),
    /// It takes back the label of this earlier turn.
    Withdrawal(u64),
    /// A skip, or a label that has been withdrawn since.
    Nothing,
}

fn answer(row: &Row) -> Result<Turn> {
    let question = questions::read(row)?;
    // A question from a database of format 1 or 2 has its whole query apart, until a snapshot has learned from it.
    let query = row
        .get::<_, Option<Vec<u8>>>("slip")?
        .map_or_else(|| question.query(), |whole| Ok(open_query(&whole)?))?;
    let outcome = question.reply.map(|reply| query.apply(reply)).transpose()?;
    Ok(if let Some(Outcome::Answered(annotation)) = outcome {
        Turn::Label(annotation)
    } else {
        Turn::Nothing
    })
}

fn label(row: &Row) -> Result<Turn> {
    let label = labels::read(row)?;
    let mut annotation = Annotation::volunteered(label.input.open()?, Target::Class(label.class));
    annotation.shown = label.shown;
    Ok(Turn::Label(annotation))
}

fn withdrawal(row: &Row) -> Result<Turn> {
    Ok(if row.get("was_label")? { Turn::Withdrawal(row.get("withdrawn")?) } else { Turn::Nothing })
}

type Read = fn(&Row) -> Result<Turn>;

impl Database {
    /// Has `write` store a row under the next turn.
    pub(super) fn take_turn(
        &mut self,
        write: impl FnOnce(&Self, u64) -> rusqlite::Result<usize>,
    ) -> Result<()> {
        self.counts.answered += 1;
        write(self, self.counts.answered)?;
        self.connection.execute("UPDATE ids SET answered = ?", [self.counts.answered])?;
        self.counts.turn_bytes += self.size_of(self.counts.answered)?;
        Ok(())
    }

    /// Notes that a turn is taken back. The caller then clears its row.
    pub(super) fn withdraw(&mut self, withdrawn: u64, was_label: bool) -> Result<()> {
        self.counts.turn_bytes -= self.size_of(withdrawn)?;
        let insert = "INSERT INTO withdrawals VALUES (?, ?, ?)";
        self.take_turn(|own, turn| own.connection.execute(insert, params![turn, withdrawn, was_label]))
    }

    /// Returns what a turn counts against the retention.
    fn size_of(&self, turn: u64) -> Result<u64> {
        let mut statement =
            self.connection.prepare_cached("SELECT size FROM turns WHERE turn = ? AND turn > ?")?;
        Ok(statement.query_row([turn, self.exempt], |row| row.get(0)).optional()?.unwrap_or(0))
    }

    /// Returns those of these turns that are still kept.
    pub fn turns(&self, turns: RangeInclusive<u64>) -> Result<BTreeMap<u64, Turn>> {
        let sources: [(&str, Read); 4] = [
            ("questions LEFT JOIN slips USING (id)", answer),
            ("labels", label),
            ("withdrawals", withdrawal),
            ("(SELECT withdrawn AS turn FROM withdrawals)", |_| Ok(Turn::Nothing)),
        ];
        let mut all = BTreeMap::new();
        for (source, read) in sources {
            let mut statement = self
                .connection
                .prepare_cached(&format!("SELECT * FROM {source} WHERE turn BETWEEN ? AND ?"))?;
            let mut rows = statement.query([turns.start(), turns.end()])?;
            while let Some(row) = rows.next()? {
                let (turn, mut own) = (row.get("turn")?, read(row)?);
                if let Turn::Label(annotation) = &mut own {
                    annotation.id = Some(self.label_id(turn));
                }
                all.insert(turn, own);
            }
        }
        Ok(all)
    }

    /// Returns the id under which a turn's label is learned. A model may hold labels of other databases too.
    pub fn label_id(&self, turn: u64) -> u64 {
        self.store + turn
    }

    /// Returns the first turn after this one that is still kept.
    pub fn next_turn(&self, after: u64) -> Result<Option<u64>> {
        let select = "SELECT turn FROM turns WHERE turn > ? ORDER BY turn LIMIT 1";
        Ok(self.connection.prepare_cached(select)?.query_row([after], |row| row.get(0)).optional()?)
    }
}

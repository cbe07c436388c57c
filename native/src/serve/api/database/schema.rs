//! The database's tables, and the steps from each format to the next.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

use crate::failure::{bad_input, refuse};

/// Each makes the next format from the one before.
const STEPS: [&str; 3] = [
    "CREATE TABLE ids (reserved INTEGER NOT NULL, snapshot INTEGER NOT NULL);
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
    CREATE TABLE slips (id INTEGER PRIMARY KEY, slip BLOB NOT NULL);",
    "ALTER TABLE ids ADD COLUMN answered INTEGER NOT NULL DEFAULT 0; -- the last turn, though its row may be gone
    ALTER TABLE ids ADD COLUMN exempt INTEGER NOT NULL DEFAULT 0; -- the last turn that was stored with no retention
    ALTER TABLE ids ADD COLUMN store INTEGER NOT NULL DEFAULT 0; -- tells this database from others
    UPDATE ids SET answered = (SELECT coalesce(max(turn), 0) FROM questions), store = abs(random() / 2) + 1;
    UPDATE ids SET exempt = answered;",
    "ALTER TABLE ids ADD COLUMN unnamed INTEGER NOT NULL DEFAULT 0; -- the last turn that a model learned with no id
    ALTER TABLE ids ADD COLUMN trust INTEGER NOT NULL DEFAULT 1; -- reports that may come before a label is no answer
    UPDATE ids SET unnamed = answered;
    -- The latest predictions, each with a text or a PNG.
    CREATE TABLE recent (id INTEGER PRIMARY KEY, class INTEGER NOT NULL, confidence REAL NOT NULL, text TEXT, image BLOB);
    -- The labels that nobody asked for.
    CREATE TABLE labels (
        id INTEGER PRIMARY KEY,
        turn INTEGER NOT NULL UNIQUE,
        class INTEGER NOT NULL,
        shown INTEGER, -- the class that was predicted, if the label is about a prediction
        digest INTEGER NOT NULL, -- of the input
        text TEXT,
        image BLOB
    );
    CREATE INDEX by_input ON labels (digest);
    CREATE TABLE withdrawals (
        turn INTEGER PRIMARY KEY,
        withdrawn INTEGER NOT NULL UNIQUE, -- the turn that it takes back
        was_label INTEGER NOT NULL -- 0 for a skip
    );
    -- Every turn that is kept, with its bytes and about what SQLite adds.
    CREATE VIEW turns (turn, size) AS
        SELECT turn, octet_length(asked) + 64 FROM questions WHERE turn IS NOT NULL
        UNION ALL SELECT turn, coalesce(octet_length(text), octet_length(image)) + 64 FROM labels
        UNION ALL SELECT turn, 64 FROM withdrawals;",
];

pub(super) fn damaged(path: &Path, error: rusqlite::Error) -> anyhow::Error {
    let path = path.display();
    bad_input(format!("{path} can't be opened ({error}); restore it, or give --state another folder"))
}

/// Opens the database, and brings it to the newest format.
pub(super) fn open(path: &Path) -> Result<Connection> {
    let (place, damaged) = (path.display(), |error| damaged(path, error));
    let connection = Connection::open(path).map_err(damaged)?;
    let facts = "SELECT (SELECT * FROM pragma_user_version), (SELECT count(*) FROM sqlite_schema)";
    let (format, tables): (usize, usize) =
        connection.query_row(facts, [], |row| row.try_into()).map_err(damaged)?;
    if format > STEPS.len() {
        refuse!("{place} is in format {format}; upgrade driftwise to open it");
    }
    if format == 0 && tables > 0 {
        refuse!("{place} is not a service's database; give --state another folder");
    }
    // What is deleted is overwritten, and the log does not keep the size of its largest moment.
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
                    PRAGMA journal_size_limit = 8000000;";
    connection.execute_batch(settings).map_err(damaged)?;
    if format < STEPS.len() {
        let steps =
            format!("BEGIN; {} PRAGMA user_version = {}; COMMIT;", STEPS[format..].join("\n"), STEPS.len());
        connection.execute_batch(&steps).map_err(damaged)?;
    }
    Ok(connection)
}

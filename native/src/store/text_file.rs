//! Opening a file of text without reading it whole: a table, or sentences or questions.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::{Reading, Scratch, Table, TableReader, parquet};

use crate::failure::bad_input;
use crate::files::{Expansion, GZIP};

/// What is looked at to tell the format.
const START: u64 = 1 << 20;
const TABLES: [&str; 5] = ["csv", "tsv", "jsonl", "ndjson", "json"];

/// A small table stays in memory.
const SCRATCH: Scratch = || Box::new(tempfile::spooled_tempfile(1 << 20));

pub struct TextFile<'a> {
    path: &'a Path,
    /// Expanded, if the file is gzipped.
    pub start: Vec<u8>,
    rest: Box<dyn Read>,
}

impl<'a> TextFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let unreadable = |error| bad_input(format!("can't read {}: {error}; check the path", path.display()));
        let opened = File::open(path).map_err(unreadable)?;
        // A pipe has no size to go by.
        let size =
            opened.metadata().ok().filter(|facts| facts.is_file()).map_or(u64::MAX, |facts| facts.len());
        let mut file = Self { path, start: Vec::new(), rest: Box::new(opened) };
        file.rest.by_ref().take(START).read_to_end(&mut file.start).map_err(unreadable)?;
        if file.start.starts_with(GZIP) {
            file = Self {
                path,
                start: Vec::new(),
                rest: Box::new(Expansion::of(size).bound(flate2::read::MultiGzDecoder::new(file.whole()))),
            };
            file.rest.by_ref().take(START).read_to_end(&mut file.start).map_err(|error| {
                bad_input(format!(
                    "{}: the gzip file is cut short or damaged ({error}); get it again",
                    path.display()
                ))
            })?;
        }
        Ok(file)
    }

    /// Whether its name or its first bytes say so.
    pub fn is_table(&self) -> bool {
        let name = self.path.to_string_lossy().to_lowercase();
        let ending = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
        TABLES.contains(&ending) || self.start.starts_with(parquet::MAGIC)
    }

    pub fn into_table(self, reading: Reading) -> Result<Table> {
        let (path, reading) = (self.path, Reading { may_be_lines: !self.is_table(), ..reading });
        let reader = if self.start.starts_with(parquet::MAGIC) {
            parquet::open(path, reading)
        } else {
            TableReader::open(self.whole(), reading)
        };
        reader.and_then(|reader| Table::read(reader, SCRATCH)).with_context(|| path.display().to_string())
    }

    /// Each line as it stands, with no search for a header.
    pub fn into_lines(self) -> Result<Table> {
        let path = self.path;
        Table::of_lines(self.whole(), SCRATCH).with_context(|| path.display().to_string())
    }

    fn whole(self) -> impl Read + use<> {
        Cursor::new(self.start).chain(self.rest)
    }
}

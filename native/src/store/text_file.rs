//! Opens a data file without reading it whole: a table in any format, or sentences or questions.

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::foreign::{Kind, kind_of};
use driftwise_data::{ReadOptions, Scratch, Shard, Table, TableReader, text};

use crate::failure::{bad_input, refuse};
use crate::files::{self, Expansion, GZIP};

/// The number of leading bytes from which the format is detected.
const START: u64 = 1 << 20;
const TABLES: [&str; 5] = ["csv", "tsv", "jsonl", "ndjson", "json"];

/// A small table stays in memory.
const SCRATCH: Scratch = || Box::new(tempfile::spooled_tempfile(1 << 20));

pub struct TextFile<'a> {
    path: &'a Path,
    /// The file's first bytes, decompressed if it is gzipped.
    start: Vec<u8>,
    rest: Box<dyn Read>,
}

impl<'a> TextFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let unreadable = |error| files::unreadable(path, &error);
        let opened = files::open(path)?;
        let size = opened.metadata().ok().filter(|facts| facts.is_file()).map(|facts| facts.len());
        let mut file = Self { path, start: Vec::new(), rest: Box::new(opened) };
        file.rest.by_ref().take(START).read_to_end(&mut file.start).map_err(unreadable)?;
        if size.is_none() {
            files::note_piped(&file.start);
        }
        if file.start.starts_with(GZIP) {
            // A pipe has no size to go by.
            let expansion = Expansion::of(size.unwrap_or(u64::MAX));
            let rest = Box::new(expansion.bound(flate2::read::MultiGzDecoder::new(file.whole())));
            file = Self { path, start: Vec::new(), rest };
            file.rest.by_ref().take(START).read_to_end(&mut file.start).map_err(|error| {
                bad_input(format!(
                    "{}: the gzip file is cut short or damaged ({error}); get it again",
                    path.display()
                ))
            })?;
        }
        Ok(file)
    }

    /// Returns the file's first text, which is empty for a Parquet file, an Arrow file or a workbook.
    pub fn glimpse(&self, reading: ReadOptions) -> Result<String> {
        Ok(if self.is_typed() { String::new() } else { text::glimpse(&self.start, reading.encoding()?) })
    }

    pub fn is_image(&self) -> bool {
        matches!(kind_of(&self.start), Some(Kind::Image(_)))
    }

    fn is_typed(&self) -> bool {
        [Shard::PARQUET, Shard::ARROW].iter().any(|mark| self.start.starts_with(mark)) || self.is_workbook()
    }

    fn is_workbook(&self) -> bool {
        let is_named = matches!(files::extension(self.path).as_str(), "xlsx" | "xlsm");
        self.start.starts_with(TableReader::WORKBOOK)
            && (is_named || matches!(kind_of(&self.start), Some(Kind::Document("xlsx"))))
    }

    /// Returns whether the file's name or its first bytes mark it as a table.
    pub fn is_table(&self) -> bool {
        let name = self.path.to_string_lossy().to_lowercase();
        let ending = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
        TABLES.contains(&ending) || self.is_typed()
    }

    pub fn into_table(self, reading: ReadOptions) -> Result<Table> {
        let (path, reading) = (self.path, ReadOptions { may_be_lines: !self.is_table(), ..reading });
        if reading.sheet.is_some() && !self.is_workbook() {
            refuse!("{} is no workbook; leave out --sheet", path.display());
        }
        let reader = if self.is_workbook() {
            TableReader::of_workbook(files::open(path)?, reading, SCRATCH)
        } else if self.start.starts_with(Shard::PARQUET) {
            TableReader::of_shards([Shard::of_parquet(files::open(path)?)].into_iter(), reading)
        } else if self.start.starts_with(Shard::ARROW) {
            TableReader::of_shards([Shard::of_arrow(self.whole())].into_iter(), reading)
        } else {
            TableReader::open(self.whole(), reading)
        };
        read(reader, path)
    }

    /// Reads each line as one text, without looking for a header.
    pub fn into_lines(self, reading: ReadOptions) -> Result<Table> {
        let path = self.path;
        read(TableReader::of_lines(self.whole(), reading), path)
    }

    fn whole(self) -> impl Read + use<> {
        Cursor::new(self.start).chain(self.rest)
    }
}

pub(super) fn read(reader: driftwise_data::Result<TableReader>, path: &Path) -> Result<Table> {
    reader.and_then(|reader| Table::read(reader, SCRATCH)).with_context(|| path.display().to_string())
}

//! `--data -`: texts from standard input, predicted as they arrive.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{self, Receiver};

use anyhow::{Context, Result};
use driftwise_data::{Arrival, Reading, Sample, TableFeed, TableReader};
use driftwise_engine::{Compute, Config, Skipped, User};
use driftwise_protocol::Modality;

use crate::failure::{bad_input, tell};
use crate::inputs::{Inputs, load_model, wanted};
use crate::interrupt;
use crate::store::Store;

const PLACE: &str = "standard input";

/// Standard input, which ends at Ctrl-C even while nothing arrives.
struct Stdin {
    lines: Receiver<io::Result<Vec<u8>>>,
    line: Cursor<Vec<u8>>,
}

impl Stdin {
    fn open() -> Self {
        let (sender, lines) = mpsc::sync_channel(16);
        std::thread::spawn(move || {
            loop {
                let mut line = Vec::new();
                let read = io::stdin().lock().take(1 << 20).read_until(b'\n', &mut line);
                if matches!(read, Ok(0)) || sender.send(read.map(|_| line)).is_err() {
                    return;
                }
            }
        });
        Self { lines, line: Cursor::default() }
    }
}

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.line.fill_buf()?.is_empty() {
            let Some(line) = interrupt::receive(&self.lines) else { break };
            self.line = Cursor::new(line?);
        }
        self.line.read(buffer)
    }
}

pub(super) struct Pipe {
    pub feed: TableFeed,
    pub skipped: Skipped,
    /// How many more samples are wanted.
    left: usize,
    batch_fault: Option<anyhow::Error>,
}

impl Pipe {
    pub fn open(store: &Store, config: &Config, compute: &Compute) -> Result<(Inputs, Self)> {
        if config.user == User::Person {
            return Err(bad_input(
                "standard input can't hold both the data and your answers; give --data a file",
            ));
        }
        if config.split.is_some() {
            return Err(bad_input("standard input is played whole; leave out --split"));
        }
        let name = config.model.as_deref().unwrap_or("toxicity");
        let model = load_model(store, name, compute)?;
        if model.modality() == Modality::Image {
            return Err(bad_input(
                "standard input holds text, and this model reads images; give --data a folder",
            ));
        }
        let reader =
            TableReader::open(Stdin::open(), Reading { may_be_lines: true, ..wanted(config).reading });
        let feed = reader.and_then(|reader| reader.into_feed(model.classes())).context(PLACE)?;
        let inputs = Inputs::live(model, name, feed.has_labels())?;
        let left = config.limit.unwrap_or(usize::MAX);
        Ok((inputs, Self { feed, skipped: Skipped::default(), left, batch_fault: None }))
    }

    /// Up to so many samples with their rows' cells, and none at the end. The rows before a bad one come first.
    pub fn batch(&mut self, size: usize) -> Result<(Vec<Sample>, Vec<Vec<String>>)> {
        let mut rows = Vec::new();
        while rows.len() < size.min(self.left) && self.batch_fault.is_none() {
            match self.feed.read().context(PLACE) {
                Ok(Some(Arrival::Sample(sample, cells))) => rows.push((sample, cells)),
                Ok(Some(Arrival::Skipped(why))) => {
                    tell(&format!("skipped {why}"));
                    self.skipped.add(why);
                }
                Ok(None) => self.left = rows.len(),
                Err(error) => self.batch_fault = Some(error),
            }
        }
        self.left -= rows.len();
        self.batch_fault.take_if(|_| rows.is_empty()).map_or_else(|| Ok(rows.into_iter().unzip()), Err)
    }
}

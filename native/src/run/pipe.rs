//! `--data -` reads texts from standard input, and predicts them as they arrive.

use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use anyhow::{Context, Result};
use driftwise_data::{Arrival, OrderCheck, ReadOptions, Sample, TableFeed, TableReader};
use driftwise_engine::{Compute, Config, Model, Skipped, User};
use driftwise_protocol::Modality;

use crate::failure::{refuse, tell};
use crate::inputs::{Classes, Inputs, predict_into, wanted};
use crate::store::Store;
use crate::{files, interrupt};

const PLACE: &str = "standard input";
/// The number of labels checked against the frozen model, to see whether they follow its class order.
const CHECKED: usize = 96;

/// Standard input, which ends at Ctrl-C even while nothing arrives.
struct Stdin {
    pieces: Receiver<io::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
}

impl Stdin {
    fn open() -> Self {
        let path = Path::new("/dev/stdin");
        files::note_input(path);
        let ((sender, pieces), is_pipe) = (mpsc::sync_channel(4), !path.is_file());
        std::thread::spawn(move || {
            loop {
                let mut piece = vec![0; 1 << 16];
                let read = io::stdin().read(&mut piece).map(|count| piece[..count].to_vec());
                read.iter().filter(|_| is_pipe).for_each(|piece| files::note_piped(piece));
                if read.as_ref().is_ok_and(Vec::is_empty) || sender.send(read).is_err() {
                    return;
                }
            }
        });
        Self { pieces, piece: Cursor::default() }
    }
}

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.fill_buf()?.is_empty() {
            let Some(piece) = interrupt::receive(&self.pieces) else { break };
            self.piece = Cursor::new(piece?);
        }
        self.piece.read(buffer)
    }
}

pub(super) struct Pipe {
    pub feed: TableFeed,
    pub skipped: Skipped,
    /// The number of samples that are still wanted.
    left: usize,
    batch_fault: Option<anyhow::Error>,
    model: Model,
    classes: Classes,
    check: OrderCheck,
    checked: usize,
}

impl Pipe {
    pub fn open(store: &Store, config: &Config, compute: &Compute) -> Result<(Inputs, Self)> {
        if config.user == User::Person {
            refuse!("standard input can't hold both the data and your answers; give --data a file");
        }
        if config.split.is_some() {
            refuse!("standard input is played whole; leave out --split");
        }
        let name = config.model.as_deref().unwrap_or("toxicity");
        let mut inputs = Inputs::live(store, name, config, compute)?;
        let model = inputs.model.clone();
        if model.modality() == Modality::Image {
            refuse!("standard input holds text, and this model reads images; give --data a folder");
        }
        let reading = ReadOptions { may_be_lines: true, is_live: true, ..wanted(config).reading };
        let reader = TableReader::open(Stdin::open(), reading);
        let feed = reader.and_then(|reader| reader.into_feed(&inputs.classes.all)).context(PLACE)?;
        inputs.data = model.live_data(feed.has_labels())?;
        let left = config.limit.unwrap_or(usize::MAX);
        let (skipped, check) = (Skipped::default(), OrderCheck::default());
        let classes = inputs.classes.clone();
        Ok((inputs, Self { feed, skipped, left, batch_fault: None, model, classes, check, checked: 0 }))
    }

    /// Reads up to `size` samples with their cells, or none at the end. The rows before a bad one come first.
    pub async fn batch(&mut self, size: usize) -> Result<(Vec<Sample>, Vec<Vec<String>>)> {
        let mut rows = Vec::new();
        while rows.len() < size.min(self.left) && self.batch_fault.is_none() {
            match self.feed.read().context(PLACE) {
                Ok(Some(Arrival::Sample(sample, cells))) => {
                    match self.classes.limit_sample(sample).context(PLACE) {
                        Ok(sample) => rows.push((sample, cells)),
                        Err(error) => self.batch_fault = Some(error),
                    }
                }
                Ok(Some(Arrival::Skipped(why))) => {
                    tell(&format!("skipped {why}"));
                    self.skipped.add(why);
                }
                Ok(None) => self.left = rows.len(),
                Err(error) => self.batch_fault = Some(error),
            }
        }
        self.left -= rows.len();
        self.batch_fault.take_if(|_| rows.is_empty()).map_or(Ok(()), Err)?;
        let (samples, cells): (Vec<Sample>, _) = rows.into_iter().unzip();
        if self.checked < CHECKED && !self.check.is_cleared() {
            self.checked += samples.iter().flat_map(|sample| &sample.label).count();
            predict_into(&mut self.check, &self.model, &samples).await?;
            self.feed.verdict(&self.check, &self.classes.kept).context(PLACE)?;
        }
        Ok((samples, cells))
    }
}

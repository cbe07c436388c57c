//! A list that lives in its host's scratch space, so that a long one takes no memory.

use std::cell::RefCell;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::container::{decode, encode};
use crate::{Error, Result};

/// The number of bytes read or written at a time.
const BLOCK: usize = 8 << 10;

pub trait ScratchFile: Read + Write + Seek {}

impl<T: Read + Write + Seek> ScratchFile for T {}

/// A function that makes an empty file, which is deleted when it is dropped.
pub type Scratch = fn() -> Box<dyn ScratchFile>;

pub const IN_MEMORY: Scratch = || Box::new(Cursor::new(Vec::new()));

/// An append-only file with buffered random reads.
struct AppendFile {
    file: Box<dyn ScratchFile>,
    written: u64,
    unwritten: Vec<u8>,
    /// The block that was read last, and where it starts.
    block: (u64, Vec<u8>),
}

impl AppendFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        self.unwritten.extend(bytes);
        if self.unwritten.len() >= BLOCK {
            self.flush()?;
        }
        Ok(self.written + self.unwritten.len() as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.unwritten.is_empty() {
            self.file.seek(SeekFrom::Start(self.written))?;
            self.file.write_all(&self.unwritten)?;
            self.written += std::mem::take(&mut self.unwritten).len() as u64;
        }
        Ok(())
    }

    fn read(&mut self, start: u64, end: u64) -> io::Result<&[u8]> {
        if start < self.block.0 || end > self.block.0 + self.block.1.len() as u64 {
            self.flush()?;
            let mut bytes = vec![0; (end.max(start + BLOCK as u64).min(self.written) - start) as usize];
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(&mut bytes)?;
            self.block = (start, bytes);
        }
        Ok(&self.block.1[(start - self.block.0) as usize..(end - self.block.0) as usize])
    }

    fn number(&mut self, place: usize) -> io::Result<u64> {
        let bytes = self.read(8 * place as u64, 8 * (place as u64 + 1))?;
        Ok(u64::from_le_bytes(std::array::from_fn(|place| bytes[place])))
    }
}

pub(super) struct Spool<T> {
    /// The items, and where each of them ends.
    files: RefCell<[AppendFile; 2]>,
    len: usize,
    pub scratch: Scratch,
    item: PhantomData<T>,
}

fn failed(error: io::Error) -> Error {
    Error::Device(format!(
        "a temporary file failed ({error}); free some space, or set TMPDIR to another folder"
    ))
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn new(scratch: Scratch) -> Self {
        let file =
            |_| AppendFile { file: scratch(), written: 0, unwritten: Vec::new(), block: (0, Vec::new()) };
        Self { files: RefCell::new(std::array::from_fn(file)), len: 0, scratch, item: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, item: &T) -> Result<()> {
        let [items, ends] = self.files.get_mut();
        items.append(&encode(item)?).and_then(|end| ends.append(&end.to_le_bytes())).map_err(failed)?;
        self.len += 1;
        Ok(())
    }

    pub fn get(&self, place: usize) -> Result<T> {
        let [items, ends] = &mut *self.files.borrow_mut();
        let start = place.checked_sub(1).map_or(Ok(0), |before| ends.number(before)).map_err(failed)?;
        decode(ends.number(place).and_then(|end| items.read(start, end)).map_err(failed)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<T>> {
        (0..self.len).map(|place| self.get(place))
    }

    pub fn retain(&mut self, keep: impl Fn(usize, &T) -> bool) -> Result<()> {
        let mut kept = Self::new(self.scratch);
        for (place, item) in self.iter().enumerate() {
            let item = item?;
            if keep(place, &item) {
                kept.push(&item)?;
            }
        }
        *self = kept;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_of_any_size_come_back_in_any_order() {
        let item = |place: usize| format!("{place}").repeat(place * place % 3001);
        let mut spool = Spool::new(IN_MEMORY);
        for place in 0..1500 {
            spool.push(&item(place)).unwrap();
            assert_eq!(spool.get(place / 2).unwrap(), item(place / 2));
        }
        spool.retain(|place, _| place % 3 == 1).unwrap();
        assert!((0..500).rev().all(|place| spool.get(place).unwrap() == item(3 * place + 1)));
    }
}

//! Limits how far a compressed file may expand.

use std::io::{self, Read};

/// The largest ratio allowed. Text compresses about 5 times, and a zip bomb about 1,000 times.
const TIMES: u64 = 200;
/// The size that any file may expand to, however small it is.
const SMALL: u64 = 64 << 20;

pub fn too_large(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, why)
}

/// The number of bytes that a compressed file may still expand to.
#[derive(Clone, Copy)]
pub struct Expansion(u64);

impl Expansion {
    pub fn of(packed_size: u64) -> Self {
        Self(packed_size.saturating_mul(TIMES).max(SMALL))
    }

    /// Subtracts `bytes` from the allowance, or fails if too few are left.
    pub fn spend(&mut self, bytes: u64) -> io::Result<()> {
        let why =
            || format!("it expands to over {TIMES} times its size; if you trust it, unpack it yourself");
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| too_large(why()))?;
        Ok(())
    }

    pub fn bound<R: Read>(self, reader: R) -> Bounded<R> {
        Bounded { reader, left: self }
    }
}

/// A reader that fails at the limit, where `Read::take` would report a normal end of file.
pub struct Bounded<R> {
    reader: R,
    left: Expansion,
}

impl<R> Bounded<R> {
    pub fn rest(self) -> Expansion {
        self.left
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.left.spend(count as u64).map(|()| count)
    }
}

//! How far a packed file may expand.

use std::io::{self, Read};

pub fn too_large(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, why)
}

/// How many more bytes may come out of a packed file.
#[derive(Clone, Copy)]
pub struct Expansion(u64);

impl Expansion {
    /// Text shrinks to a fifth or so, and a file made to fill a disk to a thousandth.
    const TIMES: u64 = 200;
    /// What any file may expand to.
    const SMALL: u64 = 64 << 20;

    pub fn of(packed_size: u64) -> Self {
        Self(packed_size.saturating_mul(Self::TIMES).max(Self::SMALL))
    }

    /// Takes so many bytes off, or fails if they are not left.
    pub fn spend(&mut self, bytes: u64) -> io::Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| {
            too_large(format!(
                "it expands to over {} times its size; if you trust it, unpack it yourself",
                Self::TIMES
            ))
        })?;
        Ok(())
    }

    pub fn bound<R: Read>(self, reader: R) -> Bounded<R> {
        Bounded { reader, left: self }
    }
}

/// Fails at the limit, where `Read::take` would pass it off as the end.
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

//! Streams the objects of a JSON array, so that memory does not grow with its length.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::lines::{Line, Lines, Source, line, too_long};
use super::nan::NanMask;
use crate::limits::LONGEST_ROW;
use crate::text::unreadable;
use crate::{Error, Result};

/// Yields each object as a line, numbered by the line on which it starts.
pub(super) fn objects(text: Source) -> Lines {
    let mut array = Array { text, line: 1, place: Place::Before };
    Lines::of(move || array.next())
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Before,
    Inside,
    After,
}

struct Array {
    text: Source,
    line: u64,
    place: Place,
}

impl Array {
    fn next(&mut self) -> Result<Option<Line>> {
        match (self.place, self.mark()?) {
            (Place::After, None) => return Ok(None),
            (Place::Before, Some(b'[')) | (Place::Inside, Some(b',')) => self.text.consume(1),
            (Place::Inside, Some(b']')) => {}
            (Place::After, _) => {
                return Err(self.refusal("there is more after the array's end; keep one array in a file"));
            }
            (_, None) => return Err(self.cut()),
            _ => return Err(self.refusal("a comma is missing between two objects")),
        }
        self.place = Place::Inside;
        match self.mark()? {
            Some(b'{') => self.object().map(Some),
            Some(b']') => {
                self.text.consume(1);
                self.place = Place::After;
                self.next()
            }
            None => Err(self.cut()),
            _ => Err(self.refusal(r#"the array must hold objects, such as {"text": "a fine film"}"#)),
        }
    }

    /// Skips white space, and returns the next byte without consuming it.
    fn mark(&mut self) -> Result<Option<u8>> {
        loop {
            match self.text.fill_buf().map_err(unreadable)?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.line += u64::from(byte == b'\n'),
                other => return Ok(other),
            }
            self.text.consume(1);
        }
    }

    /// Reads one object. serde reads a byte at a time, and none past the closing brace.
    fn object(&mut self) -> Result<Line> {
        let (number, mut bytes) = (self.line, Vec::new());
        let source = Copying(self.text.by_ref().take(LONGEST_ROW as u64), &mut bytes, NanMask::default());
        let parsed = IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(source));
        self.line += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
        match parsed {
            Ok(_) => Ok(line(&self.text, number, bytes)),
            Err(_) if bytes.len() == LONGEST_ROW => Err(too_long(number)),
            Err(error) if error.is_io() => Err(unreadable(error.into())),
            Err(error) if error.is_eof() => Err(self.cut()),
            Err(error) => Err(self.refusal(&format!(
                "not JSON ({}); correct it",
                error.to_string().split(" at line ").next().unwrap_or_default()
            ))),
        }
    }

    fn cut(&self) -> Error {
        self.refusal("the array never closes; the file is cut short")
    }

    fn refusal(&self, why: &str) -> Error {
        Error::Data(format!("line {}: {why}", self.line))
    }
}

/// A reader that keeps a copy of the raw bytes, and passes them on with `NaN` masked.
struct Copying<'a, R>(R, &'a mut Vec<u8>, NanMask);

impl<R: Read> Read for Copying<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.extend(&buffer[..count]);
        buffer[..count].iter_mut().for_each(|byte| *byte = self.2.next(*byte));
        Ok(count)
    }
}

//! A text file's lines, decoded as they arrive.

use std::collections::VecDeque;
use std::io::{self, BufReader, Bytes, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::encoding::{NOT_TEXT, misencoded, unmarked_encoding, unreadable};
use crate::limits::LONGEST_ROW;
use crate::{Error, Result};

/// Looking ahead stops here, however many of the lines are blank.
const MOST_AHEAD: usize = 10_000;

pub(super) struct Line {
    pub number: u64,
    /// Without its line break.
    pub text: String,
    /// Why it could not be decoded whole.
    pub fault: Option<String>,
    ending: &'static str,
}

impl Line {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub(super) struct Lines {
    bytes: Bytes<BufReader<Box<dyn Read>>>,
    /// A byte order mark decides, and else the first line that is not ASCII.
    encoding: Option<&'static Encoding>,
    pub is_marked: bool,
    count: u64,
    follows_return: bool,
    ahead: VecDeque<Line>,
}

fn failed(error: io::Error) -> Error {
    Error::Data(unreadable(error))
}

impl Lines {
    pub fn new(mut file: Box<dyn Read>) -> Result<Self> {
        let mut start = Vec::new();
        file.by_ref().take(3).read_to_end(&mut start).map_err(failed)?;
        let mark = Encoding::for_bom(&start);
        start.drain(..mark.map_or(0, |(_, length)| length));
        let file: Box<dyn Read> = Box::new(Cursor::new(start).chain(file));
        Ok(Self {
            bytes: BufReader::new(file).bytes(),
            encoding: mark.map(|(encoding, _)| encoding),
            is_marked: mark.is_some(),
            count: 0,
            follows_return: false,
            ahead: VecDeque::new(),
        })
    }

    /// The next lines, up to the one that makes `count` that are not blank. Blank ones before the first are dropped.
    pub fn peek(&mut self, count: usize) -> Result<&[Line]> {
        let mut found = self.ahead.iter().filter(|line| !line.is_blank()).count();
        while found < count
            && self.ahead.len() < MOST_AHEAD
            && let Some(line) = self.read()?
        {
            found += usize::from(!line.is_blank());
            if found > 0 {
                self.ahead.push_back(line);
            }
        }
        Ok(self.ahead.make_contiguous())
    }

    pub fn next(&mut self) -> Result<Option<Line>> {
        self.ahead.pop_front().map_or_else(|| self.read(), |line| Ok(Some(line)))
    }

    pub fn next_with_text(&mut self) -> Result<Option<Line>> {
        loop {
            match self.next()? {
                Some(line) if line.is_blank() => {}
                other => return Ok(other),
            }
        }
    }

    /// It reads one more line, as only that shows whether a line feed follows a return.
    pub fn next_with_break(&mut self) -> Result<Option<Line>> {
        while self.ahead.len() < 2
            && let Some(line) = self.read()?
        {
            self.ahead.push_back(line);
        }
        Ok(self.ahead.pop_front().map(|line| Line { text: line.text + line.ending, ..line }))
    }

    fn read(&mut self) -> Result<Option<Line>> {
        let is_big_endian = self.encoding == Some(UTF_16BE);
        let width = if is_big_endian || self.encoding == Some(UTF_16LE) { 2 } else { 1 };
        let (mut raw, mut is_ended) = (Vec::new(), false);
        while !is_ended && let Some(byte) = self.bytes.next() {
            raw.push(byte.map_err(failed)?);
            if !raw.len().is_multiple_of(width) {
                continue;
            }
            let unit = match raw[raw.len() - width..] {
                [high, low] if is_big_endian => u16::from_be_bytes([high, low]),
                [low, high] => u16::from_le_bytes([low, high]),
                ref single => single[0].into(),
            };
            let follows_return = std::mem::replace(&mut self.follows_return, unit == 0x0d);
            if matches!(unit, 0x0a | 0x0d) {
                raw.truncate(raw.len() - width);
                is_ended = unit == 0x0d || !follows_return;
                if !is_ended && let Some(last) = self.ahead.back_mut() {
                    last.ending = "\r\n";
                }
            } else if unit == 0 && self.count == 0 {
                return Err(Error::Data(NOT_TEXT.into()));
            } else if raw.len() > LONGEST_ROW {
                return Err(Error::Data(format!(
                    "line {}: it is longer than {} MiB; shorten it",
                    self.count + 1,
                    LONGEST_ROW >> 20
                )));
            }
        }
        Ok((is_ended || !raw.is_empty()).then(|| self.decode(&raw, is_ended)))
    }

    fn decode(&mut self, raw: &[u8], is_ended: bool) -> Line {
        if self.encoding.is_none() && !raw.is_ascii() {
            self.encoding = Some(unmarked_encoding(raw, !is_ended));
        }
        let encoding = self.encoding.unwrap_or(UTF_8);
        let (text, is_faulty) = encoding.decode_without_bom_handling(raw);
        self.count += 1;
        let fault = is_faulty.then(|| misencoded(encoding));
        let fault = text.contains('\0').then(|| format!("it holds a zero byte, or {NOT_TEXT}")).or(fault);
        let ending = match (is_ended, self.follows_return) {
            (false, _) => "",
            (true, true) => "\r",
            (true, false) => "\n",
        };
        // Files that were joined together repeat their mark.
        Line { number: self.count, text: text.trim_start_matches('\u{feff}').to_owned(), fault, ending }
    }
}

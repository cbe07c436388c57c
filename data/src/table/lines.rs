//! Reads a text's lines as they arrive, with look-ahead.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

use crate::limits::LONGEST_ROW;
use crate::text::{Text, unreadable};
use crate::{Error, Result};

/// The most lines to look ahead, blank ones included.
const MOST_AHEAD: usize = 10_000;

pub(super) type Source = Text<Box<dyn Read>>;

pub(super) struct Line {
    pub number: u64,
    pub text: String,
    /// The reason that the line could not be fully decoded, if there is one.
    pub fault: Option<String>,
}

impl Line {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub(super) fn too_long(line: u64) -> Error {
    Error::Data(format!("line {line}: it is longer than {} MiB; shorten it", LONGEST_ROW >> 20))
}

pub(super) struct Lines {
    read: Box<dyn FnMut() -> Result<Option<Line>>>,
    ahead: VecDeque<Line>,
}

impl Lines {
    /// Reads lines without their line breaks.
    pub fn new(mut text: Source) -> Self {
        let (mut number, mut follows_return) = (0, false);
        Self::of(move || {
            // The line feed after a return is not waited for, as a slow source may have none.
            if follows_return {
                take_line_feed(&mut text)?;
            }
            number += 1;
            let Some(mut bytes) = through_break(&mut text, number)? else { return Ok(None) };
            follows_return = bytes.pop_if(|last| b"\r\n".contains(last)) == Some(b'\r');
            Ok(Some(line(&text, number, bytes)))
        })
    }

    pub fn with_breaks(mut text: Source) -> Self {
        let mut number = 0;
        Self::of(move || {
            number += 1;
            let Some(mut bytes) = through_break(&mut text, number)? else { return Ok(None) };
            if bytes.ends_with(b"\r") && take_line_feed(&mut text)? {
                bytes.push(b'\n');
            }
            Ok(Some(line(&text, number, bytes)))
        })
    }

    pub fn of(read: impl FnMut() -> Result<Option<Line>> + 'static) -> Self {
        Self { read: Box::new(read), ahead: VecDeque::new() }
    }

    /// Looks ahead until `count` lines are not blank. Leading blank lines are dropped.
    pub fn peek(&mut self, count: usize) -> Result<&[Line]> {
        let mut found = self.ahead.iter().filter(|line| !line.is_blank()).count();
        while found < count
            && self.ahead.len() < MOST_AHEAD
            && let Some(line) = (self.read)()?
        {
            found += usize::from(!line.is_blank());
            if found > 0 {
                self.ahead.push_back(line);
            }
        }
        Ok(self.ahead.make_contiguous())
    }

    pub fn next(&mut self) -> Result<Option<Line>> {
        self.ahead.pop_front().map_or_else(|| (self.read)(), |line| Ok(Some(line)))
    }

    pub fn next_with_text(&mut self) -> Result<Option<Line>> {
        loop {
            match self.next()? {
                Some(line) if line.is_blank() => {}
                other => return Ok(other),
            }
        }
    }
}

/// Reads up to and including the next return or line feed, or to the end.
fn through_break(text: &mut Source, number: u64) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    loop {
        let ready = text.fill_buf().map_err(unreadable)?;
        let end = ready.iter().position(|byte| b"\r\n".contains(byte));
        let count = end.map_or(ready.len(), |end| end + 1);
        bytes.extend(&ready[..count]);
        text.consume(count);
        if bytes.len() > LONGEST_ROW {
            return Err(too_long(number));
        }
        if end.is_some() || count == 0 {
            return Ok(Some(bytes).filter(|bytes| !bytes.is_empty()));
        }
    }
}

fn take_line_feed(text: &mut Source) -> Result<bool> {
    let is_next = text.fill_buf().map_err(unreadable)?.starts_with(b"\n");
    text.consume(is_next.into());
    Ok(is_next)
}

pub(super) fn line(source: &Source, number: u64, bytes: Vec<u8>) -> Line {
    let (mut text, fault) = source.origin.string(bytes);
    // Files that were joined together repeat their byte order mark.
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Line { number, text, fault }
}

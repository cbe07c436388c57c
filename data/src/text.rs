//! The one place where bytes become text. `chardetng` detects the encoding, and `encoding_rs` decodes it.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::UTF_8;
use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::{Error, Result, bail, foreign};

/// The most bytes shown to the detector, starting at the first line that is not ASCII.
const EVIDENCE: u64 = 1 << 20;
/// The stand-in for malformed input. It is invalid in UTF-8, so only its own row is lost.
const MALFORMED: u8 = 0xff;

/// Returns the encoding with a name such as `windows-1251`, `shift_jis` or `latin1`.
pub fn encoding_named(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        Error::Usage(format!(
            "unknown encoding `{name}`; give a name such as utf-8, utf-16le, windows-1252, windows-1251, gbk or shift_jis"
        ))
    })
}

/// A text's encoding and how it was chosen. Clones share it, so they see what is detected later.
#[derive(Clone, Default)]
pub struct Origin(Rc<Cell<Option<(&'static Encoding, Evidence)>>>);

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Mark,
    Given,
    Guess,
}

impl Origin {
    pub fn note(&self) -> Option<String> {
        let (encoding, _) = self.0.get().filter(|(own, by)| *by == Evidence::Guess && *own != UTF_8)?;
        Some(format!("The text was read as {}; --encoding names another.", encoding.name()))
    }

    /// Returns whether the program that wrote the text needs a byte order mark to read a UTF-8 copy.
    pub(crate) fn needs_mark(&self) -> bool {
        self.0.get().is_some_and(|(encoding, by)| by == Evidence::Mark || encoding != UTF_8)
    }

    /// Converts decoded bytes to a string, and says what is wrong with them, if anything is.
    pub(crate) fn string(&self, bytes: Vec<u8>) -> (String, Option<String>) {
        match String::from_utf8(bytes) {
            Ok(text) if text.contains('\0') => {
                (text, Some("it holds a zero byte; if the file is UTF-16, give --encoding utf-16le".into()))
            }
            Ok(text) => (text, None),
            Err(error) => {
                let name = self.0.get().map_or(UTF_8, |(encoding, _)| encoding).name();
                let fix = "name its encoding with --encoding, or save it again as UTF-8";
                let fault = format!("the file is cut short or is not all {name}; {fix}");
                (String::from_utf8_lossy(error.as_bytes()).into_owned(), Some(fault))
            }
        }
    }
}

/// A source's text in UTF-8, decoded as it arrives.
pub(crate) struct Text<R> {
    source: BufReader<R>,
    /// The decoder. It is `None` while all has been ASCII, which every detectable encoding shares.
    decoder: Option<Decoder>,
    given: Option<&'static Encoding>,
    /// Whether the source may be slow, so that nothing is read ahead of need.
    is_live: bool,
    has_ended: bool,
    ready: Vec<u8>,
    taken: usize,
    pub origin: Origin,
}

impl<R: Read> Text<R> {
    /// Wraps a source. A byte order mark overrules the `given` encoding.
    pub fn new(source: R, given: Option<&'static Encoding>, is_live: bool) -> Self {
        let (source, origin) = (BufReader::with_capacity(1 << 16, source), Origin::default());
        Self { source, decoder: None, given, is_live, has_ended: false, ready: Vec::new(), taken: 0, origin }
    }

    /// Refuses a file that is plainly not text, and names its format.
    pub fn checked(mut self) -> Result<Self> {
        if let Some(kind) = foreign::kind_of(self.source.fill_buf().map_err(unreadable)?) {
            return Err(kind.refusal("a text file"));
        }
        let start = self.fill_buf().map_err(unreadable)?;
        if start.iter().take_while(|byte| **byte != b'\n').any(|byte| *byte == 0) {
            bail!(
                "this is not a text file, or it is UTF-16 with no mark; save it in UTF-8, or give --encoding utf-16le"
            );
        }
        Ok(self)
    }

    /// Returns the unread text, after decoding until `is_enough` holds or the source ends.
    pub fn peek(&mut self, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<&[u8]> {
        while !self.has_ended && !is_enough(&self.ready[self.taken..]) {
            self.ready.drain(..std::mem::take(&mut self.taken));
            self.decode_more()?;
        }
        Ok(&self.ready[self.taken..])
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let arrived = self.source.fill_buf()?;
        self.has_ended = arrived.is_empty();
        let used = match &mut self.decoder {
            Some(decoder) => {
                decode_into(&mut self.ready, decoder, arrived, self.has_ended);
                arrived.len()
            }
            None if self.has_ended => 0,
            None => {
                // The detector needs the letters before the first non-ASCII one, so that line is kept whole.
                let plain = match Encoding::ascii_valid_up_to(arrived) {
                    _ if self.given.is_some() => 0,
                    all if all == arrived.len() => all,
                    some => arrived[..some].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1),
                };
                if plain == 0 {
                    return self.choose_encoding();
                }
                self.ready.extend(&arrived[..plain]);
                plain
            }
        };
        self.source.consume(used);
        Ok(())
    }

    fn choose_encoding(&mut self) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.source.by_ref().take(EVIDENCE).read_until(b'\n', &mut bytes)?;
        let (encoding, evidence) = match (Encoding::for_bom(&bytes), self.given) {
            (Some((marked, _)), _) => (marked, Evidence::Mark),
            (None, Some(given)) => (given, Evidence::Given),
            (None, None) => (self.detect(&mut bytes)?, Evidence::Guess),
        };
        self.origin.0.set(Some((encoding, evidence)));
        decode_into(&mut self.ready, self.decoder.insert(encoding.new_decoder()), &bytes, false);
        Ok(())
    }

    /// Detects the encoding. One line settles UTF-8, so a later bad byte is a fault of its row only.
    fn detect(&mut self, bytes: &mut Vec<u8>) -> io::Result<&'static Encoding> {
        let (mut detector, line) = (EncodingDetector::new(Iso2022JpDetection::Deny), bytes.len());
        detector.feed(bytes, false);
        if detector.guess(None, Utf8Detection::Allow) != UTF_8 {
            let more = if self.is_live { self.source.buffer().len() as u64 } else { EVIDENCE };
            self.source.by_ref().take(more).read_to_end(bytes)?;
            detector.feed(&bytes[line..], false);
        }
        Ok(detector.guess(None, Utf8Detection::Allow))
    }
}

fn decode_into(text: &mut Vec<u8>, decoder: &mut Decoder, mut bytes: &[u8], is_last: bool) {
    let mut block = [0; 1 << 12];
    loop {
        let (outcome, read, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut block, is_last);
        text.extend(&block[..written]);
        bytes = &bytes[read..];
        match outcome {
            DecoderResult::InputEmpty => return,
            DecoderResult::Malformed(..) => text.push(MALFORMED),
            DecoderResult::OutputFull => {}
        }
    }
}

impl<R: Read> Read for Text<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: Read> BufRead for Text<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(|ready| !ready.is_empty())
    }

    fn consume(&mut self, count: usize) {
        self.taken += count;
    }
}

/// Decodes a whole file, in the `given` encoding or else in the one that is detected.
pub fn decode(bytes: &[u8], given: Option<&'static Encoding>) -> Result<(String, Origin)> {
    let (mut text, mut decoded) = (Text::new(bytes, given, false).checked()?, Vec::new());
    text.read_to_end(&mut decoded).map_err(unreadable)?;
    let is_sound = |byte: &&u8| ![0, MALFORMED].contains(byte);
    let line = 1 + decoded.iter().take_while(is_sound).filter(|byte| **byte == b'\n').count();
    match text.origin.string(decoded) {
        (_, Some(fault)) => Err(Error::Data(format!("line {line}: {fault}"))),
        (content, None) => Ok((content, text.origin)),
    }
}

/// Decodes a file's first bytes, to detect its format. The text may end in a broken character.
pub fn glimpse(start: &[u8], given: Option<&'static Encoding>) -> String {
    let (mut text, mut decoded) = (Text::new(start, given, false), Vec::new());
    // Reading from memory does not fail.
    let _ = text.read_to_end(&mut decoded);
    text.origin.string(decoded).0
}

/// Converts a read error. The error for a file that is too large already names its own fix.
pub(crate) fn unreadable(error: io::Error) -> Error {
    Error::Data(match error.kind() {
        io::ErrorKind::FileTooLarge => error.to_string(),
        _ => format!("the file can't be read to its end ({error}); get it again"),
    })
}

//! From a text file's bytes to its text.

use std::borrow::Cow;
use std::io;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::{Error, Result};

pub(crate) const NOT_TEXT: &str = "this is not a text file; save it as plain text or CSV in UTF-8";

/// Of text with no byte order mark. What is not UTF-8 is taken as Windows-1252, as Excel saves it.
pub(crate) fn unmarked_encoding(bytes: &[u8], ends_file: bool) -> &'static Encoding {
    let Err(fault) = std::str::from_utf8(bytes) else { return UTF_8 };
    let (sound, rest) = bytes.split_at(fault.valid_up_to());
    // A file that is cut in the middle of a character, or that had UTF-8's letters before its fault, is damaged UTF-8.
    let is_cut = ends_file && fault.error_len().is_none() && rest.len() > 1;
    if is_cut || !sound.is_ascii() { UTF_8 } else { WINDOWS_1252 }
}

pub(crate) fn misencoded(encoding: &'static Encoding) -> String {
    format!("the file is cut short or is not all {}; save it again as UTF-8", encoding.name())
}

/// A host's refusal of a file that is too large has its own fix.
pub(crate) fn unreadable(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::FileTooLarge => error.to_string(),
        _ => format!("the file can't be read to its end ({error}); get it again"),
    }
}

pub(crate) fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match unmarked_encoding(bytes, true).decode(bytes) {
        (content, ..) if content.contains('\0') => Err(Error::Data(NOT_TEXT.into())),
        (content, encoding, true) => {
            let sound = content.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            Err(Error::Data(format!("line {}: {}", sound.matches('\n').count() + 1, misencoded(encoding))))
        }
        (content, ..) => Ok(content),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bad_byte_does_not_make_utf8_into_another_encoding() {
        let error = decode_text(&["Привет\nмир".as_bytes(), b"\xff\n"].concat()).unwrap_err();
        assert!(error.to_string().starts_with("line 2: "));
        assert_eq!(decode_text(b"caf\xe9 au lait").unwrap(), "café au lait");
    }
}

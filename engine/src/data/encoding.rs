//! From a text file's bytes to its text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::{Error, Result};

/// A byte order mark decides. Without one, what is not UTF-8 is taken as Windows-1252, as Excel saves it.
pub(super) fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    // A file that is cut in the middle of a character, or that had UTF-8's letters before its fault, is damaged UTF-8.
    let is_utf8 = std::str::from_utf8(bytes)
        .err()
        .is_none_or(|fault| fault.error_len().is_none() || !bytes[..fault.valid_up_to()].is_ascii());
    let unmarked: &'static Encoding = if is_utf8 { UTF_8 } else { WINDOWS_1252 };
    match unmarked.decode(bytes) {
        (content, ..) if content.contains('\0') => {
            Err(Error::Data("this is not a text file; save it as plain text or CSV in UTF-8".into()))
        }
        (content, encoding, true) => Err(Error::Data(format!(
            "line {}: the file is cut short or is not all {}; save it again as UTF-8",
            content.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().matches('\n').count() + 1,
            encoding.name()
        ))),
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

//! Identifies a file that is not in the format that its reader expects.

use infer::MatcherType;

use crate::Error;

pub enum Kind {
    WebPage,
    LfsPointer,
    /// Arrow's file format, as opposed to the stream format that `datasets` saves.
    Feather,
    /// An image, with its usual file extension.
    Image(&'static str),
    Document(&'static str),
    Other(&'static str),
}

/// Identifies a file by its first bytes. Returns `None` for plain text, however it begins.
pub fn kind_of(start: &[u8]) -> Option<Kind> {
    let head = &start[..start.len().min(512)];
    let words = head.trim_ascii_start().to_ascii_lowercase();
    if words.starts_with(b"<!doctype html") || words.starts_with(b"<html") {
        return Some(Kind::WebPage);
    }
    if words.starts_with(b"version https://git-lfs.") {
        return Some(Kind::LfsPointer);
    }
    if head.starts_with(b"ARROW1\0") {
        return Some(Kind::Feather);
    }
    // Some signatures are only two letters, which could also start a sentence.
    let is_binary = head.iter().any(|byte| *byte < b'\t') || head.starts_with(b"%PDF-");
    let is_utf16 = encoding_rs::Encoding::for_bom(head).is_some();
    let found = infer::get(start).filter(|_| is_binary && !is_utf16)?;
    Some(match found.matcher_type() {
        MatcherType::Image => Kind::Image(found.extension()),
        MatcherType::Doc => Kind::Document(found.extension()),
        _ => Kind::Other(found.extension()),
    })
}

impl Kind {
    /// Returns the error for this kind of file. `wanted` names the expected kind, such as "a text file".
    pub fn refusal(&self, wanted: &str) -> Error {
        let in_format = |noun: &str, ending: &str| {
            let format = if ending == "heif" { "HEIC".into() } else { ending.to_uppercase() };
            format!("{noun} in the {format} format")
        };
        let (what, fix) = match self {
            Self::WebPage => (
                "a web page".into(),
                "a site sent it in place of the file, so download that in a browser, or by its raw address",
            ),
            Self::LfsPointer => ("a Git LFS pointer".into(), "run `git lfs pull` in its repository"),
            Self::Feather => ("a Feather file".into(), "save its table as Parquet"),
            Self::Image(ending) => (in_format("an image", ending), "convert it to JPEG or PNG"),
            Self::Document(ending) => (in_format("a document", ending), "save its table as CSV"),
            Self::Other(ending) => (in_format("a file", ending), "unpack or convert it"),
        };
        Error::Data(format!("this is {what}, not {wanted}; {fix}"))
    }
}

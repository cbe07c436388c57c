//! The corruption assets that some shifts need from their host, since this crate reads no files.

use super::{Frost, Misspellings, RoundTrips, Synonyms};

/// The loaded corruption assets. The default has the built-in stand-ins and no translations.
#[derive(Clone, Default)]
pub struct CorruptionAssets {
    pub frost: Frost,
    pub misspellings: Misspellings,
    pub synonyms: Synonyms,
    pub round_trips: RoundTrips,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CorruptionAsset {
    Frost,
    Misspellings,
    Synonyms,
    RoundTrips,
}

//! What some shifts need from their host, since the engine reads no files.

use driftwise_protocol::Modality;

use super::table::{Apply, SHIFTS};
use super::{Frost, Misspellings, RoundTrips, Severity};

/// The default has the built-in stand-ins, and no translations.
#[derive(Clone, Default)]
pub struct CorruptionAssets {
    pub frost: Frost,
    pub misspellings: Misspellings,
    pub round_trips: RoundTrips,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CorruptionAsset {
    Frost,
    Misspellings,
    RoundTrips,
}

impl CorruptionAsset {
    /// Whether any of these shifts uses it.
    pub fn is_needed(self, specs: &[String], modality: Modality) -> bool {
        let words = || specs.iter().filter_map(|spec| Some(Severity::split(spec).ok()?.0));
        SHIFTS.iter().any(|entry| {
            matches!(entry.apply, Apply::WithAsset(asset) if asset == self)
                && entry.modality() == modality
                && words().any(|word| entry.answers_to(word))
        })
    }
}

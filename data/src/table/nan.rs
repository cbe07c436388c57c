//! Python's `json` writes a missing number as `NaN`, which JSON lacks. It is read as an empty string.

/// A filter that rewrites JSON a byte at a time, so that every value keeps its offset.
#[derive(Clone, Copy, Default)]
pub(super) enum NanMask {
    #[default]
    Outside,
    InString,
    Escaped,
    AfterN,
    AfterNa,
}

impl NanMask {
    pub fn next(&mut self, byte: u8) -> u8 {
        let (state, masked) = match (*self, byte) {
            (Self::InString, b'\\') => (Self::Escaped, byte),
            (Self::InString, b'"') => (Self::Outside, byte),
            (Self::InString | Self::Escaped, _) | (_, b'"') => (Self::InString, byte),
            (Self::Outside, b'N') => (Self::AfterN, b' '),
            (Self::AfterN, b'a') => (Self::AfterNa, b'"'),
            (Self::AfterNa, b'N') => (Self::Outside, b'"'),
            // Any other word that starts so must stay an error.
            (Self::AfterN | Self::AfterNa, _) => (Self::Outside, 0),
            (Self::Outside, _) => (Self::Outside, byte),
        };
        *self = state;
        masked
    }

    pub fn over(json: &str) -> Vec<u8> {
        let mut mask = Self::default();
        json.bytes().map(|byte| mask.next(byte)).collect()
    }
}

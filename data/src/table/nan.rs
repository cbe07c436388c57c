//! Python's `json` writes a missing number as `NaN`, which JSON lacks. It is read as an empty string.

/// A filter that rewrites JSON a byte at a time, so that every value keeps its offset.
#[derive(Default)]
pub(super) struct NanMask(State);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Outside,
    InString,
    Escaped,
    AfterN,
    AfterNa,
}

impl NanMask {
    pub fn next(&mut self, byte: u8) -> u8 {
        let (state, masked) = match (self.0, byte) {
            (State::InString, b'\\') => (State::Escaped, byte),
            (State::InString, b'"') => (State::Outside, byte),
            (State::InString | State::Escaped, _) | (_, b'"') => (State::InString, byte),
            (State::Outside, b'N') => (State::AfterN, b' '),
            (State::AfterN, b'a') => (State::AfterNa, b'"'),
            (State::AfterNa, b'N') => (State::Outside, b'"'),
            // Any other word that starts so must stay an error.
            (State::AfterN | State::AfterNa, _) => (State::Outside, 0),
            (State::Outside, _) => (State::Outside, byte),
        };
        self.0 = state;
        masked
    }

    pub fn over(json: &str) -> Vec<u8> {
        let mut mask = Self::default();
        json.bytes().map(|byte| mask.next(byte)).collect()
    }
}

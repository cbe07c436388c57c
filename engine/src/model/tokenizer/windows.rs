//! Splits a passage into overlapping windows, each of which follows the question.

use std::ops::Range;

use driftwise_protocol::Passage;

use super::{Sequence, Tokenizer, failed};
use crate::Result;

pub(crate) struct Windows {
    /// The question with its special tokens. `after` has those that end a sequence.
    before: Vec<usize>,
    after: Vec<usize>,
    ids: Vec<usize>,
    /// The range of each token in the passage, in code points.
    places: Vec<Range<usize>>,
    /// The number of passage tokens in a window. `step` is the stride between windows.
    room: usize,
    step: usize,
}

impl Tokenizer {
    /// Splits a passage. At 384 tokens, a question keeps its first 64 and windows overlap by 128.
    pub fn windows(&self, passage: &Passage) -> Result<Windows> {
        let [start, between, end] = &self.special;
        let before =
            [&start[..], &self.ids(passage.question.trim_start(), self.max_tokens / 6)?, between].concat();
        let encoding = self.inner.encode_char_offsets(passage.context.as_str(), false).map_err(failed)?;
        let characters: Vec<char> = passage.context.chars().collect();
        // Some tokenizers count the space before a word as part of it.
        let trimmed = |&(start, end): &(usize, usize)| {
            let end = end.min(characters.len());
            (start..end).find(|place| !characters[*place].is_whitespace()).unwrap_or(end)..end
        };
        let mut ids: Vec<usize> = encoding.get_ids().iter().map(|id| *id as usize).collect();
        let mut places: Vec<_> = encoding.get_offsets().iter().map(trimmed).collect();
        ids.resize(ids.len().max(1), self.unknown);
        places.resize(ids.len(), 0..characters.len());
        let room = self.max_tokens - before.len() - end.len();
        let step = room - (self.max_tokens / 3).min(room - 1);
        Ok(Windows { before, after: end.clone(), ids, places, room, step })
    }
}

impl Windows {
    pub fn count(&self) -> usize {
        1 + self.ids.len().saturating_sub(self.room).div_ceil(self.step)
    }

    fn tokens(&self, window: usize) -> Range<usize> {
        let first = window.min(self.count() - 1) * self.step;
        first..self.ids.len().min(first + self.room)
    }

    /// Returns the range of each token of a window in the passage, in code points.
    pub fn places(&self, window: usize) -> &[Range<usize>] {
        &self.places[self.tokens(window)]
    }

    pub(super) fn sequence(&self, window: usize) -> Sequence {
        let (ids, first) = (&self.ids[self.tokens(window)], self.before.len());
        Sequence {
            ids: [&self.before, ids, &self.after].concat(),
            second_from: first,
            read: (first..first + ids.len()).collect(),
        }
    }
}

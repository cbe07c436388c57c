//! Back-translation: sentences give way to their round trips through German.
//!
//! Translating is slow, so a host does it ahead of a run and keeps the results.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use crate::random::{Generator, permutation};
use crate::shift::Severity;
use crate::{Error, Result};

/// A small model drops the end of a longer sentence, so one is cut into pieces of this many bytes.
const LONGEST_SENTENCE: usize = 300;
/// About the 300 tokens that STAF's classifier reads. The rest of a text stays as it is.
const MOST_BYTES: usize = 1500;
const ABBREVIATIONS: [&str; 9] = ["Mr.", "Mrs.", "Ms.", "Dr.", "St.", "Sen.", "Rep.", "Gov.", "vs."];

/// English sentences with their round trips. Clones share them, so a host can add to a stream's.
#[derive(Clone, Default)]
pub struct RoundTrips {
    known: Rc<RefCell<BTreeMap<String, String>>>,
    is_final: bool,
}

impl RoundTrips {
    /// For a host that can't translate. `back_translation` then draws only texts that these cover.
    pub fn only(known: BTreeMap<String, String>) -> Self {
        Self { known: Rc::new(known.into()), is_final: true }
    }

    pub fn extend(&self, more: impl IntoIterator<Item = (String, String)>) {
        self.known.borrow_mut().extend(more);
    }

    /// The parts of a text that are translated, each on its own.
    pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
        sentence_ranges(text).into_iter().map(|range| &text[range])
    }

    pub(in crate::shift) fn can_serve(&self, text: &str) -> bool {
        !self.is_final || Self::sentences(text).all(|sentence| self.known.borrow().contains_key(sentence))
    }

    /// Severity is the share of the sentences that make the trip.
    pub(in crate::shift) fn apply(
        &self,
        text: &str,
        severity: Severity,
        random: &mut Generator,
    ) -> Result<String> {
        let sentences = sentence_ranges(text);
        let mut chosen = permutation(random, sentences.len());
        chosen.truncate(super::share_of(sentences.len(), severity));
        chosen.sort_unstable();
        let (known, mut noisy) = (self.known.borrow(), text.to_owned());
        for range in chosen.into_iter().rev().map(|place| sentences[place].clone()) {
            let back = known.get(&text[range.clone()]).ok_or_else(untranslated)?;
            noisy.replace_range(range, back);
        }
        Ok(noisy)
    }
}

pub(crate) fn untranslated() -> Error {
    Error::Usage(
        "`back_translation` has no translation of these texts here; make a noisy copy with `driftwise corrupt`".into(),
    )
}

/// Links, and sentences that are not mostly in English letters, are left out.
fn sentence_ranges(text: &str) -> Vec<Range<usize>> {
    let (mut sentences, mut open, mut next) = (Vec::new(), None::<Range<usize>>, 0);
    for piece in text.split_inclusive(char::is_whitespace) {
        let word = piece.trim_end();
        let place = next..next + word.len();
        next += piece.len();
        if place.end > MOST_BYTES {
            break;
        }
        let is_prose = !word.contains("://") && !word.starts_with("www.") && word.len() <= LONGEST_SENTENCE;
        sentences.extend(open.take_if(|open| !is_prose || place.end - open.start > LONGEST_SENTENCE));
        if is_prose && !word.is_empty() {
            open = Some(open.map_or(place.start, |open| open.start)..place.end);
        }
        sentences.extend(open.take_if(|_| ends_sentence(word) || piece.ends_with(['\n', '\r'])));
    }
    sentences.extend(open);
    sentences.retain(|range| {
        let letters = || text[range.clone()].chars().filter(|character| character.is_alphabetic());
        2 * letters().filter(char::is_ascii).count() > letters().count()
    });
    sentences
}

fn ends_sentence(word: &str) -> bool {
    // As in `J.` and `U.S.`
    let is_initials = word.ends_with('.') && word.split('.').all(|part| part.len() <= 1);
    word.trim_end_matches(['"', '\'', ')', '”', '’']).ends_with(['.', '!', '?'])
        && !is_initials
        && !ABBREVIATIONS.contains(&word)
}

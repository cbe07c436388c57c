//! The back-translation noise, which replaces sentences with their round trips through German.
//!
//! Translating is slow, so a host does it ahead of a run and keeps the results.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use crate::random::{Generator, permutation};
use crate::shift::Severity;
use crate::{Error, Result};

/// The most bytes translated at once, since a small model drops the end of a longer sentence.
const LONGEST_SENTENCE: usize = 300;
/// The most bytes of a text that are translated, about the 300 tokens that STAF's classifier reads.
const MOST_BYTES: usize = 1500;
const ABBREVIATIONS: [&str; 9] = ["Mr.", "Mrs.", "Ms.", "Dr.", "St.", "Sen.", "Rep.", "Gov.", "vs."];

/// English sentences with their round trips. Clones share them, so a host can add to a stream's.
#[derive(Clone, Default)]
pub struct RoundTrips {
    known: Rc<RefCell<BTreeMap<String, String>>>,
    is_final: bool,
}

impl RoundTrips {
    /// Creates a fixed set for a host that can't translate. Streams then draw only the texts it covers.
    pub fn only(known: BTreeMap<String, String>) -> Self {
        Self { known: Rc::new(known.into()), is_final: true }
    }

    pub fn extend(&self, more: impl IntoIterator<Item = (String, String)>) {
        self.known.borrow_mut().extend(more);
    }

    /// Splits a text into the sentences that are translated separately.
    pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
        sentence_ranges(text).into_iter().map(|range| &text[range])
    }

    pub(in crate::shift) fn can_serve(&self, text: &str) -> bool {
        !self.is_final || Self::sentences(text).all(|sentence| self.known.borrow().contains_key(sentence))
    }

    /// Replaces a share of the sentences, which grows with the severity.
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

/// Finds the sentences, leaving out links and those that are not mostly in ASCII letters.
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
    // Initials, such as `J.` and `U.S.`, do not end a sentence.
    let is_initials = word.ends_with('.') && word.split('.').all(|part| part.len() <= 1);
    word.trim_end_matches(['"', '\'', ')', '”', '’']).ends_with(['.', '!', '?'])
        && !is_initials
        && !ABBREVIATIONS.contains(&word)
}

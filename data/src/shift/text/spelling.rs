//! The spelling noise, which replaces whole words from a list of common misspellings.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use super::replace_words;
use crate::random::Generator;
use crate::shift::Severity;

static BUILT_IN: LazyLock<List> = LazyLock::new(|| parse(include_str!("misspellings.txt")));

type List = HashMap<String, Vec<String>>;

/// The list that `spelling` draws from. The default is the small built-in one.
#[derive(Clone, Default)]
pub struct Misspellings(Option<Rc<List>>);

impl Misspellings {
    /// Parses a list in nlpaug's format, where each line has a word and then its misspellings.
    pub fn new(list: &str) -> Self {
        Self(Some(Rc::new(parse(list))))
    }

    pub(in crate::shift) fn note(&self) -> Option<&'static str> {
        self.0.is_none().then_some(
            "`spelling` used the small built-in list; `driftwise fetch spelling` gets nlpaug's, which STAF used.",
        )
    }

    pub(in crate::shift) fn apply(&self, text: &str, severity: Severity, random: &mut Generator) -> String {
        let list = self.0.as_deref().unwrap_or_else(|| &BUILT_IN);
        // nlpaug's list has entries for `?` and `$`, but its augmenter passes over punctuation.
        let is_word = |token: &str| token.chars().any(char::is_alphanumeric);
        replace_words(text, severity, random, |_, token| {
            list.get(token).filter(|_| is_word(token)).cloned().unwrap_or_default()
        })
    }
}

/// Parses a list. Every pair applies in both directions, as in nlpaug.
fn parse(text: &str) -> List {
    let mut list = List::new();
    for mut words in text.lines().map(str::split_whitespace) {
        let Some(word) = words.next() else { continue };
        for (from, to) in
            words.filter(|wrong| *wrong != word).flat_map(|wrong| [(word, wrong), (wrong, word)])
        {
            let known = list.entry(from.to_owned()).or_default();
            if !known.iter().any(|known| known == to) {
                known.push(to.to_owned());
            }
        }
    }
    list
}

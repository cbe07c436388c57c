//! Replaces words with WordNet synonyms of the same part of speech. `data/synonyms.py` makes the table.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::replace_words;
use crate::random::Generator;
use crate::shift::Severity;

const NOUN: &str = "n";
const VERB: &str = "v";
const ADJECTIVE: &str = "a";
const IRREGULAR: &str = "=";

const DETERMINERS: &str =
    "a an the this that these those my your his her its our their some any no every each";
const BEFORE_VERBS: &str = "to i you we they he she can could will would shall should may might must";
/// The function words to leave alone. WordNet has other senses: `in` is an inch and `does` are deer.
const GRAMMAR: &str = "all am and are as at be been being both but by did do does for from had has have him how if \
                       in is it me nor not of on or out so than them then there up us was were what when who why with";
/// WordNet's own rules for finding a base form: (ending, what replaces it, part of speech).
#[rustfmt::skip]
const ENDINGS: [(&str, &str, &str); 11] = [
    ("s", "", NOUN), ("es", "", NOUN), ("ies", "y", NOUN),
    ("s", "", VERB), ("es", "", VERB), ("ies", "y", VERB), ("ed", "e", VERB), ("ed", "", VERB),
    ("ing", "e", VERB), ("ing", "", VERB), ("est", "", ADJECTIVE),
];

/// A part of speech, and the synonyms in it with spaces between them.
type Entry = (&'static str, &'static str);

/// Each word's entries, with its commonest part of speech first.
static TABLE: LazyLock<HashMap<&str, Vec<Entry>>> = LazyLock::new(|| {
    let mut table: HashMap<_, Vec<_>> = HashMap::new();
    for line in include_str!("synonyms.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut fields = line.splitn(3, ' ');
        let [word, part, synonyms] = [(); 3].map(|()| fields.next().unwrap_or_default());
        table.entry(word).or_default().push((part, synonyms));
    }
    table
});

pub(in crate::shift) fn synonym(text: &str, severity: Severity, random: &mut Generator) -> String {
    replace_words(text, severity, random, |before, word| {
        let synonyms =
            entry(&before.unwrap_or_default().to_lowercase(), &word.to_lowercase()).unwrap_or_default().1;
        synonyms.split_whitespace().map(|synonym| in_case_of(word, &synonym.replace('_', " "))).collect()
    })
}

/// Picks the entry whose part of speech fits the previous word, or else the commonest.
fn entry(before: &str, word: &str) -> Option<Entry> {
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    if [DETERMINERS, BEFORE_VERBS, GRAMMAR].iter().any(|list| is_among(list, word)) {
        return None;
    }
    let entries = entries(word);
    let fits = |(part, _): &&Entry| match () {
        () if is_among(DETERMINERS, before) => [NOUN, ADJECTIVE].contains(part),
        () if is_among(BEFORE_VERBS, before) => *part == VERB,
        () => true,
    };
    entries.iter().find(fits).or(entries.first()).copied()
}

/// Returns the entries of the word itself, or else of its base form.
fn entries(word: &str) -> Vec<Entry> {
    let listed = |word: &str| TABLE.get(word).map_or(&[][..], Vec::as_slice);
    match listed(word) {
        [(IRREGULAR, base)] => listed(base).to_vec(),
        [] => {
            let by_rule = ENDINGS.iter().filter_map(|(ending, replacement, part)| {
                let base = word.strip_suffix(ending)?.to_owned() + replacement;
                listed(&base).iter().find(|entry| entry.0 == *part)
            });
            by_rule.copied().collect()
        }
        own => own.to_vec(),
    }
}

fn in_case_of(word: &str, synonym: &str) -> String {
    let mut synonym = synonym.to_owned();
    let capitals = word.bytes().take_while(u8::is_ascii_uppercase).count();
    let upper = if capitals == word.len() { synonym.len() } else { capitals.min(1) };
    synonym[..upper].make_ascii_uppercase();
    synonym
}

//! Replaces words with WordNet synonyms of the same part of speech. `data/synonyms.py` makes the table.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::replace_words;
use crate::random::Generator;
use crate::shift::Severity;
use crate::{Error, Result};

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
type Entry = (String, String);
/// Each word's entries, with its commonest part of speech first.
type Table = HashMap<String, Vec<Entry>>;

/// The table that `synonym` draws from. The default is the built-in one, if the build has it.
#[derive(Clone)]
pub struct Synonyms(Rc<(Cow<'static, str>, OnceCell<Table>)>);

impl Default for Synonyms {
    fn default() -> Self {
        thread_local!(static BUILT_IN: Synonyms = Synonyms::new(Synonyms::BUILT_IN));
        BUILT_IN.with(Self::clone)
    }
}

impl Synonyms {
    pub const BUILT_IN: &str = if cfg!(feature = "synonyms") { include_str!("synonyms.txt") } else { "" };

    /// Takes a table in the form of the built-in one. It is parsed when it is first needed.
    pub fn new(text: impl Into<Cow<'static, str>>) -> Self {
        Self(Rc::new((text.into(), OnceCell::new())))
    }

    pub(in crate::shift) fn apply(
        &self,
        text: &str,
        severity: Severity,
        random: &mut Generator,
    ) -> Result<String> {
        let table = self.0.1.get_or_init(|| parse(&self.0.0));
        if table.is_empty() {
            return Err(Error::Usage("this build has no synonyms; build with `--features synonyms`".into()));
        }
        Ok(replace_words(text, severity, random, |before, word| {
            let entry = entry(table, &before.unwrap_or_default().to_lowercase(), &word.to_lowercase());
            let synonyms = entry.into_iter().flat_map(|(_, synonyms)| synonyms.split_whitespace());
            synonyms.map(|synonym| in_case_of(word, &synonym.replace('_', " "))).collect()
        }))
    }
}

fn parse(text: &str) -> Table {
    let mut table = Table::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let mut fields = line.splitn(3, ' ');
        let [word, part, synonyms] = [(); 3].map(|()| fields.next().unwrap_or_default().to_owned());
        table.entry(word).or_default().push((part, synonyms));
    }
    table
}

/// Picks the entry whose part of speech fits the previous word, or else the commonest.
fn entry<'a>(table: &'a Table, before: &str, word: &str) -> Option<&'a Entry> {
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    if [DETERMINERS, BEFORE_VERBS, GRAMMAR].iter().any(|list| is_among(list, word)) {
        return None;
    }
    let entries = entries(table, word);
    let fits = |(part, _): &&&Entry| match () {
        () if is_among(DETERMINERS, before) => [NOUN, ADJECTIVE].contains(&part.as_str()),
        () if is_among(BEFORE_VERBS, before) => *part == VERB,
        () => true,
    };
    entries.iter().find(fits).or(entries.first()).copied()
}

/// Returns the entries of the word itself, or else of its base form.
fn entries<'a>(table: &'a Table, word: &str) -> Vec<&'a Entry> {
    let listed = |word: &str| table.get(word).map_or(&[][..], Vec::as_slice);
    match listed(word) {
        [(part, base)] if part == IRREGULAR => listed(base).iter().collect(),
        [] => {
            let by_rule = ENDINGS.iter().filter_map(|(ending, replacement, part)| {
                let base = word.strip_suffix(ending)?.to_owned() + replacement;
                listed(&base).iter().find(|entry| entry.0 == *part)
            });
            by_rule.collect()
        }
        own => own.iter().collect(),
    }
}

fn in_case_of(word: &str, synonym: &str) -> String {
    let mut synonym = synonym.to_owned();
    let capitals = word.bytes().take_while(u8::is_ascii_uppercase).count();
    let upper = if capitals == word.len() { synonym.len() } else { capitals.min(1) };
    synonym[..upper].make_ascii_uppercase();
    synonym
}

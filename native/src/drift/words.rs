//! The words whose use has changed most.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

/// Thousands of words are compared, so a change must be this many standard errors.
const SIGNIFICANT: f64 = 3.5;
const MOST_LISTED: usize = 10;
/// A longer run of letters is a sentence in a script with no spaces, or a code.
const LONGEST: usize = 30;

/// The shares of each set's texts that have a word.
#[derive(Serialize)]
pub(super) struct Word {
    pub word: String,
    pub reference: f64,
    pub recent: f64,
}

#[derive(Default, Serialize)]
pub(super) struct Words {
    /// The most telling comes first.
    pub more: Vec<Word>,
    pub less: Vec<Word>,
}

impl Words {
    /// Takes the reference's texts and the recent ones.
    pub fn of(sets: [&[String]; 2]) -> Self {
        let mut counts = BTreeMap::<String, [f64; 2]>::new();
        for (set, texts) in sets.iter().enumerate() {
            for text in texts.iter().map(|text| text.to_lowercase().replace('’', "'")) {
                let words = text.split(|letter: char| !letter.is_alphanumeric() && !"#@'".contains(letter));
                let words = words.map(|word| word.trim_matches('\''));
                let is_word =
                    |word: &&str| word.chars().any(char::is_alphabetic) && word.chars().count() <= LONGEST;
                for word in words.filter(is_word).collect::<BTreeSet<_>>() {
                    counts.entry(word.to_owned()).or_default()[set] += 1.0;
                }
            }
        }
        let [old, new] = sets.map(|texts| texts.len() as f64);
        let scored = |(word, [before, now]): (String, [f64; 2])| {
            let pooled = (before + now) / (old + new);
            // Half a text is taken off the difference, or one use in a small set would pass for a change.
            let change = now / new - before / old;
            let error = (pooled * (1.0 - pooled) * (1.0 / old + 1.0 / new)).sqrt();
            let z = (change.abs() - 0.5 / old - 0.5 / new) / error;
            // A word that is new tells more than a common one that has grown by as much.
            let ratio = ((now + 0.5) / new / ((before + 0.5) / old)).ln();
            let word = Word { word, reference: before / old, recent: now / new };
            (z >= SIGNIFICANT && before.max(now) >= 5.0).then_some((change.abs() * ratio * ratio, word))
        };
        let mut changed: Vec<(f64, Word)> = counts.into_iter().filter_map(scored).collect();
        changed.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut more, mut less): (Vec<_>, Vec<_>) =
            changed.into_iter().map(|(_, word)| word).partition(|word| word.recent > word.reference);
        more.truncate(MOST_LISTED);
        less.truncate(MOST_LISTED);
        Self { more, less }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_counts_once_in_a_text_and_a_rare_one_is_no_change() {
        let texts =
            |usual: &str, other: &str| [vec![usual.to_owned(); 30], vec![other.to_owned(); 10]].concat();
        let mut recent = texts("The #flight, the FLIGHT's flight!", "the end");
        recent[39] += " zebra";
        let words = Words::of([&texts("the film", "the end"), &recent]);
        let listed = |all: Vec<Word>| {
            all.into_iter().map(|own| (own.word, own.reference, own.recent)).collect::<Vec<_>>()
        };
        assert_eq!(
            listed(words.more),
            ["#flight", "flight", "flight's"].map(|word| (word.to_owned(), 0.0, 0.75))
        );
        assert_eq!(listed(words.less), [("film".to_owned(), 0.75, 0.0)]);
    }
}

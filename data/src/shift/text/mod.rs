//! The text noises, which all keep spacing. Severity 2 has nlpaug's default rates.

pub(super) mod characters;
pub(super) mod spelling;
pub(super) mod synonym;
pub(super) mod translation;

use std::ops::Range;

use rand::seq::{IndexedRandom, SliceRandom};

use super::Severity;
use crate::random::Generator;

/// Returns how many of a text's tokens to change.
fn quota(tokens: usize, severity: Severity) -> usize {
    let most = severity.pick([5, 10, usize::MAX, usize::MAX, usize::MAX]);
    share_of(tokens, severity).min(most)
}

fn share_of(count: usize, severity: Severity) -> usize {
    (count * severity.pick([15, 30, 50, 75, 100])).div_ceil(100)
}

/// Splits text into runs of word characters. Any other character but white space is its own token.
fn tokens(characters: &[char]) -> Vec<Range<usize>> {
    let in_word = |character: &char| character.is_alphanumeric() || *character == '_';
    let mut end = 0;
    let runs = characters.chunk_by(|a, b| in_word(a) && in_word(b)).filter_map(|run| {
        end += run.len();
        (!run[0].is_whitespace()).then(|| end - run.len()..end)
    });
    runs.collect()
}

/// Replaces the quota of tokens. `replacements` takes the previous token, if any, and the token.
fn replace_words(
    text: &str,
    severity: Severity,
    random: &mut Generator,
    replacements: impl Fn(Option<&str>, &str) -> Vec<String>,
) -> String {
    let characters: Vec<char> = text.chars().collect();
    let tokens = tokens(&characters);
    let words: Vec<String> = tokens.iter().map(|token| characters[token.clone()].iter().collect()).collect();
    let mut eligible: Vec<(Range<usize>, Vec<String>)> = Vec::new();
    for (place, token) in tokens.iter().enumerate() {
        let found = replacements(place.checked_sub(1).map(|before| words[before].as_str()), &words[place]);
        if !found.is_empty() && !is_in_contraction(&characters, token) {
            eligible.push((token.clone(), found));
        }
    }
    eligible.shuffle(random);
    eligible.truncate(quota(tokens.len(), severity));
    eligible.sort_by_key(|(token, _)| token.start);

    let mut noisy = String::with_capacity(text.len());
    let mut done = 0;
    for (token, found) in eligible {
        noisy.extend(&characters[done..token.start]);
        noisy.extend(found.choose(random).map(String::as_str));
        done = token.end;
    }
    noisy.extend(&characters[done..]);
    noisy
}

/// Returns whether a token is part of a contraction, as `don` is in `don't`.
fn is_in_contraction(characters: &[char], token: &Range<usize>) -> bool {
    let joins = |mark: Option<&char>, beyond: Option<&char>| {
        matches!(mark, Some('\'' | '’')) && beyond.is_some_and(|letter| letter.is_alphabetic())
    };
    let back = |steps: usize| characters.get(token.start.checked_sub(steps)?);
    joins(characters.get(token.end), characters.get(token.end + 1)) || joins(back(1), back(2))
}

#[cfg(test)]
mod tests;

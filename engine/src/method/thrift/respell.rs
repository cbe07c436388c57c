//! Correcting misspelt words before a text model reads them, with no labels.
//!
//! A noisy channel (Kernighan et al. 1990): a word of the tokenizer's lexicon was meant, and some of
//! its characters were swapped for others. Which for which is learned from the stream by online EM.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::Lexicon;

const LETTERS: usize = 26;
const ASCII: usize = 128;
/// Words past this many are beyond what any of the models reads.
const MOST_WORDS: usize = 512;
const LONGEST_WORD: usize = 24;
/// The most marks at either end of a word that may be its letters, garbled.
const MOST_MARKS: usize = 2;

/// The chance of a word that the lexicon lacks, of a mark beside a word, and of one character too many or too few.
const UNKNOWN: f64 = 0.3;
const MARK: f64 = 0.05;
const SLIP: f64 = 0.01;
/// The share of words that are garbled in a clean text and in a noisy one.
const GARBLED: [f64; 2] = [0.002, 0.6];
/// Before any evidence, a garbled word keeps this share of its letters. That belief is worth so many letters.
const KEPT: f64 = 0.6;
const BELIEF: f64 = 10.0;
/// How fast the confusions, and the share of noisy texts, follow the stream.
const FORGETTING: f64 = 0.003;
const FOLLOWING: f64 = 0.05;
/// The latest unknown words that it recalls, and the characters that an identifier draws from.
const RECALLED: usize = 500;
const ALPHABET: f64 = 48.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Respeller {
    /// How often each letter came as each character, `[LETTERS, ASCII]`. Empty at first.
    confusions: Vec<f32>,
    noisy_share: f64,
    /// Hashes of the latest words that the lexicon lacks. The words may be names, which a snapshot should not list.
    #[serde(default)]
    unknown: VecDeque<[u8; 3]>,
}

/// One thing that a word may have been.
struct Candidate<'a> {
    /// Its place in the text. The marks around it are taken as punctuation.
    place: Range<usize>,
    /// The word that was meant, unless it is not garbled.
    meant: Option<&'a str>,
    probability: f64,
}

impl Candidate<'_> {
    fn chance(&self, garbled: f64) -> f64 {
        self.probability * if self.meant.is_some() { garbled } else { 1.0 - garbled }
    }
}

fn total(candidates: &[Candidate], garbled: f64) -> f64 {
    candidates.iter().map(|candidate| candidate.chance(garbled)).sum()
}

impl Respeller {
    /// Says whether most of the latest texts were garbled.
    pub fn finds_garbled(&self) -> bool {
        self.noisy_share > 0.5
    }

    /// Returns the text as it is if it seems clean, and else with each word's likeliest candidate.
    pub fn correct(&mut self, text: &str, lexicon: &Lexicon) -> String {
        self.confusions.resize(LETTERS * ASCII, 0.0);
        let (channel, lower) = (self.channel(), text.to_ascii_lowercase());
        let words: Vec<_> = words(text).map(|place| candidates(&lower, place, lexicon, &channel)).collect();
        let prior = self.noisy_share.clamp(0.02, 0.98);
        let evidence = words.iter().map(|word| self.evidence(&lower, word, lexicon));
        let noisy = 1.0 / (1.0 + (1.0 - prior) / prior * (-evidence.sum::<f64>()).exp());
        self.noisy_share += FOLLOWING * (noisy - self.noisy_share);
        if noisy < 0.5 {
            return text.to_owned();
        }

        self.confusions.iter_mut().for_each(|count| *count *= (1.0 - FORGETTING) as f32);
        let (mut corrected, mut done) = (String::new(), 0);
        for candidates in &words {
            self.learn(&lower, candidates, noisy);
            let best = candidates.iter().max_by(|a, b| a.chance(GARBLED[1]).total_cmp(&b.chance(GARBLED[1])));
            if let Some(Candidate { place, meant: Some(meant), .. }) = best
                && lower[place.clone()] != **meant
            {
                corrected.extend([&text[done..place.start], meant]);
                done = place.end;
            }
        }
        corrected + &text[done..]
    }

    /// Returns the log-odds that a word gives for a noisy text. Noise seldom makes the same word twice, and jargon
    /// does, so an unknown word that has come lately may be meant as it stands. So may an identifier.
    fn evidence(&mut self, text: &str, candidates: &[Candidate], lexicon: &Lexicon) -> f64 {
        let word = text[candidates[0].place.clone()].trim_matches(is_mark);
        let mut as_it_stands = 0.0;
        if lexicon.find(word).is_none() {
            let hash: [u8; 32] = Sha256::digest(word).into();
            let [a, b, c, ..] = hash;
            let recurrence =
                self.unknown.iter().filter(|other| **other == [a, b, c]).count() as f64 / RECALLED as f64;
            as_it_stands = UNKNOWN * (recurrence + MARK * ALPHABET.powi(-(word.len() as i32)));
            self.unknown.push_back([a, b, c]);
            self.unknown.drain(..self.unknown.len().saturating_sub(RECALLED));
        }
        let [clean, noisy] =
            GARBLED.map(|garbled| total(candidates, garbled) + (1.0 - garbled) * as_it_stands);
        (noisy / clean).ln()
    }

    /// Returns P(character | letter) in a garbled word.
    fn channel(&self) -> Vec<f64> {
        let row = |(counts, letter): (&[f32], usize)| {
            let all = f64::from(counts.iter().sum::<f32>()) + BELIEF;
            // About half of ASCII is printable and not upper case.
            let belief = |seen| if seen == letter { KEPT } else { (1.0 - KEPT) / (ASCII / 2) as f64 };
            (0..ASCII).map(|seen| (f64::from(counts[seen]) + BELIEF * belief(seen)) / all).collect::<Vec<_>>()
        };
        self.confusions.chunks(ASCII).zip(usize::from(b'a')..).flat_map(row).collect()
    }

    fn learn(&mut self, text: &str, candidates: &[Candidate], weight: f64) {
        let all = total(candidates, GARBLED[1]);
        for candidate in candidates {
            let Some(meant) = candidate.meant.filter(|meant| meant.len() == candidate.place.len()) else {
                continue;
            };
            let share = (weight * candidate.chance(GARBLED[1]) / all) as f32;
            cells(meant, &text[candidate.place.clone()]).for_each(|cell| self.confusions[cell] += share);
        }
    }
}

/// Returns each pair of a letter and what came for it, as a place in a table of confusions.
fn cells(meant: &str, seen: &str) -> impl Iterator<Item = usize> {
    meant.bytes().zip(seen.bytes()).map(|(meant, seen)| usize::from(meant - b'a') * ASCII + usize::from(seen))
}

/// Finds runs of ASCII with a letter in them. Marks stay inside, since noise makes marks of letters.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_word = |word: &&str| {
        word.is_ascii() && word.len() <= LONGEST_WORD && word.bytes().any(|byte| byte.is_ascii_alphabetic())
    };
    let pieces = text.split(|character: char| character.is_whitespace() || "'\"-‘’“”–—…".contains(character));
    pieces.filter(is_word).take(MOST_WORDS).map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

fn is_mark(character: char) -> bool {
    !character.is_ascii_alphanumeric()
}

fn candidates<'a>(
    text: &str,
    whole: Range<usize>,
    lexicon: &'a Lexicon,
    channel: &[f64],
) -> Vec<Candidate<'a>> {
    let word = &text[whole.clone()];
    let [before, after] = [word.trim_start_matches(is_mark), word.trim_end_matches(is_mark)]
        .map(|rest| word.len() - rest.len());
    let mut found = Vec::new();
    for lead in before.saturating_sub(MOST_MARKS)..=before {
        for tail in after.saturating_sub(MOST_MARKS)..=after {
            let (place, marks) = (whole.start + lead..whole.end - tail, MARK.powi((lead + tail) as i32));
            let seen = &text[place.clone()];
            let mut add = |meant, probability: f64| {
                found.push(Candidate { place: place.clone(), meant, probability: probability * marks })
            };
            add(
                None,
                lexicon.find(seen).map_or(0.0, |(_, known)| known) + UNKNOWN * lexicon.plausibility(seen),
            );
            for (meant, prior) in lexicon.of_length(seen.len()) {
                add(Some(meant), prior * cells(meant, seen).map(|cell| channel[cell]).product::<f64>());
            }
            for (meant, prior) in slips(seen).filter_map(|slip| lexicon.find(&slip)) {
                add(Some(meant), prior * SLIP * if meant.len() < seen.len() { 0.2 } else { 1.0 });
            }
        }
    }
    let least = 1e-3 * found.iter().map(|candidate| candidate.probability).fold(0.0, f64::max);
    found.retain(|candidate| candidate.probability >= least || candidate.meant.is_none());
    found
}

/// Returns the word with one character left out or one letter put in. A short word has too many such neighbours to tell.
fn slips(word: &str) -> impl Iterator<Item = String> {
    (0..=word.len()).filter(|_| word.len() > 3).flat_map(|place| {
        let (head, tail) = word.split_at(place);
        let longer = ('a'..='z').map(move |letter| format!("{head}{letter}{tail}"));
        longer.chain(tail.get(1..).map(|rest| format!("{head}{rest}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lexicon() -> Lexicon {
        let words =
            "##s the you are a not that so this people about what comment stupid nothing cat cut bad bid";
        Lexicon::of_vocabulary(words.split(' ').map(str::to_owned).zip(0..))
    }

    #[test]
    fn a_clean_text_stays_as_it_is_with_its_names_and_numbers() {
        let text = "Zoë, you are not THAT  stupid about Trudeau (2017)... 猫 people!";
        assert_eq!(Respeller::default().correct(text, &lexicon()), text);
    }

    #[test]
    fn garbled_words_are_corrected_and_the_rest_is_kept() {
        let corrected =
            Respeller::default().correct("You are n0t stup!d, “pe0p1e”: n0thing abut 猫 2017.", &lexicon());
        assert_eq!(corrected, "You are not stupid, “people”: nothing about 猫 2017.");
    }

    #[test]
    fn unknown_words_that_keep_coming_are_jargon() {
        let (mut respeller, lexicon) = (Respeller::default(), lexicon());
        let lines: Vec<_> = (0..60).map(|_| respeller.correct("c4t n0t b1d", &lexicon)).collect();
        assert_eq!([&lines[0], &lines[59]], ["cat not bad", "c4t n0t b1d"]);
        assert!(!respeller.finds_garbled());
    }

    #[test]
    fn it_learns_from_the_stream_which_letter_a_character_stands_for() {
        for (sample, expected) in [("st#pid abo#t yo#", "cut"), ("wh#t #bout th#t", "cat")] {
            let (mut respeller, lexicon) = (Respeller::default(), lexicon());
            for _ in 0..20 {
                // Else one text over and over would pass for jargon.
                respeller.unknown.clear();
                respeller.correct(sample, &lexicon);
            }
            assert_eq!(respeller.correct("c#t", &lexicon), expected);
        }
    }
}

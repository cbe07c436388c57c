//! The whole words that a tokenizer knows, and roughly how common each is.

use std::collections::HashMap;

/// The marks that BPE and SentencePiece put on a token that starts a word. WordPiece marks the others.
const WORD_STARTS: [char; 2] = ['Ġ', '▁'];
/// Mandelbrot's offset, which flattens the head of Zipf's law.
const RANK_OFFSET: f64 = 3.0;
/// The rank given to single letters, which vocabularies list first however rare they are as words.
const LETTER_RANK: usize = 2000;

/// The number of symbols: the letters, the edge of a word, and one for any other character.
const SYMBOLS: usize = 28;
const EDGE: usize = 26;
/// The pseudo-count that every bigram starts with.
const SMOOTHING: f64 = 1.0;

/// The vocabulary's words that have only the letters a to z.
pub(crate) struct Lexicon {
    /// The words of each length, commonest first, each with its probability.
    by_length: Vec<Vec<(String, f64)>>,
    probabilities: HashMap<String, f64>,
    /// The character bigram probabilities, `[SYMBOLS, SYMBOLS]`, with each row summing to 1.
    bigrams: Vec<f64>,
}

impl Lexicon {
    /// Builds the lexicon. Vocabularies are in order of frequency, so a token's id gives its rank.
    pub fn of_vocabulary(vocabulary: impl IntoIterator<Item = (String, u32)>) -> Self {
        let mut tokens: Vec<_> = vocabulary.into_iter().collect();
        tokens.sort_by_key(|(_, id)| *id);
        let is_marked = !tokens
            .iter()
            .any(|(token, _)| token.len() > 2 && token.starts_with("##") && !token.ends_with('#'));
        let words = tokens.iter().filter_map(|(token, _)| {
            let word = if is_marked { token.strip_prefix(WORD_STARTS)? } else { token };
            (!word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase())).then_some(word)
        });
        let weight = |(rank, word): (usize, &str)| {
            let rank = if word.len() == 1 && !matches!(word, "a" | "i") { LETTER_RANK } else { rank };
            (word.to_owned(), 1.0 / (rank as f64 + RANK_OFFSET))
        };
        let weighted: Vec<_> = words.enumerate().map(weight).collect();
        let total: f64 = weighted.iter().map(|(_, weight)| weight).sum();
        let bigrams = vec![SMOOTHING; SYMBOLS * SYMBOLS];
        let mut lexicon = Self { by_length: Vec::new(), probabilities: HashMap::new(), bigrams };
        for (word, weight) in weighted {
            bigrams_of(&word).for_each(|bigram| lexicon.bigrams[bigram] += 1.0);
            lexicon.by_length.resize(lexicon.by_length.len().max(word.len() + 1), Vec::new());
            lexicon.by_length[word.len()].push((word.clone(), weight / total));
            lexicon.probabilities.insert(word, weight / total);
        }
        for row in lexicon.bigrams.chunks_mut(SYMBOLS) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|count| *count /= total);
        }
        lexicon
    }

    /// Returns the bigram probability of an out-of-vocabulary word, such as a name.
    pub fn plausibility(&self, word: &str) -> f64 {
        bigrams_of(word).map(|bigram| self.bigrams[bigram]).product()
    }

    pub fn of_length(&self, length: usize) -> &[(String, f64)] {
        self.by_length.get(length).map_or(&[], Vec::as_slice)
    }

    pub fn find(&self, word: &str) -> Option<(&str, f64)> {
        self.probabilities.get_key_value(word).map(|(word, probability)| (word.as_str(), *probability))
    }
}

fn bigrams_of(word: &str) -> impl Iterator<Item = usize> {
    let symbols = || {
        word.bytes().map(|byte| if byte.is_ascii_lowercase() { usize::from(byte - b'a') } else { EDGE + 1 })
    };
    let pairs = [EDGE].into_iter().chain(symbols()).zip(symbols().chain([EDGE]));
    pairs.map(|(first, next)| first * SYMBOLS + next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tokens_that_start_a_word_count_and_earlier_ones_count_more() {
        for tokens in [["[CLS]", "the", "##ing", "cat", "1999"], ["<s>", "Ġthe", "ing", "Ġcat", "Ġ1999"]] {
            let lexicon = Lexicon::of_vocabulary(tokens.map(str::to_owned).into_iter().zip(0..5).rev());
            let [(first, common), (second, rare)] = lexicon.of_length(3) else { panic!("{tokens:?}") };
            assert_eq!([first, second], ["the", "cat"]);
            assert!((common - 4.0 / 7.0).abs() + (rare - 3.0 / 7.0).abs() < 1e-9);
        }
    }
}

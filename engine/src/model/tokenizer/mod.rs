//! Turns texts, sentences and passages into the sequences of token ids that an encoder reads.

mod lexicon;
mod settings;
mod vocabulary;
mod windows;

use std::cell::OnceCell;

use driftwise_protocol::{Input, Task};
use tokenizers::{PreTokenizerWrapper, TruncationDirection};

pub(crate) use lexicon::Lexicon;
pub use settings::with_settings;
pub use vocabulary::{byte_pair_tokenizer, word_piece_tokenizer};

use crate::{Error, Result};

/// The characters kept for each allowed token. Ordinary text needs fewer, and a huge cell would be slow.
const CHARACTERS_PER_TOKEN: usize = 64;

pub(crate) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    pub(super) max_tokens: usize,
    /// The special tokens before a text, between the two of a pair, and at the end.
    special: [Vec<usize>; 3],
    /// The id given to a word that has no tokens, such as a lone control character.
    unknown: usize,
    /// Whether a word's first token holds the space before it, as RoBERTa's does.
    spaces_words: bool,
    /// Whether a long text loses its start, and not its end.
    keeps_end: bool,
    lexicon: OnceCell<Lexicon>,
}

pub(crate) struct Sequence {
    pub ids: Vec<usize>,
    /// The position at which the second text of a pair begins.
    pub second_from: usize,
    /// The positions that the head reads.
    pub read: Vec<usize>,
}

impl Tokenizer {
    /// Loads a `tokenizer.json`. `vocabulary` is the number of rows in the model's embedding matrix.
    pub(super) fn from_json(json: &[u8], max_tokens: usize, vocabulary: usize) -> Result<Self> {
        let (inner, keeps_end) = parse(json)?;
        let needed = inner.get_vocab(true).into_values().max().map_or(0, |id| id as usize + 1);
        if needed > vocabulary {
            refuse!(
                "the tokenizer has {needed} tokens and the model only {vocabulary}; they are not of one model"
            );
        }
        let pair = inner.encode(("a", "a"), true).map_err(failed)?;
        let marked: Vec<_> = pair.get_ids().iter().zip(pair.get_special_tokens_mask()).collect();
        let runs = marked.chunk_by(|a, b| a.1 == b.1).filter(|run| *run[0].1 == 1);
        let special: Vec<Vec<usize>> =
            runs.map(|run| run.iter().map(|(id, _)| **id as usize).collect()).collect();
        let special = special.try_into().map_err(|_| {
            Error::Model("the tokenizer does not add the [CLS] and [SEP] tokens that the model reads".into())
        })?;
        let unknown =
            ["[UNK]", "<unk>"].iter().find_map(|token| inner.token_to_id(token)).unwrap_or(0) as usize;
        let spaces_words = matches!(inner.get_pre_tokenizer(), Some(PreTokenizerWrapper::ByteLevel(_)));
        Ok(Self { inner, max_tokens, special, unknown, spaces_words, keeps_end, lexicon: OnceCell::new() })
    }

    pub fn lexicon(&self) -> &Lexicon {
        self.lexicon.get_or_init(|| Lexicon::of_vocabulary(self.inner.get_vocab(false)))
    }

    pub(super) fn has_room(&self, task: Task) -> bool {
        let pair = if task == Task::Answering { 2 * self.special.concat().len() } else { 0 };
        self.room() > pair
    }

    /// Returns how many tokens of a single text fit.
    fn room(&self) -> usize {
        self.max_tokens.saturating_sub(self.special[0].len() + self.special[2].len())
    }

    /// Tokenises the inputs. The positions read are, in order, their decisions or their windows' tokens.
    pub fn sequences(&self, inputs: &[Input]) -> Result<Vec<Sequence>> {
        let mut sequences = Vec::new();
        for input in inputs {
            match input {
                Input::Text(text) => sequences.push(self.with_special(&self.text_ids(text)?, vec![0])),
                Input::Words(words) => sequences.extend(self.sentence(words)?),
                Input::Passage(passage) => sequences.push(self.windows(passage)?.sequence(passage.window)),
                Input::Image(_) => {}
            }
        }
        Ok(sequences)
    }

    fn text_ids(&self, text: &str) -> Result<Vec<usize>> {
        if !self.keeps_end {
            return self.ids(text, self.room());
        }
        let start = text.len().saturating_sub(self.max_tokens * CHARACTERS_PER_TOKEN);
        let ids = self.ids(&text[text.ceil_char_boundary(start)..], usize::MAX)?;
        Ok(ids[ids.len().saturating_sub(self.room())..].to_vec())
    }

    /// Returns the first `most` token ids, without special tokens.
    fn ids(&self, text: &str, most: usize) -> Result<Vec<usize>> {
        let text = &text[..text.floor_char_boundary(self.max_tokens * CHARACTERS_PER_TOKEN)];
        let encoding = self.inner.encode_fast(text, false).map_err(failed)?;
        Ok(encoding.get_ids().iter().take(most).map(|id| *id as usize).collect())
    }

    fn with_special(&self, ids: &[usize], read: Vec<usize>) -> Sequence {
        Sequence { ids: [&self.special[0], ids, &self.special[2]].concat(), second_from: usize::MAX, read }
    }

    /// Tokenises words, each read at its first token. A long sentence is split, so no word is lost.
    fn sentence(&self, words: &[String]) -> Result<Vec<Sequence>> {
        let (mut sequences, mut ids, mut read) = (Vec::new(), Vec::new(), Vec::new());
        for word in words {
            let mut own =
                self.ids(&format!("{}{word}", if self.spaces_words { " " } else { "" }), self.room())?;
            own.resize(own.len().max(1), self.unknown);
            if ids.len() + own.len() > self.room() {
                sequences.push(self.with_special(&std::mem::take(&mut ids), std::mem::take(&mut read)));
            }
            read.push(self.special[0].len() + ids.len());
            ids.extend(own);
        }
        sequences.push(self.with_special(&ids, read));
        Ok(sequences)
    }
}

/// Parses a tokenizer with padding and truncation off, and returns whether it would truncate on the left.
pub(super) fn parse(json: &[u8]) -> Result<(tokenizers::Tokenizer, bool)> {
    let mut tokenizer = tokenizers::Tokenizer::from_bytes(json).map_err(unreadable)?;
    let keeps_end = tokenizer.get_truncation().is_some_and(|cut| cut.direction == TruncationDirection::Left);
    tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
    Ok((tokenizer, keeps_end))
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::Model(format!("tokenizer.json can't be read: {why}"))
}

pub(super) fn failed(error: tokenizers::Error) -> Error {
    Error::Model(format!("the tokenizer failed: {error}"))
}

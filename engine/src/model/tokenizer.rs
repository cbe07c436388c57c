//! Text to packed token ids.

use driftwise_protocol::{Input, Modality};
use serde_json::json;
use tokenizers::TruncationParams;

use crate::{Error, Result};

/// A character past this many for each token allowed can't matter to ordinary text, and
/// tokenising a huge cell only to cut it would be slow.
const CHARACTERS_PER_TOKEN: usize = 64;

pub(super) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    max_tokens: usize,
}

/// The sequences of a batch, laid end to end.
pub(super) struct Packed {
    pub ids: Vec<usize>,
    pub lengths: Vec<usize>,
}

impl Tokenizer {
    /// Longer texts are cut at `max_tokens`. `vocabulary` is the size of the model's table.
    pub fn from_json(json: &[u8], max_tokens: usize, vocabulary: usize) -> Result<Self> {
        let unreadable = |error| Error::Model(format!("tokenizer.json can't be read: {error}"));
        let mut inner = tokenizers::Tokenizer::from_bytes(json).map_err(unreadable)?;
        let truncation = TruncationParams { max_length: max_tokens, ..Default::default() };
        inner.with_padding(None).with_truncation(Some(truncation)).map_err(unreadable)?;
        let needed = inner.get_vocab(true).into_values().max().map_or(0, |id| id as usize + 1);
        if needed > vocabulary {
            return Err(Error::Model(format!(
                "the tokenizer has {needed} tokens and the model only {vocabulary}; they are not of one model"
            )));
        }
        Ok(Self { inner, max_tokens })
    }

    pub fn pack(&self, inputs: &[Input]) -> Result<Packed> {
        let mut packed = Packed { ids: Vec::new(), lengths: Vec::new() };
        for input in inputs {
            let text = text(input)?;
            let text = &text[..text.floor_char_boundary(self.max_tokens * CHARACTERS_PER_TOKEN)];
            let encoding = self
                .inner
                .encode_fast(text, true)
                .map_err(|error| Error::Model(format!("the tokenizer failed: {error}")))?;
            if encoding.is_empty() {
                return Err(Error::Model("the tokenizer adds no [CLS] token, which the head reads".into()));
            }
            packed.lengths.push(encoding.len());
            packed.ids.extend(encoding.get_ids().iter().map(|id| *id as usize));
        }
        Ok(packed)
    }
}

pub(super) fn text(input: &Input) -> Result<&str> {
    match input {
        Input::Text(text) => Ok(text),
        Input::Image(_) => Err(super::wrong_modality(Modality::Text, Modality::Image)),
    }
}

/// BERT's WordPiece tokenizer, for models that ship a `vocab.txt` and no `tokenizer.json`.
pub fn tokenizer_json_from_vocabulary(vocabulary: &str, lowercase: bool) -> Result<Vec<u8>> {
    let ids: serde_json::Map<_, _> =
        vocabulary.lines().zip(0..).map(|(token, id)| (token.to_owned(), json!(id))).collect();
    let special = |token: &str| match ids.get(token) {
        Some(id) => Ok(json!([token, id])),
        None => Err(Error::Model(format!("vocab.txt has no {token}, so it is not a BERT vocabulary"))),
    };
    let tokenizer = json!({
        "version": "1.0",
        "normalizer": {
            "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
            "strip_accents": null, "lowercase": lowercase,
        },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": special("[CLS]")?, "sep": special("[SEP]")? },
        "model": {
            "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": ids,
        },
    });
    Ok(tokenizer.to_string().into_bytes())
}

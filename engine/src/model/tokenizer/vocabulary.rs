//! Builds a `tokenizer.json` for models that ship only their vocabulary.

use serde_json::{Map, Value, json};

use crate::{Error, Result};

fn special(ids: &Map<String, Value>, file: &str, token: &str) -> Result<Value> {
    let Some(id) = ids.get(token) else { refuse!("{file} has no {token}; give a tokenizer.json") };
    Ok(json!([token, id]))
}

/// Builds BERT's WordPiece tokenizer from a `vocab.txt`.
pub fn word_piece_tokenizer(vocabulary: &str, lowercase: bool) -> Result<Vec<u8>> {
    let ids: Map<_, _> =
        vocabulary.lines().zip(0..).map(|(token, id)| (token.to_owned(), json!(id))).collect();
    let special = |token| special(&ids, "vocab.txt", token);
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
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

/// Builds RoBERTa's byte-level BPE tokenizer from a `vocab.json` and a `merges.txt`.
pub fn byte_pair_tokenizer(vocabulary: &str, merges: &str) -> Result<Vec<u8>> {
    let ids: Map<_, _> = serde_json::from_str(vocabulary)
        .map_err(|error| Error::Model(format!("vocab.json can't be read: {error}")))?;
    let special = |token| special(&ids, "vocab.json", token);
    let merges: Vec<&str> =
        merges.lines().filter(|line| !line.is_empty() && !line.starts_with("#version")).collect();
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": { "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true },
        "post_processor": {
            "type": "RobertaProcessing", "cls": special("<s>")?, "sep": special("</s>")?,
            "add_prefix_space": false, "trim_offsets": true,
        },
        "model": { "type": "BPE", "vocab": ids, "merges": merges },
    });
    Ok(tokenizer.to_string().into_bytes())
}

//! Applies `tokenizer_config.json` and added tokens to a `tokenizer.json`, as `AutoTokenizer` does.

use serde_json::{Value, json};

use super::unreadable;
use crate::Result;

/// The tokenizer classes that take their rules from the settings. Each may have `Fast` after its name.
const CLASSES: [&str; 5] =
    ["BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer", "RobertaTokenizer", "XLMRobertaTokenizer"];
/// The tokenizer classes that take `tokenizer.json`'s rules as they are.
const PLAIN_CLASSES: [&str; 2] = ["PreTrainedTokenizer", "TokenizersBackend"];
/// Each special token's key in the settings, with BERT's and RoBERTa's usual one.
const SPECIAL: [(&str, [&str; 2]); 7] = [
    ("unk_token", ["[UNK]", "<unk>"]),
    ("sep_token", ["[SEP]", "</s>"]),
    ("pad_token", ["[PAD]", "<pad>"]),
    ("cls_token", ["[CLS]", "<s>"]),
    ("mask_token", ["[MASK]", "<mask>"]),
    ("bos_token", ["", "<s>"]),
    ("eos_token", ["", "</s>"]),
];

/// Applies the settings and `added_tokens.json`, or null. A file that agrees with them is returned unchanged.
pub fn with_settings(file: Vec<u8>, settings: &Value, added: &Value) -> Result<Vec<u8>> {
    let class = settings["tokenizer_class"].as_str().map(|class| class.trim_end_matches("Fast"));
    if let Some(class) = class.filter(|class| !CLASSES.contains(class) && !PLAIN_CLASSES.contains(class)) {
        refuse!(
            "tokenizer_config.json has tokenizer_class {class}, which splits text in a way of its own; those \
             supported are {}",
            CLASSES.join(", ")
        );
    }
    let mut json: Value = serde_json::from_slice(&file).map_err(unreadable)?;
    let object = json.as_object_mut().ok_or_else(|| unreadable("it is not a JSON object"))?;
    // The vocabulary is large, and is only looked at.
    let model = object.remove("model").unwrap_or_default();
    let before = json.clone();
    if class.is_none_or(|class| CLASSES.contains(&class)) {
        set_rules(&mut json, settings);
    }
    add_tokens(&mut json, &model, settings, added);
    let side = settings["truncation_side"].as_str();
    if side.is_some_and(|side| (side == "left") != (json["truncation"]["direction"] == "Left")) {
        // Only the side is read. The length is the model's.
        let left = json!({ "direction": "Left", "max_length": 512, "strategy": "LongestFirst", "stride": 0 });
        json["truncation"] = if side == Some("left") { left } else { Value::Null };
    }
    if json == before {
        return Ok(file);
    }
    json["model"] = model;
    Ok(json.to_string().into_bytes())
}

fn set_rules(json: &mut Value, settings: &Value) {
    if json["normalizer"]["type"] == "BertNormalizer" {
        for (setting, key) in [
            ("do_lower_case", "lowercase"),
            ("strip_accents", "strip_accents"),
            ("tokenize_chinese_chars", "handle_chinese_chars"),
        ] {
            let stated =
                settings.get(setting).filter(|value| value.is_boolean() || setting == "strip_accents");
            stated.into_iter().for_each(|value| json["normalizer"][key] = value.clone());
        }
    }
    if let Some((splitter, is_spaced)) =
        json.get_mut("pre_tokenizer").zip(settings["add_prefix_space"].as_bool())
    {
        set_prefix_space(splitter, is_spaced);
    }
}

fn set_prefix_space(splitter: &mut Value, is_spaced: bool) {
    let is_spaced_now = splitter["prepend_scheme"] != "never" && splitter["add_prefix_space"] != false;
    match splitter["type"].as_str() {
        Some("ByteLevel") => splitter["add_prefix_space"] = is_spaced.into(),
        Some("Metaspace") if is_spaced != is_spaced_now => {
            splitter["add_prefix_space"] = is_spaced.into();
            splitter["prepend_scheme"] = if is_spaced { "always" } else { "never" }.into();
        }
        Some("Sequence") => {
            let parts = splitter.get_mut("pretokenizers").and_then(Value::as_array_mut).into_iter().flatten();
            parts.for_each(|part| set_prefix_space(part, is_spaced));
        }
        _ => {}
    }
}

/// Adds the special and added tokens, which are matched whole before the text is split.
fn add_tokens(json: &mut Value, model: &Value, settings: &Value, added: &Value) {
    let content = |token: &Value| token.as_str().or(token["content"].as_str()).map(str::to_owned);
    let family = usize::from(model["type"] != "WordPiece");
    let named = SPECIAL.map(|(key, usual)| settings.get(key).cloned().unwrap_or(usual[family].into()));
    let lists = ["additional_special_tokens", "extra_special_tokens"].map(|key| settings[key].as_array());
    let special: Vec<Value> =
        named.into_iter().chain(lists.into_iter().flatten().flatten().cloned()).collect();

    let described = settings["added_tokens_decoder"].as_object().into_iter().flatten();
    let described = described.filter_map(|(id, token)| Some((id.parse().ok()?, token.clone())));
    let listed =
        added.as_object().into_iter().flatten().filter_map(|(token, id)| Some((id.as_u64()?, json!(token))));
    let known =
        special.iter().filter_map(|token| Some((model["vocab"][content(token)?].as_u64()?, token.clone())));
    let mut tokens = json["added_tokens"].as_array().cloned().unwrap_or_default();
    let count = tokens.len();
    for (id, token) in described.chain(listed).chain(known) {
        let Some(text) = content(&token).filter(|text| tokens.iter().all(|own| own["content"] != *text))
        else {
            continue;
        };
        let is_special =
            token["special"] == true || special.iter().any(|own| content(own).as_ref() == Some(&text));
        let flag = |key: &str, usual: bool| token[key].as_bool().unwrap_or(usual);
        tokens.push(json!({
            "id": id, "content": text, "special": is_special, "normalized": flag("normalized", !is_special),
            "single_word": flag("single_word", false), "lstrip": flag("lstrip", false), "rstrip": flag("rstrip", false),
        }));
    }
    if tokens.len() > count {
        // New tokens get their ids in the order in which they stand.
        tokens.sort_by_key(|token| token["id"].as_u64());
    }
    if settings["split_special_tokens"] == true {
        tokens.retain(|token| token["special"] != true);
    }
    if tokens.len() != count {
        json["added_tokens"] = tokens.into();
    }
}

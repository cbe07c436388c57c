//! Makes back-translations with T5 when they are first needed, and caches them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;

use anyhow::{Context, Result};
use driftwise_engine::Compute;
use driftwise_engine::model::Translator;
use serde::{Deserialize, Serialize};

use super::Store;
use super::model_folder::ModelFolder;
use super::names::{TO_ENGLISH, TO_GERMAN};
use crate::failure::tell;
use crate::files::{self, Readers};
use crate::progress::Progress;

/// The cache is named after its models, since others would give other texts.
const CACHE_FILE: &str = "round-trips/t5-small+flan-t5-base.jsonl";
/// The round trips of `starter-comments`, which are built in so that it needs no translator.
const STARTER: &str = include_str!("../../starter/round-trips.jsonl");
const FORMAT: u32 = 1;
/// A decoding step reads all the weights, so large batches are cheaper per text.
const BATCH: usize = 128;

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    text: String,
    german: Option<String>,
    /// The back-translation, or the text itself if a model gave up on it.
    back: String,
}

impl Store {
    /// Returns every cached round trip. A line that a crash cut short is skipped, and later made again.
    pub fn known_round_trips(&self) -> BTreeMap<String, String> {
        let files = self.roots().filter_map(|root| fs::read(root.join(CACHE_FILE)).ok());
        let mut known = BTreeMap::new();
        for file in files.chain([STARTER.into()]) {
            let lines = file.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Line>);
            known.extend(lines.filter(|line| line.format == FORMAT).map(|line| (line.text, line.back)));
        }
        known
    }

    /// Returns the round trip of each sentence. The models are loaded only if some are not cached.
    pub async fn round_trips(
        &self,
        sentences: BTreeSet<String>,
        compute: &Compute,
    ) -> Result<BTreeMap<String, String>> {
        let mut known = self.known_round_trips();
        known.retain(|text, _| sentences.contains(text));
        let mut new: Vec<String> = sentences.into_iter().filter(|text| !known.contains_key(text)).collect();
        if new.is_empty() {
            return Ok(known);
        }
        new.sort_by_key(String::len);

        let path = self.cache.join(CACHE_FILE);
        let unwritable = || format!("can't write {}", path.display());
        files::create_folder(path.parent().unwrap_or(&path))?;
        files::keep_private(&path)?;
        let mut cache =
            Readers::Owner.options().create(true).append(true).open(&path).with_context(unwritable)?;
        tell(&format!(
            "Translating {} sentences to German and back. They are kept for next time.",
            new.len()
        ));
        let [there, back] = open_translators(compute)?;
        let mut progress = Progress::of_items(new.iter().map(String::len).sum());
        for texts in new.chunks(BATCH) {
            let german = there.translate("translate English to German: ", texts).await?;
            let arrived: Vec<String> = german.iter().flatten().cloned().collect();
            let mut english = back.translate("translate German to English: ", &arrived).await?.into_iter();
            let mut lines = String::new();
            for (text, german) in texts.iter().zip(german) {
                let back = german.as_ref().and_then(|_| english.next()?).unwrap_or_else(|| text.clone());
                known.insert(text.clone(), back.clone());
                let line = Line { format: FORMAT, text: text.clone(), german, back };
                // The line break comes first, so that a line that was cut short can't swallow this one.
                lines += &format!("\n{}", serde_json::to_string(&line)?);
            }
            cache.write_all(lines.as_bytes()).with_context(unwritable)?;
            progress.advance(texts.iter().map(String::len).sum(), "characters translated");
        }
        Ok(known)
    }
}

pub(super) fn open_translators(compute: &Compute) -> Result<[Translator; 2]> {
    let open = |folder: ModelFolder| {
        let (config, tokenizer) = (folder.read("config.json")?, folder.read("tokenizer.json")?);
        anyhow::Ok(Translator::new(config.as_bytes(), tokenizer.as_bytes(), folder.weights()?, compute)?)
    };
    let [there, back] = [TO_GERMAN, TO_ENGLISH].map(|id| {
        open(ModelFolder::new(id)).with_context(|| format!("`back_translation` needs the model `{id}`"))
    });
    Ok([there?, back?])
}

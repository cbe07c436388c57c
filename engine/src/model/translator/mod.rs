//! Translation with T5: greedy decoding of a batch, with a key-value cache.

mod t5;

use super::Checkpoint;
use super::loader::Loader;
use super::tokenizer::failed;
use crate::compute::read;
use crate::{Compute, Error, Result};
use t5::{T5, T5Config};

/// A translation that outgrows twice its original by this many tokens is going round in a loop.
const SPARE_TOKENS: usize = 10;

pub struct Translator {
    network: T5,
    config: T5Config,
    tokenizer: tokenizers::Tokenizer,
}

impl Translator {
    /// Loads a translator from the bytes of a `config.json` and a `tokenizer.json`, and its weights.
    pub fn new(config: &[u8], tokenizer: &[u8], mut weights: Checkpoint, compute: &Compute) -> Result<Self> {
        let config = serde_json::from_slice(config)
            .map_err(|error| Error::Model(format!("config.json is not a T5's: {error}")))?;
        // Some files repeat the embedding matrix, and t5-small has a bias that nothing reads.
        weights
            .tensors
            .retain(|name, _| !name.contains("embed_tokens") && !name.contains("EncDecAttention.relative"));
        let network = T5::load(Loader::new(weights, compute), &config)?;
        Ok(Self { network, config, tokenizer: super::tokenizer::parse(tokenizer)?.0 })
    }

    /// Translates each text after the instruction, giving `None` if the result is empty or never ends. Texts
    /// of similar length make the fastest batch.
    pub async fn translate(&self, instruction: &str, texts: &[String]) -> Result<Vec<Option<String>>> {
        let ids = |text: &str| {
            let encoding = self.tokenizer.encode_fast(text, true).map_err(failed)?;
            Ok(encoding.get_ids().iter().map(|id| *id as usize).collect())
        };
        let inputs: Vec<Vec<usize>> =
            texts.iter().map(|text| ids(&format!("{instruction}{text}"))).collect::<Result<_>>()?;
        let overhead = ids(instruction)?.len();
        let limits: Vec<usize> =
            inputs.iter().map(|ids| 2 * ids.len().saturating_sub(overhead) + SPARE_TOKENS).collect();
        let mut translations = Vec::new();
        for (ids, limit) in self.generate(&inputs, &limits).await?.into_iter().zip(limits) {
            let text = self.tokenizer.decode(&ids, true).map_err(failed)?.trim().to_owned();
            translations.push(Some(text).filter(|text| !text.is_empty() && ids.len() < limit));
        }
        Ok(translations)
    }

    /// Decodes greedily. A sequence leaves the batch when it ends or reaches its limit.
    async fn generate(&self, inputs: &[Vec<usize>], limits: &[usize]) -> Result<Vec<Vec<u32>>> {
        let mut outputs = vec![Vec::new(); inputs.len()];
        if inputs.is_empty() {
            return Ok(outputs);
        }
        let mut cache = self.network.encode(inputs);
        let mut running: Vec<usize> = (0..inputs.len()).collect();
        let mut latest = vec![self.config.decoder_start_token_id; inputs.len()];
        loop {
            let best = read(self.network.decode(&latest, &mut cache).argmax(1).float()).await?;
            let mut kept = Vec::new();
            for (place, (sequence, token)) in running.iter().zip(&best).enumerate() {
                if *token as usize != self.config.eos_token_id {
                    outputs[*sequence].push(*token as u32);
                    kept.extend((outputs[*sequence].len() < limits[*sequence]).then_some(place));
                }
            }
            if kept.is_empty() {
                return Ok(outputs);
            }
            if kept.len() < running.len() {
                cache.keep(&kept);
            }
            (running, latest) = kept.iter().map(|place| (running[*place], best[*place] as usize)).unzip();
        }
    }
}

//! The inputs whose class someone has volunteered. A model may not bend to one label, but it must not repeat the error.

use std::collections::VecDeque;

use driftwise_protocol::{Annotation, Input, Source};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MOST_KNOWN: usize = 20_000;

/// Returns a number that is the same for the same image, or the same words.
pub fn digest_of(input: &Input) -> u64 {
    let mut hasher = Sha256::new();
    match input {
        Input::Image(image) => hasher.update(&image.pixels),
        _ => input
            .text()
            .unwrap_or_default()
            .split_whitespace()
            .for_each(|word| hasher.update([word, " "].concat())),
    }
    let digest = hasher.finalize();
    u64::from_le_bytes(std::array::from_fn(|place| digest[place]))
}

/// Each input's digest, its class, and its annotation's id. The oldest comes first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct KnownInputs(VecDeque<(u64, usize, Option<u64>)>);

impl KnownInputs {
    pub fn note(&mut self, Annotation { input, target, source, id, .. }: &Annotation) {
        if let (Input::Image(_) | Input::Text(_), Some(class), Source::Volunteered) =
            (input, target.class(), source)
        {
            self.0.drain(..self.0.len().saturating_sub(MOST_KNOWN - 1));
            self.0.push_back((digest_of(input), class, *id));
        }
    }

    pub fn withdraw(&mut self, id: u64) {
        self.0.retain(|(.., own)| *own != Some(id));
    }

    /// Forgets the label of the input with this digest.
    pub fn supersede(&mut self, digest: u64) {
        self.0.retain(|(own, ..)| *own != digest);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Returns each row that has a known input, with its latest label.
    pub fn among(&self, inputs: &[Input]) -> Vec<(usize, usize)> {
        let known = |(row, input)| {
            let digest = digest_of(input);
            self.0.iter().rfind(|(own, ..)| *own == digest).map(|(_, class, _)| (row, *class))
        };
        inputs.iter().enumerate().filter(|_| !self.0.is_empty()).filter_map(known).collect()
    }
}

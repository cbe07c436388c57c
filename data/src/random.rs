//! The source of all randomness. Draws are made on the host and keyed, not carried along, so every method
//! sees the same inputs, devices agree, and a resumed run needs no generator state.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub type Generator = ChaCha8Rng;

/// The purpose of a draw. Every stored result depends on these numbers, so they never change.
#[derive(Clone, Copy)]
pub enum Purpose {
    Draw = 1,
    Order = 2,
    Mix = 3,
    Shift = 4,
    User = 5,
    Dropout = 6,
    Restore = 7,
    Initialise = 8,
    Train = 9,
    Domains = 10,
    Clean = 11,
    Augment = 12,
    Cluster = 13,
    Probe = 14,
    Cut = 15,
    Crop = 16,
    Audit = 17,
    Replay = 18,
    Ranking = 19,
    Select = 20,
}

/// Returns the generator for one purpose at one position of the stream.
pub fn generator(seed: u64, purpose: Purpose, position: usize) -> Generator {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&(purpose as u64).to_le_bytes());
    key[16..24].copy_from_slice(&(position as u64).to_le_bytes());
    ChaCha8Rng::from_seed(key)
}

// Methods draw only uniform floats, so that any other ChaCha8 can repeat their runs.

pub fn uniform(random: &mut Generator, low: f32, high: f32) -> f32 {
    low + (high - low) * random.random::<f32>()
}

/// Draws from the standard normal distribution by the Box–Muller transform.
pub fn normal(random: &mut Generator) -> f32 {
    let radius = (-2.0 * (1.0 - random.random::<f32>()).ln()).sqrt();
    radius * uniform(random, 0.0, std::f32::consts::TAU).cos()
}

/// Returns a random permutation of `0..count`, sorted by one uniform draw each.
pub fn permutation(random: &mut Generator, count: usize) -> Vec<usize> {
    let draws: Vec<f32> = (0..count).map(|_| random.random()).collect();
    let mut places: Vec<usize> = (0..count).collect();
    places.sort_by(|a, b| draws[*a].total_cmp(&draws[*b]));
    places
}

/// Returns an inverted-dropout mask: 0 with probability `rate`, and otherwise 1 / (1 − `rate`).
pub fn dropout_mask(random: &mut Generator, rate: f32, count: usize) -> Vec<f32> {
    (0..count).map(|_| if random.random::<f32>() < rate { 0.0 } else { 1.0 / (1.0 - rate) }).collect()
}

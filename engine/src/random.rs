//! All randomness. It is drawn on the host and keyed, never carried along, so every method meets
//! the same inputs, devices agree, and a resumed run needs no generator state.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub(crate) type Generator = ChaCha8Rng;

/// What a draw is for. The numbers are part of every stored result, so they never change.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Draw = 1,
    Order = 2,
    Mix = 3,
    Shift = 4,
    User = 5,
    Dropout = 6,
    Restore = 7,
    Initialise = 8,
    Train = 9,
}

/// The generator for one purpose at one position of the stream.
pub(crate) fn generator(seed: u64, purpose: Purpose, position: usize) -> Generator {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&(purpose as u64).to_le_bytes());
    key[16..24].copy_from_slice(&(position as u64).to_le_bytes());
    ChaCha8Rng::from_seed(key)
}

//! Parsers for the numbers that flags take.

use clap::builder::RangedU64ValueParser;

/// Parses a number from 1 to `most`.
pub fn count(most: u32) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=u64::from(most))
}

pub fn share(word: &str) -> Result<f32, &'static str> {
    word.parse().ok().filter(|share| *share > 0.0 && *share < 1.0).ok_or("give a number between 0 and 1")
}

pub fn bits() -> RangedU64ValueParser<u8> {
    RangedU64ValueParser::new().range(1..=16)
}

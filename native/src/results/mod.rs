//! The files that a benchmark keeps on disk. `bench` writes them and `report` reads them.

mod folder;
mod plan;
mod record;

pub use folder::{Folder, Outcome};
pub use plan::{Claim, Figure, Measure, Plan, Published, Row, Run, Scale, Size, Stream, Training};
pub use record::{Identity, Record, Trace};

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The format version of plans, records and outcomes alike.
pub const FORMAT: u32 = 1;

/// Returns the first 20 hex digits of the SHA-256 of a value's JSON.
fn short_hash(value: &impl Serialize) -> String {
    // Our own types, whose maps have text keys, always serialise.
    let json = serde_json::to_vec(value).unwrap_or_default();
    format!("{:x}", Sha256::digest(json))[..20].to_owned()
}

/// Reduces a text to letters and digits joined by hyphens, for use in a file's name.
pub fn slug(text: &str) -> String {
    let words = text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(60).collect()
}

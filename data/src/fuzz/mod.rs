//! Exposes each parser as a function of bytes, for `./dev fuzz`. None may panic, hang or exhaust memory.
//!
//! `tests/fuzz/inputs/NAME/` holds each parser's seeds and the fuzzer's findings, and a test replays them.

#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod readers;

use std::{fs, path};

#[cfg(any(test, feature = "fuzz"))]
pub use readers::PARSERS;

/// A parser under test, which returns whether it accepted the bytes.
pub type Parser = fn(&[u8]) -> bool;

/// Asserts that each seed is accepted, and that each input whose name starts with `bad-` is refused.
pub fn replay(parsers: &[(&str, Parser)]) {
    for (name, parse) in parsers {
        let folder = path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fuzz/inputs").join(name);
        let inputs: Vec<_> = fs::read_dir(folder).unwrap().map(|input| input.unwrap()).collect();
        assert!(!inputs.is_empty(), "{name}");
        for input in inputs {
            let is_bad = input.file_name().to_string_lossy().starts_with("bad-");
            assert_eq!(parse(&fs::read(input.path()).unwrap()), !is_bad, "{}", input.path().display());
        }
    }
}

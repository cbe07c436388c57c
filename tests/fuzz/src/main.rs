//! Fuzzes the parser that the variable `PARSER` names. `./dev fuzz` runs it.

#![no_main]

use std::sync::LazyLock;

use driftwise_data::fuzz::{PARSERS, Parser};

#[cfg(feature = "engine")]
const OTHERS: &[(&str, Parser)] = driftwise::fuzz::PARSERS;
#[cfg(not(feature = "engine"))]
const OTHERS: &[(&str, Parser)] = &[];

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    PARSERS
        .iter()
        .chain(OTHERS)
        .find(|(name, _)| *name == wanted)
        .expect("PARSER names a folder of tests/fuzz/inputs")
        .1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    PARSER(bytes);
});

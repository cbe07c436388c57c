//! Every parser of ours as a function of any bytes, for `./dev fuzz`. None may panic, hang or fill the memory.
//!
//! `fuzz/inputs/NAME/` holds each one's seeds and what the fuzzer has found, and a test replays them.

mod data;
mod models;
mod settings;

/// Whether the bytes were accepted.
pub type Parser = fn(&[u8]) -> bool;

pub const PARSERS: [(&str, Parser); 11] = [
    ("table", data::table),
    ("sentences", data::sentences),
    ("questions", data::questions),
    ("arrays", data::arrays),
    ("image", data::image),
    ("weights", models::weights),
    ("model-config", models::config),
    ("snapshot", models::snapshot),
    ("suite", settings::suite),
    ("message", settings::message),
    ("link", settings::link),
];

fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_seed_is_accepted_and_each_input_named_bad_is_refused() {
        for (name, parse) in PARSERS {
            let inputs: Vec<_> = fs::read_dir(in_repository("fuzz/inputs").join(name)).unwrap().collect();
            assert!(!inputs.is_empty(), "{name}");
            for input in inputs.into_iter().map(Result::unwrap) {
                let is_bad = input.file_name().to_string_lossy().starts_with("bad-");
                assert_eq!(parse(&fs::read(input.path()).unwrap()), !is_bad, "{}", input.path().display());
            }
        }
    }
}

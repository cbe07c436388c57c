//! The parsers that need the engine or the binary, as `driftwise_data::fuzz` has the readers of data.

mod models;
mod settings;

use driftwise_data::fuzz::Parser;

pub const PARSERS: &[(&str, Parser)] = &[
    ("weights", models::weights),
    ("model-config", models::config),
    ("tokenizer-config", models::tokenizer_config),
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
    #[test]
    fn each_seed_is_accepted_and_each_input_named_bad_is_refused() {
        driftwise_data::fuzz::replay(super::PARSERS);
    }
}

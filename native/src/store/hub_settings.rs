//! Reads the hub's settings from the variables and files that `huggingface_hub` documents.

use std::path::PathBuf;
use std::{env, fs};

use super::variable;

pub const USUAL_ENDPOINT: &str = "https://huggingface.co";

/// Reads a path variable and expands `~` and `$NAME`, which a `.env` file or a Dockerfile leaves unexpanded.
fn path_variable(name: &str) -> Option<PathBuf> {
    let path = super::path_variable(name)?;
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    let expanded =
        path.to_str().map(|path| shellexpand::full_with_context_no_errors(path, home, variable).into_owned());
    Some(expanded.map_or(path, PathBuf::from))
}

fn home() -> PathBuf {
    let cache_home = path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path_variable("HF_HOME").unwrap_or_else(|| cache_home.unwrap_or_default().join("huggingface"))
}

pub fn cache() -> PathBuf {
    let named = path_variable("HF_HUB_CACHE").or_else(|| path_variable("HUGGINGFACE_HUB_CACHE"));
    named.unwrap_or_else(|| home().join("hub"))
}

pub fn endpoint() -> String {
    variable("HF_ENDPOINT").as_deref().unwrap_or(USUAL_ENDPOINT).trim_end_matches('/').to_owned()
}

/// Returns the name of the variable that turns on offline mode, if one does.
pub fn offline_variable() -> Option<&'static str> {
    let first = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter().find(|name| variable(name).is_some());
    first.filter(|name| is_true(name))
}

/// Reads the access token from a variable, or from the file that `hf auth login` wrote.
pub fn token() -> Option<String> {
    let saved =
        || fs::read_to_string(path_variable("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"))).ok();
    let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved)?;
    Some(token.trim().to_owned())
        .filter(|token| !token.is_empty() && !is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
}

fn is_true(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
}

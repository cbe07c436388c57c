//! Hub ids, against a stand-in for the hub on the loopback address.

use std::fs;
use std::path::Path;
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::support::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Serves the tiny DistilBERT as `tests/tiny-distilbert`, and with a wrong checksum as `tests/damaged`.
/// Like the hub, it redirects to the file itself and answers 401 for a model that it does not have.
fn start_hub() -> String {
    serve(|request| {
        let path: Vec<&str> = request[0].split(' ').nth(1).unwrap().split('/').collect();
        let name = path[path.len() - 1];
        let head = match (path[1], path[2], fs::read(fixture(&format!("tiny-distilbert/{name}")))) {
            ("files", _, Ok(bytes)) => return ("200 OK".to_owned(), bytes),
            (_, "tiny-distilbert" | "damaged", Err(_)) => "404 Not Found".to_owned(),
            (_, model @ ("tiny-distilbert" | "damaged"), Ok(bytes)) => {
                let digest = Sha256::digest(if model == "damaged" { &[] } else { &bytes[..] });
                format!(
                    "302 Found\r\nLocation: /files/{name}\r\nX-Repo-Commit: {COMMIT}\r\nX-Linked-Etag: \"{digest:x}\""
                )
            }
            _ => "401 Unauthorized".to_owned(),
        };
        (head, Vec::new())
    })
}

fn run_with(model: &str, hub: &str, home: &Path) -> Command {
    let mut command = driftwise(&format!("run --json --data starter-comments --limit 8 --model {model}"));
    command.env("HF_ENDPOINT", hub).env("HF_HOME", home).env_remove("HF_HUB_CACHE").env_remove("HF_TOKEN");
    command
}

#[test]
fn an_adapters_base_is_fetched_into_the_standard_cache_and_then_works_offline() {
    let (hub, home) = (start_hub(), tempfile::tempdir().unwrap());
    let run = || run_with("{fixtures}/tiny-adapter.safetensors", &hub, home.path());
    assert_eq!(run().env("HF_HUB_OFFLINE", "1").output().unwrap().status.code(), Some(2));
    let online = json_of(&mut run());

    let cached = home.path().join("hub/models--tests--tiny-distilbert");
    assert_eq!(fs::read_to_string(cached.join("refs/main")).unwrap(), COMMIT);
    assert!(cached.join("snapshots").join(COMMIT).join("model.safetensors").exists());
    assert_eq!(json_of(run().env("HF_HUB_OFFLINE", "1"))["metrics"], online["metrics"]);
}

#[test]
fn an_unknown_or_damaged_model_is_refused() {
    let (hub, home) = (start_hub(), tempfile::tempdir().unwrap());
    for (model, status, expected) in
        [("tests/unknown", 2, "the hub has no model `tests/unknown`"), ("tests/damaged", 1, "checksum")]
    {
        let output = run_with(model, &hub, home.path()).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected));
    }
}

//! Hub ids, against a stand-in for the hub on the loopback address.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use sha2::{Digest, Sha256};

use crate::support::*;

const ADAPTER: &str = "{fixtures}/tiny-adapter.safetensors";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Serves the tiny DistilBERT as `tests/tiny-distilbert`, and with a wrong checksum as `tests/damaged`.
/// Like the hub, it redirects to the file itself and answers 401 for a model that it does not have.
/// Gives its address, and each request that it gets as one line in lower case.
fn start_hub() -> (String, Receiver<String>) {
    let (log, requests) = channel();
    let address = serve(move |request| {
        let _ = log.send(request.join(" ").to_lowercase());
        let path: Vec<&str> = request[0].split(' ').nth(1).unwrap().split('/').collect();
        let name = path[path.len() - 1];
        let head = match (path[1], path[2], fs::read(fixture(&format!("tiny-distilbert/{name}")))) {
            ("files", _, Ok(bytes)) => return ("200 OK".to_owned(), bytes),
            (_, "tiny-distilbert", Err(_)) if name == "tokenizer.json" => {
                format!("404 Not Found\r\nX-Error-Code: EntryNotFound\r\nX-Repo-Commit: {COMMIT}")
            }
            // As a proxy answers.
            ("datasets", ..) | (_, "tiny-distilbert" | "damaged", Err(_)) => "404 Not Found".to_owned(),
            (_, model @ ("tiny-distilbert" | "damaged"), Ok(bytes)) => {
                let digest = Sha256::digest(if model == "damaged" { &[] } else { &bytes[..] });
                format!(
                    "302 Found\r\nLocation: /files/{name}\r\nX-Repo-Commit: {COMMIT}\r\nX-Linked-Etag: \"{digest:x}\""
                )
            }
            (_, "old-name", _) => {
                format!("307 Moved\r\nLocation: {}", path.join("/").replace("old-name", "tiny-distilbert"))
            }
            (_, "gated", _) => "403 Forbidden\r\nX-Error-Code: GatedRepo".to_owned(),
            (_, "gone", _) => "404 Not Found\r\nX-Error-Code: RepoNotFound".to_owned(),
            (_, "rewritten", _) => "404 Not Found\r\nX-Error-Code: RevisionNotFound".to_owned(),
            (_, "expired", _) => {
                "401 No\r\nX-Error-Message: Invalid credentials in Authorization header".to_owned()
            }
            _ => "401 Unauthorized".to_owned(),
        };
        (head, Vec::new())
    });
    (address, requests)
}

/// Tunnels every `CONNECT` to the hub, whatever host it names. Gives its address, and the requests to it.
fn start_proxy(hub: &str) -> (String, Receiver<String>) {
    let (listener, (log, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let (address, hub) = (listener.local_addr().unwrap().to_string(), hub.replace("http://", ""));
    thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let lines =
                BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            log.send(lines.collect::<Vec<_>>().join(" ")).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&hub).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &client, &mut &server));
                let _ = io::copy(&mut &server, &mut &client).and_then(|_| client.shutdown(Shutdown::Both));
            });
        }
    });
    (address, requests)
}

fn run_with(model: &str, hub: &str, home: &Path) -> Command {
    let mut command = driftwise(&format!("run --json --data starter-comments --limit 8 --model {model}"));
    command
        .args(["--device", "cpu"])
        .env_clear()
        .env("HF_ENDPOINT", hub)
        .env("HF_HOME", home)
        .env("HOME", home);
    command
}

#[test]
fn an_adapters_base_is_fetched_into_the_standard_cache_and_then_works_offline() {
    let ((hub, requests), home) = (start_hub(), tempfile::tempdir().unwrap());
    let run = || run_with(ADAPTER, &hub, home.path());
    for variable in ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"] {
        assert!(refusal_of(run().env(variable, "1")).contains(&format!("unset {variable}")));
    }
    assert_eq!(requests.try_iter().count(), 0);
    let online = json_of(&mut run());

    let cached = home.path().join("hub/models--tests--tiny-distilbert");
    assert_eq!(fs::read_to_string(cached.join("refs/main")).unwrap(), COMMIT);
    assert!(cached.join("snapshots").join(COMMIT).join("model.safetensors").exists());
    assert_ne!(requests.try_iter().count(), 0);
    assert_eq!(json_of(run().env("HF_HUB_OFFLINE", "1"))["metrics"], online["metrics"]);
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn a_token_comes_from_where_the_hubs_own_client_takes_it() {
    let (hub, requests) = start_hub();
    let cases: [(&[(&str, &str)], _); 5] = [
        (&[("HF_TOKEN", "")], Some("saved")),
        (&[("HF_TOKEN", "given"), ("HUGGING_FACE_HUB_TOKEN", "older")], Some("given")),
        (&[("HUGGING_FACE_HUB_TOKEN", "older")], Some("older")),
        (&[("HF_TOKEN_PATH", "other")], Some("elsewhere")),
        (&[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "TRUE")], None),
    ];
    for (variables, token) in cases {
        let home = tempfile::tempdir().unwrap();
        write(home.path().join("token"), b"saved\n");
        write(home.path().join("other"), b"elsewhere");
        stdout_of(run_with(ADAPTER, &hub, home.path()).envs(variables.iter().copied()).current_dir(&home));
        let sent = |request: String| request.split("bearer ").nth(1)?.split(' ').next().map(str::to_owned);
        let tokens: Vec<_> = requests.try_iter().map(sent).collect();
        assert!(
            !tokens.is_empty() && tokens.iter().all(|sent| sent.as_deref() == token),
            "{variables:?}: {tokens:?}"
        );
    }
}

#[test]
fn a_proxy_carries_the_download_unless_the_host_is_excepted() {
    let hub = start_hub().0;
    let (proxy, requests) = start_proxy(&hub);
    let run = |exceptions: &str| {
        let home = tempfile::tempdir().unwrap();
        let variables = [("http_proxy", &*format!("http://me:p%40ss@{proxy}")), ("NO_PROXY", exceptions)];
        stdout_of(run_with(ADAPTER, &hub, home.path()).envs(variables));
        requests.try_iter().collect::<Vec<_>>()
    };
    let carried = run("other.example");
    // That is `me:p@ss`.
    let is_signed =
        |request: &String| request.starts_with("CONNECT 127.0.0.1:") && request.contains("bWU6cEBzcw==");
    assert!(carried.len() >= 3 && carried.iter().all(is_signed), "{carried:?}");
    assert!(run("other.example, 127.0.0.1").is_empty());
}

#[test]
fn processes_that_start_together_download_each_file_once() {
    let ((hub, requests), home) = (start_hub(), tempfile::tempdir().unwrap());
    let start =
        |()| run_with(ADAPTER, &hub, home.path()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    for process in [(); 3].map(start) {
        let output = process.unwrap().wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!(requests.try_iter().filter(|request| request.starts_with("get /files/model.")).count(), 1);
}

#[test]
fn a_model_that_was_renamed_is_followed() {
    let (hub, home) = (start_hub().0, tempfile::tempdir().unwrap());
    stdout_of(
        driftwise("fetch tests/old-name")
            .env_clear()
            .env("HF_ENDPOINT", hub)
            .env("HF_HOME", home.path())
            .env("HOME", home.path()),
    );
    let fetched = home.path().join("hub/models--tests--old-name/snapshots").join(COMMIT).join("vocab.txt");
    assert_eq!(fs::read(fetched).unwrap(), fs::read(fixture("tiny-distilbert/vocab.txt")).unwrap());
}

#[test]
fn a_model_that_the_hub_withholds_or_that_arrives_damaged_is_refused() {
    let (hub, home) = (start_hub().0, tempfile::tempdir().unwrap());
    for (model, status, expected) in [
        ("tests/unknown", 2, "the hub has no model `tests/unknown`"),
        ("tests/gone", 2, "the hub has no model"),
        ("tests/gated", 2, "accept its terms"),
        ("tests/rewritten", 2, "no longer has the revision"),
        ("tests/expired", 2, "does not know your token"),
        ("tests/damaged", 1, "checksum"),
    ] {
        let output = run_with(model, &hub, home.path()).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected));
    }
}

#[test]
#[cfg(unix)]
fn the_shared_cache_holds_only_what_the_hubs_own_client_would_write() {
    let ((hub, _), home) = (start_hub(), tempfile::tempdir().unwrap());
    let run =
        |hub: &str| json_of(run_with(ADAPTER, hub, home.path()).env("HF_HOME", "~/$PART").env("PART", "hf"));
    let online = run(&hub);
    let cached = home.path().join("hf/hub/models--tests--tiny-distilbert");
    let listed = |folder: &str| {
        let names = fs::read_dir(cached.join(folder).join(COMMIT)).unwrap().map(|file| file.unwrap().path());
        names.collect::<std::collections::BTreeSet<_>>()
    };
    assert!(listed(".no_exist").iter().map(|path| path.file_name().unwrap()).eq(["tokenizer.json"]));
    let blobs = |path: &std::path::PathBuf| {
        Path::new("../../blobs").join(format!("{:x}", Sha256::digest(fs::read(path).unwrap())))
    };
    assert!(listed("snapshots").iter().all(|path| fs::read_link(path).unwrap() == blobs(path)));
    assert_eq!(fs::read_dir(cached.join("blobs")).unwrap().count(), 3);

    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    assert_eq!(run(&closed)["metrics"], online["metrics"]);
}

#[test]
fn an_adapter_gets_the_revision_of_its_base_that_it_names() {
    let ((hub, requests), work) = (start_hub(), Work::with(&[]));
    work.copy("saved/lora", "lora");
    let config = r#"{"peft_type": "LORA", "lora_alpha": 1, "base_model_name_or_path": "tests/tiny-distilbert", "revision": "v2"}"#;
    write(work.path("lora/adapter_config.json"), config.as_bytes());
    run_with("lora", &hub, work.0.path()).current_dir(&work.0).output().unwrap();
    assert!(requests.try_recv().unwrap().starts_with("head /tests/tiny-distilbert/resolve/v2/config.json"));
    assert_eq!(work.read("hub/models--tests--tiny-distilbert/refs/v2"), COMMIT.as_bytes());
}

#[test]
fn data_on_the_hub_follows_its_endpoint_and_its_offline_switch() {
    let ((hub, requests), home) = (start_hub(), tempfile::tempdir().unwrap());
    let mut fetch = driftwise("fetch civilcomments-google");
    fetch.env_clear().env("HF_ENDPOINT", hub).env("HOME", home.path());
    assert!(refusal_of(&mut fetch).contains("404"));
    assert!(requests.try_recv().unwrap().starts_with("get /datasets/google/civil_comments/resolve/"));
    assert!(refusal_of(fetch.env("HF_HUB_OFFLINE", "1")).contains("unset HF_HUB_OFFLINE"));
    assert_eq!(requests.try_iter().count(), 0);
}

//! The commands and programs of `docs/own-model.md`, run as they stand.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::*;

/// `python` has `transformers` if it is given. Without it, the block that needs that is left out.
fn follow_guide(python: Option<&str>) -> String {
    let (work, guide) =
        (tempfile::tempdir().unwrap(), fs::read_to_string(in_repository("docs/own-model.md")).unwrap());
    fs::copy(in_repository("docs/reviews.csv"), work.path().join("reviews.csv")).unwrap();
    let mut script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n".to_owned();
    for (language, code) in guide.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match language {
            "sh" => script += code,
            _ if python.is_none() && code.contains("transformers") => {}
            _ => script += &format!("{} - <<'END'\n{code}END\n", python.unwrap_or("python3")),
        }
    }
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let script = script
        .replace("8080", &port.to_string())
        .replace("driftwise serve", &format!("driftwise serve --port {port}"));
    let folder = Path::new(env!("CARGO_BIN_EXE_driftwise")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell
        .args(["-eo", "pipefail", "-c", &format!("{script}wait")])
        .env("PATH", path)
        .env("no_proxy", "localhost");
    let printed = stdout_of(shell.current_dir(&work));
    for expected in ["95% interval", "\"label\":\"", "'repeated': False", "\"open_questions\":"] {
        assert!(printed.contains(expected), "{expected} is not in: {printed}");
    }
    assert!(
        fs::read_to_string(work.path().join("predicted.csv"))
            .unwrap()
            .contains("Id;Feedback;Price;Verdict;domain;prediction")
    );
    printed
}

#[test]
fn the_ten_minute_guide_works() {
    follow_guide(None);
}

#[test]
#[ignore = "needs PyTorch"]
fn the_guides_export_loads_in_transformers() {
    assert!(follow_guide(python().get_program().to_str()).contains("'label': 'POSITIVE'"));
}

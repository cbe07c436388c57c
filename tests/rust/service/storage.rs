//! What the service's folder keeps, for whom and for how long, and what happens when it is tampered with or full.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

const CURRENT: &str = "driftwise-service/current.snapshot";
const DATABASE: &str = "driftwise-service/answers.sqlite";

fn asking(work: &Work, flags: &str) -> Server {
    Server::start(work.0.path(), &format!("--model {TINY_TEXT} {ASKING} {flags}"))
}

fn holds(work: &Work, words: &str) -> bool {
    let files =
        ["", "-wal"].map(|ending| fs::read(work.path(&format!("{DATABASE}{ending}"))).unwrap_or_default());
    files.concat().windows(words.len()).any(|part| part == words.as_bytes())
}

#[test]
fn an_older_snapshot_that_is_put_back_learns_again_or_says_what_it_missed() {
    for (flags, missed) in [("", 0), ("--retain 0", 30)] {
        let work = Work::with(&[]);
        let server = asking(&work, flags);
        server.client.post("/v1/snapshots", json!({}));
        let (untaught, taught) =
            (server.client.teach("nice day", 0, 0), server.client.teach("nice day", 0, 30));
        server.stop();
        fs::copy(work.path("driftwise-service/snapshots/1.snapshot"), work.path(CURRENT)).unwrap();
        for _ in 0..2 {
            let server = asking(&work, flags);
            let status = server.client.settled();
            assert_eq!(
                [&status["answers"], &status["answers_learned"], &status["answers_missed"]],
                [30, 30 - missed, missed]
            );
            let gain = server.client.teach("nice day", 0, 0) - untaught;
            assert_eq!(gain > 0.1 * (taught - untaught), missed == 0, "{untaught}, {taught}, {gain}");
            server.stop();
        }
    }
}

#[test]
fn no_id_is_given_out_again_though_the_database_or_the_folder_is_deleted() {
    let work = Work::with(&[]);
    let next_id = || asking(&work, "").client.predict("a day")["id"].as_u64().unwrap();
    let first = next_id();
    fs::remove_file(work.path(DATABASE)).unwrap();
    work.refuses("serve --port 0 --state driftwise-service", "give --state another folder, and --resume");
    fs::remove_dir_all(work.path("driftwise-service")).unwrap();
    assert!(next_id() > first);
}

#[test]
fn the_folder_is_its_owners_alone_also_if_it_was_open_before() {
    let work = Work::with(&[]);
    work.copy("format-1-service", "driftwise-service");
    for name in [CURRENT, DATABASE] {
        fs::set_permissions(work.path(name), PermissionsExt::from_mode(0o644)).unwrap();
    }
    let server = asking(&work, "");
    server.client.predict("a day");
    server.client.post("/v1/snapshots", json!({}));
    for entry in walkdir::WalkDir::new(work.path("driftwise-service")).into_iter().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", entry.path().display());
    }
}

#[test]
fn answered_inputs_stay_within_the_retention_but_those_of_format_1_all_stay() {
    let work = Work::with(&[]);
    work.copy("format-1-service", "driftwise-service");
    let mut sizes = Vec::new();
    for round in 0..4 {
        let server = asking(&work, "--retain 1");
        server.client.teach(&format!("round{round} {}", "z".repeat(19_000)), 1, 60);
        server.stop();
        sizes.push(work.read(DATABASE).len());
    }
    assert!(sizes[3] < sizes[1] + (200 << 10), "{sizes:?}");
    let database = rusqlite::Connection::open(work.path(DATABASE)).unwrap();
    let answered = "SELECT count(*) FROM questions WHERE turn IS NOT NULL AND instr(asked, ?)";
    let count = |word| database.query_row(answered, [word], |row| row.get::<_, u32>(0)).unwrap();
    assert!(count("round2") == 0 && (50..60).contains(&count("round3")));
    assert_eq!(database.query_row("SELECT min(turn) FROM questions", [], |row| row.get(0)), Ok(1));
}

#[test]
fn a_deleted_question_is_gone_from_the_disk() {
    let work = Work::with(&[]);
    let Server { client, .. } = &asking(&work, "");
    let ids = ["first secret", "second secret", "third secret"].map(|text| client.predict(text)["id"].take());
    client.post("/v1/feedback", json!({ "id": ids[2], "label": 1 }));
    assert_eq!([0, 1].map(|_| client.delete(&format!("/v1/questions/{}", ids[2]))), [200, 404]);
    assert!(!holds(&work, "third secret") && holds(&work, "first secret"));
    assert_eq!(
        [client.delete("/v1/questions"), client.delete(&format!("/v1/questions?before={}", ids[1]))],
        [400, 200]
    );
    assert!(!holds(&work, "first secret") && holds(&work, "second secret"));
    let status = client.settled();
    assert_eq!([&status["open_questions"], &status["answers_learned"]], [1, 1]);
    client.post("/v1/snapshots", json!({}));
    assert_eq!([0, 1].map(|_| client.delete("/v1/snapshots/1")), [200, 404]);
}

#[test]
fn a_folder_in_format_2_opens_with_its_answers_and_its_open_question() {
    let work = Work::with(&[]);
    work.copy("format-2-service", "driftwise-service");
    let Server { client, .. } = &Server::start(work.0.path(), &format!("--model {TINY_TEXT}"));
    let open = client.get("/v1/questions")["questions"][0].take();
    client.post("/v1/feedback", json!({ "id": open["id"], "label": "toxic" }));
    assert_eq!((&open["text"], &client.settled()["answers_learned"]), (&json!("nice day"), &json!(2)));
}

#[test]
fn the_first_line_gives_the_budget_that_a_snapshot_brought() {
    let work = Work::with(&[]);
    work.run("--model TEXT --data starter-comments --limit 8 --set budget=1 --save run");
    assert!(
        Server::start(work.0.path(), "--resume run").greeting.contains("up to 100% of the inputs (budget=1)")
    );
}

#[test]
#[ignore = "needs `unshare` to mount a small disk"]
fn with_mounts_predictions_go_on_while_the_disk_is_full() {
    let work = Work::with(&[]);
    let model = fixture("encoders/bert-classification");
    let script = format!(
        "exec \"$BIN\" serve --port 0 --device cpu --state disk/state --model {model} {ASKING} 2>log"
    );
    let server = Server::of(&mut with_small_disk(work.0.path(), &script));
    // The disk is mounted for the server alone.
    let filler = format!("/proc/{}/cwd/disk/filler", server.child.id());
    let client = &server.client;
    assert!(fs::write(&filler, vec![1; 2 << 20]).is_err());
    assert!(client.predict("a day")["question"].is_null() && client.predict("a day")["label"].is_string());
    let health = client.get("/health");
    assert!(
        health["status"] == "degraded" && health["reason"].as_str().unwrap().starts_with("the disk is full")
    );
    assert_eq!(
        String::from_utf8(work.read("log")).unwrap().matches("so predictions come with no questions").count(),
        1
    );
    fs::remove_file(filler).unwrap();
    assert!(client.predict("a day")["question"].is_object());
    crate::bench::wait_until("health", || client.get("/health") == json!({ "status": "ok" }));
}

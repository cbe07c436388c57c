//! What outlives the process.

use std::collections::BTreeSet;
use std::sync::Mutex;

use driftwise_engine::{Adapter, Compute, Model};

use super::*;

#[test]
fn ten_kills_under_load_lose_no_acknowledged_answer_and_teach_none_twice() {
    let (work, acknowledged, ids) =
        (tempfile::tempdir().unwrap(), Mutex::new(Vec::new()), Mutex::new(BTreeSet::new()));
    let load = |client: Client| -> Result<(), ureq::Error> {
        loop {
            let (_, body) = client.try_post("/v1/predict", json!({ "text": "you are a fool" }))?;
            let id = body["predictions"][0]["id"].as_u64().unwrap();
            assert!(ids.lock().unwrap().insert(id), "the id {id} came twice");
            if client.try_post("/v1/feedback", json!({ "id": id, "label": id % 2 }))?.0 == 200 {
                acknowledged.lock().unwrap().push(id);
            }
        }
    };
    for kill in 1..=10 {
        let (server, before) = (Server::asking(work.path()), acknowledged.lock().unwrap().len());
        std::thread::scope(|scope| {
            for client in vec![server.client.clone(); 8] {
                scope.spawn(|| load(client));
            }
            while acknowledged.lock().unwrap().len() < before + 7 * kill {
                std::thread::sleep(Duration::from_millis(1));
            }
            drop(server);
        });
    }

    let Server { client, .. } = &Server::asking(work.path());
    for id in acknowledged.into_inner().unwrap() {
        assert_eq!(client.post("/v1/feedback", json!({ "id": id, "label": id % 2 }))["repeated"], true);
    }
    client.post("/v1/snapshots", json!({}));
    let model = Model::encoder(text_files("bert-classification"), &Compute::cpu()).unwrap();
    let adapter = Adapter::resume(model, &client.send("/v1/snapshots/1", &[], None).unwrap().1).unwrap();
    assert_eq!(client.settled()["answers"], adapter.annotations());
}

#[test]
#[cfg(unix)]
fn a_restart_resumes_the_model_and_takes_an_answer_to_an_old_question() {
    let work = tempfile::tempdir().unwrap();
    let server = Server::asking(work.path());
    let (old, taught) = (server.client.predict("what a day"), server.client.teach("nice day", 1, 30));
    assert!(
        refusal_of(driftwise("serve --port 0 --state driftwise-service").current_dir(&work))
            .contains("another service")
    );
    server.stop();

    assert!(
        refusal_of(driftwise("serve --port 0 --model starter-resnet").current_dir(&work)).contains("--state")
    );
    let Server { client, .. } = &Server::start(work.path(), "--state driftwise-service");
    // Each prediction moves the candidates' weights a little.
    assert!((client.teach("nice day", 1, 0) - taught).abs() < 1e-4);
    client.post("/v1/feedback", json!({ "id": old["id"], "answer": "no" }));
    assert_eq!(client.settled()["answers"], 31);
}

#[test]
fn a_folder_in_format_1_opens_with_its_answers_and_its_open_question() {
    let work = tempfile::tempdir().unwrap();
    for name in ["answers.sqlite", "current.snapshot"] {
        write(
            work.path().join("driftwise-service").join(name),
            &std::fs::read(fixture(&format!("format-1-service/{name}"))).unwrap(),
        );
    }
    let Server { client, .. } = &Server::start(work.path(), &format!("--model {TINY_TEXT}"));
    let open = client.get("/v1/questions")["questions"][0].take();
    assert_eq!((&open["text"], &client.settled()["answers"]), (&json!("nice day"), &json!(1)));
    let before = client.teach("nice day", 1, 0);
    client.post("/v1/feedback", json!({ "id": open["id"], "label": "toxic" }));
    assert_ne!(client.teach("nice day", 1, 0), before);
}

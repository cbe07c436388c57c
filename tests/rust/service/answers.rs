//! Predictions, questions and answers.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

#[test]
fn concurrent_requests_share_batches_and_each_gets_its_own_predictions() {
    let work = tempfile::tempdir().unwrap();
    let texts: Vec<String> =
        (0..320).map(|number| format!("{} fool {number}", "you are a ".repeat(number % 7))).collect();
    std::fs::write(work.path().join("texts.txt"), texts.join("\n")).unwrap();
    let expected = probabilities_of(&format!("--model {TINY_TEXT} --method source --data texts.txt"), &work);

    let Server { client, .. } = &Server::start(work.path(), &format!("--model {TINY_TEXT} --method source"));
    let predictions: Vec<Value> = std::thread::scope(|scope| {
        let ask = |own: &'_ [String]| own.iter().map(|text| client.predict(text)).collect::<Vec<_>>();
        let threads: Vec<_> = texts.chunks(10).map(|own| scope.spawn(move || ask(own))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let found: Vec<f32> =
        predictions.iter().flat_map(|prediction| numbers(&prediction["probabilities"])).collect();
    assert!(largest_difference(&found, &expected) < 1e-5);
    assert!(client.get("/v1/status")["batches"].as_u64().unwrap() < 320);

    let long = client.post("/v1/predict", json!({ "texts": texts[..100] }));
    let found: Vec<f32> = long["predictions"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|one| numbers(&one["probabilities"]))
        .collect();
    assert!(largest_difference(&found, &expected[..200]) < 1e-5);
    let metrics = String::from_utf8(client.send("/metrics", &[], None).unwrap().1).unwrap();
    assert!(
        metrics.contains("\ndriftwise_predictions_total 420\n")
            && metrics.contains("driftwise_predict_seconds_count 321"),
        "{metrics}"
    );
}

#[test]
fn an_image_goes_through_both_rounds_and_an_answer_counts_once() {
    let work = tempfile::tempdir().unwrap();
    let Server { client, .. } =
        &Server::start(work.path(), "--model starter-resnet --set budget=1 --set guard=0");
    let photo = std::fs::read(fixture("saved/photo.png")).unwrap();
    assert_eq!(client.send("/v1/predict", &[("Content-Type", "image/png")], Some(&photo)).unwrap().0, 200);
    let prediction =
        client.post("/v1/predict", json!({ "image": BASE64_STANDARD.encode(&photo) }))["predictions"][0]
            .take();
    let (id, question) = (&prediction["id"], &prediction["question"]);
    assert_eq!((&question["round"], &question["guess"]), (&json!(1), &prediction["label"]));

    let open = client.get("/v1/questions?limit=1");
    let shown = BASE64_STANDARD.decode(open["questions"][0]["image"].as_str().unwrap()).unwrap();
    assert_eq!(
        (&open["open"], &open["questions"][0]["id"], image::load_from_memory(&shown).unwrap().width()),
        (&json!(2), id, 28)
    );

    let option = question["options"][1].as_str().unwrap();
    for (mut body, status, repeated, round) in [
        (json!({ "answer": "no" }), 200, json!(false), json!(2)),
        (json!({ "answer": "no" }), 200, json!(true), json!(2)),
        (json!({ "answer": "yes" }), 409, Value::Null, Value::Null),
        (json!({ "label": "hat" }), 400, Value::Null, Value::Null),
        (json!({ "label": option.to_uppercase() }), 200, json!(false), Value::Null),
        (json!({ "label": option }), 200, json!(true), Value::Null),
        (json!({ "answer": "no" }), 200, json!(true), Value::Null),
        (json!({ "answer": "none" }), 409, Value::Null, Value::Null),
    ] {
        body["id"] = id.clone();
        let (found, receipt) = client.try_post("/v1/feedback", body.clone()).unwrap();
        assert_eq!(
            (found, &receipt["repeated"], &receipt["question"]["round"]),
            (status, &repeated, &round),
            "{body}"
        );
    }
    let status = client.settled();
    assert_eq!((&status["answers"], &status["open_questions"]), (&json!(1), &json!(1)));
}

#[test]
fn answers_move_the_model_and_a_roll_back_undoes_that() {
    let work = tempfile::tempdir().unwrap();
    let Server { client, .. } = &Server::asking(work.path());
    let toxic = || client.teach("nice day", 1, 0);
    let (original, taught) = (toxic(), client.teach("nice day", 1, 30));
    let kept = client.post("/v1/snapshots", json!({}));
    let untaught = 1.0 - client.teach("nice day", 0, 200);
    assert!(taught > original + 0.05 && untaught < taught - 0.05, "{original}, {taught}, {untaught}");

    assert_eq!(client.post("/v1/rollback", kept), json!({ "snapshot": 1, "replaced": 2 }));
    // Each prediction moves the candidates' weights a little.
    assert!((toxic() - taught).abs() < 1e-4);
    client.post("/v1/rollback", json!({ "snapshot": 0 }));
    assert_eq!(toxic(), original);
    assert_eq!(client.try_post("/v1/rollback", json!({ "snapshot": 9 })).unwrap().0, 404);

    std::fs::remove_file(work.path().join("driftwise-service/snapshots/3.snapshot")).unwrap();
    assert_eq!(client.post("/v1/snapshots", json!({}))["snapshot"], 4);

    write(work.path().join("taught"), &client.send("/v1/snapshots/1", &[], None).unwrap().1);
    write(work.path().join("one.txt"), b"nice day");
    stdout_of(driftwise("export taught --out out").current_dir(&work));
    let exported = probabilities_of("--model out --method source --data one.txt", &work);
    assert!((f64::from(exported[1]) - taught).abs() < 1e-5);
}

#[test]
fn every_route_of_the_openapi_document_is_served() {
    let work = tempfile::tempdir().unwrap();
    let Server { client, .. } = &Server::asking(work.path());
    let document = client.get("/openapi.json");
    assert_unchanged("openapi.json", &format!("{document:#}\n"));
    for (route, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let id = if route.contains("questions") {
                client.predict("a day")["id"].take()
            } else {
                client.post("/v1/snapshots", json!({}))["snapshot"].take()
            };
            let route = route.replace("{id}", &id.to_string());
            let status = if method == "delete" {
                client.delete(&route)
            } else {
                client.send(&route, &[], (method == "post").then_some(b"{}")).unwrap().0
            };
            assert!(
                status != 404 && operation["responses"][status.to_string()].is_object(),
                "{method} {route}: {status}"
            );
        }
    }
}

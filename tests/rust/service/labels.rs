//! Labels that nobody asked for, and changing or withdrawing any label.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use driftwise_engine::{Adapter, Compute, Model};

use super::*;

const QUIET: &str = "--set budget=0 --set balance=never --set respell=false";

fn serve(work: &Work, flags: &str) -> Server {
    Server::start(work.0.path(), &format!("--model {TINY_TEXT} {flags}"))
}

fn texts(count: usize) -> Vec<String> {
    let words = ["you fool", "nice day", "what an idiot", "thank you all", "this is stupid"];
    (0..count).map(|place| format!("{} {} {place}", words[place % 5], words[place / 5 % 5])).collect()
}

impl Client {
    fn feedback(&self, body: Value) -> (u16, Value) {
        self.try_post("/v1/feedback", body).unwrap()
    }

    fn predict_all(&self, texts: &[String]) -> Vec<Value> {
        let batch =
            |some: &[String]| self.post("/v1/predict", json!({ "texts": some }))["predictions"].take();
        texts.chunks(32).flat_map(|some| batch(some).as_array().unwrap().clone()).collect()
    }

    /// The probabilities of some texts, once every label is learned from.
    fn probe(&self) -> Vec<f32> {
        self.settled();
        self.predict_all(&texts(8)).iter().flat_map(|own| numbers(&own["probabilities"])).collect()
    }
}

#[test]
fn any_prediction_or_input_takes_a_label_which_only_a_correction_replaces() {
    let work = Work::with(&[]);
    let Server { client, .. } = &serve(&work, QUIET);
    let first = client.predict("a fine day");
    let (id, class) = (&first["id"], first["class"].as_u64().unwrap());
    for (body, status, repeated, predicted) in [
        (json!({ "id": id, "label": 1 - class }), 200, json!(false), 1 - class),
        (json!({ "id": id, "label": 1 - class }), 200, json!(true), 1 - class),
        (json!({ "text": "a fine  day ", "label": 1 - class }), 200, json!(true), 1 - class),
        (json!({ "id": id, "label": class }), 409, Value::Null, 1 - class),
        (json!({ "text": "a fine day", "label": class }), 409, Value::Null, 1 - class),
        (json!({ "id": id, "label": class, "correction": true }), 200, json!(false), class),
        (
            json!({ "text": "a fine day", "label": 1 - class, "correction": true }),
            200,
            json!(false),
            1 - class,
        ),
        (json!({ "id": id, "answer": "yes" }), 404, Value::Null, 1 - class),
        (json!({ "id": id, "withdraw": true }), 200, json!(false), class),
        (json!({ "id": id, "withdraw": true }), 200, json!(true), class),
        (json!({ "id": id, "text": "a fine day", "label": 0 }), 400, Value::Null, class),
        (json!({ "image": "", "label": 0 }), 400, Value::Null, class),
    ] {
        let (found, receipt) = client.feedback(body.clone());
        client.settled();
        let now = client.predict("a fine day")["class"].take();
        assert_eq!((found, &receipt["repeated"], now), (status, &repeated, json!(predicted)), "{body}");
    }
    assert_eq!(client.predict("a fine day")["probabilities"], first["probabilities"]);

    let bulk = |last: Value| {
        client.feedback(
            json!({ "labels": [{ "text": "new", "label": "TOXIC" }, { "id": id, "label": 0 }, last] }),
        )
    };
    for (last, status) in
        [(json!({ "text": "new", "label": 0 }), 409), (json!({ "text": "other", "label": "hat" }), 400)]
    {
        let (found, refusal) = bulk(last);
        assert!(found == status && refusal["error"].as_str().unwrap().starts_with("label 3"), "{refusal}");
        assert_eq!(client.settled()["volunteered"], 0);
    }
    let receipts = bulk(json!({ "text": "new", "label": 1 })).1["receipts"].take();
    assert!(receipts[0]["id"] == receipts[2]["id"] && receipts[2]["repeated"] == true);
    let status = client.settled();
    assert_eq!([&status["volunteered"], &status["answers_missed"]], [2, 0]);
}

#[test]
fn an_image_takes_a_label_in_a_model_that_is_limited_to_some_classes() {
    let work = Work::with(&[]);
    let Server { client, .. } =
        &Server::start(work.0.path(), "--model starter-resnet --classes bag,sandal,dress");
    let photo = std::fs::read(fixture("saved/photo.png")).unwrap();
    let image = BASE64_STANDARD.encode(&photo);
    let label = || {
        client.settled();
        client.post("/v1/predict", json!({ "image": image }))["predictions"][0]["label"]
            .as_str()
            .unwrap()
            .to_lowercase()
    };
    let send = |query: &str| {
        client
            .send(&format!("/v1/feedback?{query}"), &[("Content-Type", "image/png")], Some(&photo))
            .unwrap()
            .0
    };
    assert_eq!((send("label=shirt"), send("label=sandal"), label()), (400, 200, "sandal".into()));
    assert_eq!(client.feedback(json!({ "image": image, "label": "bag" })).0, 409);
    assert_eq!((send("label=bag&correction=true"), label()), (200, "bag".into()));
}

/// One service gets a wrong label that it loses later, and its twin never gets it.
fn after_a_change(flags: &str, restarts: bool) -> [Vec<f32>; 3] {
    ["never", "changed", "kept"].map(|fate| {
        let (work, all) = (Work::with(&[]), texts(40));
        let mut server = serve(&work, flags);
        let ids: Vec<Value> =
            server.client.predict_all(&all[8..]).iter().map(|own| own["id"].clone()).collect();
        let give = |client: &Client, place: usize, class: usize, is_correction: bool| {
            client.post(
                "/v1/feedback",
                json!({ "id": ids[place], "label": class, "correction": is_correction }),
            );
            client.settled();
        };
        for place in 0..12 {
            if place == 4 && fate != "never" {
                give(&server.client, 20, 1, false);
                give(&server.client, 21, 1, false);
            }
            give(&server.client, place, place % 3 / 2, false);
        }
        if restarts {
            server.stop();
            server = serve(&work, flags);
        }
        if fate == "changed" {
            server.client.post("/v1/feedback", json!({ "id": ids[20], "withdraw": true }));
        }
        if fate != "kept" {
            give(&server.client, 21, 0, true);
        }
        let status = server.client.settled();
        assert_eq!(status["answers_missed"], 0);
        let mut found = server.client.probe();
        found.extend(status["guard"]["accuracies"]["frozen"]["estimate"].as_f64().map(|own| own as f32));
        found
    })
}

#[test]
#[cfg(unix)]
fn a_changed_or_withdrawn_label_leaves_no_trace() {
    let audited = ASKING.replace("guard=0", "guard=1");
    for (flags, restarts) in
        [(ASKING, false), (&audited, true), (QUIET, true), ("--method calibrate --set budget=1", false)]
    {
        let [never, changed, kept] = after_a_change(flags, restarts);
        let [trace, effect] = [changed, kept].map(|own| largest_difference(&own, &never));
        assert!(trace < 1e-3 && effect > 10.0 * trace, "{flags}: {trace}, {effect}");
    }
}

#[test]
fn a_method_that_trains_goes_back_to_before_a_withdrawn_label() {
    let work = Work::with(&[]);
    let Server { client, .. } = &serve(&work, "--method finetune --set budget=1 --set lr=0.01");
    let (ids, original) = (client.predict_all(&texts(20)[8..]), client.probe());
    let change = |place: usize, mut body: Value| {
        body["id"] = ids[place]["id"].clone();
        client.post("/v1/feedback", body);
        client.probe()
    };
    let (first, both) = (change(0, json!({ "label": 1 })), change(1, json!({ "label": 0 })));
    assert!(first != original && both != first);
    assert!(largest_difference(&change(1, json!({ "withdraw": true })), &first) < 1e-5);
    assert!(largest_difference(&change(0, json!({ "withdraw": true })), &original) < 1e-5);

    // What a roll-back took away stays away.
    change(2, json!({ "label": 1 }));
    let kept = client.post("/v1/snapshots", json!({}));
    change(3, json!({ "label": 1 }));
    client.post("/v1/rollback", kept);
    assert!(largest_difference(&change(2, json!({ "withdraw": true })), &original) < 1e-5);
    assert_eq!(client.settled()["answers_missed"], 0);
}

#[test]
fn reported_errors_bias_neither_the_estimate_nor_the_mix_of_classes() {
    let work = Work::with(&[]);
    let Server { client, .. } =
        &serve(&work, "--set budget=0.1 --set guard=0.5 --set balance=never --set respell=false");
    let all = texts(900);
    let share = |some: &[String]| {
        client.settled();
        client.predict_all(some).iter().map(|own| own["probabilities"][1].as_f64().unwrap()).sum::<f64>()
            / some.len() as f64
    };
    let (before, predictions) = (share(&all[600..]), client.predict_all(&all[..600]));
    // The model is wrong about one in four, and someone reports each of those, asked about or not.
    let truth =
        |place: usize| predictions[place]["class"].as_u64().unwrap() ^ u64::from(place.is_multiple_of(4));
    let first_unasked = (0..600).step_by(4).find(|place| predictions[*place]["question"].is_null()).unwrap();
    for place in (first_unasked..600).step_by(4) {
        client.post("/v1/feedback", json!({ "id": predictions[place]["id"], "label": truth(place) }));
    }
    assert!((share(&all[600..]) - before).abs() < 0.03 && client.settled()["guard"]["accuracies"].is_null());

    for (place, own) in predictions.iter().enumerate().filter(|(_, own)| own["question"].is_object()) {
        client.post(
            "/v1/feedback",
            json!({ "id": own["id"], "answer": if own["class"] == truth(place) { "yes" } else { "no" } }),
        );
    }
    let found = client.settled()["guard"]["accuracies"].take();
    let [low, high] = ["low", "high"].map(|end| found["adapted"][end].as_f64().unwrap());
    assert!(found["checks"] == 30 && low < 0.75 && 0.75 < high, "{found}");
}

#[test]
fn ten_kills_under_load_lose_no_volunteered_label_and_teach_none_twice() {
    let (work, acknowledged, count) = (Work::with(&[]), Mutex::new(BTreeMap::new()), AtomicUsize::new(0));
    let load = |client: Client| -> Result<(), ureq::Error> {
        loop {
            let text = format!("you fool {}", count.fetch_add(1, Ordering::Relaxed));
            let id =
                client.try_post("/v1/predict", json!({ "text": text }))?.1["predictions"][0]["id"].take();
            let labels = json!({ "labels": [{ "id": id, "label": 1 }, { "text": format!("{text} too"), "label": 0 }] });
            if client.try_post("/v1/feedback", labels.clone())?.0 == 200 {
                acknowledged.lock().unwrap().insert(text, labels);
            }
        }
    };
    for kill in 1..=10 {
        let (server, before) = (serve(&work, QUIET), acknowledged.lock().unwrap().len());
        std::thread::scope(|scope| {
            for client in vec![server.client.clone(); 8] {
                scope.spawn(|| load(client));
            }
            while acknowledged.lock().unwrap().len() < before + 3 * kill {
                std::thread::sleep(Duration::from_millis(1));
            }
            drop(server);
        });
    }

    let Server { client, .. } = &serve(&work, QUIET);
    client.settled();
    for (text, labels) in acknowledged.into_inner().unwrap() {
        let receipts = client.post("/v1/feedback", labels)["receipts"].take();
        assert!(receipts[0]["repeated"] == true && receipts[1]["repeated"] == true);
        let found = client.predict_all(&[format!("{text} too"), text]);
        assert_eq!([&found[0]["class"], &found[1]["class"]], [0, 1]);
    }
    client.post("/v1/snapshots", json!({}));
    let model = Model::encoder(text_files("bert-classification"), &Compute::cpu()).unwrap();
    let adapter = Adapter::resume(model, &client.send("/v1/snapshots/1", &[], None).unwrap().1).unwrap();
    assert_eq!(client.settled()["volunteered"], adapter.annotations());
}

#[test]
#[cfg(unix)]
fn storage_stays_bounded_at_ten_times_the_retention() {
    let (work, mut sizes, mut ids) = (Work::with(&[]), Vec::new(), Vec::new());
    for round in 0..10 {
        let server = serve(&work, &format!("{QUIET} --retain 1 --recent 50"));
        // Each round has over a MiB of predictions, and as much of labels.
        let texts: Vec<String> =
            (0..60).map(|place| format!("{round} {place} {}", "z".repeat(19_000))).collect();
        ids.extend(server.client.predict_all(&texts).iter().map(|own| own["id"].clone()));
        let labels: Vec<Value> =
            texts.iter().map(|text| json!({ "text": format!("a {text}"), "label": 1 })).collect();
        server.client.post("/v1/feedback", json!({ "labels": labels }));
        server.client.settled();
        server.stop();
        sizes.push(work.read("driftwise-service/answers.sqlite").len());
    }
    assert!(sizes[9] < sizes[1] + (200 << 10) && sizes[9] < 4 << 20, "{sizes:?}");
    assert!(std::fs::read_dir(work.path("driftwise-service/checkpoints")).unwrap().count() <= 3);
    let Server { client, .. } = &serve(&work, QUIET);
    assert_eq!(
        [549, 550].map(|place| client.feedback(json!({ "id": ids[place], "label": 0 })).0),
        [404, 200]
    );
}

#[test]
fn an_answer_in_a_folder_of_each_format_can_be_corrected_and_withdrawn() {
    for format in 1..=3 {
        let work = Work::with(&[]);
        work.copy(&format!("format-{format}-service"), "driftwise-service");
        let database = rusqlite::Connection::open(work.path("driftwise-service/answers.sqlite")).unwrap();
        let select = "SELECT id, class FROM questions WHERE turn IS NOT NULL";
        let (id, class): (u64, u64) = database.query_row(select, [], |row| row.try_into()).unwrap();
        drop(database);
        let Server { client, .. } = &serve(&work, "");
        assert_eq!(client.feedback(json!({ "id": id, "label": class })).1["repeated"], true);
        assert_eq!(client.feedback(json!({ "id": id, "label": 1 - class })).0, 409);
        let before = client.probe();
        client.post("/v1/feedback", json!({ "id": id, "label": 1 - class, "correction": true }));
        assert_ne!(client.probe(), before, "{format}");
        client.post("/v1/feedback", json!({ "id": id, "withdraw": true }));
        if format == 3 {
            assert_eq!(client.predict("a volunteered fool")["probabilities"], json!([0.0, 1.0]));
            assert_eq!(client.get("/v1/predictions?search=unasked")["predictions"][0]["given"], Value::Null);
            client.post("/v1/feedback", json!({ "text": "a volunteered fool", "withdraw": true }));
        }
        let fresh = Work::with(&[]);
        assert!(largest_difference(&client.probe(), &serve(&fresh, QUIET).client.probe()) < 1e-5, "{format}");
    }
}

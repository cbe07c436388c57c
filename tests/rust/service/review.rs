//! What the review page stands on: handing out questions, the search, and the test against a reference.

use std::collections::BTreeSet;

use super::*;

#[test]
fn reviewers_never_get_the_same_question_also_after_an_undo() {
    let work = Work::with(&[]);
    let Server { client, .. } = &Server::asking(work.0.path());
    client.post("/v1/predict", json!({ "texts": vec!["a day"; 100] }));
    let next = |reviewer: &str| {
        client.post("/v1/questions/next", json!({ "reviewer": reviewer }))["question"]["id"].as_u64()
    };
    let review = |reviewer: usize| {
        let answer = |id: &u64| drop(client.post("/v1/feedback", json!({ "id": id, "answer": "skip" })));
        std::iter::from_fn(|| next(&reviewer.to_string()).inspect(answer)).collect::<Vec<_>>()
    };
    let ids: Vec<Vec<u64>> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|reviewer| scope.spawn(move || review(reviewer))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!((ids.concat().len(), BTreeSet::from_iter(ids.concat()).len()), (100, 100));

    let (reviewer, id) = ids.iter().enumerate().find_map(|(place, own)| Some((place, *own.last()?))).unwrap();
    client.post("/v1/feedback", json!({ "id": id, "withdraw": true }));
    assert_eq!(
        [next("another"), next(&reviewer.to_string()), next(&reviewer.to_string())],
        [None, Some(id), Some(id)]
    );
}

#[test]
fn the_search_takes_words_as_they_are_and_nothing_is_kept_if_that_is_asked() {
    let work = Work::with(&[]);
    let server = Server::asking(work.0.path());
    server.client.post("/v1/predict", json!({ "texts": ["Élan at 100%", "élan at 1000", "it's"] }));
    let found = |search: &str| {
        let list = server.client.get(&format!("/v1/predictions?search={search}"))["predictions"].take();
        list.as_array()
            .unwrap()
            .iter()
            .map(|own| own["text"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(found("AT+%C3%89LAN"), ["élan at 1000", "Élan at 100%"]);
    assert_eq!([found("0%25"), found("%27s")], [["Élan at 100%"], ["it's"]]);
    drop(server);
    let Server { client, .. } =
        &Server::start(work.0.path(), "--state driftwise-service --recent 0 --set budget=0");
    let id = client.predict("a day")["id"].take();
    assert_eq!(client.get("/v1/predictions")["kept"], 0);
    assert_eq!(client.try_post("/v1/feedback", json!({ "id": id, "label": 0 })).unwrap().0, 404);
}

#[test]
fn requests_are_tested_against_the_reference() {
    let text =
        |kind: &str, place: usize| format!("{kind} {} {}", "you ".repeat(place % 7), place * 7919 % 1009);
    let work = Work::with(&[(
        "old.txt",
        &(0..300).map(|place| text("a nice day", place) + "\n").collect::<String>(),
    )]);
    let Server { client, .. } =
        &Server::start(work.0.path(), &format!("--model {TINY_TEXT} --method tent --reference old.txt"));
    assert_eq!(client.get("/v1/status")["reference"], json!({ "data": "old.txt", "samples": 0 }));
    for (kind, has_drifted) in [("a nice day", false), ("you are a stupid fool", true)] {
        for start in [300, 500] {
            client.post(
                "/v1/predict",
                json!({ "texts": Vec::from_iter((start..start + 200).map(|place| text(kind, place))) }),
            );
        }
        assert_eq!(client.get("/v1/status")["reference"]["drifted"], has_drifted);
    }
}

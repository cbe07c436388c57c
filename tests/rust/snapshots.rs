//! Snapshots of every format still open. The kept samples stand for what users have, so none is ever remade.

use std::{env, fs};

use ciborium::Value;
use driftwise_engine::{Adapter, Compute, Session};
use pollster::block_on;

use crate::session::varied_runs;
use crate::support::*;

/// The places in `varied_runs` of the runs that each format has samples of.
const SAMPLES: [(u32, &[usize]); 2] = [
    (1, &[1, 3, 4, 5, 6, 7, 8, 9, 11, 12, 15, 17]),
    (2, &[1, 4, 5, 6, 7, 8, 9, 11, 12, 15, 17, 21, 22, 23, 24, 25, 26, 27]),
];
/// Both formats have samples of these runs of thrift from before it had candidates. They go on otherwise than they began.
const THRIFT_WITHOUT_CANDIDATES: [usize; 2] = [18, 19];

fn kept(name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let path = fixture(name);
    if env::var_os("DRIFTWISE_NEW_FIXTURES").is_some() && !fs::exists(&path).unwrap() {
        fs::write(&path, make()).unwrap();
    }
    fs::read(path).unwrap()
}

/// Returns a sample, the session that it opens as, and one that has run straight to the same point.
fn open(format: u32, place: usize) -> (Vec<u8>, Session, Session) {
    let (name, run) = varied_runs().swap_remove(place);
    let mut straight = session(name, &Compute::cpu(), run);
    (0..4).for_each(|_| drop(predict(&mut straight)));
    let bytes = kept(&format!("format-{format}-{place}.snapshot"), || block_on(straight.snapshot()).unwrap());
    let (model, data) = model_and_data(name, &Compute::cpu());
    assert_eq!(bytes[8..12], format.to_le_bytes());
    let stored = Session::resume(model, data, &bytes).unwrap();
    (bytes, stored, straight)
}

#[test]
fn every_sample_opens_and_ends_as_a_straight_run_does() {
    for (format, place) in
        SAMPLES.into_iter().flat_map(|(format, places)| places.iter().map(move |place| (format, *place)))
    {
        let (_, mut stored, mut straight) = open(format, place);
        assert_eq!(stored.position(), 14);
        let [own, expected] =
            [&mut stored, &mut straight].map(|session| probabilities(&play_to_end(session)));
        // Another processor may have rounded differently, and so stopped a correction's fit a step sooner.
        let tolerance = if (21..=23).contains(&place) { 1e-2 } else { 1e-3 };
        assert!(largest_difference(&own, &expected) < tolerance, "format {format}, run {place}");
        let [own, expected] = [stored, straight]
            .map(|session| session.summary())
            .map(|end| (end.scores.samples, end.scores.asked, end.answers));
        assert_eq!(own, expected, "format {format}, run {place}");
    }
}

/// Fails where a value of `sample` is not at the same path of `written`.
fn assert_holds(written: &Value, sample: &Value, path: &str) {
    match (written, sample) {
        (Value::Map(written), Value::Map(sample)) => {
            for (key, value) in sample {
                let path = format!("{path}/{}", key.as_text().unwrap_or("?"));
                let found =
                    written.iter().find(|(own, _)| own == key).unwrap_or_else(|| panic!("{path} is gone"));
                assert_holds(&found.1, value, &path);
            }
        }
        (Value::Array(written), Value::Array(sample)) if written.len() == sample.len() => {
            written.iter().zip(sample).for_each(|(written, sample)| assert_holds(written, sample, path));
        }
        (Value::Bytes(written), Value::Bytes(sample)) if path.ends_with("/state") => {
            assert_holds(&cbor(written), &cbor(sample), path)
        }
        _ => assert!(written == sample, "{path} has changed"),
    }
}

fn cbor(bytes: &[u8]) -> Value {
    ciborium::from_reader(bytes).unwrap()
}

/// A renamed field that has a default would still open, and silently lose its value.
#[test]
fn the_newest_samples_are_written_back_whole() {
    let [.., (format, places)] = SAMPLES;
    for place in places {
        let (sample, stored, _) = open(format, *place);
        assert_holds(
            &cbor(&block_on(stored.snapshot()).unwrap()[12..]),
            &cbor(&sample[12..]),
            &place.to_string(),
        );
    }
}

fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    let field = |value: &'a Value, key| {
        &value.as_map().unwrap().iter().find(|(own, _)| own.as_text() == Some(key)).unwrap().1
    };
    path.split('/').fold(value, field)
}

#[test]
fn thrift_from_before_its_candidates_keeps_its_weights_and_gives_them_its_answers() {
    let adapted = |session: &Session| {
        at(&cbor(&block_on(session.snapshot()).unwrap()[12..]), "adapter/adapted").clone()
    };
    let state = |adapted: &Value| cbor(at(adapted, "state").as_bytes().unwrap());
    for (format, place) in
        [1, 2].into_iter().flat_map(|format| THRIFT_WITHOUT_CANDIDATES.map(|place| (format, place)))
    {
        let (sample, mut stored, _) = open(format, place);
        let opened = adapted(&stored);
        if format == 2 {
            let sample = at(&cbor(&sample[12..]), "adapter/adapted").clone();
            ["learner", "buffers"]
                .iter()
                .for_each(|key| assert_holds(at(&opened, key), at(&sample, key), key));
            for key in ["answers", "guesses", "taken", "respeller", "prior", "sight/statistics"] {
                assert_holds(at(&state(&opened), key), at(&state(&sample), key), key);
            }
        }
        // A careless user has refused both classes of one text, which leaves nothing to learn.
        let answers = at(&state(&opened), "answers").as_array().unwrap().len() - usize::from(place == 19);
        let items = predict(&mut stored).0;
        let known = at(&state(&adapted(&stored)), "candidates/answers").as_array().unwrap().len();
        assert!(answers > 0 && known >= answers, "format {format}, run {place}: {answers}, {known}");
        assert!(items.iter().all(|item| Some(item.guess) != item.source));
        play_to_end(&mut stored);
        assert_eq!(stored.summary().scores.samples, 20);
    }
}

/// A service or a program saves one with no stream. This one has a batch that it has not yet learned from.
#[test]
fn an_adapters_own_sample_opens_and_goes_on_in_an_adapter_or_a_session() {
    let (model, data) = model_and_data("tiny-resnet", &Compute::cpu());
    let batch = |start: usize| (start..start + 4).map(|row| data.sample(row).unwrap().input).collect();
    let run = config(
        serde_json::json!({ "method": "tent", "settings": { "lr": 0.1 }, "limit": 4, "order": "file" }),
    );
    let mut straight = Adapter::new(model.clone(), run).unwrap();
    block_on(straight.predict(batch(4))).unwrap();
    let sample = kept("format-2-adapter.snapshot", || block_on(straight.snapshot()).unwrap());

    let mut stored = Adapter::resume(model.clone(), &sample).unwrap();
    assert_holds(&cbor(&block_on(stored.snapshot()).unwrap()[12..]), &cbor(&sample[12..]), "adapter");
    let [own, expected] = [&mut stored, &mut straight].map(|adapter| {
        block_on(adapter.predict(batch(0)))
            .unwrap()
            .items
            .iter()
            .flat_map(|item| item.probabilities.concat())
            .collect::<Vec<_>>()
    });
    assert!(largest_difference(&own, &expected) < 1e-3);
    let mut session = block_on(Session::carry_on(model, data, stored.config().clone(), &sample)).unwrap();
    assert!(largest_difference(&probabilities(&play_to_end(&mut session)), &expected) < 1e-3);
}

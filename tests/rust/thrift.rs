//! What thrift promises: its budget, answers that pay, and no harm from streams that fool adaptation.

use driftwise_engine::{Adapter, Compute, Dataset, Guess, Model, Outcome, Query};
use driftwise_protocol::collection::Labelling;
use driftwise_protocol::{Command, Image, Input, Reason, Reply};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

fn errors(words: &str) -> [f64; 2] {
    let result = run_json(words);
    [&result, &result["source"]].map(|scores| scores["error"].as_f64().unwrap())
}

#[test]
fn the_budget_holds_at_every_point_whether_answers_come_at_once_late_or_never() {
    for (batch, user, delay) in
        [(1, "simulated", 0), (7, "simulated", 0), (1, "terminal", 3), (7, "terminal", 999)]
    {
        let run = json!({ "settings": { "budget": 0.1, "views": 1 }, "user": user, "batch": batch, "limit": 210, "rounds": 2 });
        let mut session = session("tiny-resnet", &Compute::cpu(), run);
        let mut asked = Vec::new();
        while session.remaining() > 0 {
            for question in questions(predict(&mut session).1) {
                asked.push(question.id);
                if let Some(late) = asked.iter().rev().nth(delay).filter(|_| user == "terminal") {
                    send(&mut session, Command::Answer { query: *late, reply: Reply::Yes });
                }
            }
            let share = session.summary().scores.asked;
            assert!(
                share <= 0.1 + 1e-9 && 10 * asked.len() <= session.position(),
                "{batch}, {user}: {share}"
            );
        }
        let share = session.summary().scores.asked;
        assert!(share > 0.08, "{batch}, {user}: only {share} was asked");
    }
}

#[test]
fn a_no_with_no_pick_lowers_the_refused_class() {
    let [refused, skipped] = [true, false].map(|answers| {
        let settings = json!({ "budget": 1, "guard": 0, "k": 1 });
        let run = json!({ "settings": settings, "user": "terminal", "batch": 1, "limit": 1, "rounds": 2, "order": "file" });
        let (model, data) = model_and_data("tiny-resnet", &Compute::cpu());
        let mut session = driftwise_engine::Session::new(model, data.slice(0..1).unwrap(), config(run)).unwrap();
        let (items, events) = predict(&mut session);
        if answers {
            send(&mut session, Command::Answer { query: questions(events)[0].id, reply: Reply::No });
        }
        predict(&mut session).0[0].probabilities[items[0].guess.class]
    });
    assert!(1.0 - refused > 1.02 * (1.0 - skipped), "{refused}, {skipped}");
}

#[test]
fn batches_of_one_class_or_one_image_ruin_batch_statistics_but_not_thrift() {
    for stream in ["--order by-class --batch 64 --limit 640", "--batch 1 --limit 200"] {
        let stream = format!("--data starter-images {stream}");
        let ([own, frozen], [norm, _]) = (errors(&stream), errors(&format!("{stream} --method norm")));
        assert!(own < frozen + 0.03 && norm > frozen + 0.2, "{stream}: {own}, {frozen}, {norm}");
    }
}

/// Returns how many of the inputs that have a label are predicted rightly, with no answers.
fn right(model: &Model, method: &str, stream: &[(Input, Option<usize>)], batch: usize) -> usize {
    let settings = if method == "thrift" { json!({ "budget": 0 }) } else { json!({}) };
    let mut adapter =
        Adapter::new(model.clone(), config(json!({ "method": method, "settings": settings }))).unwrap();
    let mut count = |batch: &[(Input, Option<usize>)]| {
        let items =
            block_on(adapter.predict(batch.iter().map(|(input, _)| input.clone()).collect())).unwrap().items;
        items.iter().zip(batch).filter(|(item, (_, label))| Some(item.guess.class) == *label).count()
    };
    stream.chunks(batch).map(&mut count).sum()
}

fn labelled(data: &Dataset, rows: std::ops::Range<usize>) -> impl Iterator<Item = (Input, Option<usize>)> {
    rows.map(|row| data.sample(row).unwrap())
        .map(|sample| (sample.input, sample.label.map(|label| label.classes()[0])))
}

#[test]
fn a_stuck_cameras_frames_do_not_spoil_the_real_ones() {
    let (model, data) = model_and_data("starter-resnet", &Compute::cpu());
    let blank = |frame: usize| {
        let pixels = (0..28 * 28).map(|place| 255 - ((place * frame) % 3) as u8).collect();
        (Input::Image(Image { width: 28, height: 28, channels: 1, pixels }), None)
    };
    let stream: Vec<_> =
        labelled(&data, 0..340).chain((0..400).map(blank)).chain(labelled(&data, 340..600)).collect();
    let [own, frozen, norm] = ["thrift", "source", "norm"].map(|method| right(&model, method, &stream, 200));
    assert!(own + 3 >= frozen && norm + 3 < frozen, "{own}, {frozen}, {norm}");
}

#[test]
fn jargon_is_not_taken_for_noise() {
    let (model, _) = model_and_data("toxicity", &Compute::cpu());
    let (units, events) = (
        ["k8s pod", "pgsql txn", "nginx cfg", "grpc srv", "etcd wal"],
        ["init ok", "sync err", "dns lkup", "ack rcvd"],
    );
    let line =
        |place: usize| format!("{} {} {:x}", units[place % 5], events[place % 4], 0xa3f9c2 + 7919 * place);
    let stream: Vec<_> = (0..120).map(|place| (Input::Text(line(place)), Some(0))).collect();
    assert_eq!(["thrift", "source"].map(|method| right(&model, method, &stream, 8)), [120; 2]);
}

#[test]
fn its_candidates_are_fitted_and_weighted_as_in_pytorch() {
    let (model, data) = model_and_data("toxicity", &Compute::cpu());
    let run = config(
        json!({ "method": "thrift", "settings": { "budget": 0, "respell": false, "balance": "never" } }),
    );
    let (mut adapter, mut found) = (Adapter::new(model, run).unwrap(), Vec::new());
    for start in (0..24).step_by(6) {
        let inputs = labelled(&data, start..start + 6).map(|(input, _)| input).collect();
        found.extend(
            block_on(adapter.predict(inputs))
                .unwrap()
                .items
                .iter()
                .flat_map(|item| item.probabilities.concat()),
        );
        let other = |(place, (input, label)): (usize, (_, Option<usize>))| {
            let guess = Guess { class: label.unwrap(), confidence: 1.0 };
            let query = Query::new(place as u64, input, guess, Vec::new(), Reason::Close);
            let Ok(Outcome::Answered(answer)) = query.apply(Reply::Pick(1 - guess.class)) else { panic!() };
            answer
        };
        let answers = (start..).zip(labelled(&data, start..start + 3)).map(other).collect();
        block_on(adapter.update(answers)).unwrap();
    }
    let expected = values(&reference("thrift"));
    assert!(largest_difference(&found, &expected) < 5e-3, "{found:?}, {expected:?}");
}

#[test]
fn answers_pay_on_one_domain_do_no_harm_on_the_next_and_count_again_when_it_returns() {
    let stream = "--data starter-images --shift rotate:5,clean,rotate:5 --limit 480 --batch 16 --set k=10 --set steps=0 --set views=1";
    let [told, untold] = [0.1, 0.0].map(|budget| {
        let results =
            [0, 1, 2].map(|seed| run_json(&format!("{stream} --set budget={budget} --seed {seed}")));
        let error = |result: &Value, domain: usize| result["domains"][domain]["error"].as_f64().unwrap();
        [0, 1, 2].map(|domain| results.iter().map(|result| error(result, domain)).sum::<f64>() / 3.0)
    });
    assert!(
        told[0] < untold[0] - 0.2 && told[1] < untold[1] + 0.02 && told[2] < told[0] - 0.08,
        "{told:?}, {untold:?}"
    );
}

#[test]
fn with_no_questions_it_still_mends_a_shift() {
    let [own, frozen] = errors("--shift contrast:4 --limit 400 --set budget=0");
    assert!(own < frozen - 0.2, "{own}, {frozen}");
}

#[test]
fn a_garbled_comment_is_read_as_it_was_meant() {
    let (model, _) = model_and_data("toxicity", &Compute::cpu());
    let texts = ["y0u are a stup!d idi0t and a m0ron", "you are a stupid idiot and a moron"];
    let samples = texts.map(|text| driftwise_data::Sample { input: Input::Text(text.into()), label: None });
    let classes = model.classes().to_vec();
    let data = driftwise_engine::Dataset::new(samples.into(), classes.clone()).unwrap();
    let mut collection = driftwise_engine::Collection::new(&model, data).unwrap();
    let sorted = pollster::block_on(collection.sort(Labelling { classes, labels: Vec::new() }, 0)).unwrap();
    let ([garbled, _], [frozen, clean]) =
        ([0, 1].map(|row| sorted.predictions[row].0), [0, 1].map(|row| sorted.new[row].1));
    assert_eq!([garbled.class, frozen.class, clean.class], [1, 0, 1]);
    assert!((garbled.confidence - clean.confidence).abs() < 0.01, "{garbled:?}, {clean:?}");
}

#[test]
fn the_tuning_and_reporting_splits_share_no_sample() {
    let folder = tempfile::tempdir().unwrap();
    let one_of_each: Vec<u8> = (0..10).flat_map(|class| [class; 1 + 3 * 32 * 32]).collect();
    for name in ["data_batch_1.bin", "test_batch.bin"] {
        write(folder.path().join("d").join(name), &one_of_each);
    }
    let labels = |split: &str| -> Value {
        let run = format!("run --data d --split {split} --method source --order file --predictions p");
        stdout_of(driftwise(&run).current_dir(&folder));
        json_lines(&folder.path().join("p")).iter().map(|line| line["label"].clone()).collect()
    };
    assert_eq!(["report", "tune"].map(labels), [json!([0, 1, 2, 3, 4, 5, 6, 7]), json!([8, 9])]);
}

#[test]
fn kernels_of_a_quarter_the_size_get_a_quarter_of_the_rate() {
    let tensors = checkpoint(fixture("tiny-resnet.safetensors")).tensors.into_values();
    let kernels: Vec<f32> =
        tensors.filter(|array| array.shape.len() == 4).flat_map(|array| array.values).collect();
    let own = length(kernels.iter().copied()) / (kernels.len() as f32).sqrt();
    let [scaled, slow, fast] = [(4.0 * own, 4e-3), (0.0, 1e-3), (0.9 * own, 4e-3)].map(|(kernel_rms, lr)| {
        let settings = json!({ "kernel_rms": kernel_rms, "lr": lr, "steps": 1, "wary": false });
        let mut session =
            session("tiny-resnet", &Compute::cpu(), json!({ "settings": settings, "limit": 200 }));
        play_to_end(&mut session);
        weights(&session)
    });
    assert!(largest_difference(&scaled, &slow) < 1e-6);
    assert!((largest_difference(&fast, &slow) - 3e-3).abs() < 1e-4);
}

#[test]
#[ignore = "runs ResNet-56"]
fn slow_with_data_heavy_noise_on_a_hundred_classes_is_not_taken_for_a_lopsided_stream_for_long() {
    let [own, frozen] = errors("--data cifar100 --split tune --shift speckle_noise:5 --limit 800");
    assert!(own < frozen - 0.1, "{own}, {frozen}");
}

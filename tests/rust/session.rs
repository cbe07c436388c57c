//! What a session promises: honest scoring, one result for one seed, late answers, exact resumption.

use driftwise_engine::{Compute, Session};
use driftwise_protocol::{Command, Event, ItemReport, MethodChoice, Query, Reply, User};
use pollster::block_on;
use serde_json::{Value, json};

use crate::support::*;

const IMAGE: &str = "tiny-resnet";
const TEXT: &str = "tiny-distilbert";

fn on_cpu(model: &str, run: Value) -> Session {
    session(model, &Compute::cpu(), run)
}

fn answer(session: &mut Session, question: &Query, accept: bool) {
    let replies =
        if accept { vec![Reply::Yes] } else { vec![Reply::No, Reply::Pick(question.candidates[0])] };
    for reply in replies {
        send(session, Command::Answer { query: question.id, reply });
    }
}

fn with_person(model: &str) -> Session {
    on_cpu(
        model,
        json!({ "method": "uitta", "settings": { "lr": 0.05 }, "user": "terminal", "batch": 4, "limit": 12 }),
    )
}

#[test]
fn no_scored_prediction_depends_on_its_own_batchs_answers() {
    for model in [IMAGE, TEXT] {
        // The two people differ only in what they say about the second batch.
        let [one, other] = [true, false].map(|accepts_second| {
            let mut session = with_person(model);
            [true, accepts_second, true].map(|accept| {
                let (items, events) = predict(&mut session);
                questions(events).iter().for_each(|question| answer(&mut session, question, accept));
                send(&mut session, Command::Update);
                (items, session.summary().scores)
            })
        });
        assert_eq!(one[..2], other[..2]);
        assert_ne!(probabilities(&one[2].0), probabilities(&other[2].0), "the answers changed nothing");
    }
}

#[test]
fn a_simulated_users_answers_do_not_reach_their_own_batch_either() {
    let [careful, careless] = ["simulated", "noisy:1"].map(|user| {
        let mut session = on_cpu(IMAGE, json!({ "method": "uitta", "user": user, "batch": 16, "limit": 32 }));
        [(); 2].map(|()| (predict(&mut session).0, session.summary().scores))
    });
    assert_eq!(careful[0], careless[0]);
    assert_ne!(careful[1].0, careless[1].0);
}

/// Runs that between them use every kind of state and of random draw.
pub fn varied_runs() -> Vec<(&'static str, Value)> {
    let run = |method, settings, shifts| json!({ "method": method, "settings": settings, "shifts": shifts, "user": "noisy:0.3", "batch": 4, "limit": 10 });
    vec![
        (IMAGE, run("uitta", json!({ "k": 10, "replay": 6, "steps": 2 }), ["gaussian_noise", "fog"])),
        (
            IMAGE,
            run(
                "uitta",
                json!({ "k": 10, "replay": 6, "params": "head", "budget": 0.5 }),
                ["flip:3", "clean"],
            ),
        ),
        (IMAGE, run("tent", json!({ "optimizer": "nesterov" }), ["shot_noise", "impulse_noise"])),
        (TEXT, run("uitta", json!({ "lr": 0.01 }), ["keyboard", "ocr"])),
        (TEXT, run("staf", json!({ "lr": 0.01, "memory": 4 }), ["keyboard", "ocr"])),
        (IMAGE, run("eata", json!({ "margin": 1, "redundancy": 1, "clean_samples": 6 }), ["snow", "frost"])),
        (IMAGE, run("rdumb", json!({ "margin": 1, "period": 2 }), ["glass_blur", "motion_blur"])),
        (IMAGE, run("sar", json!({ "margin": 1 }), ["spatter", "elastic_transform"])),
        (IMAGE, run("cotta", json!({ "augmentations": 2, "teacher_rate": 0.3 }), ["fog", "clean"])),
        (IMAGE, run("roid", json!({}), ["fog", "clean"])),
        (IMAGE, run("deyo", json!({ "margin": 1, "drop": -1 }), ["fog", "clean"])),
        (IMAGE, run("bitta", json!({ "questions": 2, "steps": 1 }), ["fog", "clean"])),
        (IMAGE, run("simatta", json!({ "clusters": 2, "steps": 2 }), ["fog", "clean"])),
        (TEXT, run("bitta", json!({ "steps": 1 }), ["keyboard", "ocr"])),
        (TEXT, run("simatta", json!({ "clusters": 2, "steps": 2 }), ["keyboard", "ocr"])),
        (
            "xlm-tagging",
            run("uitta", json!({ "lr": 0.01, "cut": 0.5, "cut_layer": 1, "steps": 2 }), ["spelling", "ocr"]),
        ),
        ("bert-tagging", run("bitta", json!({ "steps": 1 }), ["synonym", "ocr"])),
        (
            "bert-answering",
            run("uitta", json!({ "lr": 0.01, "k": 200, "replay": 3, "steps": 1 }), ["keyboard", "ocr"]),
        ),
        (
            IMAGE,
            run(
                "thrift",
                json!({ "budget": 0.5, "guard": 0.5, "steps": 10, "mirror": true }),
                ["fog", "clean"],
            ),
        ),
        (
            TEXT,
            run("thrift", json!({ "budget": 0.5, "steps": 10, "balance": "always" }), ["keyboard", "ocr"]),
        ),
        (IMAGE, run("tent", json!({ "guard": 0.5 }), ["fog", "clean"])),
        (IMAGE, run("calibrate", json!({ "budget": 0.5, "k": 3 }), ["fog", "clean"])),
        (IMAGE, run("thrift", json!({ "budget": 0.5, "steps": 10, "wary": false }), ["fog", "clean"])),
        ("bert-tagging", run("thrift", json!({ "budget": 0.5 }), ["keyboard", "ocr"])),
        (IMAGE, run("rotta", json!({ "memory": 6, "teacher_rate": 0.3 }), ["fog", "clean"])),
        (IMAGE, run("cmf", json!({ "noise": 1 }), ["fog", "clean"])),
        (TEXT, run("t3a", json!({ "supports": 3 }), ["keyboard", "ocr"])),
        (IMAGE, run("eatta", json!({ "margin": 1, "questions": 2 }), ["fog", "clean"])),
        (IMAGE, run("memo", json!({ "views": 2 }), ["fog", "clean"])),
    ]
}

#[test]
fn one_seed_gives_one_result() {
    for (model, mut run) in varied_runs() {
        let [first, again, other] = [1, 1, 2].map(|seed| {
            run["seed"] = json!(seed);
            let mut session = on_cpu(model, run.clone());
            (play_to_end(&mut session), weights(&session))
        });
        assert_eq!(first, again);
        assert_ne!(first, other);
    }
}

#[test]
fn a_run_resumed_after_every_command_ends_the_same() {
    for (name, mut run) in varied_runs() {
        for scenario in ["continual", "independent"] {
            run["scenario"] = json!(scenario);
            let (model, data) = model_and_data(name, &Compute::cpu());
            let [straight, resumed] = [false, true].map(|resumes| {
                let mut session = Session::new(model.clone(), data.clone(), config(run.clone())).unwrap();
                let mut events = Vec::new();
                for command in vec![Command::STEP; 6] {
                    events.extend(send(&mut session, command));
                    if resumes {
                        session = Session::resume(
                            model.clone(),
                            data.clone(),
                            &block_on(session.snapshot()).unwrap(),
                        )
                        .unwrap();
                    }
                }
                let summary = session.summary();
                (
                    session.remaining(),
                    events,
                    weights(&session),
                    summary.scores,
                    summary.source,
                    summary.answers,
                )
            });
            assert_eq!(straight.0, 0);
            assert!(straight == resumed, "{run}");
        }
    }
}

#[test]
fn a_late_answer_teaches_what_a_prompt_one_does_even_across_a_snapshot() {
    let mut prompt = with_person(IMAGE);
    let source = weights(&prompt);
    let asked = questions(predict(&mut prompt).1);
    asked.iter().for_each(|question| answer(&mut prompt, question, false));
    send(&mut prompt, Command::Update);

    let mut late = with_person(IMAGE);
    play_to_end(&mut late);
    assert_eq!(weights(&late), source, "it learned with no answers");
    let (model, data) = model_and_data(IMAGE, &Compute::cpu());
    let mut late = Session::resume(model, data, &block_on(late.snapshot()).unwrap()).unwrap();
    asked.iter().rev().for_each(|question| answer(&mut late, question, false));
    send(&mut late, Command::Update);

    assert_ne!(weights(&late), source);
    assert_eq!(weights(&late), weights(&prompt));
}

#[test]
fn a_simulated_user_takes_over_the_open_questions_and_is_counted_apart() {
    let mut session = with_person(TEXT);
    let asked = questions(predict(&mut session).1);
    answer(&mut session, &asked[0], true);
    send(&mut session, Command::Answer { query: asked[1].id, reply: Reply::No });
    send(&mut session, Command::SetUser { user: User::Simulated });
    play_to_end(&mut session);
    let summary = session.summary();
    assert_eq!(
        (summary.answers.person, summary.answers.simulated as f64),
        (1, (12.0 * summary.scores.asked).round() - 1.0)
    );
}

#[test]
fn the_independent_scenario_starts_each_domain_from_the_source() {
    let second_domain = |scenario, method| -> Vec<ItemReport> {
        let run = json!({ "method": method, "scenario": scenario, "shifts": ["fog", "contrast"], "batch": 8, "limit": 8 });
        play_to_end(&mut on_cpu(IMAGE, run)).split_off(8)
    };
    assert_eq!(second_domain("independent", "tent"), second_domain("continual", "norm"));
    assert_ne!(second_domain("continual", "tent"), second_domain("continual", "norm"));
}

#[test]
fn new_settings_keep_the_weights_and_a_new_method_drops_them() {
    let mut session = on_cpu(IMAGE, json!({ "method": "tent", "batch": 4, "limit": 4 }));
    let source = weights(&session);
    play_to_end(&mut session);
    let adapted = weights(&session);
    let set = |name: &str, lr: f64| Command::SetMethod {
        method: MethodChoice { name: name.into(), settings: [("lr".into(), json!(lr))].into() },
    };

    assert!(block_on(session.handle(set("pl", -1.0))).is_err());
    send(&mut session, set("tent", 0.5));
    assert!(weights(&session) == adapted && adapted != source);
    send(&mut session, set("pl", 0.5));
    assert_eq!(weights(&session), source);
}

#[test]
fn a_step_that_is_not_finite_never_reaches_the_weights() {
    let mut tensors = checkpoint(fixture("tiny-resnet.safetensors"));
    tensors.tensors.get_mut("linear.weight").unwrap().values.fill(f32::MAX);
    let (_, data) = model_and_data(IMAGE, &Compute::cpu());
    let model = driftwise_engine::Model::image(tensors, &Compute::cpu()).unwrap();
    for method in driftwise_engine::catalog()
        .methods
        .iter()
        .filter(|method| method.settings.iter().any(|setting| setting.name == "lr"))
    {
        let mut run = json!({ "method": method.name, "batch": 4, "limit": 8 });
        match method.name.as_str() {
            "eata" => run["settings"] = json!({ "clean_samples": 4 }),
            "rotta" => run["settings"] = json!({ "memory": 4 }),
            "uitta" => run["settings"] = json!({ "k": 10 }),
            "finetune" => run["settings"] = json!({ "budget": 1, "k": 10 }),
            "thrift" => run["settings"] = json!({ "budget": 1, "steps": 10, "wary": false }),
            _ => {}
        }
        let mut session = Session::new(model.clone(), data.clone(), config(run)).unwrap();
        let source = weights(&session);
        let events = predict(&mut session).1;
        assert_eq!(
            events.iter().filter(|event| matches!(event, Event::Warning { .. })).count(),
            1,
            "{}",
            method.name
        );
        assert!(weights(&session) == source && session.summary().cost.skipped_steps > 0, "{}", method.name);
    }
}

#[test]
fn a_snapshot_of_another_model_or_data_is_refused() {
    let snapshot = block_on(with_person(IMAGE).snapshot()).unwrap();
    let (model, data) = model_and_data(IMAGE, &Compute::cpu());
    let (other_model, _) = model_and_data("starter-resnet", &Compute::cpu());
    let refusal = |model, data| Session::resume(model, data, &snapshot).err().unwrap().to_string();
    assert!(refusal(other_model, data.clone()).contains("this model"));
    assert!(refusal(model, data.slice(1..2000).unwrap()).contains("this data"));
}

#[test]
fn a_step_of_tent_or_uitta_waits_for_the_device_at_most_twice() {
    for (model, method) in [(IMAGE, "tent"), (IMAGE, "uitta"), (TEXT, "tent"), (TEXT, "uitta")] {
        let mut session =
            on_cpu(model, json!({ "method": method, "settings": { "steps": 1 }, "batch": 8, "limit": 24 }));
        let before = driftwise_engine::read_backs();
        let summary = block_on(session.run()).unwrap();
        assert_eq!((summary.cost.backward_passes, summary.source.unwrap().samples), (3, 24));
        assert_eq!(driftwise_engine::read_backs() - before, 2 * 3, "{model}, {method}");
    }
}

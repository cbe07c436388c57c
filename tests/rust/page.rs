//! What the page relies on in the engine: its defaults, its line for no answers, and its look back at recent items.

use driftwise_engine::{Compute, Session};
use driftwise_protocol::{
    Audience, Command, Context, Event, ImageModel, ItemReport, MethodChoice, Modality, Reply, Task,
};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn thrift_on_the_page_differs_from_the_command_lines_only_in_how_often_it_asks() {
    let catalog = driftwise_engine::catalog();
    let image = |is_large, is_grey| Some(ImageModel { is_large, is_grey, classes: 10, has_batch_norm: true });
    for images in [None, image(true, false), image(false, false), image(false, true)] {
        let modality = images.map_or(Modality::Text, |_| Modality::Image);
        let [usual, page, own, class] =
            [Audience::Simulated, Audience::Page, Audience::PageWithOwnFiles, Audience::Classroom].map(
                |audience| {
                    let context =
                        Context { modality, task: Task::Classification, images, audience, batch: None };
                    let (mut settings, _) = catalog.method("thrift").unwrap().defaults(context);
                    settings.remove("budget").unwrap();
                    settings
                },
            );
        assert_eq!([&page, &own, &class], [&usual; 3]);
    }
}

fn in_fog(settings: &Value, user: &str) -> Session {
    let run = json!({ "settings": settings, "shifts": ["fog:3"], "batch": 16, "limit": 192, "user": user });
    session("starter-resnet", &Compute::cpu(), run)
}

#[test]
fn the_line_for_no_answers_is_that_of_a_run_that_gets_none() {
    // With no training it is read off the taught model's own pass, and with some it is a second model.
    for steps in [0, 3] {
        let mut taught = in_fog(&json!({ "steps": steps, "views": 1, "budget": 0.2 }), "simulated");
        taught.explain();
        let same = MethodChoice { name: "thrift".into(), settings: taught.config().settings.clone() };
        send(&mut taught, Command::SetBaselines { baselines: vec![same] });
        let taught = play_to_end(&mut taught);
        let alone =
            play_to_end(&mut in_fog(&json!({ "steps": steps, "views": 1, "budget": 0.0 }), "simulated"));

        assert!(
            taught.iter().zip(&alone).all(|(taught, alone)| taught.baselines[0] == alone.guess),
            "{steps}"
        );
        let differs = |other: fn(&ItemReport) -> usize| {
            taught.iter().any(|item| item.baselines[0].class != other(item))
        };
        assert!(differs(|item| item.guess.class) && differs(|item| item.source.unwrap().class));
    }
}

#[test]
fn looking_back_at_recent_items_changes_nothing_that_follows() {
    for method in ["thrift", "uitta"] {
        let [plain, shown] =
            [vec![Command::Update], vec![Command::Learn, Command::Map]].map(|after_answers| {
                let run = json!({ "method": method, "shifts": ["fog:3"], "batch": 16, "user": "terminal" });
                let (mut session, mut items, mut revised) =
                    (session("starter-resnet", &Compute::cpu(), run), Vec::new(), 0);
                session.explain();
                for _ in 0..6 {
                    let (batch, events) = predict(&mut session);
                    for query in questions(events) {
                        let reply = Reply::Pick(batch[query.item].label.unwrap());
                        send(&mut session, Command::Answer { query: query.id, reply });
                    }
                    for event in after_answers.iter().flat_map(|command| send(&mut session, command.clone()))
                    {
                        if let Event::Revised { revisions } = event {
                            revised +=
                                revisions.iter().filter(|revision| revision.before != revision.after).count();
                        }
                    }
                    items.extend(batch);
                }
                (probabilities(&items), session.summary().cost, revised)
            });
        assert_eq!((&plain.0, plain.1), (&shown.0, shown.1), "{method}");
        assert!(shown.2 > 16, "{method}");
    }
}

#[test]
fn the_starters_photographs_fail_the_catalogues_model_and_a_snapshot_leaves_out_unchanged_weights() {
    let folder = Work::with(&[]);
    let suited =
        folder.run("--data starter-photos --model photo-resnet --shift clean --method source --limit 100");
    let shifted = folder.run("--data starter-photos --shift clean --limit 100 --save photos.snapshot");
    assert!(suited["error"].as_f64() < Some(0.2) && shifted["source"]["error"].as_f64() > Some(0.4));
    // The weights alone would be 11 MB.
    assert!(folder.read("photos.snapshot").len() < 3_000_000);
}

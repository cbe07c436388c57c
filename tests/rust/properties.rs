//! What must hold for any input, on seeded random ones.

use driftwise_data::Label;
use driftwise_data::shift::{Shift, Supplies};
use driftwise_engine::metric::Scoreboard;
use driftwise_engine::{Compute, Session};
use driftwise_protocol::{Input, Modality, Task};
use pollster::block_on;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::support::*;

fn cases(count: u64) -> impl Iterator<Item = ChaCha8Rng> {
    (0..count).map(ChaCha8Rng::seed_from_u64)
}

#[test]
fn the_gate_keeps_to_any_budget_at_every_point() {
    let (model, data) = model_and_data("tiny-resnet", &Compute::cpu()).unwrap();
    for mut random in cases(20) {
        let (budget, batch) = (random.random::<f64>(), random.random_range(1..20));
        let settings = json!({
            "budget": budget, "steps": 1, "alpha": random.random_range(0.0..3.0),
            "warmup": random.random_range(1..30), "spend": random.random::<bool>(), "guard": random.random::<f64>(),
        });
        let run = json!({ "method": "uitta", "settings": settings, "batch": batch, "limit": 60 });
        let mut session = Session::new(model.clone(), data.clone(), config(run.clone())).unwrap();
        let mut asked = 0;
        while session.remaining() > 0 {
            asked += predict(&mut session).0.iter().filter(|item| item.asked).count();
            assert!(asked as f64 <= budget * session.position() as f64 + 1e-6, "{run}");
        }
    }
}

#[test]
fn a_noise_takes_any_text_repeats_itself_and_keeps_its_lines() {
    let pieces =
        ["good", "The", "because", " ", " ", "\n", "é", "ß", "İ", "漢", "👩‍🔧", "'", "0", "\u{301}", ".", ""];
    for mut random in cases(300) {
        let text: String =
            (0..random.random_range(0..30)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        let name = format!(
            "{}:{}",
            ["keyboard", "ocr", "spelling", "synonym"].choose(&mut random).unwrap(),
            random.random_range(1..=5)
        );
        let shift = Shift::parse(&name, Modality::Text, &Supplies::default()).unwrap().remove(0).unwrap();
        let [first, second] = [0, 1].map(|_| shift.apply(&Input::Text(text.clone()), 1, 2).unwrap());
        assert_eq!(first, second);
        assert_eq!(
            first.text().unwrap().matches('\n').count(),
            text.matches('\n').count(),
            "{name}: {text:?}"
        );
    }
}

#[test]
fn scores_match_their_definitions() {
    for mut random in cases(200) {
        // Coarse, so that there are ties.
        let mut draw = |class: usize| (random.random_range(0..5) as f32 / 4.1, class);
        let samples: Vec<(f32, usize)> =
            [0, 1, 1, 0, 0].into_iter().cycle().take(40).map(&mut draw).collect();
        let samples = &samples[..random.random_range(2..=40)];
        let mut board = Scoreboard::default();
        board.begin_domain("any");
        for (p, class) in samples {
            board.count(1, 0);
            board.record_class(&[1.0 - p, *p], Some(&Label::of(*class)));
        }
        let of = |class: usize| samples.iter().filter(move |(_, own)| *own == class).map(|(p, _)| *p);
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let wins =
            of(1).flat_map(|a| of(0).map(move |b| if a == b { 0.5 } else { f64::from(a > b) })).collect();
        let recalls =
            [0, 1].map(|class| mean(of(class).map(|p| f64::from(usize::from(p > 0.5) == class)).collect()));
        let metrics = board.scores(Modality::Text, Task::Classification).metrics;
        assert!((metrics["auc"] - mean(wins)).abs() < 1e-9, "{samples:?}");
        assert!((metrics["balanced_accuracy"] - mean(recalls.into())).abs() < 1e-9, "{samples:?}");
    }
}

#[test]
fn a_snapshot_at_any_point_ends_as_its_run_does() {
    let (model, data) = model_and_data("tiny-resnet", &Compute::cpu()).unwrap();
    for mut random in cases(20) {
        let method = ["thrift", "uitta", "tent", "staf", "roid", "sar"].choose(&mut random);
        let scenario = ["continual", "independent", "mixed"].choose(&mut random);
        let run = json!({
            "method": method, "scenario": scenario,
            "shifts": ["fog:3", "contrast:5"], "limit": 20, "batch": random.random_range(2..9), "seed": random.random::<u32>(),
        });
        let mut whole = Session::new(model.clone(), data.clone(), config(run.clone())).unwrap();
        (0..random.random_range(0..5)).for_each(|_| drop(predict(&mut whole)));
        let mut resumed =
            Session::resume(model.clone(), data.clone(), &block_on(whole.snapshot()).unwrap()).unwrap();
        assert!(
            play_to_end(&mut whole) == play_to_end(&mut resumed) && weights(&whole) == weights(&resumed),
            "{run}"
        );
    }
}

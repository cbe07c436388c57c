//! What must hold of a session for any settings.

use driftwise_data::Label;
use driftwise_engine::metric::Scoreboard;
use driftwise_engine::{Compute, Dataset, Model, Session};
use driftwise_protocol::{Modality, Task};
use pollster::block_on;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

thread_local!(static TINY: (Model, Dataset) = model_and_data("tiny-resnet", &Compute::cpu()));

fn start(run: Value) -> Session {
    TINY.with(|(model, data)| Session::new(model.clone(), data.clone(), config(run)).unwrap())
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn the_gate_keeps_to_any_budget_at_every_point(
        (budget, guard, alpha) in (0.0..1.0, 0.0..1.0, 0.0..3.0),
        (batch, warmup) in (1..20, 1..30),
        spend: bool,
    ) {
        let settings = json!({ "budget": budget, "steps": 1, "alpha": alpha, "warmup": warmup, "spend": spend, "guard": guard });
        let (mut session, mut asked) = (start(json!({ "method": "uitta", "settings": settings, "batch": batch, "limit": 60 })), 0);
        while session.remaining() > 0 {
            asked += predict(&mut session).0.iter().filter(|item| item.asked).count();
            prop_assert!(asked as f64 <= budget * session.position() as f64 + 1e-6);
        }
    }

    #[test]
    fn a_snapshot_at_any_point_ends_as_its_run_does(
        method in "thrift|uitta|tent|staf|roid|sar",
        scenario in "continual|independent|mixed",
        (batch, before) in (2..9, 0..5),
        seed: u32,
    ) {
        let shifts = ["fog:3", "contrast:5"];
        let mut whole = start(json!({ "method": method, "scenario": scenario, "shifts": shifts, "limit": 20, "batch": batch, "seed": seed }));
        (0..before).for_each(|_| drop(predict(&mut whole)));
        let (model, data) = TINY.with(Clone::clone);
        let mut resumed = Session::resume(model, data, &block_on(whole.snapshot()).unwrap()).unwrap();
        prop_assert!(play_to_end(&mut whole) == play_to_end(&mut resumed) && weights(&whole) == weights(&resumed));
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    /// The probabilities are coarse, so that there are ties.
    #[test]
    fn scores_match_their_definitions(levels in prop::collection::vec(0..5u8, 2..40)) {
        let samples: Vec<(f32, usize)> = levels.iter().map(|level| f32::from(*level) / 4.1).zip([0, 1, 1, 0, 0].into_iter().cycle()).collect();
        let mut board = Scoreboard::default();
        board.begin_domain("any");
        for (p, class) in &samples {
            board.count(1, 0);
            let predicted = driftwise_engine::Guess { class: usize::from(*p > 0.5), confidence: p.max(1.0 - p) };
            board.record_class(&[1.0 - p, *p], predicted, Some(&Label::of(*class)));
        }
        let of = |class: usize| samples.iter().filter(move |(_, own)| *own == class).map(|(p, _)| *p);
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let wins = of(1).flat_map(|a| of(0).map(move |b| if a == b { 0.5 } else { f64::from(a > b) })).collect();
        let recalls = [0, 1].map(|class| mean(of(class).map(|p| f64::from(usize::from(p > 0.5) == class)).collect()));
        let metrics = board.scores(Modality::Text, Task::Classification).metrics;
        prop_assert!((metrics["auc"] - mean(wins)).abs() < 1e-9);
        prop_assert!((metrics["balanced_accuracy"] - mean(recalls.into())).abs() < 1e-9);
    }
}

use driftwise_data::random::{Generator, Purpose, generator, normal};
use rand::RngExt;

use super::*;
use crate::feedback::Budget;

/// Answers one audit about class 0 or 1, of which each model is right with its chance.
fn judge(
    guard: &mut Guard,
    class: usize,
    chances: [f64; 2],
    balanced: bool,
    random: &mut Generator,
) -> Option<AlertKind> {
    let [adapted, frozen] = chances.map(|chance| if random.random_bool(chance) { class } else { 1 - class });
    guard.judge(Audit { adapted, frozen }, (Some(class), None), balanced, 0).map(|alert| alert.kind)
}

#[test]
fn wilsons_interval_matches_the_published_one() {
    // R: prop.test(8, 10, conf.level = 0.9, correct = FALSE)
    let interval = wilson(8, 10).unwrap();
    assert!((interval.low - 0.5408).abs() < 1e-4 && (interval.high - 0.9314).abs() < 1e-4, "{interval:?}");
    assert_eq!(wilson(0, 0), None);
}

#[test]
fn the_intervals_cover_the_true_accuracies_nine_times_in_ten() {
    const RUNS: u64 = 1000;
    // The length, the share checked, and the adapted model's accuracy in each quarter of the stream.
    for (length, rate, quarters) in
        [(600, 0.05, [0.7; 4]), (2000, 0.05, [0.6, 0.85, 0.7, 0.8]), (4000, 0.1, [0.9, 0.95, 0.9, 0.97])]
    {
        let (mut covered, mut bias) = ([0.0; 2], 0.0);
        for seed in 0..RUNS {
            let (mut guard, mut random) = (Guard::default(), generator(seed, Purpose::Draw, 0));
            let mut truths = [0.0; 2];
            for place in 0..length {
                let chance = quarters[4 * place / length];
                let [adapted, frozen] =
                    [chance, chance - 0.3].map(|chance| usize::from(random.random_bool(chance)));
                truths = [truths[0] + adapted as f64, truths[1] + frozen as f64];
                if (Budget { share: rate, guard: 1.0 }).is_audited(place, seed) {
                    guard.judge(Audit { adapted, frozen }, (Some(1), None), false, place);
                }
            }
            let Accuracies { adapted, frozen, .. } = guard.accuracies().unwrap();
            for (model, interval) in [adapted, frozen].into_iter().enumerate() {
                let is_covered = (interval.low..=interval.high).contains(&(truths[model] / length as f64));
                covered[model] += f64::from(is_covered) / RUNS as f64;
            }
            bias += (adapted.estimate - truths[0] / length as f64) / RUNS as f64;
        }
        println!("{length} decisions, {rate} checked: covered {covered:.3?}, bias {bias:.4}");
        assert!(covered.iter().all(|share| (0.87..0.95).contains(share)) && bias.abs() < 0.01);
    }
}

#[test]
fn it_falls_back_soon_after_a_collapse_and_returns_after_a_recovery() {
    let mut waits = [0; 2];
    for seed in 0..100 {
        let (mut guard, mut random) = (Guard::default(), generator(seed, Purpose::Draw, 0));
        let mut play = |chances| judge(&mut guard, 0, chances, false, &mut random);
        assert!((0..300).all(|_| play([0.9, 0.5]).is_none()));
        for (wait, (chances, kind)) in
            waits.iter_mut().zip([([0.1, 0.6], AlertKind::FellBack), ([0.95, 0.45], AlertKind::Resumed)])
        {
            let (audits, alert) = (1..200).find_map(|audits| Some((audits, play(chances)?))).unwrap();
            assert_eq!(alert, kind);
            *wait += audits;
        }
    }
    println!("mean checks to fall back and to resume: {:?}", waits.map(|wait| wait / 100));
    assert!(waits.iter().all(|wait| (700..2000).contains(wait)));
}

#[test]
fn a_model_that_balances_the_classes_is_judged_by_balanced_accuracy() {
    let falls_back = |balanced| {
        let (mut guard, mut random) = (Guard::default(), generator(0, Purpose::Draw, 0));
        (0..1000).any(|context| {
            let (class, chances) = if context % 15 == 7 { (1, [0.8, 0.3]) } else { (0, [0.8, 0.99]) };
            judge(&mut guard, class, chances, balanced, &mut random).is_some()
        })
    };
    assert_eq!([falls_back(false), falls_back(true)], [true, false]);
}

#[test]
fn an_audit_offers_the_other_models_guess() {
    let falling = vec![0.3, 0.2, 0.15, 0.13, 0.12, 0.06, 0.04];
    let rising = [falling.iter().rev().copied().collect()];
    let own = Ask { row: 0, reason: Reason::Unsure, candidates: Vec::new(), guess: None };
    let mut prediction =
        Prediction { probabilities: vec![falling], asks: vec![own], ..Prediction::default() };
    Guard::default().review(&mut prediction, &rising, &[0], (1, Threshold::default()));
    let [ask] = &prediction.asks[..] else { panic!("one row got two questions") };
    assert_eq!((ask.reason, &ask.candidates[..]), (Reason::Audit, &[1, 2, 3, 4, 6][..]));
}

#[test]
fn a_change_of_the_features_raises_one_alert_and_noise_raises_none() {
    let (mut guard, mut random) = (Guard::default(), generator(0, Purpose::Draw, 0));
    let positions: Vec<usize> = (1..=4000)
        .filter_map(|position| {
            let centre = if position > 2020 { 0.6 } else { 0.0 };
            let shared = normal(&mut random);
            let row = (0..16).map(|_| centre + 0.5 * shared + normal(&mut random)).collect();
            Some(guard.watch(&[row], 1, position)?.position)
        })
        .collect();
    assert_eq!(positions, [2100]);
}

use driftwise_protocol::{Order, Scenario};

use super::*;
use crate::shift::CorruptionAssets;

/// Returns a stream of ten texts under three shifts, with four samples each.
fn stream(change: impl FnOnce(&mut Config)) -> Stream {
    let sample =
        |row: usize| Sample { input: Input::Text(format!("comment {row}")), label: Some(Label::of(row % 2)) };
    let data = Dataset::new((0..10).map(sample).collect(), vec!["a".into(), "b".into()]).unwrap();
    let mut config = Config::default();
    config.shifts = ["keyboard:3", "ocr:3", "clean"].map(String::from).into();
    config.limit = Some(4);
    change(&mut config);
    Stream::new(data, &config).unwrap()
}

fn play(stream: &mut Stream, batch: usize) -> Vec<(String, usize, Input)> {
    let batches = std::iter::from_fn(|| stream.next(batch).unwrap());
    let items = |Drawn { domain, items, .. }| {
        items.into_iter().map(move |item| (domain.clone(), item.row, item.input))
    };
    batches.flat_map(items).collect()
}

fn rows(played: &[(String, usize, Input)]) -> Vec<usize> {
    played.iter().map(|(_, row, _)| *row).collect()
}

fn count_clean(played: &[(String, usize, Input)]) -> usize {
    played.iter().filter(|(_, row, input)| *input == Input::Text(format!("comment {row}"))).count()
}

#[test]
fn domains_draw_other_rows_while_the_data_lasts() {
    let mut stream = stream(|_| {});
    assert_eq!(stream.shifts(), ["keyboard:3", "ocr:3", "clean"]);
    assert_eq!(stream.remaining(), 12);
    let rows = rows(&play(&mut stream, 3));
    assert_eq!(rows[..8].iter().collect::<BTreeSet<_>>().len(), 8);
    assert_eq!(stream.repeated_share(), 2.0 / 12.0);
}

#[test]
fn the_seed_decides_the_stream_and_the_batch_size_does_not() {
    assert_eq!(play(&mut stream(|_| {}), 1), play(&mut stream(|_| {}), 3));
    assert_ne!(play(&mut stream(|_| {}), 3), play(&mut stream(|config| config.seed = 1), 3));
}

#[test]
fn preparing_a_batch_changes_nothing_even_if_another_size_or_shift_follows() {
    let played = |prepared: Option<usize>| {
        let (mut stream, mut inputs) = (stream(|_| {}), Vec::new());
        for step in 0..5 {
            prepared.into_iter().for_each(|batch| stream.prepare(batch));
            if step == 3 {
                stream.set_shifts(&["ocr:5".into()]).unwrap();
            }
            inputs.extend(
                stream.next(3).unwrap().unwrap().items.into_iter().map(|item| (item.row, item.input)),
            );
        }
        inputs
    };
    assert_eq!([played(Some(3)), played(Some(2))], [played(None), played(None)]);
}

#[test]
fn file_order_and_class_order_hold() {
    let rows = |order| rows(&play(&mut stream(|config| config.order = order), 4));
    assert_eq!(rows(Order::File), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1]);
    assert!(rows(Order::ByClass).chunks(4).all(|domain| domain.is_sorted_by_key(|row| row % 2)));
}

#[test]
fn every_mixed_round_plays_the_same_stream() {
    let played = play(&mut stream(|config| (config.scenario, config.rounds) = (Scenario::Mixed, 2)), 4);
    let inputs: Vec<&Input> = played.iter().map(|(_, _, input)| input).collect();
    assert_eq!((&inputs[..10], played[10].0.as_str()), (&inputs[10..], "mixed (round 2)"));
    assert!((1..20).contains(&count_clean(&played)), "the domains are not mixed");
}

fn domains(change: impl FnOnce(&mut Config)) -> Vec<String> {
    play(&mut stream(change), 4).into_iter().step_by(4).map(|(domain, ..)| domain).collect()
}

#[test]
fn a_gradual_stream_rises_to_each_shifts_severity_and_eases_off() {
    let played = domains(|config| {
        (config.scenario, config.shifts) = (Scenario::Gradual, vec!["ocr:3".into(), "clean".into()])
    });
    assert_eq!(played, ["ocr:1", "ocr:2", "ocr:3", "ocr:2 (easing)", "ocr:1 (easing)", "clean"]);
}

#[test]
fn shuffled_domains_come_in_every_order_and_each_once() {
    let orders: BTreeSet<_> =
        (0..60).map(|seed| domains(|config| (config.shuffle_domains, config.seed) = (true, seed))).collect();
    assert_eq!(orders.len(), 6);
    assert!(orders.iter().all(|order| order.iter().collect::<BTreeSet<_>>().len() == 3));
}

#[test]
fn a_mixed_stream_takes_the_limit_from_each_domain() {
    let mut stream = stream(|config| {
        (config.scenario, config.limit) = (Scenario::Mixed, Some(7));
        config.shifts = vec!["keyboard".into(), "keyboard:4".into(), "clean".into()];
    });
    let played = play(&mut stream, 4);
    assert_eq!((played.len(), count_clean(&played)), (21, 7));
}

fn translating(round_trips: RoundTrips, scenario: Scenario) -> Result<Stream> {
    let mut config = Config::default();
    (config.shifts, config.limit, config.scenario) =
        (vec!["clean".into(), "back_translation".into()], Some(4), scenario);
    let assets = CorruptionAssets { round_trips, ..Default::default() };
    Stream::new(stream(|_| {}).data().clone().with_corruption_assets(assets), &config)
}

#[test]
fn a_host_is_told_just_the_sentences_that_it_must_translate() {
    for scenario in [Scenario::Continual, Scenario::Mixed] {
        let round_trips = RoundTrips::default();
        let mut stream = translating(round_trips.clone(), scenario).unwrap();
        let wanted = stream.sentences_to_translate().unwrap();
        assert_eq!(wanted.len(), 4);
        round_trips.extend(wanted.into_iter().map(|sentence| (sentence, "back".into())));
        assert_eq!(play(&mut stream, 3).iter().filter(|(.., input)| input.text() == Some("back")).count(), 4);
    }
}

#[test]
fn a_host_that_cannot_translate_meets_only_the_texts_that_it_has_round_trips_of() {
    let known = RoundTrips::only([3, 8].map(|row| (format!("comment {row}"), "back".into())).into());
    let played = play(&mut translating(known, Scenario::Continual).unwrap(), 3);
    assert_eq!(BTreeSet::from_iter(rows(&played[4..])), [3, 8].into());
    assert!(translating(RoundTrips::only(Default::default()), Scenario::Continual).is_err());
}

use std::collections::BTreeSet;

use driftwise_protocol::{Input, Modality};

use crate::shift::{CorruptionAssets, Misspellings, RoundTrips, Shift};

fn noisy(spec: &str, text: &str, assets: &CorruptionAssets, position: usize) -> String {
    let shift = Shift::parse(spec, Modality::Text, assets).unwrap().remove(0).unwrap();
    shift.apply(&Input::Text(text.into()), 7, position).unwrap().text().unwrap().to_owned()
}

fn outcomes(spec: &str, text: &str, assets: &CorruptionAssets) -> Vec<String> {
    (0..200)
        .map(|position| noisy(spec, text, assets, position))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// Returns assets whose back-translation of each sentence is its upper case.
fn upper_casing(text: &str) -> CorruptionAssets {
    let assets = CorruptionAssets::default();
    assets.round_trips.extend(RoundTrips::sentences(text).map(|own| (own.to_owned(), own.to_uppercase())));
    assets
}

#[test]
fn misspellings_come_from_the_list_in_both_directions_and_with_case() {
    let assets = CorruptionAssets {
        misspellings: Misspellings::new("their thier there\r\ndon dun\n"),
        ..Default::default()
    };
    assert_eq!(outcomes("spelling:5", "their,  Their", &assets), ["there,  Their", "thier,  Their"]);
    assert_eq!(outcomes("spelling:5", "thier don't", &assets), ["their don't"]);
}

#[test]
fn word_noises_change_the_stated_share_of_tokens() {
    for (name, word) in [("spelling", "because"), ("synonym", "car")] {
        let kept = [1, 2, 3, 4, 5].map(|level| {
            let text =
                noisy(&format!("{name}:{level}"), &[word; 40].join("\t"), &CorruptionAssets::default(), 0);
            text.split('\t').filter(|found| *found == word).count()
        });
        assert_eq!(kept, [35, 30, 20, 10, 0], "{name}");
    }
}

#[test]
fn synonyms_keep_the_part_of_speech_and_the_case_and_leave_grammar_alone() {
    let of = |text| outcomes("synonym:5", text, &CorruptionAssets::default());
    let has = |text, wanted: &str| of(text).iter().any(|found| found == wanted);
    assert!(has("the help", "the assistance") && !has("the help", "the facilitate"));
    assert!(has("we help", "we facilitate") && !has("we help", "we assistance"));
    assert!(has("Cars", "Automobile") && has("CAR", "AUTOMOBILE") && has("children", "kid"));
    assert_eq!(of("It is in a, I don't"), ["It is in a, I don't"]);
}

#[test]
fn back_translation_replaces_a_share_of_the_sentences_and_keeps_what_is_between() {
    let text = "Mr. Fox left the U.S. today!  Why?\n\nsee https://a.b/c 👍\nОн ушёл. no stop";
    assert_eq!(
        noisy("back_translation:5", text, &upper_casing(text), 0),
        "MR. FOX LEFT THE U.S. TODAY!  WHY?\n\nSEE https://a.b/c 👍\nОн ушёл. NO STOP"
    );
    let text = "one. two. three.";
    assert_eq!(
        outcomes("back_translation:2", text, &upper_casing(text)),
        ["ONE. two. three.", "one. TWO. three.", "one. two. THREE."]
    );
}

#[test]
fn every_noise_takes_any_unicode_and_repeats_under_its_seed() {
    let awkward = [
        "",
        " \r\n",
        "👩‍👩‍👧",
        "İ ǅ ß ﬁ",
        "e\u{301}\u{202e}",
        "مرحبا بالعالم",
        "'",
        "they’re",
        "\0",
        "\nthe good car. ",
    ];
    let long = awkward.concat().repeat(1500);
    for name in crate::shift::names_for("all", Modality::Text) {
        for text in awkward.into_iter().chain([long.as_str()]) {
            let run = || noisy(name, text, &upper_casing(text), 3);
            assert!(run() == run(), "{name}");
            assert_eq!(run().matches(['👧', 'م']).count(), text.matches(['👧', 'م']).count(), "{name}");
        }
        assert!(noisy(name, &long, &upper_casing(&long), 3) != long, "{name}");
    }
}

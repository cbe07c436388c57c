use std::collections::BTreeSet;

use driftwise_protocol::{Input, Modality};

use crate::shift::{CorruptionAssets, Misspellings, RoundTrips, Shift};

fn noisy(spec: &str, text: &str, assets: &CorruptionAssets, position: usize) -> String {
    let shift = Shift::parse(spec, Modality::Text, assets).unwrap().remove(0).unwrap();
    shift.apply(&Input::Text(text.into()), 7, position).unwrap().text().unwrap().to_owned()
}

fn outcomes(spec: &str, text: &str, assets: &CorruptionAssets) -> Vec<String> {
    let distinct: BTreeSet<_> = (0..200).map(|position| noisy(spec, text, assets, position)).collect();
    distinct.into_iter().collect()
}

/// Returns assets whose back-translation of each sentence is its upper case.
fn upper_casing(text: &str) -> CorruptionAssets {
    let assets = CorruptionAssets::default();
    assets.round_trips.extend(RoundTrips::sentences(text).map(|own| (own.to_owned(), own.to_uppercase())));
    assets
}

fn misspelling(list: &str) -> CorruptionAssets {
    CorruptionAssets { misspellings: Misspellings::new(list), ..Default::default() }
}

#[test]
fn spelling_leaves_punctuation_though_the_list_has_it() {
    assert_eq!(outcomes("spelling:5", "Why? How?", &misspelling("No. ?\nWhy Wy\n")), ["Wy? How?"]);
}

#[test]
fn misspellings_come_from_the_list_in_both_directions_and_with_case() {
    let assets = misspelling("their thier there\r\ndon dun\n");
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

#[test]
fn keyboard_noise_changes_the_stated_share_of_long_words() {
    let changed = |spec, original: &str| {
        let noisy = noisy(spec, original, &Default::default(), 0);
        noisy.chars().zip(original.chars()).filter(|(a, b)| a != b).count()
    };
    let words = ["seventy"; 40].join(" ");
    // It changes 3 of 7 characters in 5 words (the cap), 10 (the cap) and 20; then 4 of 7 in all 40.
    assert_eq!(
        ["keyboard:1", "keyboard:2", "keyboard:3", "keyboard:5"].map(|spec| changed(spec, &words)),
        [15, 30, 60, 160]
    );
    assert_eq!(changed("keyboard:5", "it is a cat, not an ox"), 0);
}

#[test]
fn replacements_are_neighbouring_keys_or_lookalikes() {
    let seen = |spec, word| BTreeSet::from_iter(outcomes(spec, word, &Default::default()).concat().bytes());
    assert_eq!(seen("keyboard:5", "qqqq"), b"q1!2@wWaAsS".iter().copied().collect());
    assert_eq!(seen("ocr:5", "oo"), b"0u".iter().copied().collect());
}

#[test]
fn text_noise_keeps_spacing_and_other_scripts() {
    for spec in ["keyboard:5", "ocr:5"] {
        for original in ["", "  \n", "Привет,\tмиру 你好世界 👩‍👩‍👧"] {
            let expected = original.replace(',', "");
            assert_eq!(noisy(spec, original, &Default::default(), 0).replace(',', ""), expected);
        }
    }
}

use std::io::Cursor;

use proptest::prelude::*;

use super::*;
use crate::properties::seeded;
use crate::{
    Arrival, Dataset, IN_MEMORY, Label, OnBad, OrderCheck, ReadOptions, Result, Table, TableReader, names,
};

const SENTIMENT: [&str; 2] = ["NEGATIVE", "POSITIVE"];

/// Opens a table. `rows` has the cells after each row's text, with spaces between rows.
fn reader(header: &str, rows: &str, map: Option<&str>) -> Result<TableReader> {
    let rows: String = rows.split(' ').map(|cells| format!("a text,{cells}\n")).collect();
    let options = ReadOptions { label_map: map, on_bad: OnBad::Skip, ..ReadOptions::default() };
    TableReader::open(Cursor::new(format!("text,{header}\n{rows}")), options)
}

fn data(header: &str, rows: &str, classes: &[&str], map: Option<&str>) -> Result<Dataset> {
    Table::read(reader(header, rows, map)?, IN_MEMORY)?.into_dataset(&names(classes), None)
}

/// Returns each row's class or `-`, and checks that a file and a pipe agree.
fn read(header: &str, rows: &str, classes: &[&str], map: Option<&str>) -> Result<String, String> {
    let digit = |label: Option<Label>| {
        label.and_then(|label| label.class()).map_or("-".into(), |class| class.to_string())
    };
    let whole = data(header, rows, classes, map).map(|data| data.labels().map(digit).collect::<String>());
    let piped = reader(header, rows, map).and_then(|reader| {
        let (mut feed, mut found) = (reader.into_feed(&names(classes))?, String::new());
        while let Some(arrival) = feed.read()? {
            if let Arrival::Sample(sample, _) = arrival {
                found += &digit(sample.label);
            }
        }
        Ok(found)
    });
    assert_eq!(whole.as_ref().ok(), piped.as_ref().ok(), "{rows}");
    whole.map_err(|error| error.to_string())
}

#[test]
fn labels_mean_what_their_owner_meant() {
    for (header, rows, map, expected) in [
        ("label", "-1 -1", None, "--"),
        ("label", "1 NA 0 -1 #N/A NaN", None, "1-0---"),
        ("label", "2 1 2 1", None, "1010"),
        ("label", "1 -1 +1 -1.0", None, "1010"),
        ("label", "pos neg LABEL_1 TRUE", None, "1011"),
        ("label,label_text", "0,positive 1,negative", None, "10"),
        ("label,sentiment", "0,positive 1,negative", None, "10"),
        ("label,label_name", "0,ham 1,spam", None, "01"),
        ("label", "0 1 0", Some("0=positive,1=negative"), "101"),
        ("label", "0 2 4 2", Some("0=0,2=none,4=POSITIVE"), "0-1-"),
        ("label", "good Bad", Some("Good=1,bad=0"), "10"),
        ("label", "1 1 -1", Some("-1=none"), "11-"),
    ] {
        assert_eq!(read(header, rows, &SENTIMENT, map).as_deref(), Ok(expected), "{header}: {rows}");
    }
    assert_eq!(read("toxic", "1 0 true", &["toxic", "clean"], None).unwrap(), "010");
    assert_eq!(read("label", "1 5 3", &["1", "2", "3", "4", "5"], None).unwrap(), "042");
    assert_eq!(read("label", "0 1 4", &["1", "2", "3", "4", "5"], None).unwrap(), "014");
}

#[test]
fn no_class_is_dropped_or_merged_even_where_bad_rows_are_skipped() {
    for (header, rows, classes, map, expected) in [
        ("label", "0 1 2 2 1", &SENTIMENT[..], None, "--label-map '0=CLASS,1=CLASS,2=CLASS'"),
        ("label", "positive neutral neutral", &SENTIMENT, None, "--label-map 'neutral=CLASS'"),
        ("label", "2 2", &SENTIMENT, None, "--label-map"),
        ("label", "2 1 1", &SENTIMENT, Some("2=positive"), "that is the class of `2`"),
        ("label,label_text", "2,positive 1,neutral 1,neutral", &SENTIMENT, None, "1 neutral"),
        (
            "label,label_text",
            "0,positive 0,negative",
            &SENTIMENT,
            None,
            "line 3, column `label`: the label `0` is named",
        ),
        ("label", "-1 1 0", &["bad", "so so", "good"], None, "--label-map=-1=bad,0=so_so,1=good for the one"),
        ("label", "0 1", &SENTIMENT, Some("0=god"), "--label-map: `god` is not a class"),
        ("label", "0 1", &SENTIMENT, Some("0"), "write it as"),
    ] {
        let message = read(header, rows, classes, map).unwrap_err();
        assert!(message.contains(expected), "{rows}: {message}");
    }
}

#[test]
fn a_reading_that_is_not_the_plain_one_is_noted() {
    let notes = |header, rows| data(header, rows, &SENTIMENT, None).unwrap().notes().concat();
    assert_eq!(notes("label", "0 1 "), "");
    assert!(notes("label", "1 2").contains("1 was read as the first class"));
    assert!(notes("label", "1 -1").contains("-1 and 1 were read as NEGATIVE and POSITIVE"));
    assert!(notes("label", "0 -1 NA -1").contains("labelled -1 or NA count as unlabelled: 3"));
    assert!(notes("label,label_text", "0,pos 1,neg").contains("0 is POSITIVE, 1 is NEGATIVE"));
}

#[test]
fn a_model_is_trained_on_the_classes_of_its_data() {
    for (header, rows, expected) in [
        ("label", "spam ham Spam NA", "ham|Spam"),
        ("label", "10 2 -1", "2|10"),
        ("label", "1 -1", "-1|1"),
        ("label,label_text", "1,bug 0,sales", "sales|bug"),
        ("toxicity", "0.7 0.2", "not toxic|toxic"),
        ("label", "toxic non-toxic", "not toxic|toxic"),
    ] {
        let classes = Table::read(reader(header, rows, None).unwrap(), IN_MEMORY).unwrap().classes().unwrap();
        assert_eq!(classes.join("|"), expected);
        assert!(
            data(header, rows, &expected.split('|').collect::<Vec<_>>(), None).unwrap().skipped().is_empty()
        );
    }
}

/// Checks the order against a model that gives `predict(class, nth)` for the nth sample of each class.
fn verdict(data: &Dataset, predict: impl Fn(usize, usize) -> usize) -> Result<(), String> {
    let (mut check, count) = (OrderCheck::default(), data.classes().len());
    for (place, row) in data.rows_by_class(100, 96).into_iter().enumerate() {
        let label = data.sample(row).unwrap().label.unwrap();
        let predicted = predict(label.classes()[0], place / count);
        check.record(&label, &[(0..count).map(|class| f32::from(class == predicted)).collect()]);
    }
    check.verdict(data).map_err(|error| error.to_string())
}

fn rows_of(classes: usize, each: usize) -> String {
    (0..classes * each).map(|row| (row % classes).to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn inverted_labels_are_refused_with_both_readings_unless_the_user_has_spoken() {
    let of = |map| data("label", &rows_of(2, 6), &SENTIMENT, map).unwrap();
    let message = verdict(&of(None), |class, _| 1 - class).unwrap_err();
    assert!(
        message.contains("--label-map=0=POSITIVE,1=NEGATIVE") && message.contains("--label-map as-is"),
        "{message}"
    );
    for map in ["as-is", "0=0,1=1"] {
        assert_eq!(verdict(&of(Some(map)), |class, _| 1 - class), Ok(()));
    }
}

#[test]
fn a_model_that_is_only_bad_is_no_sign_of_another_order() {
    let imbalanced = data("label", &format!("{}1 1 1 1", "0 ".repeat(90)), &SENTIMENT, None).unwrap();
    assert_eq!(verdict(&imbalanced, |_, _| 1), Ok(()));
    let even = data("label", &rows_of(2, 48), &SENTIMENT, None).unwrap();
    assert_eq!(verdict(&even, |class, nth| if nth % 5 < 3 { 1 - class } else { class }), Ok(()));
    assert_eq!(verdict(&data("label", "0 1 0 1", &SENTIMENT, None).unwrap(), |class, _| 1 - class), Ok(()));
}

#[test]
fn a_weak_model_shows_another_order_of_many_classes_and_only_its_sure_ones_are_advised() {
    let six = data("label", &rows_of(6, 16), &["a", "b", "c", "d", "e", "f"], None).unwrap();
    let right = |class| if class < 2 { 14 } else { 6 };
    let weak = |class, nth| (class + if nth < right(class) { 1 } else { 2 + nth % 4 }) % 6;
    let message = verdict(&six, weak).unwrap_err();
    assert!(message.contains("=0=b,1=c,2=CLASS,3=CLASS,4=CLASS,5=CLASS with each"), "{message}");
    // Heavy noise drives a model to a few classes, which is not a reordering.
    assert_eq!(verdict(&six, |class, _| 1 - class % 2), Ok(()));
}

#[test]
fn images_that_name_their_classes_are_matched_by_name() {
    let idx = |axes: &[u8], body: &[u8]| {
        let sizes = axes.iter().flat_map(|size| [0, 0, 0, *size]);
        [&[0, 0, 8, axes.len() as u8][..], &sizes.collect::<Vec<_>>(), body].concat()
    };
    let own =
        Dataset::from_idx(&idx(&[2, 1, 1], &[0, 0]), &idx(&[2], &[0, 1]), names(&["cat", "dog"])).unwrap();
    let data = own.relabelled(&names(&["Dog", "Cat"]), &LabelMap::default()).unwrap();
    assert_eq!(data.labels().flatten().collect::<Vec<_>>(), [Label::of(1), Label::of(0)]);
}

fn order(counts: std::ops::Range<usize>) -> impl Strategy<Value = Vec<usize>> {
    counts.prop_flat_map(|count| Just((0..count).collect::<Vec<_>>()).prop_shuffle())
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_order_of_classes_is_undone_by_names_or_by_a_map(order in order(2..9), first in 0..3usize) {
        let classes: Vec<String> = (0..order.len()).map(|class| format!("class{class}")).collect();
        let classes: Vec<&str> = classes.iter().map(String::as_str).collect();
        let written = |gap: &str, between: &str| {
            order.iter().zip(first..).map(|(class, label)| format!("{label}{gap}{}", classes[*class])).collect::<Vec<_>>().join(between)
        };
        let expected: String = order.iter().map(usize::to_string).collect();
        prop_assert_eq!(&read("label,label_text", &written(",", " "), &classes, None).unwrap(), &expected);
        prop_assert_eq!(&read("label,other", &written(",", " "), &classes, Some(&written("=", ","))).unwrap(), &expected);
    }

    #[test]
    fn different_numbers_never_share_a_class_and_none_that_recurs_is_lost(
        labels in prop::collection::btree_set(-2..6i32, 1..5),
        count in 2..5usize,
    ) {
        let rows: Vec<String> = labels.iter().flat_map(|label| [label.to_string(), label.to_string()]).collect();
        if let Ok(data) = data("label", &rows.join(" "), &["a", "b", "c", "d"][..count], None) {
            prop_assert_eq!(data.count(), rows.len());
            let classes: Vec<_> = data.labels().step_by(2).map(|label| label.and_then(|label| label.class())).collect();
            prop_assert!(classes.iter().flatten().is_sorted_by(|a, b| a < b));
            prop_assert!(labels.iter().zip(classes).all(|(label, class)| class.is_some() || *label == -1));
        }
    }

    #[test]
    fn the_advice_on_a_wrong_order_makes_every_label_right(order in order(2..14)) {
        prop_assume!(order.iter().enumerate().filter(|(class, other)| class == *other).count() * 2 <= order.len());
        let (classes, rows) = (numbered_classes(order.len()), rows_of(order.len(), 8));
        let classes: Vec<&str> = classes.iter().map(String::as_str).collect();
        let message = verdict(&data("label", &rows, &classes, None).unwrap(), |class, _| order[class]).unwrap_err();
        let map = message.split("--label-map=").nth(1).unwrap().split(". ").next();
        let mapped = data("label", &rows, &classes, map).unwrap();
        prop_assert!(mapped.labels().flatten().zip(&order).all(|(label, class)| label == Label::of(*class)));
    }
}

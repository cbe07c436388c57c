//! The tagging schemes for named entities: IOB1, IOB2, IOBES and BILOU.

use std::ops::RangeInclusive;

use crate::ClassNames;

/// Splits a tag into its prefix and entity type, as `B` and `PER`. Returns `None` if it marks no entity.
pub fn split_tag(tag: &str) -> Option<(&str, &str)> {
    tag.split_once('-')
        .filter(|(mark, kind)| ["B", "I", "E", "S", "L", "U"].contains(mark) && !kind.is_empty())
}

/// Returns each entity's type and words, in any scheme. As in seqeval, a tag that continues none starts one.
pub fn entities<'a>(tags: impl IntoIterator<Item = &'a str>) -> Vec<(&'a str, RangeInclusive<usize>)> {
    let (mut found, mut is_open) = (Vec::<(&str, RangeInclusive<usize>)>::new(), false);
    for (place, tag) in tags.into_iter().enumerate() {
        let (mark, kind) = split_tag(tag).unwrap_or_default();
        match found.last_mut() {
            Some((own, words)) if is_open && *own == kind && ["I", "E", "L"].contains(&mark) => {
                *words = *words.start()..=place;
            }
            _ if !mark.is_empty() => found.push((kind, place..=place)),
            _ => {}
        }
        is_open = ["B", "I"].contains(&mark);
    }
    found
}

/// Converts tags to the model's scheme. An IOB2 file keeps the few entities that start at an `I-`, as
/// WikiANN's do, since those are its own labels and not another scheme.
pub(crate) fn in_scheme_of(classes: &ClassNames, sentences: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let written: Vec<_> = sentences.iter().map(|tags| respelled(classes, tags)).collect();
    let changes = || sentences.iter().flatten().zip(written.iter().flatten()).filter(|(old, new)| old != new);
    let count: usize = sentences.iter().map(|tags| entities(tags.iter().map(String::as_str)).len()).sum();
    let are_stray_starts = changes().all(|(old, new)| old.starts_with("I-") && new.starts_with("B-"));
    if are_stray_starts && 4 * changes().count() < count { sentences } else { written }
}

/// Converts one sentence to the model's scheme. A type that the model lacks is written in IOB2.
fn respelled(classes: &ClassNames, tags: &[String]) -> Vec<String> {
    let mut written = tags.to_vec();
    for (kind, words) in entities(tags.iter().map(String::as_str)) {
        for place in words.clone() {
            let (marks, usual): (&[&str], _) = match (place == *words.start(), place == *words.end()) {
                (true, true) => (&["S", "U", "B", "I"], "B"),
                (true, false) => (&["B", "I"], "B"),
                (false, true) => (&["E", "L"], "I"),
                (false, false) => (&[], "I"),
            };
            let mark = marks.iter().find(|mark| !classes.lookup(&format!("{mark}-{kind}")).is_empty());
            written[place] = format!("{}-{kind}", mark.unwrap_or(&usual));
        }
    }
    written
}

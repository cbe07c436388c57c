//! Whether the rows that someone chose to label stand for the others.

use anyhow::Result;
use driftwise_engine::{Examined, Labelled};

use super::sheets::Row;
use crate::failure::refuse;

/// With so many labels that nearly all contradict the model, they were hardly given at random.
const FEWEST_ERRORS: usize = 3;
const FEWEST_ERRORS_IN_ALL: usize = 10;
/// By how many standard errors the labelled rows must differ from the blank ones. Chance does that once in 1,000.
const UNLIKE: f64 = 3.3;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Blank {
    /// Nobody has looked at it
    Skip,
    /// Its prediction is right
    Agrees,
}

/// Returns a sheet's labels, and a note if they can't measure the gain.
pub(super) fn labels(
    mut rows: Vec<(Row, Examined)>,
    blank: Option<Blank>,
    is_vouched_for: bool,
) -> Result<(Vec<Labelled>, Option<String>)> {
    let shown = |(row, examined): &(Row, Examined)| row.shown.unwrap_or(examined.guess.class);
    if blank == Some(Blank::Agrees) {
        rows.iter_mut().for_each(|pair| pair.0.class = pair.0.class.or(Some(shown(pair))));
    }
    let count = rows.iter().filter(|(row, _)| row.class.is_some()).count();
    let agreeing = rows.iter().filter(|pair| pair.0.class == Some(shown(pair))).count();
    let has_blanks = count < rows.len();
    // A model that is taught only its errors unlearns all that it had right.
    if has_blanks && blank.is_none() && count >= FEWEST_ERRORS && 10 * agreeing <= count {
        refuse!(
            "{} of its {count} labels differ from the prediction. If you left a row blank where the prediction is right, \
             give --blank agrees. If you have not looked at the blank rows, give --blank skip",
            count - agreeing
        );
    }
    if blank.is_none() && !is_vouched_for && count >= FEWEST_ERRORS_IN_ALL && is_only_errors(&rows, shown) {
        refuse!(
            "{} of its {count} labels differ from the prediction. If they are errors that someone collected, add rows \
             that the model had right, such as `driftwise ask` picks. If they are numbered otherwise than the classes, \
             give --label-map. If they are a fair sample, give --label-map as-is",
            count - agreeing
        );
    }

    let is_sheet = rows.iter().any(|(row, _)| row.id.is_some());
    let is_fair = !has_blanks || !are_unlike(&rows);
    let note = match (is_sheet, is_fair) {
        (false, _) => {
            Some("`ask` did not write it, so the estimate holds only if its labels are a random sample.")
        }
        (true, false) => Some(
            "its labelled rows are unlike its blank ones, as when a sorted sheet is filled from the top. They were \
             learned from, but can't measure the gain until the rest have labels too.",
        ),
        (true, true) => None,
    };
    let label = |(row, mut input): (Row, Examined)| {
        input.key = row.id.map_or(input.key, |id| id.key);
        Some(Labelled {
            input,
            class: row.class?,
            is_random: is_fair && row.id.map_or(!is_sheet, |id| id.is_random),
        })
    };
    Ok((rows.into_iter().filter_map(label).collect(), note.map(Into::into)))
}

/// Says whether the mean recall is far below what guessing among the labels' classes would give.
fn is_only_errors(rows: &[(Row, Examined)], shown: fn(&(Row, Examined)) -> usize) -> bool {
    let mut by_class = std::collections::BTreeMap::<usize, [f64; 2]>::new();
    for (pair, class) in rows.iter().filter_map(|pair| Some((pair, pair.0.class?))) {
        let [right, all] = by_class.entry(class).or_default();
        (*right, *all) = (*right + f64::from(shown(pair) == class), *all + 1.0);
    }
    // Guessing has recalls that sum to 1.
    by_class.values().map(|[right, all]| right / all).sum::<f64>() < 0.5
}

/// Compares the labelled rows with the blank ones, by the rank of their confidence and by their predicted class.
fn are_unlike(rows: &[(Row, Examined)]) -> bool {
    let differs = |value: &dyn Fn(&Examined) -> f64| {
        let values: Vec<f64> = rows.iter().map(|(_, examined)| value(examined)).collect();
        let (all, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
        let offsets: Vec<f64> = values
            .iter()
            .zip(rows)
            .filter(|(_, (row, _))| row.class.is_some())
            .map(|(own, _)| own - mean)
            .collect();
        let (count, squares) =
            (offsets.len() as f64, values.iter().map(|own| (own - mean).powi(2)).sum::<f64>());
        // This is the variance of a sum of so many, drawn without replacement.
        let variance = squares / all * count * (all - count) / (all - 1.0);
        offsets.iter().sum::<f64>().abs() > UNLIKE * variance.sqrt() + 1e-9
    };
    let count =
        |test: &dyn Fn(&Examined) -> bool| rows.iter().filter(|(_, other)| test(other)).count() as f64;
    let rank = |own: &Examined| count(&|other| other.guess.confidence < own.guess.confidence);
    let class_rank = |own: &Examined| count(&|other| other.guess.class < own.guess.class);
    differs(&rank) || differs(&class_rank)
}

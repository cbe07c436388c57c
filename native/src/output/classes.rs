//! Each class's precision and recall beside the frozen model's, and the confusion table.

use driftwise_engine::{ClassScores, Scores};

use super::table::{finish, percent, table};

/// With more classes than this, only those with the lowest recall are listed.
const MOST_LISTED: usize = 12;
/// With more than this, the confusion table's columns are numbered.
const MOST_NAMED: usize = 4;

/// Returns the tables, which are none for a result with no labels or no classes.
pub fn by_class(method: &str, scores: &Scores, frozen: Option<&Scores>) -> Vec<String> {
    let mut classes: Vec<&ClassScores> = scores.by_class.iter().filter(|own| own.labelled > 0).collect();
    let count = classes.len();
    if count == 0 {
        return Vec::new();
    }
    if count > MOST_LISTED {
        classes.sort_by(|a, b| a.recall.unwrap_or(0.0).total_cmp(&b.recall.unwrap_or(0.0)));
        classes.truncate(MOST_LISTED);
    }
    let corner = if frozen.is_some() { format!("Source → {method}") } else { method.to_owned() };
    let mut rates = table([&corner, "Labelled", "Precision", "Recall", "Mostly taken for"]);
    for own in &classes {
        let before = frozen.and_then(|frozen| find(frozen, own.class));
        let pair = |rate: fn(&ClassScores) -> Option<f64>| {
            before
                .into_iter()
                .chain([*own])
                .map(|scores| percent(rate(scores)))
                .collect::<Vec<_>>()
                .join(" → ")
        };
        let errors = own.predicted_as.iter().rev().filter(|(class, _)| *class != own.class);
        let mostly = errors.max_by_key(|(_, count)| *count).and_then(|(class, _)| find(scores, *class));
        let mostly = mostly.map_or("-".into(), |other| other.name.clone());
        rates.add_row([
            own.name.clone(),
            own.labelled.to_string(),
            pair(|own| own.precision),
            pair(|own| own.recall),
            mostly,
        ]);
    }
    let rest = if count > MOST_LISTED {
        format!("These have the lowest recall of {count} classes. --json has all, with the confusion table.")
    } else {
        confusion(method, &classes)
    };
    vec![finish(rates), rest]
}

fn find(scores: &Scores, class: usize) -> Option<&ClassScores> {
    scores.by_class.iter().find(|own| own.class == class)
}

fn confusion(method: &str, classes: &[&ClassScores]) -> String {
    let counts = |own: &&ClassScores| {
        let count = |other: &&ClassScores| own.predicted_as.iter().find(|(class, _)| *class == other.class);
        classes.iter().map(|other| count(other).map_or(0, |(_, count)| *count)).collect::<Vec<_>>()
    };
    let rest = |own: &&ClassScores| own.labelled - counts(own).iter().sum::<usize>();
    let (is_named, has_rest) = (classes.len() <= MOST_NAMED, classes.iter().any(|own| rest(own) > 0));
    let heading = |own: &&ClassScores| if is_named { own.name.clone() } else { own.class.to_string() };
    let headings = [format!("Label ↓, {method} said →")].into_iter().chain(classes.iter().map(heading));
    let headings: Vec<String> = headings.chain(has_rest.then(|| "other".into())).collect();
    let mut rows = table(headings.iter().map(String::as_str));
    for own in classes {
        let is_plain = is_named || own.name == own.class.to_string();
        let name = if is_plain { own.name.clone() } else { format!("{} {}", own.class, own.name) };
        let cells = counts(own).into_iter().chain(has_rest.then(|| rest(own)));
        rows.add_row([name].into_iter().chain(cells.map(|count| count.to_string())));
    }
    finish(rows)
}

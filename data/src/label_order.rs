//! Uses the frozen model's predictions to detect labels that are in another order than the model's classes.

use std::collections::{BTreeMap, BTreeSet};

use crate::labels::{ClassNames, Entry, MatchedBy};
use crate::{Dataset, Error, Label, Result};

/// The highest mean recall as the labels are read, and the recall that always suffices once reordered.
const FAR_BELOW: f64 = 0.3;
const RIGHT: f64 = 0.6;
/// With many classes, this margin over chance suffices if the recall is also tripled by reordering.
const ABOVE_CHANCE: f64 = 0.25;
/// The share of a label's samples that must be predicted as one class for that class to be advised.
const SURE: f64 = 0.5;
/// The z-score that a sign test between the two orders must reach.
const SIGNIFICANT: f64 = 2.0;
/// The mean recall and the number of labels at which the order is accepted as it is.
const CLEARED: (f64, usize) = (0.45, 24);

/// The frozen model's confusion matrix, by label and then by predicted class.
#[derive(Default)]
pub struct OrderCheck(BTreeMap<usize, BTreeMap<usize, usize>>);

impl OrderCheck {
    /// Records one sample. `logits` has a row for each of its decisions.
    pub fn record(&mut self, label: &Label, logits: &[Vec<f32>]) {
        for (class, row) in label.classes().iter().zip(logits) {
            let predicted = (0..row.len()).rev().max_by(|a, b| row[*a].total_cmp(&row[*b])).unwrap_or(0);
            *self.0.entry(*class).or_default().entry(predicted).or_default() += 1;
        }
    }

    /// Returns whether the order is accepted, so that no more predictions are needed.
    pub fn is_cleared(&self) -> bool {
        let own: Vec<_> = self.0.keys().map(|class| (*class, *class)).collect();
        self.0.keys().map(|class| self.count(*class)).sum::<usize>() >= CLEARED.1
            && self.recall(&own) >= CLEARED.0
    }

    fn count(&self, class: usize) -> usize {
        self.0[&class].values().sum()
    }

    fn hits(&self, (class, predicted): (usize, usize)) -> f64 {
        self.0[&class].get(&predicted).map_or(0.0, |hits| *hits as f64)
    }

    /// Returns the macro-averaged recall, so a model that always predicts one class fits no order.
    fn recall(&self, order: &[(usize, usize)]) -> f64 {
        order.iter().map(|pair| self.hits(*pair) / self.count(pair.0) as f64).sum::<f64>()
            / order.len() as f64
    }

    /// Greedily assigns each label a distinct predicted class. A label left without one keeps its own.
    fn best_order(&self, may_be: impl Fn(usize) -> bool) -> BTreeMap<usize, usize> {
        let pairs = self.0.iter().flat_map(|(class, row)| row.keys().map(|predicted| (*class, *predicted)));
        let mut pairs: Vec<_> = pairs.filter(|(_, predicted)| may_be(*predicted)).collect();
        pairs.sort_by(|a, b| {
            self.recall(&[*b]).total_cmp(&self.recall(&[*a])).then((a.0 != a.1).cmp(&(b.0 != b.1)))
        });
        let (mut order, mut taken) = (BTreeMap::new(), BTreeSet::new());
        for (class, predicted) in pairs {
            if !order.contains_key(&class) && taken.insert(predicted) {
                order.insert(class, predicted);
            }
        }
        self.0.keys().map(|class| (*class, order.get(class).copied().unwrap_or(*class))).collect()
    }

    /// Refuses labels that the model gets wrong as they are read, and right in another order.
    pub fn verdict(&self, data: &Dataset) -> Result<()> {
        self.verdict_on(&data.legend, data.classes())
    }

    pub(crate) fn verdict_on(&self, legend: &[Entry], classes: &[String]) -> Result<()> {
        // Calling a mug a cup is a plain error. Only numeric labels may mean a class that the data lacks.
        let are_named = legend.iter().all(|entry| entry.matched_by != MatchedBy::Position);
        let order = self.best_order(|class| !are_named || legend.iter().any(|entry| entry.class == class));
        let is_stated =
            |class: usize| legend.iter().all(|own| own.class != class || own.matched_by == MatchedBy::Stated);
        let moved: Vec<(usize, usize)> =
            order.clone().into_iter().filter(|(class, other)| class != other).collect();
        if moved.len() < 2
            || 2 * moved.len() < order.len()
            || moved.iter().all(|(class, _)| is_stated(*class))
        {
            return Ok(());
        }
        let own: Vec<_> = moved.iter().map(|(class, _)| (*class, *class)).collect();
        let [wrong, right] =
            [&own, &moved].map(|order| order.iter().map(|pair| self.hits(*pair)).sum::<f64>());
        // The order was chosen to fit, so one hit of each class proves nothing.
        let errors = (right - wrong - moved.len() as f64) / (right + wrong).sqrt();
        let (as_read, reordered) = (self.recall(&own), self.recall(&moved));
        let needed = (ABOVE_CHANCE + 1.0 / moved.len() as f64).max(3.0 * as_read).min(RIGHT);
        if as_read > FAR_BELOW || reordered < needed || errors < SIGNIFICANT {
            return Ok(());
        }
        let is_sure = |pair: &(usize, usize)| self.recall(&[*pair]) > SURE;
        let sure: Vec<(usize, usize)> = order.into_iter().filter(is_sure).collect();
        let is_alone = |pair: &(usize, usize)| sure.iter().filter(|other| other.1 == pair.1).count() == 1;
        let sure = sure.iter().copied().filter(is_alone).collect();
        Err(Error::Data(format!(
            "the labels seem to be in another order than the model's classes. On {} labels of {} classes, the frozen \
             model is right about {:.0}% as they are read, and about {:.0}% in that order. To take that order, give \
             --label-map={}. If the labels are right as they are, give --label-map as-is",
            moved.iter().map(|(class, _)| self.count(*class)).sum::<usize>(),
            moved.len(),
            100.0 * as_read,
            100.0 * reordered,
            advice(legend, &sure, classes)
        )))
    }
}

/// Returns a `--label-map` to suggest. `order` has only the sure classes, as a guess could swap or merge two.
fn advice(legend: &[Entry], order: &BTreeMap<usize, usize>, classes: &[String]) -> String {
    let mut sorted: Vec<&Entry> = legend.iter().collect();
    sorted.sort_by_key(|entry| &entry.label);
    let agreeing =
        sorted.iter().zip(0..).filter(|(entry, rank)| order.get(&entry.class) == Some(rank)).count();
    if legend.len() == classes.len() && agreeing > 8 && 4 * agreeing >= 3 * order.len() && legend.len() > 10 {
        return "sorted".into();
    }
    let names = ClassNames::new(classes);
    let taken: BTreeSet<usize> = order.values().copied().collect();
    let is_one_left = legend.len() == classes.len() && taken.len() + 1 == classes.len();
    let last = (0..classes.len()).find(|class| is_one_left && !taken.contains(class));
    let class_of = |entry: &Entry| order.get(&entry.class).copied().or(last);
    let pair = |entry: &Entry| {
        format!("{}={}", entry.label, class_of(entry).map_or("CLASS".into(), |class| names.word_for(class)))
    };
    let pairs = legend.iter().map(pair).collect::<Vec<_>>().join(",");
    let is_one_word = pairs.chars().all(|letter| letter.is_alphanumeric() || "=,_-.".contains(letter));
    let word = if is_one_word { pairs } else { format!("'{}'", pairs.replace('\'', r"'\''")) };
    let is_whole = legend.iter().all(|entry| class_of(entry).is_some());
    if is_whole { word } else { format!("{word} with each CLASS filled in") }
}

impl Dataset {
    /// Returns about `total` labelled rows for an [`OrderCheck`], cycling through at most `most_classes`.
    /// Returns none if the user has stated the class of every label.
    #[doc(hidden)]
    pub fn rows_by_class(&self, most_classes: usize, total: usize) -> Vec<usize> {
        let all: BTreeSet<usize> = self.legend.iter().map(|entry| entry.class).collect();
        if all.len() < 2 || self.legend.iter().all(|entry| entry.matched_by == MatchedBy::Stated) {
            return Vec::new();
        }
        let chosen = all.iter().step_by(all.len().div_ceil(most_classes));
        let mut rows: BTreeMap<usize, Vec<usize>> = chosen.map(|class| (*class, Vec::new())).collect();
        let each = (total / rows.len()).max(4);
        let mut wanted = each * rows.len();
        for (row, label) in self.labels().enumerate() {
            let is_short = |class: &&usize| rows.get(class).is_some_and(|own| own.len() < each);
            if let Some(class) = label.iter().flat_map(Label::classes).find(is_short) {
                rows.entry(*class).or_default().push(row);
                wanted -= 1;
                if wanted == 0 {
                    break;
                }
            }
        }
        (0..each).flat_map(|turn| rows.values().filter_map(move |own| own.get(turn).copied())).collect()
    }
}

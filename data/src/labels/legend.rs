//! Maps a dataset's labels to a model's classes. All labels are resolved together, since a `1` among `1`s and
//! `2`s is not the same class as a `1` among `0`s and `1`s.

use std::collections::BTreeMap;

use MatchedBy::{Named, Position, Stated};

use super::counts::Occurrences;
use super::names::{are_unnamed, canonical, is_missing, shorten, truth, whole_number};
use super::{ClassNames, LabelCounts, LabelMap};
use crate::{Error, Result, bail};

const MOST_LISTED: usize = 12;

#[derive(Clone)]
pub(crate) struct Entry {
    pub label: String,
    pub class: usize,
    pub matched_by: MatchedBy,
}

/// How a label was matched to its class.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MatchedBy {
    Stated,
    Named,
    Position,
}

/// A label's class, `None` if it means unlabelled, or the reason that it can't be read.
type Meaning = Result<Option<(usize, MatchedBy)>, String>;

#[derive(Clone, Default)]
pub(crate) struct Legend {
    meanings: BTreeMap<String, Meaning>,
    is_confirmed: bool,
    pub notes: Vec<String>,
}

impl Legend {
    /// Resolves the labels. Refuses ambiguous ones, and any unknown label that occurs more than once.
    pub fn new(counts: &LabelCounts, classes: &ClassNames, map: &LabelMap) -> Result<Self> {
        let mut legend = Self { is_confirmed: map.is_confirmed, ..Self::default() };
        let sorted = sorted(counts, classes, map)?;
        let (mut numbers, are_named) = (BTreeMap::new(), !are_unnamed(&classes.names));
        for (label, tally) in &counts.0 {
            let name = tally.name.as_deref();
            let stated = map.class_for(label).or_else(|| map.class_for(name?));
            let is_truth = classes.names.len() == 2 && classes.lookup(label).is_empty();
            let number = whole_number(label).or(truth(label).filter(|_| is_truth).map(i64::from));
            let named = name.filter(|_| are_named).map(|name| classes.lookup(name));
            let meaning = match (stated, sorted.get(label), named, number) {
                (Some(class), ..) => Ok(stated_class(class, classes)?.map(|class| (class, Stated))),
                (_, Some(class), ..) => Ok(Some((*class, Stated))),
                (.., Some([class]), _) => Ok(Some((*class, Named))),
                (.., Some(number)) => {
                    numbers.insert(label.as_str(), number);
                    continue;
                }
                _ if is_missing(label) && classes.lookup(label).is_empty() => Ok(None),
                _ => classes.class_of(label).map(|class| Some((class, Named))),
            };
            legend.meanings.insert(label.clone(), meaning);
        }
        legend.read_numbers(&numbers, counts, classes)?;
        legend.refuse_lost_classes(counts, classes)?;
        legend.note_names(counts, classes);
        Ok(legend)
    }

    /// Returns the class of a label, or `None` if it marks an unlabelled sample.
    pub fn class_of(&self, cell: &str) -> Result<Option<usize>, String> {
        match self.meanings.get(&canonical(cell)) {
            Some(Ok(meaning)) => Ok(meaning.map(|(class, _)| class)),
            Some(Err(why)) => Err(format!("{why}; correct it, or say what it means with --label-map")),
            None => Ok(None),
        }
    }

    /// Returns the labels that have a class. All count as stated if the user confirmed the mapping.
    pub fn entries(&self) -> Vec<Entry> {
        let entry = |(label, meaning): (&String, &Meaning)| {
            let (class, matched_by) = meaning.clone().ok()??;
            let matched_by = if self.is_confirmed { Stated } else { matched_by };
            Some(Entry { label: label.clone(), class, matched_by })
        };
        let mut entries: Vec<Entry> = self.meanings.iter().filter_map(entry).collect();
        entries.sort_by_key(|entry| whole_number(&entry.label));
        entries
    }

    /// Returns a label that this legend resolves differently from an earlier one, if there is any.
    pub fn revises<'a>(&self, earlier: &'a Self) -> Option<&'a str> {
        let differs =
            |label: &&String| earlier.class_of(label).is_ok_and(|class| self.class_of(label) != Ok(class));
        earlier.meanings.keys().find(differs).map(String::as_str)
    }

    fn read_numbers(
        &mut self,
        numbers: &BTreeMap<&str, i64>,
        counts: &LabelCounts,
        classes: &ClassNames,
    ) -> Result<()> {
        let (count, word) = (classes.names.len() as i64, |class: i64| classes.word_for(class as usize));
        let mut all: Vec<i64> = numbers.values().copied().collect();
        all.sort_unstable();
        all.dedup();
        let by_name = |number: i64| classes.lookup(&number.to_string()).first().map(|class| *class as i64);
        let known: Vec<i64> = all.iter().copied().filter(|number| *number != -1).collect();
        let are_names = !are_unnamed(&classes.names) && known.iter().all(|number| by_name(*number).is_some());
        let are_signs = all == [-1, 1] && count == 2 && !are_names;
        if !are_names && count > 2 && (all == [-1, 1] || all == [-1, 0, 1] && count == 3) {
            let ordered = format!("-1={},0={},1={}", word(0), word(count / 2), word(count - 1));
            bail!(
                "the label -1 could be a class or could mean unlabelled; give --label-map={ordered} for the one, or \
                 --label-map=-1=none for the other"
            );
        }
        // A single label past the last class is more likely a typo than a sign of one-based numbering.
        let tally = |number: i64| counts.0.get(&number.to_string()).map_or(0, |tally| tally.count);
        let is_supported = tally(count) > 1 || known.iter().all(|number| tally(*number) < 5);
        let starts_at_one = !are_names && count > 1 && known.iter().copied().eq(1..=count) && is_supported;
        if are_signs {
            self.notes.push(format!("The labels -1 and 1 were read as {} and {}.", word(0), word(1)));
        } else if starts_at_one {
            self.notes.push(format!(
                "The labels run from 1 to {count}, so 1 was read as the first class, {}.",
                word(0)
            ));
        }

        let is_number = |label: &str| whole_number(label).is_some();
        let taken: Vec<Entry> = self.entries().into_iter().filter(|entry| is_number(&entry.label)).collect();
        for (label, number) in numbers {
            let (class, matched_by) = match by_name(*number).filter(|_| are_names) {
                Some(class) => (class, Named),
                None if are_signs => ((*number).max(0), Position),
                None if *number == -1 => {
                    self.meanings.insert((*label).to_owned(), Ok(None));
                    continue;
                }
                None => (number - i64::from(starts_at_one), Position),
            };
            let meaning = match taken.iter().find(|entry| entry.class as i64 == class) {
                _ if !(0..count).contains(&class) => Err(classes.no_class(label)),
                Some(other) if matched_by == Position => Err(format!(
                    "by its position `{label}` would be {}, but that is the class of `{}`",
                    word(class),
                    other.label
                )),
                _ => Ok(Some((class as usize, matched_by))),
            };
            self.meanings.insert((*label).to_owned(), meaning);
        }
        Ok(())
    }

    /// Refuses an unknown label that recurs. Skipping it would drop a class and shift numbered ones.
    fn refuse_lost_classes(&self, counts: &LabelCounts, classes: &ClassNames) -> Result<()> {
        let unread =
            || self.meanings.iter().filter_map(|(label, meaning)| Some((label, meaning.as_ref().err()?)));
        let Some((label, why)) = unread().find(|(label, _)| counts.0[*label].count > 1) else {
            return Ok(());
        };
        let is_number = |label: &String| whole_number(label).is_some_and(|number| number != -1);
        let is_open =
            |(own, meaning): &(&String, &Meaning)| meaning.is_err() || is_number(label) && is_number(own);
        let open: Vec<_> =
            self.meanings.iter().filter(is_open).map(|(label, _)| (label, &counts.0[label])).collect();
        let pairs = listed(open.iter().map(|(label, _)| format!("{}=CLASS", shorten(label))), ",");
        let names = open
            .iter()
            .filter_map(|(label, tally)| Some(format!("{label} {}", shorten(tally.name.as_ref()?))));
        let names = Some(listed(names, ", ")).filter(|names| !names.is_empty());
        let sorted = if counts.0.len() == classes.names.len() {
            "; `--label-map sorted` takes the labels, in sorted order, for the classes"
        } else {
            ""
        };
        Err(Error::Data(format!(
            "{}: {why}. {}Say what the labels mean with --label-map '{pairs}', where `none` is no class{sorted}",
            counts.0[label].place,
            names.map_or(String::new(), |names| format!("The file names its labels {names}. "))
        )))
    }

    fn note_names(&mut self, counts: &LabelCounts, classes: &ClassNames) {
        let entries = self.entries();
        let named =
            || entries.iter().filter_map(|entry| Some((entry, counts.0[&entry.label].name.as_ref()?)));
        let pair = |word: &str, entry: &Entry| format!("{word} is {}", classes.names[entry.class]);
        let is_moved =
            |entry: &Entry| whole_number(&entry.label).is_some_and(|number| number != entry.class as i64);
        if named().any(|(entry, _)| entry.matched_by == Named && is_moved(entry)) {
            let pairs = listed(named().map(|(entry, _)| pair(&entry.label, entry)), ", ");
            self.notes.push(format!("The labels were read by the names that the data gives them: {pairs}."));
        }
        let unmatched =
            named().filter(|(entry, _)| entry.matched_by == Position && !are_unnamed(&classes.names));
        let pairs = listed(unmatched.map(|(entry, name)| pair(name, entry)), ", ");
        if !pairs.is_empty() {
            self.notes.push(format!("The data's classes were matched to the model's by position: {pairs}."));
        }
        let is_blank =
            |(label, _): &(&String, &Occurrences)| !label.is_empty() && self.class_of(label) == Ok(None);
        let (labels, totals): (Vec<_>, Vec<_>) =
            counts.0.iter().filter(is_blank).map(|(label, tally)| (shorten(label), tally.count)).unzip();
        if !labels.is_empty() {
            let (labels, count) = (listed(labels, " or "), totals.iter().sum::<usize>());
            self.notes.push(format!("The samples labelled {labels} count as unlabelled: {count} in all."));
        }
    }
}

fn stated_class(class: &str, classes: &ClassNames) -> Result<Option<usize>> {
    if class == LabelMap::NO_CLASS && classes.lookup(class).is_empty() {
        return Ok(None);
    }
    classes.class_of(class).map(Some).map_err(|why| Error::Usage(format!("--label-map: {why}")))
}

/// Returns each label's rank under `--label-map sorted`, and nothing otherwise.
fn sorted(counts: &LabelCounts, classes: &ClassNames, map: &LabelMap) -> Result<BTreeMap<String, usize>> {
    let labels = counts.0.iter().filter(|(label, _)| map.is_sorted && !is_missing(label));
    let mut labels: Vec<_> = labels.map(|(label, tally)| (&tally.spelling, label)).collect();
    labels.sort();
    let (found, needed) = (labels.len(), classes.names.len());
    if map.is_sorted && found != needed {
        return Err(Error::Usage(format!(
            "`--label-map sorted` needs a label for each of the model's {needed} classes, and the data has {found}; \
             name each one's class, as in --label-map 0=cat,1=dog"
        )));
    }
    Ok(labels.into_iter().map(|(_, label)| label.clone()).zip(0..).collect())
}

fn listed(items: impl IntoIterator<Item = String>, gap: &str) -> String {
    let mut items: Vec<String> = items.into_iter().take(MOST_LISTED + 1).collect();
    items.iter_mut().skip(MOST_LISTED).for_each(|item| *item = "…".into());
    items.join(gap)
}

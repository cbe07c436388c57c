//! Detects collapse, where a classifier predicts one class for everything.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A domain of at least so many samples has collapsed if one class takes this share of it.
const FEWEST: usize = 50;
const SHARE: f64 = 0.99;
/// A domain has also collapsed if one class is predicted this many times in a row.
const STREAK: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Collapse {
    by_class: BTreeMap<usize, usize>,
    /// The latest class, how often it has come in a row, and how many of those were known to be right.
    streak: (usize, usize, usize),
    stuck_on: Option<usize>,
    /// The number of predictions that were wrong or have no label.
    doubtful: usize,
}

impl Collapse {
    pub fn record(&mut self, class: usize, is_right: bool) {
        *self.by_class.entry(class).or_default() += 1;
        self.doubtful += usize::from(!is_right);
        let (_, length, right) = if self.streak.0 == class { self.streak } else { (class, 0, 0) };
        self.streak = (class, length + 1, right + usize::from(is_right));
        if self.streak.1 >= STREAK && (self.streak.2 as f64) < SHARE * self.streak.1 as f64 {
            self.stuck_on = Some(class);
        }
    }

    /// Returns the class collapsed to, unless the data really is all of it. Mid-domain, only a streak counts.
    pub fn class(&self, has_ended: bool) -> Option<usize> {
        let total: usize = self.by_class.values().sum();
        let can_tell = has_ended && total >= FEWEST && self.doubtful as f64 > (1.0 - SHARE) * total as f64;
        let dominant =
            self.by_class.iter().find(|(_, count)| can_tell && **count as f64 >= SHARE * total as f64);
        self.stuck_on.or(dominant.map(|(class, _)| *class))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records runs of (class, whether it is right, how often).
    fn after(runs: &[(usize, bool, usize)]) -> Collapse {
        let mut collapse = Collapse::default();
        runs.iter()
            .for_each(|(class, right, count)| (0..*count).for_each(|_| collapse.record(*class, *right)));
        collapse
    }

    #[test]
    fn one_class_for_nearly_everything_is_a_collapse_unless_it_is_right() {
        let nearly = after(&[(1, false, 9), (1, true, 90), (0, true, 1)]);
        assert_eq!((nearly.class(false), nearly.class(true)), (None, Some(1)));
        assert_eq!(after(&[(1, false, 8), (1, true, 90), (0, true, 2)]).class(true), None);
        assert_eq!(after(&[(1, false, 49)]).class(true), None);
        assert_eq!(after(&[(1, true, 5000)]).class(true), None);
        assert_eq!(after(&[(1, true, 5000), (0, false, 1000)]).class(false), Some(0));
    }
}

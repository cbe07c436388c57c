//! Which items are worth a question.

use std::collections::VecDeque;

use driftwise_protocol::{Reason, SharedSettings};
use serde::{Deserialize, Serialize};

use super::Ask;
use crate::vector::{ranked, top_classes};

/// How many earlier items a new one is ranked among.
const WINDOW: usize = 200;

/// The latest margins between the two likeliest classes. A rank among them needs no threshold on
/// confidence, which a confidently wrong model would never cross, and works for a batch of one.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Margins(VecDeque<f32>);

impl Margins {
    /// Asks about a batch's closest calls within the budget, and offers the `k` likeliest classes.
    pub fn ask(
        &mut self,
        probabilities: &[Vec<f32>],
        k: usize,
        settings: SharedSettings,
        credit: usize,
    ) -> Vec<Ask> {
        let margin = |row: &Vec<f32>| {
            let top = top_classes(row, 2);
            row[top[0]] - row[top[1]]
        };
        let margins: Vec<f32> = probabilities.iter().map(margin).collect();
        let rows = self.choose(&margins, settings.budget.unwrap_or(0.0) as f32, credit);
        rows.into_iter().map(|row| Ask::among_top(k, &probabilities[row], row, Reason::Close)).collect()
    }

    /// Returns up to `credit` rows, closest first, that are among the closest `share` of the window. Credit
    /// that is left widens the choice, by its square. It builds up while the model improves, and goes after a drift.
    fn choose(&mut self, margins: &[f32], share: f32, credit: usize) -> Vec<usize> {
        self.0.drain(..self.0.len().saturating_sub(WINDOW));
        self.0.extend(margins);
        let places = (share * self.0.len() as f32) as usize;
        let is_close = |row: &usize| {
            self.0.iter().filter(|other| **other < margins[*row]).count()
                < places.saturating_add(credit.saturating_mul(credit))
        };
        ranked(margins).into_iter().take(credit).take_while(is_close).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_spends_its_credit_on_its_closest_calls() {
        assert_eq!(Margins::default().choose(&[0.9, 0.1, 0.8, 0.3], 0.05, 2), [1, 3]);
    }

    #[test]
    fn single_items_save_the_credit_for_a_close_call() {
        let mut margins = Margins::default();
        margins.choose(&(0..100).map(|place| place as f32 / 100.0).collect::<Vec<_>>(), 0.05, 0);
        assert!(margins.choose(&[0.5], 0.05, 1).is_empty());
        assert_eq!(margins.choose(&[0.045], 0.05, 1), [0]);
    }
}

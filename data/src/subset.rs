//! A view of some of a dataset's rows.

use std::rc::Rc;

use driftwise_protocol::Input;

use crate::{Dataset, Label, Result, Rows};

struct Subset(Rc<dyn Rows>, Vec<usize>);

impl Rows for Subset {
    fn count(&self) -> usize {
        self.1.len()
    }

    fn input(&self, row: usize) -> Result<Input> {
        self.0.input(self.1[row])
    }

    fn label(&self, row: usize) -> Option<Label> {
        self.0.label(self.1[row])
    }
}

impl Dataset {
    /// Keeps all labelled rows, and fills up to `size` with evenly spaced unlabelled ones.
    #[doc(hidden)]
    pub fn around_labels(self, size: usize) -> Self {
        let labelled = self.labels().flatten().count();
        if self.count() <= size || labelled == self.count() || self.is_corrupted() || !self.parts.is_empty() {
            return self;
        }
        let (others, wanted) = (self.count() - labelled, size.saturating_sub(labelled));
        let mut passed = 0;
        let is_kept = |row: &usize| {
            self.rows.label(*row).is_some() || {
                passed += 1;
                passed * wanted / others > (passed - 1) * wanted / others
            }
        };
        let kept = (0..self.count()).filter(is_kept).collect();
        let note =
            format!("Of {} samples, {labelled} have labels, and those were drawn first.", self.count());
        Self { rows: Rc::new(Subset(Rc::clone(&self.rows), kept)), ..self }.with_note(&note)
    }
}

//! Maps an image dataset's own class indices and names to a model's classes.

use std::rc::Rc;

use driftwise_protocol::Input;

use crate::labels::{ClassNames, LabelCounts, LabelMap, Legend, are_unnamed};
use crate::stored::Stored;
use crate::{Dataset, Error, Label, Result, Rows};

/// Rows, with the model's class for each of the data's classes.
struct Relabelled(Rc<dyn Rows>, Rc<[Option<usize>]>);

impl Rows for Relabelled {
    fn count(&self) -> usize {
        self.0.count()
    }

    fn input(&self, row: usize) -> Result<Input> {
        self.0.input(row)
    }

    fn label(&self, row: usize) -> Option<Label> {
        self.1[self.0.label(row)?.class()?].map(Label::of)
    }
}

impl Dataset {
    /// Maps the labels to `classes`. Data with another class count is unchanged, unless `map` has pairs.
    #[doc(hidden)]
    pub fn relabelled(self, classes: &[String], map: &LabelMap) -> Result<Self> {
        if classes.len() != self.classes.len() && map.pairs.is_empty() {
            return Ok(self);
        }
        let (mut counts, is_named) = (LabelCounts::default(), !are_unnamed(&self.classes));
        let labels = crate::numbered_classes(self.classes.len());
        for (label, name) in labels.iter().zip(&self.classes) {
            counts
                .add(label, self.count().max(2), is_named.then_some(name), || "the data's classes".into())?;
        }
        let legend = Legend::new(&counts, &ClassNames::new(classes), map)?;
        let meanings = labels.iter().map(|label| legend.class_of(label).map_err(Error::Data));
        let meanings: Rc<[_]> = meanings.collect::<Result<_>>()?;
        if meanings.iter().copied().eq((0..classes.len()).map(Some)) {
            return Ok(Self { legend: legend.entries().into(), ..self });
        }
        let rows = Rc::new(Relabelled(Rc::clone(&self.rows), Rc::clone(&meanings)));
        let stored = self.stored.clone().map(|own| {
            let names = own.names.clone();
            let open = move |name: &str, level| {
                Ok(Rc::new(Relabelled((own.open)(name, level)?, Rc::clone(&meanings))) as Rc<dyn Rows>)
            };
            Rc::new(Stored { names, open: Box::new(open) })
        });
        Ok(Self { rows, stored, classes: classes.to_vec(), ..self }.with_legend(&legend))
    }
}

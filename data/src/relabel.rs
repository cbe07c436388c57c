//! Maps a dataset's own class indices and names to a model's classes.

use std::rc::Rc;

use driftwise_protocol::Input;

use crate::labels::{ClassNames, Entry, LabelCounts, LabelMap, Legend, are_unnamed};
use crate::stored::Stored;
use crate::{Dataset, Error, Label, Result, Rows, Sheet};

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
        let Label::Class { class, groups } = self.0.label(row)? else { return None };
        self.1[class].map(|class| Label::Class { class, groups })
    }

    fn index(&self, row: usize) -> usize {
        self.0.index(row)
    }

    fn sheet(&self) -> Option<Sheet> {
        self.0.sheet()
    }

    fn cells(&self, index: usize) -> Result<Vec<String>> {
        self.0.cells(index)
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
        Ok(self.with_meanings(meanings, classes.to_vec()).with_legend(&legend))
    }

    /// Numbers the labels by their place among these of its classes, and refuses a label that is not among them.
    #[doc(hidden)]
    pub fn limited_to(self, kept: &[usize]) -> Result<Self> {
        let place = |class: usize| kept.iter().position(|own| *own == class);
        let meanings: Rc<[_]> = (0..self.classes.len()).map(place).collect();
        if let Some(class) =
            self.labels().filter_map(|label| label?.class()).find(|own| meanings[*own].is_none())
        {
            let entry = self.legend.iter().find(|entry| entry.class == class);
            return Err(left_out(
                &self.classes[class],
                entry.map_or(&class.to_string(), |entry| &entry.label),
            ));
        }
        let (legend, classes) = limited(&self.legend, &self.classes, kept);
        Ok(Self { legend: legend.into(), ..self.with_meanings(meanings, classes) })
    }

    fn with_meanings(self, meanings: Rc<[Option<usize>]>, classes: Vec<String>) -> Self {
        let rows = Rc::new(Relabelled(Rc::clone(&self.rows), Rc::clone(&meanings)));
        let stored = self.stored.clone().map(|own| {
            let names = own.names.clone();
            let open = move |name: &str, level| {
                Ok(Rc::new(Relabelled((own.open)(name, level)?, Rc::clone(&meanings))) as Rc<dyn Rows>)
            };
            Rc::new(Stored { names, open: Box::new(open) })
        });
        Self { rows, stored, classes, ..self }
    }
}

/// Returns a legend and its class names for a model that is limited to the `kept` classes.
pub(crate) fn limited(legend: &[Entry], classes: &[String], kept: &[usize]) -> (Vec<Entry>, Vec<String>) {
    let entry = |entry: &Entry| {
        Some(Entry { class: kept.iter().position(|own| *own == entry.class)?, ..entry.clone() })
    };
    (legend.iter().filter_map(entry).collect(), kept.iter().map(|class| classes[*class].clone()).collect())
}

/// Returns the refusal of a `label` whose `class` the model is limited not to have.
pub fn left_out(class: &str, label: &str) -> Error {
    Error::Data(format!(
        "the data has samples of the class {class}, which --classes leaves out; add it there, or leave them \
         unscored with --label-map '{label}=none'"
    ))
}

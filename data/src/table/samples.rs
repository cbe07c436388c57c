//! Turns a table's rows into samples, once a model names the classes.

use std::rc::Rc;

use driftwise_protocol::{Input, Skipped};
use serde_json::Value;

use super::columns::column_key;
use super::inputs::InputKind;
use super::row::Row;
use super::spool::Spool;
use super::{ROWS_SEARCHED, Table};
use crate::labels::{LabelCounts, Legend};
use crate::limits::MOST_WHOLE_BYTES;
use crate::photo::{DEPTH_SAMPLE, brightest_of_16_bits};
use crate::questions::QuestionRows;
use crate::{
    ClassNames, Dataset, Error, ImagePreprocessing, Label, OnBad, Result, Rows, Sentences, Sheet, bail,
};

/// The class names for CivilComments, whose labels are only a share or a truth value.
const TOXICITY: [&str; 2] = ["not toxic", "toxic"];

impl Table {
    /// Builds a dataset for a model's classes and preprocessing.
    pub fn into_dataset(
        mut self,
        classes: &[String],
        preprocessing: Option<ImagePreprocessing>,
    ) -> Result<Dataset> {
        let mut skipped = Skipped::default();
        let mut data = match self.columns.text.kind {
            InputKind::Words => self.sentences(&mut skipped)?.into_dataset(classes, &self.map)?,
            InputKind::Questions(context) => self.questions(context, &mut skipped)?,
            InputKind::Text => return self.classified(classes, None),
            InputKind::Images => {
                let preprocessing = preprocessing
                    .ok_or_else(|| Error::Usage("the table holds images; give a model for those".into()))?;
                let rows = (0..self.count()).step_by(self.count().div_ceil(DEPTH_SAMPLE));
                let brightest =
                    rows.filter_map(|row| brightest_of_16_bits(&self.rows.get(row).ok()?.image?)).max();
                return self.classified(classes, Some(preprocessing.for_brightest(brightest)?));
            }
        };
        data.notes.splice(..0, std::mem::take(&mut self.columns.notes));
        data.without(skipped)
    }

    /// Returns the classes that a model trained on this table would have.
    pub fn classes(&self) -> Result<Vec<String>> {
        let heading = self.columns.label.map(|label| column_key(&self.columns.names[label]));
        let classes = match self.columns.text.kind {
            InputKind::Words => self.sentences(&mut Skipped::default())?.tags().into_iter().collect(),
            InputKind::Questions(_) => Vec::new(),
            _ => self.counts(&[])?.classes(&self.map),
        };
        let toxicity = crate::names(&TOXICITY);
        let (names, is_headed) =
            (ClassNames::new(&toxicity), heading.is_some_and(|own| own.starts_with("toxic")));
        let is_toxicity =
            |class: &String| if is_headed { names.class_of(class).is_ok() } else { names.is_name(class) };
        Ok(if !classes.is_empty() && classes.iter().all(is_toxicity) { toxicity } else { classes })
    }

    fn counts(&self, classes: &[String]) -> Result<LabelCounts> {
        let mut counts = self.columns.empty_counts()?;
        for row in self.rows.iter().take_while(|_| self.columns.label.is_some()) {
            self.columns.count(&row?, classes, &mut counts)?;
        }
        Ok(counts)
    }

    fn classified(
        mut self,
        classes: &[String],
        preprocessing: Option<ImagePreprocessing>,
    ) -> Result<Dataset> {
        let names = ClassNames::new(classes);
        let first = self.rows.iter().take(ROWS_SEARCHED).map(|row| Ok(Row { image: None, ..row? }));
        self.columns.seek_labels(&first.collect::<Result<Vec<_>>>()?, &names);
        let legend = Legend::new(&self.counts(classes)?, &names, &self.map)?;
        let (mut kept, mut skipped) = (Spool::new(self.rows.scratch), Skipped::default());
        for (index, row) in self.rows.iter().enumerate() {
            let row = row?;
            let mut label = self.columns.label_of(&row, classes, &legend);
            if let (Ok(_), Some(preprocessing), OnBad::Skip) = (&label, preprocessing, self.on_bad) {
                label = image(&row, preprocessing).and(label);
            }
            self.keep(label, &mut skipped)?.map_or(Ok(()), |label| kept.push(&(index, label)))?;
        }
        let (notes, modality) = (self.columns.notes.clone(), self.modality());
        let rows = Rc::new(Classified { table: self, preprocessing, kept });
        let data = Dataset::of_rows(rows, modality, classes.to_vec());
        Dataset { notes, ..data }.with_legend(&legend).without(skipped)
    }

    /// Applies the policy for bad rows, and returns `None` for one that is skipped.
    fn keep<T>(&self, read: Result<T, String>, skipped: &mut Skipped) -> Result<Option<T>> {
        match read {
            Err(why) if self.on_bad == OnBad::Skip => {
                skipped.add(why);
                Ok(None)
            }
            read => read.map(Some).map_err(|why| self.on_bad.refusal(&why)),
        }
    }

    /// Passes `read` each row and its label as JSON, within the size limit for data held in memory.
    fn read_whole(
        &self,
        skipped: &mut Skipped,
        mut read: impl FnMut(&Row, Value) -> Result<(), String>,
    ) -> Result<()> {
        let mut size = 0;
        for row in self.rows.iter() {
            let row = row?;
            size += row.cells.iter().map(|cell| cell.len() as u64).sum::<u64>();
            if size > MOST_WHOLE_BYTES {
                bail!("it is over 2 GiB, the limit for data that is read whole; split it");
            }
            let cell = self.columns.label.map(|label| row.cell(label)).filter(|cell| !cell.trim().is_empty());
            let label =
                cell.map_or(Value::Null, |cell| serde_json::from_str(cell).unwrap_or_else(|_| cell.into()));
            let outcome = row
                .check()
                .and_then(|()| read(&row, label).map_err(|why| format!("line {}: {why}", row.line)));
            self.keep(outcome, skipped)?;
        }
        Ok(())
    }

    fn sentences(&self, skipped: &mut Skipped) -> Result<Sentences> {
        let mut sentences = Sentences::default();
        let tag = |tag: &Value| {
            let listed = tag.as_u64().and_then(|index| self.columns.class_list.get(index as usize));
            listed.map(String::as_str).or(tag.as_str()).map_or_else(|| tag.to_string(), str::to_owned)
        };
        self.read_whole(skipped, |row, label| {
            let words = serde_json::from_str(row.cell(self.columns.text.place));
            let tags = match label {
                Value::Null => None,
                Value::Array(tags) => Some(tags.iter().map(tag).collect()),
                _ => return Err("its tags are no list; give a tag for each word".into()),
            };
            sentences.push(row.line, words.map_err(|_| "its words are no list of strings; give one")?, tags)
        })?;
        Ok(sentences)
    }

    fn questions(&self, context: usize, skipped: &mut Skipped) -> Result<Dataset> {
        let mut questions = QuestionRows::default();
        self.read_whole(skipped, |row, answers| {
            questions.push(row.cell(context), row.cell(self.columns.text.place), answers)
        })?;
        questions.into_dataset()
    }
}

fn image(row: &Row, preprocessing: ImagePreprocessing) -> Result<Input, String> {
    let image = match &row.image {
        Some(bytes) => preprocessing.fit(bytes).map_err(|error| error.to_string()),
        None => Err("it holds no image's bytes; save the data with them".into()),
    };
    image.map(Input::Image).map_err(|why| format!("line {}: {why}", row.line))
}

struct Classified {
    table: Table,
    preprocessing: Option<ImagePreprocessing>,
    /// Each good row's index in the table, and its label.
    kept: Spool<(usize, Option<Label>)>,
}

impl Rows for Classified {
    fn count(&self) -> usize {
        self.kept.len()
    }

    fn input(&self, row: usize) -> Result<Input> {
        let row = self.table.rows.get(self.kept.get(row)?.0)?;
        match self.preprocessing {
            Some(preprocessing) => image(&row, preprocessing).map_err(|why| self.table.on_bad.refusal(&why)),
            None => Ok(Input::Text(row.text(self.table.columns.text.place))),
        }
    }

    // A scratch file that fails here fails in `input` too.
    fn label(&self, row: usize) -> Option<Label> {
        self.kept.get(row).ok()?.1
    }

    fn index(&self, row: usize) -> usize {
        self.kept.get(row).map_or(row, |(index, _)| index)
    }

    fn sheet(&self) -> Option<Sheet> {
        Some(self.table.sheet.clone())
    }

    fn cells(&self, index: usize) -> Result<Vec<String>> {
        Ok(self.table.rows.get(index)?.cells)
    }
}

//! A person's own items, and a head that learns their classes from the labels that they give.
//!
//! The predictions depend on the labels alone, so a label can be changed or taken back at any time.

use driftwise_data::Dataset;
use driftwise_protocol::collection::{Labelling, Sorted};
use driftwise_protocol::{Audience, Guess, Input, Settings, Task};

use crate::adapter::AdaptedModel;
use crate::compute::read_rows;
use crate::correction::{Answer, Correction, HEAD_VARIANCE, Label, Priors, Reading};
use crate::learner::{Batch, Outputs};
use crate::model::Model;
use crate::vector::{guess, mean, softmax, squared_distance, top_classes};
use crate::{Error, Result};

/// So many items are read at a time, which keeps the wait for a label's effect short.
const CHUNK: usize = 8;
/// A fit slows with the square of its labels, so it takes only the latest.
const MOST_FITTED: usize = 400;

pub struct Collection {
    /// Thrift with no answers, which respells a garbled text.
    reader: AdaptedModel,
    pub data: Dataset,
    read: Vec<Reading>,
    fit: Option<(Labelling, Correction)>,
}

impl Collection {
    pub fn new(model: &Model, data: Dataset) -> Result<Self> {
        if model.task() != Task::Classification {
            return Err(Error::Usage("only whole images and texts can be sorted into classes".into()));
        }
        let reader = AdaptedModel::new(model, None, &Settings::new(), Audience::Nobody, None)?;
        Ok(Self { reader, data, read: Vec::new(), fit: None })
    }

    /// Reads the next few items, and predicts all that are read. The caller has the first `known` of them.
    pub async fn sort(&mut self, mut labelling: Labelling, known: usize) -> Result<Sorted> {
        let classes = labelling.classes.len();
        if classes < 2 || labelling.labels.iter().any(|(_, class)| *class >= classes) {
            return Err(Error::Usage("it needs two classes or more, and each label must name one".into()));
        }
        self.read.truncate(known);
        let rows = self.read.len()..self.data.count().min(self.read.len() + CHUNK);
        let inputs = rows.map(|row| Ok(self.data.sample(row)?.input)).collect::<Result<Vec<_>>>()?;
        let frozen = self.read_more(&inputs).await?;

        labelling.labels.retain(|(row, _)| *row < self.read.len());
        labelling.labels.drain(..labelling.labels.len().saturating_sub(MOST_FITTED));
        let readings = self.readings_under(&labelling.classes);
        let has_just_ended = !inputs.is_empty() && self.read.len() == self.data.count();
        let kept = self.fit.take().filter(|(fitted, _)| *fitted == labelling && !has_just_ended);
        let correction = kept.map_or_else(|| fit(&readings, &labelling), |(_, correction)| correction);
        let predict = |reading| {
            let row = correction.probabilities(reading);
            (guess(&row), guess(&row).confidence - row[top_classes(&row, 2)[1]])
        };
        let predictions = readings.iter().map(predict).collect();
        self.fit = Some((labelling, correction));
        Ok(Sorted { new: inputs.into_iter().zip(frozen).collect(), predictions })
    }

    /// Returns the frozen model's guesses.
    async fn read_more(&mut self, inputs: &[Input]) -> Result<Vec<Guess>> {
        let (model, mut guesses) = (self.reader.model(), Vec::new());
        let run = async |inputs: Vec<Input>| {
            inputs.iter().try_for_each(|input| model.network.check(input))?;
            let Outputs { logits, features, .. } = Outputs::of_source(model, &Batch::new(inputs, 0, 0), 1.0)?;
            Ok::<_, Error>(read_rows(logits).await?.into_iter().zip(read_rows(features).await?))
        };
        if inputs.is_empty() {
            return Ok(guesses);
        }
        let prepared =
            inputs.iter().map(|input| self.reader.prepare(input.clone())).collect::<Result<Vec<_>>>()?;
        for ((logits, features), (input, prepared)) in
            run(prepared.clone()).await?.zip(inputs.iter().zip(&prepared))
        {
            let original = if input == prepared { None } else { run(vec![input.clone()]).await?.next() };
            let frozen = guess(&softmax(original.map_or_else(|| logits.clone(), |(logits, _)| logits)));
            self.read.push(Reading { logits, features, change: Vec::new() });
            guesses.push(frozen);
        }
        Ok(guesses)
    }

    /// A class that the model knows by name starts from its logit, and a new one from the mean logit.
    fn readings_under(&self, classes: &[String]) -> Vec<Reading> {
        let known = self.reader.model().classes();
        let places: Vec<_> =
            classes.iter().map(|name| known.iter().position(|own| own.eq_ignore_ascii_case(name))).collect();
        let reading = |own: &Reading| {
            let usual = own.logits.iter().sum::<f32>() / own.logits.len() as f32;
            let logits = places.iter().map(|place| place.map_or(usual, |place| own.logits[place])).collect();
            Reading { logits, ..own.clone() }
        };
        self.read.iter().map(reading).collect()
    }
}

fn fit(readings: &[Reading], labelling: &Labelling) -> Correction {
    let answer = |(row, class): &(usize, usize)| Answer::new(readings[*row].clone(), Label::Is(*class));
    let answers: Vec<_> = labelling.labels.iter().filter_map(answer).collect();
    let centre = mean(readings.iter().map(|reading| &reading.features));
    let spread = readings.iter().map(|reading| squared_distance(&reading.features, &centre)).sum::<f32>()
        / readings.len() as f32;
    let priors = Priors {
        scale_variance: 0.25,
        bias_variance: 0.3,
        weight_variance: if spread > 1e-6 { HEAD_VARIANCE / spread } else { 0.0 },
        centre: &centre,
        ..Priors::default()
    };
    Correction::fit(&Vec::from_iter(&answers), priors)
}

//! The engine's corrector, behind a lock.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use driftwise_engine::{Annotation, CorrectorSettings, Error, Input, ScoreKind, Scored, Threshold};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use serde_json::{Map, Value, json};

use crate::errors::guarded;
use crate::questions::{Asked, Said, asked, reply, volunteered};
use crate::values::{float_bytes, floats};

/// The bytes of some rows' scores, whether they are logits, and the bytes of their features.
#[derive(FromPyObject)]
pub struct Rows(PyBackedBytes, bool, PyBackedBytes);

#[derive(Default)]
struct Owned {
    scores: Vec<f32>,
    are_logits: bool,
    features: Vec<f32>,
}

impl Owned {
    fn of(Rows(scores, are_logits, features): &Rows) -> Self {
        Self { scores: floats(scores), are_logits: *are_logits, features: floats(features) }
    }

    fn scored(&self) -> Scored<'_> {
        let kind = if self.are_logits { ScoreKind::Logits } else { ScoreKind::Probabilities };
        Scored { scores: &self.scores, kind, features: &self.features }
    }
}

struct State {
    corrector: driftwise_engine::Corrector,
    /// These are learned from together, as a batch's answers are in a run.
    waiting: Vec<(Owned, Annotation)>,
}

impl State {
    fn teach(&mut self, row: &Rows, annotation: Annotation) -> Result<()> {
        let row = Owned::of(row);
        let [_, width] = self.corrector.check(row.scored())?;
        if self
            .waiting
            .first()
            .is_some_and(|(first, _)| (first.are_logits, first.features.len()) != (row.are_logits, width))
        {
            self.learn()?;
            self.corrector.check(row.scored())?;
        }
        self.waiting.push((row, annotation));
        Ok(())
    }

    fn learn(&mut self) -> Result<()> {
        let (mut all, mut annotations) = (Owned::default(), Vec::new());
        for (row, annotation) in self.waiting.drain(..) {
            all.scores.extend(row.scores);
            all.features.extend(row.features);
            all.are_logits = row.are_logits;
            annotations.push(annotation);
        }
        if annotations.is_empty() { Ok(()) } else { Ok(self.corrector.update(all.scored(), annotations)?) }
    }
}

#[pyclass(frozen, module = "driftwise._native")]
pub struct Corrector(Mutex<State>);

impl Corrector {
    fn around(make: impl FnOnce() -> Result<driftwise_engine::Corrector>) -> PyResult<Self> {
        Ok(Self(Mutex::new(State { corrector: guarded(make)?, waiting: Vec::new() })))
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut State) -> Result<T> + Send,
    ) -> PyResult<T> {
        Ok(py.detach(|| guarded(|| work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))))?)
    }
}

#[pymethods]
impl Corrector {
    /// `settings` is JSON.
    #[new]
    fn new(classes: Vec<String>, settings: &str) -> PyResult<Self> {
        Self::around(|| {
            let given: Map<String, Value> =
                serde_json::from_str(settings).map_err(|_| Error::Usage("a setting is no number".into()))?;
            for (name, value) in &given {
                let refusal = |error| Error::Usage(format!("the setting `{name}` is wrong: {error}"));
                serde_json::from_value::<CorrectorSettings>(json!({ name: value })).map_err(refusal)?;
            }
            Ok(driftwise_engine::Corrector::new(classes, serde_json::from_value(given.into())?)?)
        })
    }

    #[staticmethod]
    fn resume(snapshot: &[u8], budget: Option<f64>) -> PyResult<Self> {
        let resumed = || driftwise_engine::Corrector::resume(snapshot);
        Self::around(|| {
            Ok(budget.into_iter().try_fold(resumed()?, driftwise_engine::Corrector::with_budget)?)
        })
    }

    fn check(&self, py: Python<'_>, rows: Rows) -> PyResult<()> {
        self.with(py, |state| Ok(state.corrector.check(Owned::of(&rows).scored()).map(drop)?))
    }

    /// Returns the probabilities, each row's class, and the questions.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
    ) -> PyResult<(Bound<'py, PyBytes>, Vec<usize>, Vec<Asked>)> {
        let (probabilities, questions) = self.with(py, |state| {
            state.learn()?;
            let corrected = state.corrector.predict(Owned::of(&rows).scored(), usize::MAX)?;
            Ok((corrected.probabilities, corrected.queries.iter().map(asked).collect::<Result<_>>()?))
        })?;
        let classes = probabilities.iter().map(|row| Threshold::default().guess(row).class).collect();
        Ok((float_bytes(py, probabilities.iter().flatten()), classes, questions))
    }

    /// Returns round 2, if the reply leads there.
    fn reply(
        &self,
        py: Python<'_>,
        row: Rows,
        query: Vec<u8>,
        said: Said,
        id: u64,
    ) -> PyResult<Option<Vec<u8>>> {
        self.with(py, |state| {
            let (annotation, next) = reply(&query, &said, state.corrector.classes().len(), id)?;
            annotation.map(|annotation| state.teach(&row, annotation)).transpose().map(|_| next)
        })
    }

    fn volunteer(
        &self,
        py: Python<'_>,
        row: Rows,
        label: usize,
        shown: Option<usize>,
        id: u64,
    ) -> PyResult<()> {
        self.with(py, |state| state.teach(&row, volunteered(Input::Text(String::new()), label, shown, id)))
    }

    fn withdraw(&self, py: Python<'_>, id: u64) -> PyResult<bool> {
        self.with(py, |state| {
            state.waiting.retain(|(_, annotation)| annotation.id != Some(id));
            Ok(state.corrector.withdraw(id))
        })
    }

    fn learn(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, State::learn)
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with(py, |state| Ok(state.corrector.snapshot()?))
    }

    /// Returns JSON.
    fn status(&self, py: Python<'_>) -> PyResult<String> {
        self.with(py, |State { corrector, .. }| {
            let status = json!({ "classes": corrector.classes(), "predictions": corrector.position(), "guard": corrector.guard_report() });
            Ok(status.to_string())
        })
    }
}

/// Returns `logits` or `probabilities`, or `None` if the scores could be either.
#[pyfunction]
pub fn kind_of(scores: &[u8], classes: usize) -> Option<&'static str> {
    ScoreKind::of(&floats(scores), classes)
        .map(|kind| if kind == ScoreKind::Logits { "logits" } else { "probabilities" })
}

//! The engine's adapter, on a thread of its own, and Python functions as its methods.

use std::sync::Arc;

use driftwise::embed::Live;
use driftwise_engine::{digest_of, register_gradient};
use pollster::block_on;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use serde_json::json;

use crate::errors::{guarded, raised};
use crate::questions::{Asked, Said, asked, reply, volunteered};
use crate::values::{Item, float_bytes, floats};
use crate::worker::Worker;

#[pyclass(frozen, module = "driftwise._native")]
pub struct Adapter {
    worker: Worker<Live>,
    listener: Py<PyAny>,
}

#[pymethods]
impl Adapter {
    #[new]
    fn new(
        py: Python<'_>,
        words: Vec<String>,
        snapshot: Option<&[u8]>,
        listener: Py<PyAny>,
    ) -> PyResult<Self> {
        let (worker, snapshot) = (Worker::spawn()?, snapshot.map(<[u8]>::to_vec));
        worker.call(py, &listener, move |state| {
            block_on(Live::open(&words, snapshot)).map(|live| *state = Some(live))
        })?;
        Ok(Self { worker, listener })
    }

    /// Returns the probabilities, each row's class, and the questions.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        batch: Vec<Item>,
    ) -> PyResult<(Bound<'py, PyBytes>, Vec<usize>, Vec<Asked>)> {
        let batch = batch.into_iter().map(Item::given).collect::<PyResult<Vec<_>>>()?;
        let (items, questions) = self.worker.with(py, &self.listener, |live| {
            let predictions = block_on(live.predict(batch))?;
            Ok((predictions.items, predictions.queries.iter().map(asked).collect::<anyhow::Result<_>>()?))
        })?;
        let probabilities =
            float_bytes(py, items.iter().flat_map(|item| item.probabilities.iter().flatten()));
        Ok((probabilities, items.iter().map(|item| item.guess.class).collect(), questions))
    }

    /// Returns round 2, if the reply leads there.
    fn reply(&self, py: Python<'_>, query: Vec<u8>, said: Said, id: u64) -> PyResult<Option<Vec<u8>>> {
        self.worker.with(py, &self.listener, move |live| {
            let (annotation, next) = reply(&query, &said, live.adapter().model().classes().len(), id)?;
            annotation.map(|annotation| live.teach(annotation)).transpose().map(|_| next)
        })
    }

    /// With no id, the input itself stands for one, and so its earlier label is replaced.
    fn volunteer(
        &self,
        py: Python<'_>,
        item: Item,
        label: usize,
        shown: Option<usize>,
        id: Option<u64>,
    ) -> PyResult<()> {
        let given = item.given()?;
        self.worker.with(py, &self.listener, move |live| {
            let input = live.input(given)?;
            let id = id.unwrap_or_else(|| digest_of(&input));
            live.withdraw(id);
            live.teach(volunteered(input, label, shown, id))
        })
    }

    fn withdraw(&self, py: Python<'_>, id: u64) -> PyResult<bool> {
        self.worker.with(py, &self.listener, move |live| Ok(live.withdraw(id)))
    }

    fn learn(&self, py: Python<'_>) -> PyResult<()> {
        self.worker.with(py, &self.listener, |live| block_on(live.learn()))
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.worker.with(py, &self.listener, |live| Ok(block_on(live.adapter().snapshot())?))
    }

    /// Returns JSON.
    fn status(&self, py: Python<'_>) -> PyResult<String> {
        self.worker.with(py, &self.listener, |live| {
            let own = live.adapter();
            let status = json!({
                "classes": own.model().classes(),
                "config": own.config(),
                "predictions": own.position(),
                "labels": own.annotations(),
                "guard": own.guard_report(),
                "notes": own.notes(),
            });
            Ok(status.to_string())
        })
    }
}

/// Makes a function a method. It takes the logits' bytes and each row's answer, and returns bytes or `None`.
#[pyfunction]
pub fn register(name: &str, function: Py<PyAny>) -> PyResult<()> {
    let gradient = move |logits: &[f32], answers: &[Option<usize>]| {
        let call = |py: Python<'_>| {
            let slopes: Option<PyBackedBytes> =
                function.call1(py, (float_bytes(py, logits), answers))?.extract(py)?;
            Ok(slopes.map(|bytes| floats(&bytes)))
        };
        // The interpreter may be ending.
        Python::try_attach(call).unwrap_or(Ok(None)).map_err(raised)
    };
    Ok(guarded(|| Ok(register_gradient(name, Arc::new(gradient))?))?)
}

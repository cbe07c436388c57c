//! A run's stream, and its shifts on any input.

use driftwise::embed::{self, Batches};
use driftwise_engine::Input;
use pollster::block_on;
use pyo3::prelude::*;

use crate::errors::guarded;
use crate::values::{Item, to_python};
use crate::worker::Worker;

/// A batch's domain and position, and each sample's input, label and index.
type Batch<'py> = (String, usize, Vec<(Bound<'py, PyAny>, Option<usize>, usize)>);

#[pyclass(frozen, module = "driftwise._native")]
pub struct Stream {
    worker: Worker<Batches>,
    listener: Py<PyAny>,
    #[pyo3(get)]
    classes: Vec<String>,
    #[pyo3(get)]
    samples: usize,
}

#[pymethods]
impl Stream {
    #[new]
    fn new(py: Python<'_>, words: Vec<String>, listener: Py<PyAny>) -> PyResult<Self> {
        let worker = Worker::<Batches>::spawn()?;
        let (classes, samples) = worker.call(py, &listener, move |state| {
            let own = state.insert(block_on(Batches::open(&words))?);
            Ok((own.classes().to_vec(), own.remaining()))
        })?;
        Ok(Self { worker, listener, classes, samples })
    }

    fn take<'py>(&self, py: Python<'py>, batch: usize) -> PyResult<Option<Batch<'py>>> {
        let Some(drawn) = self.worker.with(py, &self.listener, move |own| own.take(batch))? else {
            return Ok(None);
        };
        let items = drawn.items.iter().map(|item| {
            Ok((to_python(py, &item.input)?, item.label.as_ref().and_then(|own| own.class()), item.row))
        });
        Ok(Some((drawn.domain.clone(), drawn.position, items.collect::<PyResult<_>>()?)))
    }
}

/// It starts no thread, so that it works in the forks of a PyTorch data loader.
#[pyfunction]
pub fn shift<'py>(
    py: Python<'py>,
    items: Vec<Item>,
    name: &str,
    seed: u64,
    position: usize,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let inputs = items.into_iter().map(Item::input).collect::<PyResult<Vec<Input>>>()?;
    let shifted = py.detach(|| guarded(|| embed::shift(&inputs, name, seed, position)))?;
    shifted.iter().map(|input| to_python(py, input)).collect()
}

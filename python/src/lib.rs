//! `driftwise._native`: moves values between Python and the engine. `_native.pyi` has its types.
//!
//! Arrays cross as bytes, since Python 3.10's stable ABI has no buffers.

mod adapter;
mod corrector;
mod errors;
mod questions;
mod streams;
mod values;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;

use driftwise::embed;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use worker::Worker;

/// Runs the command line, and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, program: PathBuf, words: Vec<OsString>) -> u8 {
    py.detach(|| embed::main(program, words))
}

/// Runs a command, and returns its result as JSON and in words.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<String>, listener: Py<PyAny>) -> PyResult<Option<(String, String)>> {
    Worker::<()>::spawn()?
        .call_for_report(py, &listener, move |_| embed::command(&words))
        .map(|((), report)| report)
}

#[pyfunction]
fn flags(command: &str) -> Vec<(String, bool)> {
    embed::flags(command)
}

#[pyfunction]
fn read_snapshot<'py>(py: Python<'py>, path: PathBuf, listener: Py<PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    Ok(PyBytes::new(py, &Worker::<()>::spawn()?.call(py, &listener, move |_| embed::read_snapshot(&path))?))
}

#[pyfunction]
fn write_snapshot(
    py: Python<'_>,
    path: PathBuf,
    snapshot: &[u8],
    force: bool,
    listener: Py<PyAny>,
) -> PyResult<()> {
    let snapshot = snapshot.to_vec();
    Worker::<()>::spawn()?.call(py, &listener, move |_| embed::write_snapshot(&path, &snapshot, force))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    embed::keep_freed();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<adapter::Adapter>()?;
    module.add_class::<corrector::Corrector>()?;
    module.add_class::<streams::Stream>()?;
    for function in [
        wrap_pyfunction!(main, module),
        wrap_pyfunction!(command, module),
        wrap_pyfunction!(flags, module),
        wrap_pyfunction!(read_snapshot, module),
        wrap_pyfunction!(write_snapshot, module),
        wrap_pyfunction!(adapter::register, module),
        wrap_pyfunction!(corrector::kind_of, module),
        wrap_pyfunction!(questions::class_of, module),
        wrap_pyfunction!(questions::simulated_reply, module),
        wrap_pyfunction!(streams::shift, module),
    ] {
        module.add_function(function?)?;
    }
    Ok(())
}

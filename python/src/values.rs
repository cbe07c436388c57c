//! Arrays and inputs as they cross from and to Python.

use std::path::PathBuf;

use driftwise::embed::Given;
use driftwise_engine::{Image, Input};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::errors::guarded;

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|four| f32::from_ne_bytes(*four)).collect()
}

pub fn float_bytes<'py, 'a>(
    py: Python<'py>,
    values: impl IntoIterator<Item = &'a f32>,
) -> Bound<'py, PyBytes> {
    PyBytes::new(py, &values.into_iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>())
}

/// The pixels, the height, the width and the channels of an image, and whether it is as the model reads it.
#[derive(FromPyObject)]
pub struct Pixels(PyBackedBytes, usize, usize, usize, bool);

impl Pixels {
    fn image(&self) -> PyResult<Image> {
        let Self(pixels, height, width, channels, _) = self;
        if pixels.is_empty() || pixels.len() != height * width * channels || *channels > 4 {
            return Err(PyValueError::new_err("an image needs some pixels, each with 1 to 4 channels"));
        }
        Ok(Image { width: *width, height: *height, channels: *channels, pixels: pixels.to_vec() })
    }
}

#[derive(FromPyObject)]
pub enum Item {
    Text(String),
    Pixels(Pixels),
    File(PyBackedBytes),
    Path(PathBuf),
}

impl Item {
    pub fn given(self) -> PyResult<Given> {
        Ok(match self {
            Self::Text(text) => Given::Text(text),
            Self::Pixels(pixels @ Pixels(.., true)) => Given::Prepared(pixels.image()?),
            Self::Pixels(pixels) => Given::Pixels(pixels.image()?),
            Self::File(bytes) => Given::File(bytes.to_vec()),
            Self::Path(path) => Given::Path(path),
        })
    }

    pub fn input(self) -> PyResult<Input> {
        match self {
            Self::Text(text) => Ok(Input::Text(text)),
            Self::Pixels(pixels) => {
                let image = pixels.image()?;
                Ok(Input::Image(guarded(|| Ok(driftwise_data::opaque(image)?))?))
            }
            _ => Err(PyValueError::new_err("give a string, an array or a PIL image, and not a file")),
        }
    }
}

/// Returns a string, or an image's bytes with its shape.
pub fn to_python<'py>(py: Python<'py>, input: &Input) -> PyResult<Bound<'py, PyAny>> {
    Ok(match input {
        Input::Image(Image { width, height, channels, pixels }) => {
            (PyBytes::new(py, pixels), (height, width, channels)).into_pyobject(py)?.into_any()
        }
        _ => input.text().unwrap_or_default().into_pyobject(py)?.into_any(),
    })
}

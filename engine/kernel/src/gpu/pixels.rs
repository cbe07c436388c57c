//! Normalises images on the device, so that a pixel's value travels as one byte and not four.

use burn::tensor::{Bytes, DType, Device, Int, Tensor, TensorData};
use cubecl::prelude::*;

use super::extension::{UNITS, Values, launch};
use crate::{Normalisation, count_upload};

#[cube(launch_unchecked)]
fn normalise_bytes(
    words: &[u32],
    output: &mut [f32],
    mean: Sequence<f32>,
    deviation: Sequence<f32>,
    len: usize,
) {
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    let byte = (words[ABSOLUTE_POS / 4] >> (8 * (ABSOLUTE_POS % 4) as u32)) & 0xff;
    #[unroll]
    for channel in 0..mean.len() {
        if ABSOLUTE_POS % mean.len() == channel {
            output[ABSOLUTE_POS] = (byte as f32 / 255.0f32 - mean[channel]) / deviation[channel];
        }
    }
}

pub(crate) fn pixels(images: &[&[u8]], shape: [usize; 4], by: Normalisation, device: &Device) -> Tensor<4> {
    let len: usize = shape.iter().product();
    let mut bytes = Vec::with_capacity(len.next_multiple_of(4));
    images.iter().for_each(|image| bytes.extend_from_slice(image));
    bytes.resize(len.next_multiple_of(4), 0);
    count_upload(bytes.len());
    let data = TensorData::from_bytes(Bytes::from_bytes_vec(bytes), [len.div_ceil(4)], DType::I32);
    let words = Values::of_integers(Tensor::<1, Int>::from_data(data, device));
    let (output, scalars) = (words.floats(shape), |values: &[f32]| values.iter().copied().collect());
    launch!(
        normalise_bytes,
        words,
        len.div_ceil(UNITS),
        UNITS,
        words.arg(),
        output.arg(),
        scalars(by.mean),
        scalars(by.deviation),
        len
    );
    output.into_tensor()
}

//! The block-level operations that models call. They know shapes, but no model, method or weight name.

mod attention;
mod convolution;

pub(crate) use attention::packed_attention;
pub(crate) use convolution::{Moments, Norm, conv_norm};

//! The sizes of a convolution, which the direct and the Winograd algorithm share.

#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub side: usize,
    pub stride: usize,
}

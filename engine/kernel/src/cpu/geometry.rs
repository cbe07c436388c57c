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

impl Geometry {
    /// Treats each pixel as an image where a window is just that pixel, so that a small batch splits well too.
    pub fn with_pixels_as_images(self) -> Self {
        let Self { batch, height, width, side, stride, .. } = self;
        if (side, stride) == (1, 1) {
            Self { batch: batch * height * width, height: 1, width: 1, ..self }
        } else {
            self
        }
    }
}

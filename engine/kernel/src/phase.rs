//! Lays a convolution and its backward pass out as products of a kernel with windows.

/// The taps of a kernel that one product uses along one axis: `first`, and each `step`th after it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Taps {
    pub count: usize,
    pub first: usize,
    pub step: usize,
}

/// Every `step`th pixel of some images, as the rows of a matrix. Each pair is a height and a width.
#[derive(Clone, Copy)]
pub(crate) struct Lattice {
    pub grid: [usize; 2],
    pub image: [usize; 2],
    pub step: usize,
    /// How far a window reaches back from its pixel, or how far the first written pixel is from the corner.
    pub offset: [usize; 2],
}

/// One product: which windows it reads, with which taps, and which pixels it writes.
#[derive(Clone, Copy)]
pub(crate) struct Phase {
    pub taps: [Taps; 2],
    pub read: Lattice,
    pub written: Lattice,
}

impl Phase {
    pub fn forward(image: [usize; 2], side: usize, stride: usize) -> Self {
        let grid = image.map(|len| len.div_ceil(stride));
        Self {
            taps: [Taps { count: side, first: 0, step: 1 }; 2],
            read: Lattice { grid, image, step: stride, offset: [side / 2; 2] },
            written: Lattice { grid, image: grid, step: 1, offset: [0; 2] },
        }
    }

    /// Returns the products that take the output's gradient to the input's, with their taps in reverse.
    ///
    /// Under a stride, only some taps reach a pixel. Each phase of pixels has its own, so none multiplies zeros.
    pub fn backward(image: [usize; 2], side: usize, stride: usize) -> impl Iterator<Item = Self> {
        let corners =
            (0..stride.min(image[0])).flat_map(move |y| (0..stride.min(image[1])).map(move |x| [y, x]));
        corners.map(move |corner| {
            let taps = corner.map(|place| {
                let first = (place + side / 2) % stride;
                Taps { count: side.saturating_sub(first).div_ceil(stride), first, step: stride }
            });
            let grid = [0, 1].map(|axis| (image[axis] - corner[axis]).div_ceil(stride));
            let offset =
                [0, 1].map(|axis| taps[axis].count.saturating_sub(1 + (corner[axis] + side / 2) / stride));
            Self {
                taps,
                read: Lattice { grid, image: image.map(|len| len.div_ceil(stride)), step: 1, offset },
                written: Lattice { grid, image, step: stride, offset: corner },
            }
        })
    }

    /// Returns a window's height and width.
    pub fn size(self) -> [usize; 2] {
        self.taps.map(|taps| taps.count)
    }
}

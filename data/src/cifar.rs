//! Reads CIFAR's binary files, where each image is its label and then its red, green and blue planes.

use driftwise_protocol::{Image, Input};

use crate::{Dataset, Label, Result, Sample, bail, names, numbered_classes};

const SIDE: usize = 32;
const PLANE: usize = SIDE * SIDE;
const CIFAR10_CLASSES: [&str; 10] =
    ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CifarKind {
    Ten,
    /// CIFAR-100, whose records have a coarse label and then the fine label that is used.
    Hundred,
}

impl CifarKind {
    /// Infers the kind from a file's length. A length that fits both record sizes is taken as CIFAR-10.
    pub fn of_length(bytes: usize) -> Self {
        let fits = |kind: Self| bytes.is_multiple_of(kind.record_size());
        if fits(Self::Hundred) && !fits(Self::Ten) { Self::Hundred } else { Self::Ten }
    }

    pub fn classes(self) -> Vec<String> {
        match self {
            Self::Ten => names(&CIFAR10_CLASSES),
            Self::Hundred => numbered_classes(100),
        }
    }

    fn record_size(self) -> usize {
        3 * PLANE + if self == Self::Ten { 1 } else { 2 }
    }

    pub fn parse(self, bytes: &[u8]) -> Result<Vec<Sample>> {
        let (size, classes) = (self.record_size(), self.classes().len());
        if !bytes.len().is_multiple_of(size) {
            bail!(
                "the file ends {} bytes into image {}, and a CIFAR-{classes} record has {size}; it is cut short, so get it again",
                bytes.len() % size,
                bytes.len() / size + 1
            );
        }
        let sample = |(index, record): (usize, &[u8])| {
            let (labels, planes) = record.split_at(size - 3 * PLANE);
            let class = usize::from(labels[labels.len() - 1]);
            if class >= classes {
                bail!("image {} has label {class}, so this is not a CIFAR-{classes} file", index + 1);
            }
            let pixels = (0..3 * PLANE).map(|i| planes[i % 3 * PLANE + i / 3]).collect();
            let input = Input::Image(Image { width: SIDE, height: SIDE, channels: 3, pixels });
            Ok(Sample { input, label: Some(Label::of(class)) })
        };
        bytes.chunks(size).enumerate().map(sample).collect()
    }
}

impl Dataset {
    /// Reads the bytes of a CIFAR-10 binary file, such as `test_batch.bin`.
    pub fn from_cifar10(bytes: &[u8]) -> Result<Self> {
        Self::new(CifarKind::Ten.parse(bytes)?, CifarKind::Ten.classes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planes_become_pixels_and_the_fine_label_is_used() {
        let record = [vec![3, 42], vec![10; PLANE], vec![20; PLANE], vec![30; PLANE]].concat();
        let samples = CifarKind::of_length(record.len()).parse(&record).unwrap();
        let Input::Image(image) = &samples[0].input else { unreachable!() };
        assert_eq!(samples[0].label, Some(Label::of(42)));
        assert_eq!(image.pixels[..6], [10, 20, 30, 10, 20, 30]);
    }
}

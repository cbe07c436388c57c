//! Reads the decompressed IDX files of MNIST and Fashion-MNIST.

use driftwise_protocol::{Image, Input};

use crate::{Dataset, Error, Label, Result, Sample, bail};

impl Dataset {
    #[doc(hidden)]
    pub fn from_idx(images: &[u8], labels: &[u8], classes: Vec<String>) -> Result<Self> {
        let ([count, height, width], pixels) = parse(images, "images")?;
        let ([label_count], labels) = parse(labels, "labels")?;
        if count != label_count {
            bail!("there are {count} images but {label_count} labels; the files are not a pair");
        }
        let samples = pixels.chunks(height * width).zip(labels).map(|(pixels, class)| Sample {
            input: Input::Image(Image { width, height, channels: 1, pixels: pixels.to_vec() }),
            label: Some(Label::of(usize::from(*class))),
        });
        Self::new(samples.collect(), classes)
    }
}

/// Returns the shape and the body of a file of unsigned bytes with `D` axes.
fn parse<'a, const D: usize>(bytes: &'a [u8], what: &str) -> Result<([usize; D], &'a [u8])> {
    let header = bytes.strip_prefix(&[0, 0, 8, D as u8]).and_then(|rest| rest.split_at_checked(4 * D));
    let (sizes, body) = header
        .ok_or_else(|| Error::Data(format!("the {what} are not an IDX file of bytes with {D} axes")))?;
    let shape: [usize; D] =
        std::array::from_fn(|axis| u32::from_be_bytes(sizes.as_chunks().0[axis]) as usize);
    if body.is_empty()
        || shape.iter().try_fold(1usize, |product, size| product.checked_mul(*size)) != Some(body.len())
    {
        bail!(
            "the {what} should have the shape {shape:?}, but hold {} bytes; get the file again",
            body.len()
        );
    }
    Ok((shape, body))
}

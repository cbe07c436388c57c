//! Packs a dataset into one file, which is how the page receives its slices.

use std::rc::Rc;

use driftwise_protocol::{Input, Modality};
use serde_bytes::ByteBuf;

use crate::container::Container;
use crate::{Dataset, Label, Result, Rows, Sample, decode_image};

const PACKED: Container = Container { magic: b"DWDATA\r\n", version: 1, noun: "data slice" };
const PHOTOS: Container = Container { magic: b"DWPHOTO\n", ..PACKED };

/// Image files of a model's size, each with its class. A file is decoded when the stream reaches it.
impl Rows for Vec<(ByteBuf, usize)> {
    fn count(&self) -> usize {
        self.len()
    }

    fn input(&self, row: usize) -> Result<Input> {
        decode_image(&self[row].0, None).map(Input::Image)
    }

    fn label(&self, row: usize) -> Option<Label> {
        Some(Label::of(self[row].1))
    }
}

impl Dataset {
    #[doc(hidden)]
    pub fn pack(&self) -> Result<Vec<u8>> {
        PACKED.seal(&(self.samples(0..self.count())?, &self.classes, &self.notes))
    }

    /// Packs image files as they are, each with its class, in a tenth of the room that their pixels take.
    #[doc(hidden)]
    pub fn pack_photos(photos: Vec<(Vec<u8>, usize)>, classes: &[String]) -> Result<Vec<u8>> {
        let photos: Vec<_> = photos.into_iter().map(|(file, class)| (ByteBuf::from(file), class)).collect();
        PHOTOS.seal(&(photos, classes))
    }

    #[doc(hidden)]
    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        if PHOTOS.holds(bytes) {
            let (photos, classes): (Vec<(ByteBuf, usize)>, Vec<String>) = PHOTOS.open(bytes)?;
            if photos.is_empty() || photos.iter().any(|(_, class)| *class >= classes.len()) {
                crate::bail!("the data slice has no photographs, or one of an unknown class");
            }
            return Ok(Self::of_rows(Rc::new(photos), Modality::Image, classes));
        }
        let (samples, classes, notes): (Vec<Sample>, _, _) = PACKED.open(bytes)?;
        Ok(Self { notes, ..Self::new(samples, classes)? })
    }
}

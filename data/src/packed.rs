//! Packs a dataset into one file, which is how the page receives its slices.

use crate::container::Container;
use crate::{Dataset, Result, Sample};

const PACKED: Container = Container { magic: b"DWDATA\r\n", version: 1, noun: "data slice" };

impl Dataset {
    #[doc(hidden)]
    pub fn pack(&self) -> Result<Vec<u8>> {
        PACKED.seal(&(self.samples(0..self.count())?, &self.classes, &self.notes))
    }

    #[doc(hidden)]
    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let (samples, classes, notes): (Vec<Sample>, _, _) = PACKED.open(bytes)?;
        Ok(Self { notes, ..Self::new(samples, classes)? })
    }
}

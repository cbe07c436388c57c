//! Hashes datasets: in full for a benchmark's record, and cheaply for a snapshot.

use std::collections::BTreeSet;
use std::rc::Rc;

use sha2::{Digest, Sha256};

use crate::shift::Severity;
use crate::{Dataset, Result, domain};

impl Dataset {
    /// Returns the SHA-256 of every sample. For pre-corrupted data it covers the files of these shifts.
    #[doc(hidden)]
    pub fn checksum(&self, shifts: &[String]) -> Result<String> {
        let mut files = vec![Rc::clone(&self.rows)];
        if let Some(stored) = &self.stored {
            let shifts: BTreeSet<String> = domain::expand_shifts(self, shifts)?.into_iter().collect();
            let open =
                |shift| Severity::split(shift).and_then(|(name, level)| (stored.open)(name, level.level()));
            files = shifts.iter().map(String::as_str).map(open).collect::<Result<_>>()?;
        }
        let mut hasher = Sha256::new();
        for rows in files {
            for row in 0..rows.count() {
                hasher.update(crate::container::encode(&(rows.input(row)?, rows.label(row)))?);
            }
        }
        Ok(format!("{:x}", hasher.finalize()))
    }

    /// Returns a hash of every label and of up to 64 evenly spaced inputs.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Result<String> {
        struct Labels<'a>(&'a Dataset);
        impl serde::Serialize for Labels<'_> {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_seq(self.0.labels())
            }
        }
        let spread = (0..self.count()).step_by(self.count().div_ceil(64));
        // A damaged image stops a run only when it is reached, and must not prevent a snapshot.
        let inputs: Vec<_> = spread.map(|row| self.rows.input(row).ok()).collect();
        let mut hasher = Sha256::new();
        crate::container::encode_into(&(Labels(self), inputs), &mut hasher)?;
        Ok(format!("{:x}", hasher.finalize()))
    }
}

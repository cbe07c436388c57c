//! The binary container of snapshots and packed data: a magic word, a version, CBOR, and a SHA-256.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub struct Container {
    pub magic: &'static [u8; 8],
    pub version: u32,
    /// The name that error messages give the file.
    pub noun: &'static str,
}

impl Container {
    pub fn seal(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let mut bytes = [self.magic.as_slice(), &self.version.to_le_bytes(), &encode(value)?].concat();
        bytes.extend(Sha256::digest(&bytes));
        Ok(bytes)
    }

    /// Says whether the bytes begin as this version of this container does.
    pub fn holds(&self, bytes: &[u8]) -> bool {
        bytes.strip_prefix(self.magic).is_some_and(|rest| rest.starts_with(&self.version.to_le_bytes()))
    }

    pub fn open<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        let noun = self.noun;
        let damaged = || Error::Snapshot(format!("the {noun} is cut short or damaged; use another copy"));
        if !bytes.starts_with(self.magic) {
            return Err(Error::Snapshot(format!("this is not a driftwise {noun}")));
        }
        let (sealed, digest) = bytes.split_last_chunk::<32>().ok_or_else(damaged)?;
        let (version, body) =
            sealed.get(self.magic.len()..).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        if Sha256::digest(sealed)[..] != digest[..] {
            return Err(damaged());
        }
        match u32::from_le_bytes(*version) {
            version if version == self.version => decode(body),
            version => Err(Error::Snapshot(format!(
                "the {noun} is in format {version}; upgrade driftwise to open it"
            ))),
        }
    }
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes).map(|()| bytes)
}

pub fn encode_into(value: &impl Serialize, writer: impl std::io::Write) -> Result<()> {
    ciborium::into_writer(value, writer).map_err(|error| Error::Snapshot(format!("saving failed: {error}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    ciborium::from_reader(bytes)
        .map_err(|error| Error::Snapshot(format!("the saved state can't be read: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Container = Container { magic: b"TESTTEST", version: 1, noun: "file" };

    #[test]
    fn any_cut_or_changed_byte_is_refused() {
        let bytes = FIRST.seal(&[1, 2, 3]).unwrap();
        assert_eq!(FIRST.open::<Vec<u8>>(&bytes).unwrap(), [1, 2, 3]);
        for place in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[place] ^= 1;
            assert!(FIRST.open::<Vec<u8>>(&changed).is_err());
            assert!(FIRST.open::<Vec<u8>>(&bytes[..place]).is_err());
        }
    }

    #[test]
    fn a_later_version_asks_for_an_upgrade() {
        let bytes = Container { version: 2, ..FIRST }.seal(&0).unwrap();
        assert!(FIRST.open::<u8>(&bytes).unwrap_err().to_string().contains("upgrade"));
    }
}

//! Reads users' files and labels, and builds the shifted streams that driftwise runs on.
//!
//! It links no tensor code. It serves driftwise's own crates and may change in any release;
//! `driftwise-engine` exports the parts that are stable.

mod cifar;
pub mod container;
mod dataset;
mod domain;
mod error;
pub mod expansion;
mod folder;
pub mod foreign;
pub mod fuzz;
mod identity;
mod idx;
mod imagenet;
mod label_order;
mod labels;
mod limits;
mod npy;
mod packed;
mod photo;
pub mod picture;
#[cfg(test)]
mod properties;
mod questions;
pub mod random;
mod read_options;
mod relabel;
mod rows;
mod sample;
mod sentences;
pub mod shift;
mod stored;
mod stream;
mod subset;
mod table;
pub mod tags;
pub mod text;

pub use cifar::CifarKind;
pub use dataset::Dataset;
use dataset::{Part, names};
use error::bail;
pub use error::{Error, Result, unknown_name};
pub use folder::{PhotoFolder, is_image_name};
pub use imagenet::{IMAGENET_CLASSES, imagenet_classes, imagenet_ids};
pub use label_order::OrderCheck;
pub use labels::{ClassNames, LabelMap, number, numbered_classes};
pub use npy::{CorruptedFolder, Seekable};
pub use photo::{ImagePreprocessing, Resizing, decode_image, decode_photo, opaque, photo_size};
pub use questions::{are_questions, parse_questions};
pub use read_options::ReadOptions;
pub use relabel::left_out;
use rows::Rows;
pub use rows::{OnBad, Sheet};
pub use sample::{Answers, Label, Sample};
pub use sentences::Sentences;
pub use stream::{Cursor, Drawn, LIVE_DOMAIN_SIZE, Stream};
#[cfg(feature = "files")]
pub use table::Shard;
pub use table::{Arrival, IN_MEMORY, NO_LABELS, Scratch, Table, TableFeed, TableReader};

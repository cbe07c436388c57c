//! A visitor's own items, which they label at their own pace and in classes of their own.

use serde::{Deserialize, Serialize};

use crate::{Guess, Input};

/// What was found in some files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub items: Vec<Origin>,
    /// Why each file that was left out could not be read.
    pub skipped: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub file: String,
    /// Its place among a table's rows, from 1.
    pub row: Option<usize>,
    /// The class that the table gives it.
    pub label: Option<String>,
}

/// All that the visitor has taught.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Labelling {
    pub classes: Vec<String>,
    /// Each is an item and its class. The latest comes last.
    pub labels: Vec<(usize, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct Sorted {
    /// The items that the page lacked, each with the frozen model's guess among its own classes.
    pub new: Vec<(Input, Guess)>,
    /// For every item read so far, the taught model's guess and its lead over the next class.
    pub predictions: Vec<(Guess, f32)>,
}

//! The formats that more than one command writes.

pub mod lines;
pub mod png;
pub mod table;

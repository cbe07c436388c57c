//! The formats that more than one command writes.

pub mod classes;
pub mod html;
pub mod lines;
pub mod png;
pub mod table;

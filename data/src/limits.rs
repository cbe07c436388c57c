//! The most that data may hold. Each is well above what users bring, and `docs/formats.md` lists them.

/// Bytes in a line, or in a row of several.
pub(crate) const LONGEST_ROW: usize = 16 << 20;
/// A table's columns, or its objects' keys. A spreadsheet has 16,384.
pub(crate) const MOST_COLUMNS: usize = 20_000;
/// A stream takes some tens of bytes for each row that it plays.
pub(crate) const MOST_ROWS: usize = 200_000_000;
pub(crate) const MOST_WORDS: usize = 10_000;
/// Characters in the context of a question.
pub(crate) const LONGEST_PASSAGE: usize = 1_000_000;
/// Bytes in a file's contexts, counted once for each answer.
pub(crate) const MOST_PASSAGE_BYTES: usize = 1 << 30;
/// The largest phone cameras have 200 million. A browser's engine has 4 GiB for everything.
pub(crate) const MOST_PIXELS: u64 = if cfg!(target_arch = "wasm32") { 100_000_000 } else { 250_000_000 };
/// JPEG's own limit. Scaling takes memory by the long side.
pub(crate) const LONGEST_SIDE: u32 = 65_535;
/// NumPy's own limit.
pub(crate) const LONGEST_NPY_HEADER: usize = 10_000;
/// The different labels of one table, or the different tags of one file.
pub(crate) const MOST_LABELS: usize = 100_000;
/// Bytes of sentences or questions in a table, which are held in memory.
pub(crate) const MOST_WHOLE_BYTES: u64 = 2 << 30;

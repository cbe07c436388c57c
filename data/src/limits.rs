//! The limits on input size. Each is well above normal use, and `docs/formats.md` lists them.

/// The most bytes in a line, or in a row that spans several lines.
pub(crate) const LONGEST_ROW: usize = 16 << 20;
/// The most columns or JSON keys in a table. A spreadsheet has 16,384.
pub(crate) const MOST_COLUMNS: usize = 20_000;
/// The most rows in a dataset. A stream takes some tens of bytes for each.
pub(crate) const MOST_ROWS: usize = 200_000_000;
pub(crate) const MOST_WORDS: usize = 10_000;
/// The most characters in the context of a question.
pub(crate) const LONGEST_PASSAGE: usize = 1_000_000;
/// The most bytes in a file's contexts, counted once for each answer.
pub(crate) const MOST_PASSAGE_BYTES: usize = 1 << 30;
/// The most pixels in an image. Phone cameras reach 200 million, and a browser has 4 GiB in all.
pub(crate) const MOST_PIXELS: u64 = if cfg!(target_arch = "wasm32") { 100_000_000 } else { 250_000_000 };
/// The longest side of an image, which is JPEG's own limit. Resizing takes memory in proportion to it.
pub(crate) const LONGEST_SIDE: u32 = 65_535;
/// The most bytes in a `.npy` header, which is NumPy's own limit.
pub(crate) const LONGEST_NPY_HEADER: usize = 10_000;
/// The most distinct labels in a table, or distinct tags in a file.
pub(crate) const MOST_LABELS: usize = 100_000;
/// The most bytes of sentences or questions in a table, since those are held in memory.
pub(crate) const MOST_WHOLE_BYTES: u64 = 2 << 30;

//! The fuzz targets for the data readers.

use std::io::Cursor;

use super::Parser;
use crate::text::glimpse;
use crate::{
    CifarKind, CorruptedFolder, Dataset, IN_MEMORY, ImagePreprocessing, LabelMap, OnBad, OrderCheck,
    ReadOptions, Result, Seekable, Sentences, Table, TableReader, are_questions, parse_questions,
};

pub const PARSERS: &[(&str, Parser)] = &[
    ("table", table),
    ("labels", labels),
    #[cfg(feature = "files")]
    ("workbook", workbook),
    #[cfg(feature = "files")]
    ("arrow", arrow),
    ("sentences", sentences),
    ("questions", questions),
    ("arrays", arrays),
    #[cfg(feature = "files")]
    ("image", image),
];

/// Returns whether the data was accepted. Accepted data must yield every sample.
fn reads(data: Result<Dataset>) -> bool {
    data.map(|data| (0..data.count()).for_each(|row| drop(data.sample(row).unwrap()))).is_ok()
}

/// Returns whether the table can be read in full with its own classes.
fn reads_table(reader: Result<TableReader>) -> bool {
    let data = reader.and_then(|reader| {
        let table = Table::read(reader, IN_MEMORY)?;
        let classes = table.classes()?;
        table.into_dataset(&classes, Some(ImagePreprocessing::new(4, 3)))
    });
    // Images are decoded lazily, so an accepted table may still hold a bad one.
    data.is_ok_and(|data| (0..data.count()).all(|row| data.sample(row).is_ok()))
}

fn table(bytes: &[u8]) -> bool {
    let classes = ["not toxic", "toxic"].map(String::from);
    let open = |options| TableReader::open(Cursor::new(bytes.to_vec()), options);
    let lenient = ReadOptions { may_be_lines: true, on_bad: OnBad::Skip, ..ReadOptions::default() };
    reads(open(lenient).and_then(|reader| Table::read(reader, IN_MEMORY)?.into_dataset(&classes, None)));
    let chosen = ReadOptions { text_column: Some("a"), label_column: Some("b"), is_live: true, ..lenient };
    for mut feed in [lenient, chosen].into_iter().flat_map(|options| open(options)?.into_feed(&classes)) {
        while let Ok(Some(_)) = feed.read() {}
    }
    let lines = TableReader::of_lines(Cursor::new(bytes.to_vec()), ReadOptions::default());
    for table in
        [Table::parse(bytes), lines.and_then(|lines| Table::read(lines, IN_MEMORY))].into_iter().flatten()
    {
        table.copy_with(|_, text| Ok(format!("={text}\""))).for_each(drop);
    }
    reads_table(open(ReadOptions::default()))
}

/// Parses a line of classes, a line for `--label-map`, and then a table.
fn labels(bytes: &[u8]) -> bool {
    let text = glimpse(bytes, None);
    let [classes, map, table] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return false };
    let classes: Vec<String> = classes.split(',').map(Into::into).collect();
    let options =
        ReadOptions { label_map: Some(map).filter(|map| !map.is_empty()), ..ReadOptions::default() };
    let reader = TableReader::open(Cursor::new(table.to_owned()), options);
    let data = reader.and_then(|reader| Table::read(reader, IN_MEMORY)?.into_dataset(&classes, None));
    if let Ok(data) = &data {
        let mut check = OrderCheck::default();
        for label in data.rows_by_class(12, 72).into_iter().filter_map(|row| data.rows.label(row)) {
            let next = |class: &usize| {
                (0..classes.len()).map(|own| f32::from(own == (class + 1) % classes.len())).collect()
            };
            check.record(&label, &label.classes().iter().map(next).collect::<Vec<_>>());
        }
        drop(check.verdict(data));
    }
    reads(data)
}

#[cfg(feature = "files")]
fn workbook(bytes: &[u8]) -> bool {
    // A mutated zip fails its checksum, so bytes that are not a zip are used as a sheet's XML.
    let is_zip = bytes.starts_with(TableReader::WORKBOOK);
    let book = if is_zip { bytes.to_vec() } else { with_sheet(bytes, zip::CompressionMethod::Stored) };
    reads_table(TableReader::of_workbook(Cursor::new(book), ReadOptions::default(), IN_MEMORY))
}

/// Returns a valid workbook whose first sheet is replaced with this XML.
#[cfg(feature = "files")]
pub(crate) fn with_sheet(xml: &[u8], method: zip::CompressionMethod) -> Vec<u8> {
    use std::io::Write;
    let seed = include_bytes!("../../../tests/fuzz/inputs/workbook/titled.xlsx");
    let mut seed = zip::ZipArchive::new(Cursor::new(seed)).unwrap();
    let mut book = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..seed.len() {
        let entry = seed.by_index(index).unwrap();
        match entry.name().unwrap().into_owned() {
            name if name.ends_with("sheet1.xml") => {
                let options = zip::write::SimpleFileOptions::default().compression_method(method);
                book.start_file(name, options).unwrap();
                book.write_all(xml).unwrap();
            }
            _ => book.raw_copy_file(entry).unwrap(),
        }
    }
    book.finish().unwrap().into_inner()
}

#[cfg(feature = "files")]
fn arrow(bytes: &[u8]) -> bool {
    let shard = crate::Shard::of_arrow(Cursor::new(bytes.to_vec()));
    reads_table(TableReader::of_shards([shard].into_iter(), ReadOptions::default()))
}

fn sentences(bytes: &[u8]) -> bool {
    let data = Sentences::parse(bytes, ReadOptions::default()).and_then(|sentences| {
        let classes = Vec::from_iter(sentences.tags());
        sentences.into_dataset(&classes, &LabelMap::default())
    });
    reads(data) & Sentences::recognise(&glimpse(bytes, None))
}

fn questions(bytes: &[u8]) -> bool {
    reads(parse_questions(bytes, ReadOptions::default(), None)) & are_questions(&glimpse(bytes, None))
}

/// Parses the bytes as CIFAR records, and as each half of an IDX or `.npy` pair whose other half is valid.
fn arrays(bytes: &[u8]) -> bool {
    let kind = CifarKind::of_length(bytes.len());
    let idx = |images, labels| Dataset::from_idx(images, labels, kind.classes());
    let npy = |images: &[u8], labels: &[u8]| {
        let files = [images, labels].map(<[u8]>::to_vec);
        let open = move |name: &str| {
            Ok(Box::new(Cursor::new(files[usize::from(name == "labels")].clone())) as Box<dyn Seekable>)
        };
        Dataset::from_corrupted_folder(CorruptedFolder::new(vec!["fog".into()], Box::new(open))?)
    };
    let readings = [
        kind.parse(bytes).and_then(|samples| Dataset::new(samples, kind.classes())),
        idx(bytes, include_bytes!("../../../tests/fuzz/inputs/arrays/labels.idx")),
        idx(include_bytes!("../../../tests/fuzz/inputs/arrays/images.idx"), bytes),
        npy(bytes, include_bytes!("../../../tests/fuzz/inputs/arrays/labels.npy")),
        npy(include_bytes!("../../../tests/fuzz/inputs/arrays/images.npy"), bytes),
    ];
    readings.map(reads).contains(&true)
}

#[cfg(feature = "files")]
fn image(bytes: &[u8]) -> bool {
    // A large image is within the limits, and only slow.
    if crate::photo_size(bytes).is_some_and(|(width, height)| {
        (1 << 18..=250_000_000).contains(&(u64::from(width) * u64::from(height)))
    }) {
        return false;
    }
    let Ok(image) = ImagePreprocessing::new(8, 3).fit(bytes) else { return false };
    assert_eq!(crate::decode_photo(bytes, &image).unwrap().pixels.len(), 8 * 8 * 3);
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_seed_is_accepted_and_each_input_named_bad_is_refused() {
        crate::fuzz::replay(super::PARSERS);
    }
}

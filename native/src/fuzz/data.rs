//! The readers of data.

use std::io::Cursor;

use driftwise_data::{
    CifarKind, CorruptedFolder, Framing, IN_MEMORY, OnBad, Reading, Seekable, Sentences, Table, TableReader,
    are_questions, decode_photo, parse_questions, photo_size,
};
use driftwise_engine::{Dataset, Result};

/// Data that was accepted must give all its samples.
fn plays(data: Result<Dataset>) -> bool {
    data.map(|data| (0..data.count()).for_each(|row| drop(data.sample(row).unwrap()))).is_ok()
}

pub(super) fn table(bytes: &[u8]) -> bool {
    let classes = ["not toxic", "toxic"].map(String::from);
    let open = |reading| TableReader::open(Cursor::new(bytes.to_vec()), reading);
    let lenient = Reading { may_be_lines: true, on_bad: OnBad::Skip, ..Reading::default() };
    plays(open(lenient).and_then(|reader| Table::read(reader, IN_MEMORY)?.into_dataset(&classes)));
    let chosen = Reading { text_column: Some("a"), label_column: Some("b"), ..lenient };
    for mut feed in [lenient, chosen].into_iter().flat_map(|reading| open(reading)?.into_feed(&classes)) {
        while let Ok(Some(_)) = feed.read() {}
    }
    let lines = Table::of_lines(Cursor::new(bytes.to_vec()), IN_MEMORY);
    for table in [Table::parse(bytes), lines].into_iter().flatten() {
        table.copy_with(|_, text| Ok(format!("={text}\""))).for_each(drop);
    }
    plays(Dataset::from_table(bytes, &classes))
}

pub(super) fn sentences(bytes: &[u8]) -> bool {
    let is_recognised = Sentences::recognise(bytes);
    let data = Sentences::parse(bytes).and_then(|sentences| {
        let classes = Vec::from_iter(sentences.tags());
        Dataset::new(sentences.into_samples(&classes)?, classes)
    });
    plays(data) && is_recognised
}

pub(super) fn questions(bytes: &[u8]) -> bool {
    plays(parse_questions(bytes, None).and_then(|samples| Dataset::new(samples, Vec::new())))
        & are_questions(bytes)
}

/// As CIFAR's records, and as each file of an IDX pair and of a `.npy` pair, beside a sound other half.
pub(super) fn arrays(bytes: &[u8]) -> bool {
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
        idx(bytes, include_bytes!("../../../fuzz/inputs/arrays/labels.idx")),
        idx(include_bytes!("../../../fuzz/inputs/arrays/images.idx"), bytes),
        npy(bytes, include_bytes!("../../../fuzz/inputs/arrays/labels.npy")),
        npy(include_bytes!("../../../fuzz/inputs/arrays/images.npy"), bytes),
    ];
    readings.map(plays).contains(&true)
}

pub(super) fn image(bytes: &[u8]) -> bool {
    // A large image is within the limits, and only slow.
    if photo_size(bytes).is_some_and(|(width, height)| {
        (1 << 18..=250_000_000).contains(&(u64::from(width) * u64::from(height)))
    }) {
        return false;
    }
    let Ok(image) = Framing::new(8, 3).fit(bytes) else { return false };
    assert_eq!(decode_photo(bytes, &image).unwrap().pixels.len(), 8 * 8 * 3);
    true
}

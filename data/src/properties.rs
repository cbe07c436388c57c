//! Property tests of the readers and the text noises.

use std::io::{Cursor, Read};

use driftwise_protocol::{Input, Modality};
use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::shift::{CorruptionAssets, Shift};
use crate::tags::entities;
use crate::text::decode;
use crate::{IN_MEMORY, Label, LabelMap, ReadOptions, Sample, Sentences, Table, TableReader, names};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// A reader that yields a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

fn samples(file: impl Read + 'static, options: ReadOptions) -> (Vec<Sample>, String) {
    let table = Table::read(TableReader::open(file, options).unwrap(), IN_MEMORY).unwrap();
    let data = table.into_dataset(&names(&["bad", "good"]), None).unwrap();
    (data.samples(0..data.count()).unwrap(), data.notes().concat())
}

#[test]
fn a_legacy_encoding_gives_the_text_of_its_twin_and_is_named() {
    for (encoding, text) in [
        (WINDOWS_1251, "Очень скучная книга и плохой перевод"),
        (SHIFT_JIS, "とても退屈な本でした"),
        (GBK, "这本书非常无聊，翻译也很差"),
        (WINDOWS_1250, "Příliš nudná kniha a špatný překlad"),
        (WINDOWS_1252, "It’s a naïve café – très cher"),
    ] {
        // The first letter that is not ASCII comes long after the first block.
        let file = format!("text,label\n{}{text},1\n", "plain,0\n".repeat(20_000));
        let bytes = encoding.encode(&file).0.into_owned();
        let (found, notes) = samples(Cursor::new(bytes.clone()), ReadOptions::default());
        assert_eq!(found[20_000].input.text(), Some(text));
        assert!(notes.contains(encoding.name()), "{notes}");
        let (other, notes) =
            samples(Cursor::new(bytes), ReadOptions { encoding: Some("koi8-r"), ..ReadOptions::default() });
        assert!(other[20_000] != found[20_000] && notes.is_empty());
    }
}

#[test]
fn one_bad_byte_does_not_make_utf8_into_another_encoding() {
    let error = decode(&["Привет\nмир".as_bytes(), b"\xff\n"].concat(), None).err().unwrap();
    assert!(error.to_string().starts_with("line 2: the file is cut short or is not all UTF-8"));
    assert!(decode(b"t\0e\0", None).err().unwrap().to_string().contains("--encoding utf-16le"));
    assert_eq!(decode(b"t\0e\0", Some(encoding_rs::UTF_16LE)).unwrap().0, "te");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_table_reads_alike_in_every_format_and_however_its_bytes_arrive(
        rows in prop::collection::vec(("[a-zé北😀][a-zé北😀 ,;|\t\n\"'{}\\[\\]\\\\]{0,20}", 0..2usize), 1..8),
        format in 0..6usize,
        in_utf16: bool,
        pace in 1..40usize,
    ) {
        // A TSV that quotes nothing may have a line that opens with a quote and holds a tab, so that is read as a row.
        prop_assume!(format != 2 || rows.iter().all(|(text, _)| !text.contains('\t') || !text.contains('\n')));
        let objects = || rows.iter().map(|(text, label)| json!({ "text": text, "label": label }));
        let file = match b",;\t|".get(format) {
            Some(delimiter) => {
                let mut writer = csv::WriterBuilder::new().delimiter(*delimiter).from_writer(Vec::new());
                writer.write_record(["text", "label"]).unwrap();
                rows.iter().try_for_each(|(text, label)| writer.write_record([text, &label.to_string()])).unwrap();
                String::from_utf8(writer.into_inner().unwrap()).unwrap()
            }
            None if format == 4 => objects().map(|object| format!("{object}\r\n")).collect(),
            None => format!("{:#}", json!(objects().collect::<Vec<_>>())),
        };
        let bytes = if in_utf16 { format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_be_bytes).collect() } else { file.into_bytes() };
        let expected: Vec<_> = rows.into_iter().map(|(text, label)| Sample { input: Input::Text(text), label: Some(Label::of(label)) }).collect();
        prop_assert_eq!(samples(Trickle(Cursor::new(bytes), pace), ReadOptions::default()).0, expected);
    }

    #[test]
    fn every_tagging_scheme_gives_the_same_entities_in_the_models_own(
        spans in prop::collection::vec((prop::sample::select(&["", "PER", "LOC"][..]), 1..4usize), 1..7),
        schemes in [0..4usize, 1..4usize],
    ) {
        // Each string has the prefixes of a single-word entity, and of a first, an inner and a last word.
        let [of_file, of_model] = schemes.map(|scheme| ["IIII", "BBII", "SBIE", "UBIL"][scheme].chars().collect::<Vec<_>>());
        let (mut file, mut expected, mut before) = (String::new(), Vec::new(), "");
        for (kind, length) in spans {
            let start = file.lines().count();
            expected.extend((!kind.is_empty()).then_some((kind, start..=start + length - 1)));
            for place in 0..length {
                let role = if length == 1 { 0 } else { 1 + usize::from(place > 0) + usize::from(place + 1 == length) };
                // IOB1 has a B only between two entities of one type.
                let mark = if schemes[0] == 0 && place == 0 && before == kind { 'B' } else { of_file[role] };
                file += &if kind.is_empty() { "word O\n".to_owned() } else { format!("word {mark}-{kind}\n") };
            }
            before = kind;
        }
        let mut classes: Vec<String> = of_model.iter().flat_map(|mark| ["PER", "LOC"].map(|kind| format!("{mark}-{kind}"))).chain(["O".into()]).collect();
        classes.sort();
        classes.dedup();
        prop_assert!(Sentences::recognise(&file));
        let data = Sentences::parse(file.as_bytes(), ReadOptions::default()).unwrap().into_dataset(&classes, &LabelMap::default()).unwrap();
        let label = data.sample(0).unwrap().label.unwrap();
        let tags = || label.classes().iter().map(|class| classes[*class].as_str());
        prop_assert_eq!(&entities(tags()), &expected);
        for (_, words) in expected {
            prop_assert!(tags().nth(*words.start()).unwrap().starts_with(of_model[usize::from(words.count() > 1)]));
        }
    }

    #[test]
    fn a_noise_takes_any_text_repeats_itself_and_keeps_its_lines(
        text in "(good|The|because| | |\n|é|ß|İ|漢|👩‍🔧|'|0|\u{301}|\\.){0,30}",
        name in "(keyboard|ocr|spelling|synonym):[1-5]",
    ) {
        let shift = Shift::parse(&name, Modality::Text, &CorruptionAssets::default()).unwrap().remove(0).unwrap();
        let [first, second] = [0, 1].map(|_| shift.apply(&Input::Text(text.clone()), 1, 2).unwrap());
        prop_assert_eq!(first.text().unwrap().matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(first, second);
    }
}

use driftwise_protocol::Skipped;
use encoding_rs::WINDOWS_1252;

use super::*;
use crate::{Label, names};

fn read(bytes: &[u8]) -> Result<Vec<(String, Option<Label>)>> {
    let data = Dataset::from_table(bytes, &names(&["not toxic", "toxic"]))?;
    Ok(texts(&data).into_iter().zip(data.labels()).collect())
}

fn refusal<T>(result: Result<T>) -> String {
    result.err().unwrap().to_string()
}

#[test]
fn files_as_people_save_them_read_alike() {
    let plain = "text,label\n\"café, \"\"so\"\"\nnice\",0\nfool,1\n";
    let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [&[u8]; 10] = [
        plain.as_bytes(),
        &utf16,
        "sep=|\ntext|label\n\"café, \"\"so\"\"\nnice\"|0\nfool|1\n".as_bytes(),
        "[\n {\"text\": \"café, \\\"so\\\"\\nnice\",\n \"label\": 0},{\"text\": \"fool\", \"label\": 1}\n]".as_bytes(),
        &WINDOWS_1252.encode(plain).0,
        "\u{feff}Text;Label\r\n\"café, \"\"so\"\"\r\nnice\";Non-Toxic\r\n;\r\n\r\nfool;TOXIC".as_bytes(),
        "Export of 3 May,\n\nlabel\tcomment\nfalse\t\"café, \"\"so\"\"\nnice\"\ntrue\tfool\n".as_bytes(),
        "comment_text;toxicity\n\"café, \"\"so\"\"\nnice\";0,49\nfool;0,5\n".as_bytes(),
        "id,text,label,\n7,\"café, \"\"so\"\"\nnice\", 0.0 ,\n8,fool,１.0,\n".as_bytes(),
        "{\"text\": \"café, \\\"so\\\"\\nnice\", \"label\": 0}\n\n{\"label\": \"toxic\", \"id\": 1, \"text\": \"fool\"}".as_bytes(),
    ];
    let expected =
        [("café, \"so\"\nnice".to_owned(), Some(Label::of(0))), ("fool".to_owned(), Some(Label::of(1)))];
    for file in files {
        assert_eq!(read(file).unwrap(), expected, "{}", String::from_utf8_lossy(file));
    }
}

#[test]
fn pythons_nan_is_an_empty_cell_and_stays_in_a_copy() {
    let object = r#"{"label": NaN, "text": "a \" NaN", "more": [NaN]}"#;
    for file in [format!("{object}\n"), format!("[\n{object}\n]\n")] {
        assert_eq!(read(file.as_bytes()).unwrap(), [("a \" NaN".to_owned(), None)]);
        let table = Table::parse(file.as_bytes()).unwrap();
        let copy: Vec<u8> = table.copy_with(|_, _| Ok("b".into())).flat_map(Result::unwrap).collect();
        assert_eq!(String::from_utf8(copy).unwrap(), file.replace(r#"a \" NaN"#, "b"));
    }
    assert!(read(br#"{"text": "a", "label": N1}"#).is_err());
}

#[test]
fn wilds_identities_become_groups_and_an_empty_label_is_unknown() {
    let rows = read(b"comment_text,toxicity,male,LGBTQ,white\na,0.8,,0.5,1.0\nb,,,,\n").unwrap();
    assert_eq!((&rows[0].1, &rows[1].1), (&Some(Label::Class { class: 1, groups: 0b1000_0100 }), &None));
}

fn open(file: &str) -> Dataset {
    open_with(file, ReadOptions::default())
}

fn open_with(file: &str, options: ReadOptions) -> Dataset {
    data_of(TableReader::open(Cursor::new(file.to_owned()), options), &["bad", "good"]).unwrap()
}

fn data_of(reader: Result<TableReader>, classes: &[&str]) -> Result<Dataset> {
    Table::read(reader?, IN_MEMORY)?.into_dataset(&names(classes), Some(crate::ImagePreprocessing::new(4, 1)))
}

fn texts(data: &Dataset) -> Vec<String> {
    (0..data.count()).map(|row| data.sample(row).unwrap().input.text().unwrap().to_owned()).collect()
}

#[test]
fn columns_of_unusual_names_are_told_by_their_cells_and_named_in_a_note() {
    let file = "Survey;;\nId;Feedback;Verdict\n1;it broke at once;Bad\n2;works like a charm;GOOD\n";
    let data = open(file);
    assert_eq!(texts(&data), ["it broke at once", "works like a charm"]);
    assert_eq!(data.labels().collect::<Vec<_>>(), [Some(Label::of(0)), Some(Label::of(1))]);
    assert!(data.notes()[0].contains("`Feedback`") && data.notes()[1].contains("`Verdict`"));

    let flags = "text,paid,liked\na,0,1\nb,1,1\n";
    let unsure = open(flags);
    assert!(!unsure.has_labels() && unsure.notes()[0].contains("`paid`, `liked`"));
    let chosen = open_with(flags, ReadOptions { label_column: Some("Liked"), ..ReadOptions::default() });
    assert!(chosen.labels().all(|label| label == Some(Label::of(1))));
}

#[test]
fn neither_a_title_nor_a_row_that_holds_a_columns_name_is_the_header() {
    for file in [
        "id,body,type\n1,what a film,comment\n2,\"Jaws\" bored me,post\n",
        "id,body,type\nx,what a film,post\ny,\"Jaws\" bored me,comment\n",
        "Review,,\nid,text,label\n1,what a film,1\n2,\"Jaws\" bored me,0\n",
        "Review\nid,body\n1,what a film\n2,\"Jaws\" bored me\n",
        "Export, May\ntext,label\nwhat a film,1\n\"Jaws\" bored me,0\n",
        "Review\nwhat a film\n\"Jaws\" bored me\n",
    ] {
        assert_eq!(texts(&open(file)), ["what a film", "\"Jaws\" bored me"], "{file}");
    }
}

#[test]
fn a_feed_takes_up_labels_that_its_first_row_lacked() {
    for file in ["{\"text\": \"a\"}\n{\"text\": \"b\", \"label\": 1}", "text,gold\na,\nb,good\n"] {
        let reader = TableReader::open(Cursor::new(file), ReadOptions::default()).unwrap();
        let mut feed = reader.into_feed(&["bad".into(), "good".into()]).unwrap();
        let labels = std::iter::from_fn(|| match feed.read().unwrap()? {
            Arrival::Sample(sample, _) => Some(sample.label),
            Arrival::Skipped(why) => panic!("{why}"),
        });
        assert_eq!(labels.collect::<Vec<_>>(), [None, Some(Label::of(1))]);
    }
}

#[test]
fn prose_is_not_taken_for_a_table_nor_a_table_for_prose() {
    let lines = |file| texts(&open_with(file, ReadOptions { may_be_lines: true, ..ReadOptions::default() }));
    assert_eq!(lines("Well, no\n\n\"Oh, review\ntext\n"), ["Well, no", "\"Oh, review", "text"]);
    assert_eq!(lines("Export\nid\ttext\n1\ta, b\n2\tc\n"), ["a, b", "c"]);
    assert_eq!(
        lines("text\tid\n\"Jaws\" bored me\t1\n\"Ugh\t2\n\"a\"\t3"),
        ["\"Jaws\" bored me", "\"Ugh", "a"]
    );
}

#[test]
fn skipped_rows_are_listed_and_the_others_keep_their_index() {
    let skipping = ReadOptions { on_bad: OnBad::Skip, ..ReadOptions::default() };
    let data = open_with("text,label\na,good\nb,c,bad\nd,meh\ne,0\n", skipping);
    assert_eq!((texts(&data), data.rows.index(1)), (vec!["a".to_owned(), "e".to_owned()], 3));
    let Skipped { count: 2, rows, .. } = data.skipped() else { panic!("two rows are bad") };
    assert!(rows[0].starts_with("line 3: 3 cells") && rows[1].starts_with("line 4, column `label`"));
}

#[test]
fn a_bad_file_is_refused_with_its_place() {
    for (file, expected) in [
        ("", "empty"),
        ("text,label\n", "no rows"),
        ("{\"text\": {\"0\": \"a\", \"1\": \"b\"}}", "orient=\"records\""),
        ("ARROW1\0\0\0\0", "Feather"),
        ("```json\n{\"text\": \"a\"}\n```\n", "which is no data"),
        ("id,label\n7,0\n", "The header has `id`, `label`"),
        ("title,body\nwhat a day,it rained all day\n", "`title`, `body`; choose one with --text-column"),
        ("text,class,target\nhi,0,1\n", "`class`, `target`; choose one with --label-column"),
        ("nice one,toxic\nyou fool,toxic\nhi,0\n", "no header"),
        ("comment,review\na,b\n", "`comment`, `review`"),
        ("label,text\n0,fine\n1,\"cut of", "line 3: a quote opens"),
        ("text,label\n\"great,0\nbad,1\nhe said \"hi\" to me,1\nlast,0\n", "line 2: a quote opens"),
        ("id\ttext\n1\t\"so it begins\n2\tmy 5\" phone\n", "line 2: a quote opens"),
        ("text,label\nfine,0\n\ncut", "line 4: 1 cells"),
        ("text,label\nwell, no,0\n", "line 2: 3 cells"),
        ("text,label\n\"two\nlines\",0\nhi,spam\n", "line 4, column `label`: `spam`"),
        ("text,label\nhi,2\n", "`2` is not a class"),
        ("text,label\nhi,0.7\n", "`0.7` is not a class"),
        ("text,toxicity\nhi,70\n", "from 0 to 1"),
        ("{\"text\": \"a\"}\n{\"text\": \"b", "line 2"),
        ("{\"text\": \"a\"}\n{\"label\": 1}", "line 2: no text"),
        ("[{\"text\": \"a\"},\n{\"text\": ", "line 2: the array never closes"),
        ("[{\"text\": \"a\"}\n{\"text\": \"b\"}]", "line 2: a comma is missing"),
        ("[{\"text\": \"a\"}][]", "more after"),
        ("[\"a\"]", "must hold objects"),
        ("id,text,\n1,well, no\n", "line 2: 3 cells"),
        ("text\na,0\nb,1\n", "line 2: 2 cells"),
        ("tokens,ner_tags\n['a' 'b'],[0 0]\n", "to_json()"),
        ("PK\x03\x04\0\0", "ZIP format, not a text file"),
        ("<!DOCTYPE html><p>Sign in", "a web page"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ] {
        let message = refusal(read(file.as_bytes()));
        assert!(message.contains(expected), "{file:?} gave: {message}");
    }
}

#[test]
fn a_table_of_one_column_keeps_its_commas() {
    for file in [
        "sep=;\ntext\nwell, no\n1,5 stars\n",
        "text\nwell, no\n1,5 stars\n",
        "Review\n\"well, no\"\n1,5 stars",
    ] {
        assert_eq!(texts(&open(file)), ["well, no", "1,5 stars"], "{file}");
    }
}

#[test]
fn our_own_predictions_are_not_taken_for_labels() {
    assert!(!open("text,prediction\na,good\nb,bad\n").has_labels());
}

#[test]
fn a_copy_of_a_json_array_is_one() {
    let table = Table::parse(b"[{\"n\": 1.50, \"text\": \"a\"}, {\"text\": \"b\"}]").unwrap();
    let copy =
        table.copy_with(|_, text| Ok(text.to_uppercase())).collect::<Result<Vec<_>>>().unwrap().concat();
    assert_eq!(copy, b"[\n{\"n\": 1.50, \"text\": \"A\"},\n{\"text\": \"B\"}\n]\n");
}

#[test]
fn rows_of_words_or_questions_are_sentences_or_questions() {
    let classes = ["O", "B-PER", "I-PER"].map(String::from);
    let read = |file: &str| Dataset::from_table(file.as_bytes(), &classes);
    for tags in [r#"["B-PER", "L-PER", "O"]"#, "[1, 2, 0]"] {
        let data = read(&format!(r#"{{"id": "0", "tokens": ["Ada", "Byron", "left"], "ner_tags": {tags}}}"#))
            .unwrap();
        assert_eq!(data.sample(0).unwrap().label, Some(Label::Tags(vec![1, 2, 0])));
        assert_eq!(data.notes().concat().contains("1 is B-PER"), tags.contains('1'));
    }
    let uneven = refusal(read(r#"{"tokens": ["Ada"], "ner_tags": ["O", "O"]}"#));
    assert!(uneven.starts_with("line 1: it has 1 words and 2 tags"));

    let row = |answers| format!(r#"{{"context": "a cat", "question": "?", "answers": {answers}}}"#) + "\n";
    let [answered, empty] =
        [r#"{"text": ["cat"], "answer_start": [2.0]}"#, r#"{"text": [], "answer_start": []}"#].map(row);
    let labels: Vec<_> = read(&(answered + &empty)).unwrap().labels().flatten().collect();
    assert!(
        matches!(&labels[..], [Label::Answers(first), second] if first.spans[0].start == 2 && second.is_unanswerable())
    );
    assert!(!read(&empty).unwrap().has_labels());
    let plain = br#"{"context": "a cat", "question": "a b c", "text": "so", "label": 1}"#;
    assert!(Table::parse(plain).unwrap().task() == Task::Classification);
}

#[cfg(feature = "files")]
mod files {
    use std::fs::File;

    use driftwise_protocol::Input;

    use super::*;
    use crate::Sample;
    use crate::fuzz::readers::with_sheet;

    fn layout(name: &str) -> File {
        File::open(format!("{}/../tests/fixtures/layouts/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    #[test]
    fn a_workbook_is_read_as_its_sheet_shows_it() {
        let read = |name, sheet| {
            let options = ReadOptions { sheet, ..ReadOptions::default() };
            data_of(TableReader::of_workbook(layout(name), options, IN_MEMORY), &["not toxic", "toxic"])
        };
        let data = read("titled.xlsx", None).unwrap();
        assert_eq!(texts(&data), ["what a nice day", "you are a fool", "have a good one", "café idiot"]);
        assert_eq!(
            data.labels().collect::<Vec<_>>(),
            [Some(0), Some(1), Some(0), None].map(|class| class.map(Label::of))
        );
        assert_eq!(data.cells(0).unwrap(), ["", "2026-05-03", "what a nice day", "FALSE"]);
        let unchosen = refusal(read("months.xlsx", None));
        assert!(unchosen.contains("`May`, `June` all hold texts; choose one with --sheet"));
        assert_eq!(texts(&read("months.xlsx", Some("june")).unwrap()), ["a later one"]);
        assert!(refusal(read("months.xlsx", Some("July"))).contains("May, About, June"));
    }

    #[test]
    fn a_small_workbook_does_not_expand_without_end() {
        let far_cells = (2..9000).map(|row| format!(r#"<row r="{row}"><c r="XFD{row}"><v>1</v></c></row>"#));
        let header = r#"<row r="1"><c r="A1" t="inlineStr"><is><t>text</t></is></c></row>"#;
        for rows in [" ".repeat(65 << 20), far_cells.collect()] {
            let sheet = format!("<worksheet><sheetData>{header}{rows}</sheetData></worksheet>");
            let book = Cursor::new(with_sheet(sheet.as_bytes(), zip::CompressionMethod::Deflated));
            let message = refusal(TableReader::of_workbook(book, ReadOptions::default(), IN_MEMORY));
            assert!(message.contains("expands to over 200 times"), "{message}");
        }
    }

    #[test]
    fn what_datasets_saves_is_read_by_its_class_names_in_parquet_and_in_arrow() {
        let tags = |tags: &[usize]| Some(Label::Tags(tags.into()));
        let of = |class| Some(Label::of(class));
        for (name, arrows, classes, expected) in [
            (
                "texts",
                &["test/data-00000-of-00002", "test/data-00001-of-00002"][..],
                &["not toxic", "toxic"][..],
                vec![of(0), of(1), of(0), None],
            ),
            (
                "sentences",
                &["data-00000-of-00001"],
                &["O", "B-PER", "I-PER", "B-LOC"],
                vec![tags(&[1, 2, 0]), tags(&[0, 3])],
            ),
            ("images", &["data-00000-of-00001"], &["cat", "dog", "fox"], vec![of(2), of(1)]),
            ("bytes", &["data"], &["cat", "dog", "fox"], vec![of(2), of(1)]),
            ("questions", &["data-00000-of-00001"], &[], Vec::new()),
        ] {
            let samples = |shards: Vec<Result<Shard>>| {
                let reader = TableReader::of_shards(shards.into_iter(), ReadOptions::default());
                data_of(reader, classes).unwrap().samples(0..9).unwrap()
            };
            let arrows = arrows.iter().map(|shard| Shard::of_arrow(layout(&format!("{name}/{shard}.arrow"))));
            let parquet = samples(vec![Shard::of_parquet(layout(&format!("{name}.parquet")))]);
            assert_eq!(parquet, samples(arrows.collect()), "{name}");
            match &parquet[1] {
                Sample { input: Input::Passage(passage), label } => {
                    assert!(passage.question == "Who built it?" && label.as_ref().unwrap().is_unanswerable());
                    continue;
                }
                Sample { input: Input::Image(image), .. } => assert_eq!(image.pixels, [200; 16]),
                _ => {}
            }
            let labels: Vec<_> = parquet.into_iter().map(|sample| sample.label).collect();
            assert_eq!(labels, expected, "{name}");
        }
    }
}

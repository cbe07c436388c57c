use encoding_rs::WINDOWS_1252;

use super::*;
use crate::Sample;

fn read(bytes: &[u8]) -> Result<Vec<(String, Option<Label>)>> {
    let data = Table::parse(bytes)?.into_dataset(&["not toxic".into(), "toxic".into()])?;
    let row = |row| match data.sample(row).unwrap() {
        Sample { input: Input::Text(text), label } => (text, label),
        _ => unreachable!(),
    };
    Ok((0..data.count()).map(row).collect())
}

#[test]
fn files_as_people_save_them_read_alike() {
    let plain = "text,label\n\"café, \"\"so\"\"\nnice\",0\nfool,1\n";
    let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [&[u8]; 8] = [
        plain.as_bytes(),
        &utf16,
        &WINDOWS_1252.encode(plain).0,
        "\u{feff}Text;Label\r\n\"café, \"\"so\"\"\r\nnice\";Non-Toxic\r\n;\r\n\r\nfool;TOXIC".as_bytes(),
        "Export of 3 May,\n\nlabel\tcomment\nfalse\t\"café, \"\"so\"\"\nnice\"\ntrue\tfool\n".as_bytes(),
        "comment_text;toxicity\n\"café, \"\"so\"\"\nnice\";0,49\nfool;0,5\n".as_bytes(),
        "id,text,label,\n7,\"café, \"\"so\"\"\nnice\", 0.0 ,\n8,fool,1.0,\n".as_bytes(),
        "{\"text\": \"café, \\\"so\\\"\\nnice\", \"label\": 0}\n\n{\"label\": \"toxic\", \"id\": 1, \"text\": \"fool\"}".as_bytes(),
    ];
    let expected =
        [("café, \"so\"\nnice".to_owned(), Some(Label::of(0))), ("fool".to_owned(), Some(Label::of(1)))];
    for file in files {
        assert_eq!(read(file).unwrap(), expected, "{}", String::from_utf8_lossy(file));
    }
}

#[test]
fn wilds_identities_become_groups_and_an_empty_label_is_unknown() {
    let rows = read(b"comment_text,toxicity,male,LGBTQ,white\na,0.8,,0.5,1.0\nb,,,,\n").unwrap();
    assert_eq!((&rows[0].1, &rows[1].1), (&Some(Label::Class { class: 1, groups: 0b1000_0100 }), &None));
}

fn open(file: &str, reading: Reading) -> Dataset {
    let reader = TableReader::open(Cursor::new(file.to_owned()), reading).unwrap();
    Table::read(reader, IN_MEMORY).unwrap().into_dataset(&["bad".into(), "good".into()]).unwrap()
}

fn texts(data: &Dataset) -> Vec<String> {
    (0..data.count()).map(|row| data.sample(row).unwrap().input.text().unwrap().to_owned()).collect()
}

#[test]
fn columns_of_unusual_names_are_told_by_their_cells_and_named_in_a_note() {
    let file = "Survey;;\nId;Feedback;Verdict\n1;it broke at once;Bad\n2;works like a charm;GOOD\n";
    let data = open(file, Reading::default());
    assert_eq!(texts(&data), ["it broke at once", "works like a charm"]);
    assert_eq!(data.labels().collect::<Vec<_>>(), [Some(Label::of(0)), Some(Label::of(1))]);
    assert!(data.notes()[0].contains("`Feedback`") && data.notes()[1].contains("`Verdict`"));

    let flags = "text,paid,liked\na,0,1\nb,1,1\n";
    let unsure = open(flags, Reading::default());
    assert!(!unsure.has_labels() && unsure.notes()[0].contains("`paid`, `liked`"));
    let chosen = open(flags, Reading { label_column: Some("Liked"), ..Reading::default() });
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
        assert_eq!(texts(&open(file, Reading::default())), ["what a film", "\"Jaws\" bored me"], "{file}");
    }
}

#[test]
fn a_feed_takes_up_labels_that_its_first_row_lacked() {
    for file in ["{\"text\": \"a\"}\n{\"text\": \"b\", \"label\": 1}", "text,gold\na,\nb,good\n"] {
        let reader = TableReader::open(Cursor::new(file), Reading::default()).unwrap();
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
    let lines = |file| texts(&open(file, Reading { may_be_lines: true, ..Reading::default() }));
    assert_eq!(lines("Well, no\n\n\"Oh, review\ntext\n"), ["Well, no", "\"Oh, review", "text"]);
    assert_eq!(lines("Export\nid\ttext\n1\ta, b\n2\tc\n"), ["a, b", "c"]);
    assert_eq!(
        lines("text\tid\n\"Jaws\" bored me\t1\n\"Ugh\t2\n\"a\"\t3"),
        ["\"Jaws\" bored me", "\"Ugh", "a"]
    );
}

#[test]
fn skipped_rows_are_listed_and_the_others_keep_their_index() {
    let data = open(
        "text,label\na,good\nb,c,bad\nd,meh\ne,0\n",
        Reading { on_bad: OnBad::Skip, ..Reading::default() },
    );
    assert_eq!((texts(&data), data.rows.index(1)), (vec!["a".to_owned(), "e".to_owned()], 3));
    let Skipped { count: 2, rows, .. } = data.skipped() else { panic!("two rows are bad") };
    assert!(rows[0].starts_with("line 3: 3 cells") && rows[1].starts_with("line 4, column `label`"));
}

#[test]
fn a_bad_file_is_refused_with_its_place() {
    for (file, expected) in [
        ("", "empty"),
        ("text,label\n", "no rows"),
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
        ("[{\"text\": \"a\"}]", "JSON Lines"),
        ("PK\x03\x04\0\0", "not a text file"),
    ] {
        let message = read(file.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(expected), "{file:?} gave: {message}");
    }
}

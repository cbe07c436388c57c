//! The spreadsheet round trip: `driftwise ask` and `driftwise learn`.

use std::collections::BTreeSet;
use std::fs;

use driftwise_data::{IN_MEMORY, ReadOptions, Table, TableReader};
use driftwise_engine::{Compute, Dataset};
use serde_json::Value;

use crate::support::*;

type Rows = Vec<Vec<String>>;

/// The tiny model is at chance on these, and its features can tell the two kinds apart.
fn texts() -> String {
    let text = |place: usize| match place % 2 {
        0 => format!("=you fool, é {} {place}", "idiot ".repeat(place % 5)),
        _ => format!("a nice day {} {place}", "thanks ".repeat(place % 5)),
    };
    (0..300).fold("text\n".into(), |all: String, place| format!("{all}\"{}\"\n", text(place)))
}

fn truth(row: &[String]) -> String {
    if row[0].contains("fool") { "toxic" } else { "not toxic" }.into()
}

/// Returns a sheet's header and rows.
fn read(work: &Work, name: &str) -> Rows {
    let options =
        ReadOptions { text_column: Some("id"), label_column: Some("none"), ..ReadOptions::default() };
    let file = fs::File::open(work.path(name)).unwrap();
    let reader = if name.ends_with("xlsx") {
        TableReader::of_workbook(file, options, IN_MEMORY)
    } else {
        TableReader::open(file, options)
    };
    let data: Dataset = Table::read(reader.unwrap(), IN_MEMORY).unwrap().into_dataset(&[], None).unwrap();
    [data.sheet().unwrap().columns]
        .into_iter()
        .chain((0..data.count()).map(|row| data.cells(row).unwrap()))
        .collect()
}

fn save(work: &Work, name: &str, rows: &Rows, delimiter: u8) {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_path(work.path(name)).unwrap();
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
}

/// Labels the first so many rows.
fn filled(mut rows: Rows, count: usize, label: impl Fn(&[String]) -> String) -> Rows {
    let column = rows[0].iter().position(|name| name == "label").unwrap();
    rows[1..].iter_mut().take(count).for_each(|row| row[column] = label(row));
    rows
}

fn learn(work: &Work, words: &str) -> Value {
    json_of(&mut work.command(&format!("learn --json --device cpu --out learned {words}")))
}

fn asked() -> (Work, Rows) {
    let work = Work::with(&[("recent.csv", &texts())]);
    work.ok("ask --model TEXT --data recent.csv --count 80 --out sheet.csv");
    let rows = read(&work, "sheet.csv");
    (work, rows)
}

#[test]
fn a_sheet_teaches_the_same_however_it_is_saved_and_the_snapshot_goes_everywhere() {
    let (work, rows) = asked();
    assert!(rows.len() == 81 && rows[1..].iter().all(|row| !row[0].starts_with('=') && row[3].is_empty()));
    let rows = filled(rows, 80, truth);
    save(&work, "sheet.csv", &rows, b',');
    let (outcome, snapshot) = (learn(&work, "sheet.csv --model TEXT"), work.read("learned"));
    assert!(
        outcome["estimate"]["held_out"] == 40 && outcome["estimate"]["low"].as_f64() > Some(0.1),
        "{outcome}"
    );

    let mut sorted = rows.clone();
    sorted[1..].sort_by(|a, b| a[2].cmp(&b[2]));
    for row in &mut sorted {
        row[3] = format!(" {} ", row[3].to_uppercase());
        row.reverse();
        row.push("a note".into());
    }
    save(&work, "sorted.csv", &sorted, b';');
    work.ok("ask --model TEXT --data recent.csv --count 80 --out sheet.xlsx");
    let from_workbook = filled(read(&work, "sheet.xlsx"), 80, truth);
    assert!(from_workbook.iter().any(|row| row[0].starts_with("=you")));
    save(&work, "workbook.tsv", &from_workbook, b'\t');
    for name in ["sorted.csv", "workbook.tsv"] {
        assert_eq!(learn(&work, &format!("{name} --model TEXT")), outcome, "{name}");
        assert!(work.read("learned") == snapshot, "{name}");
    }

    let served = probabilities_of("--resume learned --data recent.csv --set respell=false", &work.0);
    let right =
        served.chunks(2).enumerate().filter(|(place, row)| (row[1] > 0.5) == (place % 2 == 0)).count();
    assert!(right > 270, "{right}");
    let afresh = "--resume learned --data recent.csv --set respell=false --scenario independent";
    assert!(largest_difference(&probabilities_of(afresh, &work.0), &served) < 1e-4);
    work.ok("export learned --out out");
    assert!(
        largest_difference(
            &probabilities_of("--model out --method source --data recent.csv", &work.0),
            &served
        ) < 1e-3
    );
    let notes = work.run("--resume learned --data recent.csv")["notes"].to_string();
    assert!(notes.contains("taught the labels of 80 of these"), "{notes}");
}

#[test]
fn a_second_round_asks_about_other_rows_and_adds_to_the_first() {
    let (work, first) = asked();
    save(&work, "sheet.csv", &filled(first.clone(), 30, truth), b',');
    assert_eq!(learn(&work, "sheet.csv --model TEXT")["estimate"]["held_out"], 15);
    work.ok("ask --resume learned --data recent.csv --count 1000 --out second.csv");
    let second = read(&work, "second.csv");
    let texts: BTreeSet<&String> = first[1..31].iter().chain(&second[1..]).map(|row| &row[0]).collect();
    assert_eq!((second.len(), texts.len()), (271, 300));

    save(&work, "second.csv", &filled(second, 20, truth), b',');
    let outcome = learn(&work, "second.csv --resume learned --blank skip --target-precision 0.8");
    assert_eq!(
        [&outcome["labels"], &outcome["labels_in_all"], &outcome["estimate"]["held_out"]],
        [20, 50, 35]
    );
    let config = work.run("--resume learned --data recent.csv --limit 8")["config"].take();
    assert!(
        config["threshold"].is_number() && config["threshold"] == outcome["operating_point"]["threshold"]
    );
    assert_eq!(learn(&work, "sheet.csv second.csv sheet.csv --model TEXT --blank skip")["labels_in_all"], 50);
}

#[test]
fn no_work_in_a_sheet_is_ever_replaced() {
    let (work, rows) = asked();
    for out in ["sheet.csv", "sheet.xlsx", "sheet.xlsx"] {
        work.ok(&format!("ask --model TEXT --data recent.csv --count 9 --out {out}"));
    }
    let again = "ask --model TEXT --data recent.csv --out sheet.csv";
    let mut overwritten = rows.clone();
    overwritten[5][1] = "my own view".into();
    save(&work, "sheet.csv", &overwritten, b',');
    work.refuses(again, "--force");
    save(&work, "sheet.csv", &filled(rows, 1, |_| "no class at all".into()), b';');
    work.refuses(&format!("{again} --force"), "never replaced");
    work.refuses("learn sheet.csv --model TEXT --out learned", "line 2");
    let mut emptied = filled(read(&work, "sheet.xlsx"), 9, truth);
    emptied[3][0].clear();
    save(&work, "emptied.csv", &emptied, b',');
    work.refuses("learn emptied.csv --model TEXT --out learned", "its text is gone");
    work.refuses("learn sheet.xlsx --model TEXT --out learned", "has no labels");
    work.refuses("ask --model TEXT --data recent.csv --out recent.csv --force", "is an input");
}

#[test]
fn labels_that_are_no_fair_sample_give_a_question_or_no_estimate() {
    let (work, rows) = asked();
    let only_errors = |row: &[String]| Some(truth(row)).filter(|own| *own != row[1]).unwrap_or_default();
    let corrected = filled(rows.clone(), 80, only_errors);
    save(&work, "errors.csv", &corrected, b',');
    work.refuses("learn errors.csv --model TEXT --out learned", "--blank agrees");
    save(&work, "all.csv", &filled(rows.clone(), 80, truth), b',');
    assert_eq!(learn(&work, "errors.csv --model TEXT --blank agrees"), learn(&work, "all.csv --model TEXT"));
    save(&work, "errors.csv", &corrected.into_iter().filter(|row| !row[3].is_empty()).collect(), b',');
    work.refuses("learn errors.csv --model TEXT --out learned", "add rows that the model had right");

    let mut sorted = rows;
    sorted[1..].sort_by(|a, b| a[2].cmp(&b[2]));
    save(&work, "top.csv", &filled(sorted, 40, truth), b',');
    let outcome = learn(&work, "top.csv --model TEXT --blank skip");
    assert!(
        outcome["estimate"].is_null() && outcome["notes"].to_string().contains("unlike its blank ones"),
        "{outcome}"
    );
}

#[test]
fn images_go_round_by_their_files_or_by_their_places() {
    let (work, data) = (Work::with(&[]), model_and_data("starter-resnet", &Compute::cpu()).1);
    // The model calls few of these by its right name.
    for row in 0..240 {
        let pixels = image_of(data.sample(row).unwrap().input).pixels;
        write(
            work.path(&format!("new/-{row}.png")),
            &png(28, 28, |x, y| [pixels[(27 - y as usize) * 28 + x as usize]; 3]),
        );
    }
    let class =
        |row: &str| data.sample(row.parse().unwrap()).unwrap().label.unwrap().class().unwrap().to_string();
    work.ok("ask --model starter-resnet --data new --out sheet.csv");
    let of_file = |row: &[String]| class(row[3].trim_matches(|letter: char| !letter.is_ascii_digit()));
    save(&work, "sheet.csv", &filled(read(&work, "sheet.csv"), 100, of_file), b',');
    let outcome = learn(&work, "sheet.csv --model starter-resnet");
    assert!(outcome["estimate"]["low"].as_f64() > Some(0.0), "{outcome}");
    fs::rename(work.path("new"), work.path("moved")).unwrap();
    work.refuses("learn sheet.csv --model starter-resnet --out learned", "give --data");
    assert_eq!(learn(&work, "sheet.csv --model starter-resnet --data moved"), outcome);

    work.refuses("ask --data starter-images --out places.csv", ".xlsx");
    assert!(
        work.ok("ask --data starter-images --count 24 --out places.xlsx").contains("--data starter-images")
    );
    let book = zip::ZipArchive::new(fs::File::open(work.path("places.xlsx")).unwrap()).unwrap();
    assert_eq!(book.file_names().flatten().filter(|name| name.contains("media/")).count(), 24);
    save(&work, "places.csv", &filled(read(&work, "places.xlsx"), 24, |row| class(&row[6])), b',');
    assert_eq!(learn(&work, "places.csv --model starter-resnet --data starter-images")["labels"], 24);
    work.refuses(
        "learn places.csv --model starter-resnet --data starter-photos --out learned",
        "give --data",
    );
}

#[test]
fn a_stored_sheet_and_its_snapshot_still_open() {
    let work = Work::with(&[("recent.csv", &texts())]);
    let outcome = learn(&work, "{fixtures}/format-1-sheet.xlsx --model TEXT");
    assert_eq!([&outcome["labels"], &outcome["estimate"]["held_out"]], [40, 20]);
    let [fresh, stored] = ["learned", "{fixtures}/format-2-learned.snapshot"].map(|snapshot| {
        probabilities_of(&format!("--resume {snapshot} --model {TINY_TEXT} --data recent.csv"), &work.0)
    });
    assert!(largest_difference(&fresh, &stored) < 0.02);
    let again = learn(
        &work,
        "{fixtures}/format-1-sheet.xlsx --model TEXT --resume {fixtures}/format-2-learned.snapshot",
    );
    assert_eq!(again["labels_in_all"], 40);
}

//! Users' files and pipes, bad rows, and predictions beside their own columns.

use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use image::{DynamicImage, ImageFormat};
use serde_json::json;

use crate::support::*;

const SHEET: &str = "Export;;;\r\nid;Body;Prediction;Rating\r\n1;=HYPERLINK(\"a b c\");-2,5;Toxic\r\n\
                     2;too; many;0;toxic\r\n3;\"you are\r\na fool\";x;NOT TOXIC\r\n4;what a nice day;@a;perhaps\r\n5;have a good one;;\r\n";

fn run(flags: &str) -> std::process::Command {
    driftwise(&format!("run --json --device cpu --model {TINY_TEXT} {flags}"))
}

#[test]
fn a_bad_row_is_named_or_skipped_and_the_others_come_back_beside_their_predictions() {
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("in.csv"), SHEET).unwrap();
    let message = refusal_of(run("--data in.csv").current_dir(&work));
    assert!(message.contains("in.csv: line 4: 5 cells") && message.contains("--skip-bad"), "{message}");
    let message = refusal_of(run("--data in.csv --label-column stars").current_dir(&work));
    assert!(message.contains("`id`, `Body`, `Prediction`, `Rating`"), "{message}");

    let flags = "--data in.csv --skip-bad --label-column rating --method source";
    let result = json_of(run(flags).args(["--predictions", "out.csv"]).current_dir(&work));
    assert_eq!((&result["samples"], &result["skipped"]["count"]), (&json!(3), &json!(2)));
    assert!(result["skipped"]["rows"][1].as_str().unwrap().starts_with("line 7, column `Rating`"));

    let mut table = csv::ReaderBuilder::new()
        .delimiter(b';')
        .has_headers(false)
        .from_path(work.path().join("out.csv"))
        .unwrap();
    let rows: Vec<Vec<String>> = table.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows[0][2..5], ["Prediction", "Rating", "driftwise_prediction"]);
    assert_eq!(rows[1][..3], ["1", "'=HYPERLINK(\"a b c\")", "-2,5"]);
    assert_eq!((&rows[2][1][..], &rows[3][0][..], rows.len()), ("you are\na fool", "5", 4));
    for (row, pair) in
        rows[1..].iter().zip(probabilities_of(&format!("--model {TINY_TEXT} {flags}"), &work).chunks(2))
    {
        assert_eq!(row[4], ["not toxic", "toxic"][usize::from(pair[1] > pair[0])]);
        assert!((row[5].replace(',', ".").parse::<f32>().unwrap() - pair[0].max(pair[1])).abs() < 1e-5);
    }
}

#[test]
fn standard_input_is_predicted_as_it_arrives_and_scores_as_its_file_does() {
    let (work, file) = (tempfile::tempdir().unwrap(), in_repository("native/starter/comments.csv"));
    let mut piped = run("--data - --shift ocr:3 --predictions out.jsonl");
    let mut child = piped.current_dir(&work).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let content = fs::read(&file).unwrap();
    child.stdin.as_ref().unwrap().write_all(&content[..2000]).unwrap();
    while fs::read(work.path().join("out.jsonl")).unwrap_or_default().is_empty() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    child.stdin.take().unwrap().write_all(&content[2000..]).unwrap();
    let piped: serde_json::Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    let whole = json_of(run("--shift ocr:3 --order file --data").arg(&file));
    assert_eq!((&piped["samples"], &piped["domains"]), (&json!(400), &whole["domains"]));
}

#[test]
fn an_image_in_any_depth_or_format_reads_alike_and_a_bad_one_can_be_skipped() {
    let work = tempfile::tempdir().unwrap();
    let grey = DynamicImage::from(image::GrayImage::from_fn(40, 30, |x, y| [(5 * x + y) as u8].into()));
    let copies: [(_, DynamicImage, _); 6] = [
        ("a.png", grey.to_rgb8().into(), ImageFormat::Png),
        ("b.PNG", grey.to_luma16().into(), ImageFormat::Png),
        ("c.png", grey.to_luma_alpha8().into(), ImageFormat::Png),
        ("d.TIF", grey.to_rgba16().into(), ImageFormat::Tiff),
        ("e.webp", grey.to_rgba8().into(), ImageFormat::WebP),
        ("f.bmp", grey.to_rgb8().into(), ImageFormat::Bmp),
    ];
    for (name, image, format) in copies {
        image.save_with_format(work.path().join(name), format).unwrap();
    }
    for stray in ["cut.jpg", "._a.png", "Thumbs.db", "@eaDir/a.png"] {
        write(work.path().join(stray), b"\xff\xd8\xff");
    }
    let flags = "--method source --model {fixtures}/saved/vit --data .";
    let stopped = format!("run {flags} --order file --batch 1 --save run");
    assert!(refusal_of(driftwise(&stopped).current_dir(&work)).contains("cut.jpg"));
    assert!(work.path().join("run").exists());
    let found = probabilities_of(&format!("{flags} --skip-bad"), &work);
    assert!(largest_difference(&found, &found[..3].repeat(6)) < 1e-6);

    fs::create_dir(work.path().join("May")).unwrap();
    fs::rename(work.path().join("a.png"), work.path().join("May/a.png")).unwrap();
    assert!(
        refusal_of(driftwise(&format!("run {flags}")).current_dir(&work)).contains("--label-column none")
    );
    assert_eq!(probabilities_of(&format!("{flags} --skip-bad --label-column none"), &work), found);
}

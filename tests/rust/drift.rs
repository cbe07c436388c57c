//! `driftwise drift`

use serde_json::Value;

use crate::support::*;

/// Every other one of the starter's comments, after a change, under a heading that no label of the model's has.
fn comments(half: usize, change: fn(&str) -> String) -> String {
    let mut reader = csv::Reader::from_path(in_repository("native/starter/comments.csv")).unwrap();
    let column = reader.headers().unwrap().iter().position(|name| name == "text").unwrap();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["text", "label"]).unwrap();
    for row in reader.records().skip(half).step_by(2) {
        writer.write_record([&change(&row.unwrap()[column]), "neutral"]).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn it_tells_a_change_from_none_and_ends_with_a_command_that_runs() {
    let work = Work::with(&[
        ("old.csv", &comments(0, str::to_owned)),
        ("same.csv", &comments(1, str::to_owned)),
        (
            "my new.csv",
            &comments(1, |text| format!("<script>fool</script> {text:.20}")).replace(",neutral", ","),
        ),
    ]);
    let drift = |data: &str, flags: &str| {
        stdout_of(work.command(&format!("drift --model TEXT --reference old.csv {flags} --data")).arg(data))
    };
    let report = |data| serde_json::from_str::<Value>(&drift(data, "--json")).unwrap();
    for data in ["same.csv", "old.csv"] {
        assert_eq!(report(data)["drifted"], false, "{data}");
    }
    let found = report("my new.csv");
    assert!(found["drifted"] == true && found["size"] == "large", "{found}");
    let script =
        found["words"]["more"].as_array().unwrap().iter().find(|own| own["word"] == "script").unwrap();
    assert_eq!([&script["reference"], &script["recent"]], [0.0, 1.0]);

    let probabilities = probabilities_of(
        &format!("--model {TINY_TEXT} --data old.csv --label-column none --method source"),
        &work.0,
    );
    let confidence = probabilities.chunks(2).map(|row| f64::from(row[0].max(row[1]))).sum::<f64>() * 2.0;
    assert!(
        (confidence / probabilities.len() as f64 - found["reference"]["confidence"].as_f64().unwrap()).abs()
            < 1e-4
    );

    drift("my new.csv", "--out report.html");
    let printed = drift("my new.csv", "--out report.html");
    let page = String::from_utf8(work.read("report.html")).unwrap();
    assert!(page.contains("&lt;script&gt;fool") && !page.contains("<script") && page.contains("<svg"));
    let next = printed.lines().last().unwrap().replacen("driftwise", env!("CARGO_BIN_EXE_driftwise"), 1);
    stdout_of(std::process::Command::new("sh").args(["-c", &next]).current_dir(&work.0));
    assert!(work.path("to-label.xlsx").exists());
    work.refuses(
        "drift --model TEXT --reference old.csv --data same.csv --out old.csv --force",
        "is an input",
    );
}

#[test]
fn it_shows_the_images_that_are_typical_of_a_change_and_refuses_too_few() {
    let work = Work::with(&[("few.txt", &"the same\n".repeat(50))]);
    for place in 0..40u8 {
        let stripes = png(28, 28, |x, _| [if (x + u32::from(place)) % 6 < 3 { 200 + place } else { 0 }; 3]);
        write(work.path(&format!("new/monday/{place}.png")), &stripes);
    }
    let words = "drift --reference starter-images --data new --model starter-resnet --limit 200 --json --out report.html";
    let found = json_of(&mut work.command(words));
    assert!(
        found["drifted"] == true
            && found["recent"]["typical"][0]["file"].as_str().unwrap().starts_with("monday")
    );
    assert_eq!(String::from_utf8(work.read("report.html")).unwrap().matches("data:image/png").count(), 16);
    work.refuses("drift --model TEXT --reference starter-comments --data few.txt", "1 different inputs");
}

//! `driftwise report`: its figures, its marks, and users' text in each format.

use std::collections::BTreeMap;
use std::fs;

use crate::bench::{GRID, Workspace};
use crate::support::{fixture, refusal_of, stdout_of, write};

type Row = BTreeMap<String, String>;

fn table(workspace: &Workspace, name: &str) -> Vec<Row> {
    let mut reader = csv::Reader::from_path(workspace.path(&format!("out/tables/{name}.csv"))).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn means_paired_differences_and_intervals_are_those_of_the_records() {
    let workspace = Workspace::with(GRID);
    stdout_of(&mut workspace.bench("--out out"));
    let records = workspace.records("out");
    let of = |method: &str, seed: u64| {
        records
            .iter()
            .find(|record| record["config"]["method"] == method && record["config"]["seed"] == seed)
            .unwrap()
    };
    let errors = |method| [0, 1].map(|seed| 100.0 * of(method, seed)["error"].as_f64().unwrap());
    let (source, uitta) = (errors("source"), errors("uitta"));
    let changes = [uitta[0] - source[0], uitta[1] - source[1]];
    let row = &table(&workspace, "grid-1-starter-images-cost")[2];
    assert_eq!(row["Method"], "UiTTA");
    for (column, [a, b]) in [("Error", uitta), ("Less Source's", changes)] {
        assert!((number(row, column) - (a + b) / 2.0).abs() < 1e-3);
        // With two values the standard error is half their gap, and t is 12.706.
        assert!((number(row, &format!("{column} margin")) - 12.7062 * (a - b).abs() / 2.0).abs() < 1e-2);
    }
    let passes = [0, 1].map(|seed| of("uitta", seed)["cost"]["backward_passes"].as_f64().unwrap());
    assert_eq!(number(row, "Backward passes"), (passes[0] + passes[1]) / 2.0);
    assert!(number(row, "Answers") > 0.0 && number(row, "Seconds") > 0.0);
    assert!(!cfg!(target_os = "linux") || number(row, "Peak MB") > 1.0);
}

#[test]
fn a_published_figure_is_marked_unless_the_experiment_is_the_same() {
    let workspace = Workspace::with(&format!(
        "{GRID}\npublished = {{ table = 'a paper', scores.Tent = [1.5, nan, 3.5] }}"
    ));
    let headline = stdout_of(&mut workspace.bench("--out out --seeds 1"));
    assert!(
        headline.contains("[1.5]") && headline.contains("[3.5]") && !headline.contains('†'),
        "{headline}"
    );
    assert!(stdout_of(&mut workspace.bench("--out out --seeds 1 --limit 20")).contains("[3.5†]"));
    assert!(stdout_of(&mut workspace.bench("--out out --seeds 1 --scale small")).contains("[3.5†]"));

    let own: Vec<_> = ["out/tables", "out/plots"]
        .into_iter()
        .flat_map(|folder| workspace.files(folder, ""))
        .filter(|(name, _)| name.starts_with("grid-small"))
        .collect();
    assert_eq!(own.len(), 6);
    assert!(own.iter().all(|(_, bytes)| String::from_utf8_lossy(bytes).contains("Small scale")));
}

#[test]
fn a_score_that_lacks_runs_says_so() {
    let workspace = Workspace::with(GRID);
    stdout_of(&mut workspace.bench("--out out --shard 1/2"));
    stdout_of(&mut workspace.command("report out"));
    assert!(workspace.text("out/report.html").contains("3 of 6 runs have no result yet"));
    assert!(table(&workspace, "grid-scores").iter().all(|row| row["Mean lacks runs"] == "true"));
    assert!(refusal_of(&mut workspace.command("report elsewhere")).contains("holds no benchmark"));
}

#[test]
fn users_text_stays_text_in_every_format() {
    let workspace = Workspace::with(&format!(
        "data = 'own.csv'\nmodel = '{}'\nexamples = 1\norder = 'file'\nstream = [{{ name = '<b>&' }}]\n\
         row = [{{ name = '=1+1|<i>_$', method = 'tent' }}]",
        fixture("encoders/bert-classification")
    ));
    write(workspace.path("own.csv"), b"text,label\n@SUM(1)<script>\\input{x},0\nfine,1\n");
    stdout_of(&mut workspace.bench("--out out"));
    assert_eq!(table(&workspace, "grid-examples")[0]["Text"], "'@SUM(1)<script>\\input{x}");
    assert!(workspace.text("out/tables/grid-examples.tex").contains(r"\textbackslash{}input\{x\}"));
    assert!(workspace.text("out/report.html").contains("@SUM(1)&lt;script&gt;"));

    write(workspace.path("grid.toml"), workspace.text("grid.toml").replace("examples = 1", "").as_bytes());
    stdout_of(&mut workspace.bench("--out out"));
    assert_eq!(table(&workspace, "grid-scores")[1]["Method"], "'=1+1|<i>_$");
    assert!(workspace.text("out/report.md").contains(r"| =1+1\|\<i\>\_\$ |"));
    let page = workspace.text("out/report.html");
    assert!(page.contains("<svg") && ["<b>", "<i>", "<script"].iter().all(|tag| !page.contains(tag)));
}

#[test]
fn a_folder_of_the_first_format_still_reports() {
    let workspace = Workspace::with("");
    let kept = std::path::PathBuf::from(fixture("format-1-bench"));
    for entry in
        walkdir::WalkDir::new(&kept).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        write(
            workspace.path("out").join(entry.path().strip_prefix(&kept).unwrap()),
            &fs::read(entry.path()).unwrap(),
        );
    }
    stdout_of(&mut workspace.command("report out"));
    let source =
        workspace.records("out").into_iter().find(|record| record["config"]["method"] == "source").unwrap();
    assert!(
        (number(&table(&workspace, "kept-scores")[0], "Mean") - 100.0 * source["error"].as_f64().unwrap())
            .abs()
            < 1e-3
    );
    assert!(!workspace.text("out/report.md").contains("no result"));

    write(workspace.path("out/plans/kept.json"), br#"{"format": 2}"#);
    assert!(refusal_of(&mut workspace.command("report out")).contains("upgrade driftwise"));
}

#[test]
fn orders_that_come_out_the_same_make_no_interval() {
    let workspace =
        Workspace::with("data = 'starter-images'\nshifts = 'fog'\nlimit = 20\nmethod = 'norm'\norders = 3");
    let headline = stdout_of(&mut workspace.bench("--out out"));
    assert!(headline.contains("Norm") && !headline.contains('±'), "{headline}");
}

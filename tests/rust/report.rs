//! `driftwise report`: its figures, its marks, and users' text in each format.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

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
    assert_eq!(own.len(), 9);
    // A PDF has its text as outlines.
    let says_so = |(name, bytes): &(String, Vec<u8>)| {
        name.ends_with(".pdf") || String::from_utf8_lossy(bytes).to_lowercase().contains("small scale")
    };
    assert!(own.iter().all(says_so));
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

const CLAIMS: &str = "data = 'starter-images'\nshifts = 'fog:5'\nlimit = 200\nmethod = 'norm'\nclaim = [
    { says = 'Statistics help', row = 'Norm', over = 'Source' },
    { says = 'They help too much to believe', row = 'Norm', over = 'Source', by = 90 },
]";

#[test]
fn a_claim_is_judged_by_the_interval_of_its_rows_predictions() {
    let workspace = Workspace::with(CLAIMS);
    stdout_of(&mut workspace.bench("--out out"));
    let right = |(_, bytes): (String, Vec<u8>)| {
        let lines = serde_json::Deserializer::from_reader(flate2::read::GzDecoder::new(&bytes[..]));
        let lines = lines.into_iter::<serde_json::Value>().map(Result::unwrap);
        lines.map(|line| f64::from(line["label"] == line["prediction"])).collect::<Vec<_>>()
    };
    let runs: Vec<_> = workspace.files("out/runs", ".jsonl.gz").into_iter().map(right).collect();
    let differences: Vec<f64> = runs[0].iter().zip(&runs[1]).map(|(a, b)| a - b).collect();
    let mean = differences.iter().sum::<f64>() / 200.0;
    let deviation = (differences.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / 199.0).sqrt();
    let claims = table(&workspace, "grid-claims");
    assert_eq!([&claims[0]["Verdict"], &claims[1]["Verdict"]], ["Holds", "Does not hold"]);
    assert!((number(&claims[0], "Lead") - 100.0 * mean.abs()).abs() < 1e-3);
    assert!((number(&claims[0], "Lead margin") / (196.0 * deviation / 200f64.sqrt()) - 1.0).abs() < 0.02);
    assert_eq!(table(&workspace, "grid-1-starter-images-cost")[1]["Lead by sample"], claims[0]["Lead"]);

    write(workspace.path("grid.toml"), CLAIMS.replace("over = 'Source' }", "over = 'source' }").as_bytes());
    assert!(refusal_of(&mut workspace.bench("--out out")).contains("unknown row `source`"));
}

/// Returns a workspace with a table of all the corruptions, played in random orders.
fn with_all_corruptions() -> Workspace {
    let workspace = Workspace::with(
        "data = 'starter-images'\nshifts = 'all:5'\nlimit = 40\nbatch = 40\norders = 2\nsummary = '100% $_^ 噪声 λ'\n\
         row = [{ method = 'norm' }, { name = '[é] #{k} 噪', method = 'uitta', settings = { k = [1, 3], steps = 1 } }]\n\
         claim = [{ says = 'Statistics help, on a stream of every one of the corruptions', row = 'Norm', over = 'Source' }]",
    );
    stdout_of(&mut workspace.bench("--out out"));
    workspace
}

#[test]
fn a_table_of_corruptions_has_the_fields_order_and_headings_and_its_best_in_bold() {
    let workspace = with_all_corruptions();
    let latex = workspace.text("out/tables/grid-1-starter-images-domains.tex");
    let headings = "Method & Gauss. & Shot & Impul. & Defoc. & Glass & Motion & Zoom & Snow & Frost & Fog & Brit. & \
                    Contr. & Elastic & Pixel & JPEG & Mean \\\\";
    assert!(latex.contains(headings) && latex.contains("at severity 5"), "{latex}");
    let rows = table(&workspace, "grid-1-starter-images-domains");
    let fog: Vec<&str> = latex.lines().filter_map(|line| line.split(" & ").nth(10)).skip(1).collect();
    let least = rows.iter().map(|row| number(row, "fog:5")).fold(f64::MAX, f64::min);
    for (row, cell) in rows.iter().zip(&fog) {
        assert_eq!(cell.starts_with(r"\textbf"), number(row, "fog:5") == least, "{fog:?}");
    }
    assert_eq!(fog.len(), 4);
}

#[test]
#[ignore = "needs pdflatex"]
fn slow_the_latex_compiles_with_its_plots_and_nothing_passes_the_margin() {
    let workspace = with_all_corruptions();
    let mut latex = Command::new("pdflatex");
    latex.args(["-halt-on-error", "-interaction=nonstopmode", "grid-document.tex"]);
    let log = stdout_of(latex.current_dir(workspace.path("out/tables")));
    assert!(!log.contains("Overfull") && !log.contains("Float too large"), "{log}");
    assert!(log.replace('\n', "").contains("error-over-time.pdf"), "{log}");
}

//! `driftwise bench`: nothing is lost, and nothing is done twice.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{driftwise, in_repository, json_of, png, refusal_of, stdout_of, with_small_disk, write};

pub const GRID: &str = r#"
    data = "starter-images"
    shifts = "fog:5,rotate:2"
    limit = 60
    batch = 20
    methods = ["tent", "uitta"]
    seeds = 2
"#;
/// Long enough to be stopped in the middle.
pub const LONG: &str = r#"
    data = "starter-images"
    shifts = "fog:5,rotate:2"
    limit = 1000
    batch = 20
    method = "uitta"
"#;

/// A folder with `grid.toml` in it.
pub struct Workspace(pub TempDir);

impl Workspace {
    pub fn with(suite: &str) -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        write(workspace.path("grid.toml"), suite.as_bytes());
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = driftwise(words);
        command.current_dir(self.0.path());
        command
    }

    pub fn bench(&self, words: &str) -> Command {
        self.command(&format!("bench grid.toml --device cpu {words}"))
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The content of each file under a folder whose name ends so.
    pub fn files(&self, folder: &str, ending: &str) -> BTreeMap<String, Vec<u8>> {
        let paths = walkdir::WalkDir::new(self.path(folder))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let named = paths.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.into_path()));
        named
            .filter(|(name, _)| name.ends_with(ending))
            .filter_map(|(name, path)| Some((name, fs::read(path).ok()?)))
            .collect()
    }

    pub fn records(&self, out: &str) -> Vec<Value> {
        self.files(&format!("{out}/runs"), ".json")
            .values()
            .map(|bytes| serde_json::from_slice(bytes).unwrap())
            .collect()
    }

    /// By key: all that a run gave, but for its time and memory.
    pub fn outcomes(&self, out: &str) -> Vec<(String, String, Value)> {
        let predictions = self.files(&format!("{out}/runs"), ".jsonl.gz");
        let records = self.records(out);
        assert_eq!(predictions.len(), records.len());
        let outcome = |((name, packed), mut record): ((String, Vec<u8>), Value)| {
            let mut lines = String::new();
            flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut lines).unwrap();
            record["seconds"] = Value::Null;
            record["trace"] = record["trace"]["timeline"].take();
            (name, lines, record)
        };
        predictions.into_iter().zip(records).map(outcome).collect()
    }

    /// Waits until the run that asks questions has saved its state.
    pub fn await_snapshot(&self, out: &str) {
        let asks = |state: &Vec<u8>| state.windows(5).any(|word| word == b"uitta");
        wait_until("a snapshot", || self.files(&format!("{out}/work"), "state").values().any(asks));
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(600), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Sends what Ctrl-C does, to this process alone. Gives its standard output, once it has stopped for that.
#[cfg(unix)]
pub fn interrupt(child: std::process::Child) -> String {
    stdout_of(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())));
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The exit status and standard error.
fn finish(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_result_is_that_of_the_same_run_made_alone() {
    let workspace = Workspace::with(&format!("{GRID}\norders = 1"));
    stdout_of(&mut workspace.bench("--out out"));
    let outcomes = workspace.outcomes("out");
    assert_eq!(outcomes.len(), 6);
    for (name, lines, record) in outcomes {
        let words = format!("run --json --predictions lines --config out/runs/{}", name.replace("l.gz", ""));
        let alone = json_of(&mut workspace.command(&words));
        assert_eq!((&alone["domains"], &alone["cost"]), (&record["domains"], &record["cost"]));
        assert_eq!(workspace.text("lines"), lines);
    }
}

#[test]
fn the_same_command_again_does_only_what_is_missing_or_damaged() {
    let workspace = Workspace::with(GRID);
    stdout_of(&mut workspace.bench("--out out"));
    let (before, outcomes) = (workspace.files("out/runs", ".json"), workspace.outcomes("out"));
    let names: Vec<&String> = before.keys().collect();
    fs::remove_file(workspace.path("out/runs").join(names[0])).unwrap();
    write(workspace.path("out/runs").join(names[1]), &before[names[1]][..100]);
    assert!(stdout_of(&mut workspace.bench("--out out --dry-run")).contains("6 runs, 4 of them done"));
    assert!(finish(&mut workspace.bench("--out out")).1.contains("6 runs, 4 of them done"));
    let after = workspace.files("out/runs", ".json");
    assert!(names[2..].iter().all(|name| before[*name] == after[*name]));
    assert_eq!(workspace.outcomes("out"), outcomes);
}

#[test]
fn cut_predictions_and_another_runs_record_are_named_and_made_again() {
    let workspace = Workspace::with(GRID);
    stdout_of(&mut workspace.bench("--out out"));
    let outcomes = workspace.outcomes("out");
    let [cut, replaced, other] = [0, 1, 2].map(|place| workspace.path("out/runs").join(&outcomes[place].0));
    let [replaced, other] = [replaced, other].map(|path| path.with_extension("").with_extension("json"));
    write(cut.clone(), &fs::read(&cut).unwrap()[..100]);
    fs::copy(other, &replaced).unwrap();
    let named = |path: &Path| format!("{} is damaged", path.file_name().unwrap().display());

    assert!(finish(&mut workspace.command("report out")).1.contains(&named(&replaced)));
    let (status, said) = finish(&mut workspace.bench("--out out"));
    assert!(status == Some(0) && said.contains(&named(&cut)) && said.contains(&named(&replaced)), "{said}");
    assert_eq!(workspace.outcomes("out"), outcomes);
}

#[test]
fn a_suite_a_plan_or_a_config_that_is_too_large_or_too_deep_is_refused_by_its_name() {
    let workspace = Workspace::with(&"# A long remark.\n".repeat(20_000));
    assert!(refusal_of(&mut workspace.bench("--dry-run")).contains("grid.toml: it is over 256"));
    write(workspace.path("deep.json"), "[".repeat(100_000).as_bytes());
    fs::File::create(workspace.path("large.json")).unwrap().set_len((64 << 20) + 1).unwrap();
    for command in ["run --config", "bench --dry-run"] {
        let refusal = |file: &str| refusal_of(workspace.command(command).arg(file));
        assert!(refusal("large.json").contains("large.json: it is over 64"));
        assert!(refusal("deep.json").contains("deep.json"));
    }
}

#[test]
fn other_data_or_weights_under_the_same_name_are_run_anew_and_a_move_is_not() {
    let workspace = Workspace::with("data = 'photos'\nmodel = 'own.safetensors'\nmethod = 'source'");
    let mut weights = fs::read(in_repository("native/starter/resnet.safetensors")).unwrap();
    let count = |workspace: &Workspace| {
        stdout_of(&mut workspace.bench("--out out"));
        workspace.records("out").len()
    };
    write(workspace.path("own.safetensors"), &weights);
    (0..200).for_each(|number| {
        write(workspace.path(&format!("photos/0/{number:03}.png")), &png(28, 28, |_, _| [number; 3]))
    });
    assert_eq!(count(&workspace), 1);
    write(workspace.path("photos/0/101.png"), &png(28, 28, |x, _| [101 + u8::from(x == 9); 3]));
    assert_eq!(count(&workspace), 2);
    let last = weights.len() - 4;
    weights[last] ^= 1;
    write(workspace.path("own.safetensors"), &weights);
    assert_eq!(count(&workspace), 3);
    fs::rename(workspace.path("photos"), workspace.path("moved")).unwrap();
    write(workspace.path("grid.toml"), workspace.text("grid.toml").replace("photos", "moved").as_bytes());
    assert_eq!(count(&workspace), 3);
}

#[test]
fn a_killed_run_goes_on_from_its_snapshot_to_the_same_predictions() {
    let workspace = Workspace::with(LONG);
    stdout_of(&mut workspace.bench("--out whole"));
    let mut killed = workspace.bench("--out out --save-every 0").stderr(Stdio::null()).spawn().unwrap();
    workspace.await_snapshot("out");
    killed.kill().unwrap();
    killed.wait().unwrap();
    let (status, said) = finish(&mut workspace.bench("--out out"));
    assert!(status == Some(0) && said.contains("UiTTA, seed 0 goes on from sample"), "{said}");
    assert_eq!(workspace.outcomes("out"), workspace.outcomes("whole"));
    assert!(workspace.files("out/work", "").is_empty());
}

#[test]
#[cfg(unix)]
fn ctrl_c_saves_the_run_in_hand_and_reports_those_that_are_done() {
    let workspace = Workspace::with(LONG);
    let child = workspace.bench("--out out").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let asks = |lines: &Vec<u8>| String::from_utf8_lossy(lines).contains(r#""asked":true"#);
    wait_until("a question", || workspace.files("out/work", ".jsonl").values().any(asks));
    interrupt(child);
    assert!(workspace.text("out/report.md").contains("1 of 2 runs have no result yet"));
    let (status, said) = finish(&mut workspace.bench("--out out"));
    assert!(status == Some(0) && said.contains("UiTTA, seed 0 goes on from sample"), "{said}");
}

#[test]
fn a_damaged_snapshot_starts_its_run_afresh() {
    let workspace = Workspace::with(GRID);
    stdout_of(&mut workspace.bench("--out whole"));
    let outcomes = workspace.outcomes("whole");
    let key = outcomes[0].0.trim_end_matches(".jsonl.gz");
    write(workspace.path(&format!("out/work/{key}/state")), b"{\"format\":1,");
    write(workspace.path(&format!("out/work/{key}/predictions.jsonl")), b"stale\n");
    assert!(finish(&mut workspace.bench("--out out")).1.contains("it starts afresh"));
    assert_eq!(workspace.outcomes("out"), outcomes);
}

#[test]
fn a_failed_run_does_not_stop_the_rest_and_is_tried_again() {
    let workspace = Workspace::with(GRID);
    stdout_of(&mut workspace.bench("--out whole"));
    let outcomes = workspace.outcomes("whole");
    let obstacle = workspace.path("out/work").join(outcomes[0].0.trim_end_matches(".jsonl.gz"));
    write(obstacle.clone(), b"");
    let (status, said) = finish(&mut workspace.bench("--out out"));
    assert!(status == Some(1) && said.contains("1 of 6 runs failed"), "{said}");
    assert_eq!(workspace.outcomes("out"), outcomes[1..]);
    assert!(workspace.text("out/report.md").contains("failed: can't create the folder"));
    fs::remove_file(obstacle).unwrap();
    stdout_of(&mut workspace.bench("--out out"));
    assert_eq!(workspace.outcomes("out"), outcomes);
    assert!(!workspace.text("out/report.md").contains("failed"));
}

#[test]
fn two_workers_on_one_folder_each_end_with_every_run_made_once() {
    let workspace = Workspace::with(GRID);
    stdout_of(&mut workspace.bench("--out whole"));
    let workers = [(); 2].map(|()| {
        workspace
            .bench("--out out --jobs 2 --save-every 0")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    });
    let [first, second] = workers.map(|worker| worker.wait_with_output().unwrap());
    assert!(first.status.success() && second.status.success(), "{first:?} {second:?}");
    assert_eq!(workspace.outcomes("out"), workspace.outcomes("whole"));
    // A run that was made twice would have told each worker another time.
    let seconds = |said: &[u8]| {
        let lines = String::from_utf8_lossy(said).into_owned();
        lines
            .lines()
            .filter_map(|line| line.split_once("] ")?.1.split_once(": error"))
            .map(|(run, time)| (run.to_owned(), time.to_owned()))
            .collect::<BTreeMap<_, _>>()
    };
    let (first, second) = (seconds(&first.stderr), seconds(&second.stderr));
    assert!(first.iter().all(|(run, time)| second.get(run).is_none_or(|other| other == time)));
}

#[test]
fn shards_share_no_run_and_together_make_the_suite() {
    let workspace = Workspace::with(GRID);
    for shard in 1..=4 {
        stdout_of(&mut workspace.bench(&format!("--out apart/{shard}/runs-of --shard {shard}/4")));
    }
    let counts: Vec<usize> =
        (1..=4).map(|shard| workspace.records(&format!("apart/{shard}/runs-of")).len()).collect();
    assert_eq!(counts, [2, 2, 1, 1]);
    assert_eq!(workspace.files("apart", ".jsonl.gz").len(), 6);
    assert!(refusal_of(&mut workspace.bench("--out out --shard 5/4")).contains("I at most N"));
}

#[test]
#[ignore = "needs `unshare` to mount a small disk"]
fn with_mounts_a_full_disk_is_named_and_leaves_what_was_there() {
    let workspace = Workspace::with(GRID);
    let in_private_mounts = |script: &str| with_small_disk(workspace.0.path(), script).output();
    // Each try leaves another few blocks free, so that the disk fills at each write in turn.
    let output = in_private_mounts(
        r#"bench() { "$BIN" bench grid.toml --device cpu --out disk/out --save-every 0 "$@"; }
        bench --seeds 1; cp -r disk/out before
        for blocks in 0 2 5 12 24; do
          head -c $((blocks * 4096)) /dev/zero >disk/spare; cat /dev/zero >disk/filler || true; rm disk/spare
          bench 2>said-$blocks || echo $? >>said-$blocks
          rm disk/filler; cp -r disk/out full-$blocks
        done
        bench; cp -r disk/out after"#,
    );
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    let before = workspace.files("before/runs", "");
    for blocks in [0, 2, 5, 12, 24] {
        let said = workspace.text(&format!("said-{blocks}"));
        let is_named = said.contains("the disk is full, so free some space") && said.ends_with("\n1\n");
        // Each try goes on from the last, so a later one may find room for all the rest.
        assert!(is_named || (blocks > 2 && !said.contains("error:") && !said.contains("failed")), "{said}");
        let left = workspace.files(&format!("full-{blocks}/runs"), "");
        assert!(before.iter().all(|(name, bytes)| left.get(name) == Some(bytes)));
        assert!(workspace.text(&format!("full-{blocks}/report.html")).ends_with("</html>"));
    }
    stdout_of(&mut workspace.bench("--out whole"));
    assert_eq!(workspace.outcomes("after"), workspace.outcomes("whole"));
}

#[test]
fn missing_data_stops_a_suite_before_it_starts_and_a_dry_run_lists_it() {
    let workspace = Workspace::with("");
    let bare = |words: &str| {
        let mut command = workspace.command(words);
        command
            .env_remove("DRIFTWISE_DATA")
            .env("DRIFTWISE_CACHE", workspace.path("cache"))
            .env("HF_HUB_CACHE", workspace.path("hub"));
        command
    };
    let refusal = refusal_of(&mut bare("bench uitta-constant --out out"));
    for wanted in
        ["NER: `panx` is in neither", "`driftwise fetch imagenet-c`", "--stream C10-C", "--scale small"]
    {
        assert!(refusal.contains(wanted), "{refusal}");
    }
    let listing = stdout_of(&mut bare("bench uitta-constant --dry-run --out out --device cpu"));
    for wanted in [
        "C10-C: UiTTA, top K, seed 0",
        "150000",
        "Download cifar10-c, from https://zenodo.org",
        "Fine-tune FacebookAI/xlm-roberta-base on squad",
        "roughly",
    ] {
        assert!(listing.contains(wanted), "{listing}");
    }
    assert_eq!(fs::read_dir(workspace.0.path()).unwrap().count(), 1);

    let absent = crate::support::serve(|_| ("404 Not Found".into(), Vec::new()));
    let refusal = refusal_of(bare("bench field-cifar10 --out out").env("DRIFTWISE_MIRROR", absent));
    assert!(refusal.contains("`driftwise fetch cifar10-c`") && refusal.contains("Standard.pt"), "{refusal}");
    assert!(!Path::new(&workspace.path("out")).exists());
}

#[test]
fn a_copy_that_is_not_the_published_data_is_refused_at_full_scale() {
    let workspace = Workspace::with("");
    write(
        workspace.path("data/civilcomments/all_data_with_identities.csv"),
        b"comment_text,toxicity,split\nhello,0,test\n",
    );
    let refusal = refusal_of(
        workspace.command("bench staf-continual --out out").env("DRIFTWISE_DATA", workspace.path("data")),
    );
    assert!(refusal.contains("has 1 samples here, and the published one has 133782"), "{refusal}");
}

#[test]
fn a_suite_trains_its_source_model_once_unless_it_is_given_one() {
    let base = crate::support::fixture("tiny-distilbert");
    let workspace = Workspace::with(&format!(
        "data = 'starter-comments'\nlimit = 16\nmethod = 'tent'\n\
         train = {{ data = 'starter-comments', base = '{base}', flags = ['--epochs', '1', '--limit', '32', '--max-tokens', '32'] }}"
    ));
    assert!(finish(&mut workspace.bench("--out out")).1.contains("Fine-tuning"));
    let model = workspace.records("out")[0]["config"]["model"].as_str().unwrap().to_owned();
    assert!(Path::new(&model).starts_with(workspace.path("out/models")));
    assert!(!finish(&mut workspace.bench("--out out --seeds 2")).1.contains("Fine-tuning"));
    assert_eq!(workspace.records("out").len(), 4);
    stdout_of(workspace.bench("--out given --seeds 2 --model").arg(model));
    assert!(!workspace.path("given/models").exists());
    assert_eq!(workspace.outcomes("given"), workspace.outcomes("out"));
}

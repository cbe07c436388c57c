//! A reader of the manual, who types a page's blocks into one shell, in a folder of their own.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::manual::{Page, commands};
use super::plan::{ALIASES, CUTS, LIMITS, NEED_DATA, NEVER_RUN, SLOW};
use crate::support::{fixture, in_repository, png, serve, stdout_of, write};

/// `site` stands for the one that `./dev demo` writes. With no data and no hub, it has the starter's images alone.
/// `briefly` runs a server until it answers.
const PRELUDE: &str = r#"
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
env -u DRIFTWISE_DATA HF_HUB_OFFLINE=1 HF_HUB_CACHE=no-hub driftwise site --out site 2>/dev/null
tar -czf archives/driftwise-0.tar.gz -C archives driftwise-0
briefly() {
  "$@" &
  until curl -sf localhost:8080/health; do kill -0 $!; sleep 0.2; done
  kill $!
  wait $!
}
set -x
"#;

#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    pub has_data: bool,
    /// Whether the slow commands are run too.
    pub is_patient: bool,
    /// Whether commands keep their own number of samples.
    pub takes_all_samples: bool,
    /// Whether the page is typed again, among the files that it left.
    pub repeats: bool,
    /// One with `transformers`. Without it, a block that needs that is left out.
    pub python: Option<&'a str>,
}

impl Reader<'_> {
    /// Gives what was printed, and the folder.
    pub fn follow(self, page: &Page) -> (String, TempDir) {
        let work = tempfile::tempdir().unwrap();
        furnish(work.path());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let script = (PRELUDE.to_owned()
            + &(self.script(page) + "wait\n").repeat(1 + usize::from(self.repeats)))
            .replace("8080", &port.to_string());
        let binaries = Path::new(env!("CARGO_BIN_EXE_driftwise")).parent().unwrap();
        let mut shell = Command::new("bash");
        shell
            .args(["-eo", "pipefail", "-c", &script, &page.path])
            .current_dir(&work)
            .env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()))
            // `cargo test` builds the examples beside the binary.
            .env("EXAMPLES", binaries.join("examples"))
            .env("DRIFTWISE_PAGE", "page")
            .env("DRIFTWISE_CACHE", work.path().join("cache"))
            // A command whose data is not here must fail, and not download it.
            .env("DRIFTWISE_MIRROR", serve(|_| ("404 Not Found".into(), Vec::new())))
            .env("no_proxy", "localhost,127.0.0.1");
        (stdout_of(&mut shell), work)
    }

    fn script(self, page: &Page) -> String {
        let of_block = |(language, code): (&str, &str)| match language {
            "sh" => commands(code).iter().map(|command| self.typed(command) + "\n").collect(),
            "toml" => format!("cat >suite.toml <<'END'\n{code}END\n"),
            // The package's own tests run these.
            "python" if code.contains("driftwise.") || code.contains("adapter.") => String::new(),
            "python" if self.python.is_none() && code.contains("transformers") => String::new(),
            "python" => format!("{} - <<'END'\n{code}END\n", self.python.unwrap_or("python3")),
            // Another test compares Rust with its source. A block with no language is a diagram.
            "rust" | "" => String::new(),
            _ => panic!("{}: no test reads a `{language}` block; a shell's is `sh`", page.path),
        };
        page.blocks().map(of_block).collect()
    }

    fn typed(self, command: &str) -> String {
        let is_in = |table: &[&str]| table.iter().any(|text| command.contains(text));
        let is_run = !NEVER_RUN.iter().any(|(text, _)| command.contains(text))
            && (self.has_data || !is_in(NEED_DATA))
            && (self.is_patient || !is_in(SLOW));
        let line = replaced(&replaced(command, if is_run { CUTS } else { &[] }), ALIASES);
        let line = line.split(" #").next().unwrap().trim_end();
        if line.starts_with("./dev ") {
            assert!(!is_run, "`{command}` needs an entry in ALIASES or NEVER_RUN");
            check_against_usage(line);
            String::new()
        } else if line.starts_with("pip ") {
            String::new()
        } else if !is_run {
            // The flags before `--help` are parsed first, so a wrong one still fails.
            format!("{line} --help >/dev/null")
        } else if let Some(flags) = line.strip_prefix("driftwise serve") {
            let wrapper = if line.ends_with('&') { "" } else { "briefly " };
            format!("{wrapper}driftwise serve --port 8080{flags}")
        } else if self.takes_all_samples {
            line.into()
        } else {
            limited(line)
        }
    }
}

fn replaced(command: &str, table: &[(&str, &str)]) -> String {
    table.iter().fold(command.into(), |line, (old, new)| line.replace(old, new))
}

fn limited(line: &str) -> String {
    let Some((_, limit)) = LIMITS.iter().find(|(start, _)| line.starts_with(start)) else {
        return line.into();
    };
    match line.split_once(" --limit ") {
        Some((before, rest)) => {
            format!(
                "{before} --limit {limit}{}",
                rest.trim_start_matches(|digit: char| digit.is_ascii_digit())
            )
        }
        None => format!("{line} --limit {limit}"),
    }
}

/// Each word must be in the command's line of `./dev`'s usage, unless that line takes a folder there.
pub fn check_against_usage(command: &str) {
    let script = fs::read_to_string(in_repository("dev")).unwrap();
    let words: Vec<_> = command.split_whitespace().skip(1).collect();
    let describes = |usage: &str| {
        let known: Vec<_> = usage.split([' ', ',', ':', '[', ']']).skip(1).collect();
        let is_known = |(place, word)| known.contains(word) || known.get(place) == Some(&"DIR");
        known[0] == words[0] && words.iter().enumerate().all(is_known)
    };
    let mut usages = script.lines().filter(|line| line.starts_with("./dev "));
    assert!(usages.any(describes), "`{command}` is not in the usage of ./dev");
}

/// Puts in the files of a checkout that the manual names, and stand-ins for the reader's own.
fn furnish(work: &Path) {
    let comments = in_repository("native/starter/comments.csv");
    let classifier = PathBuf::from(fixture("encoders/bert-classification"));
    for (name, source) in [
        ("docs/reviews.csv", in_repository("docs/reviews.csv")),
        ("docs/tweets.csv", in_repository("docs/tweets.csv")),
        ("native/starter", in_repository("native/starter")),
        ("tests/fixtures/encoders/bert-classification", classifier.clone()),
        ("my-classifier", classifier),
        ("tiny-tagger", fixture("encoders/xlm-tagging").into()),
        ("recent.csv", comments.clone()),
        ("comments.csv", comments),
    ] {
        copy(&source, &work.join(name));
    }
    for (name, text) in [
        ("reviews.jsonl", "{\"body\": \"A warm and funny film.\"}\n"),
        ("tickets.csv", "text,label\nI was charged twice,billing\nIt crashes,bug\nHello,other\n"),
        ("scores.csv", "p_cat,p_dog\n0.4,0.6\n0.9,0.1\n"),
        ("page/index.html", "<!doctype html>"),
        ("archives/driftwise-0/driftwise", ""),
    ] {
        write(work.join(name), text.as_bytes());
    }
    for (folder, blue) in [("shop-photos", 0), ("webcam-photos", 200)] {
        for red in 0..12 {
            write(
                work.join(folder).join(format!("{red}.png")),
                &png(48, 40, |x, y| [20 * red, (x + y) as u8, blue]),
            );
        }
    }
    // ImageNet's tench and goldfish.
    for (class, blue) in [("n01440764", 0), ("n01443537", 200)] {
        write(work.join("photos").join(class).join("a.png"), &png(48, 40, |x, y| [x as u8, y as u8, blue]));
    }
}

fn copy(from: &Path, to: &Path) {
    match fs::read_dir(from) {
        Ok(entries) => entries.flatten().for_each(|entry| copy(&entry.path(), &to.join(entry.file_name()))),
        Err(_) => write(to.into(), &fs::read(from).unwrap()),
    }
}

//! Past a stated limit, a file is refused at once: within a cap on memory and on processor time.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::*;

/// The system stops a process that passes either cap, and that is no refusal.
fn capped(words: &str) -> Command {
    let (plain, mut shell) = (driftwise(words), Command::new("sh"));
    let script = "ulimit -d 1048576 && ulimit -t 20 && exec \"$@\"";
    shell.args(["-c", script, "sh"]).arg(plain.get_program()).args(plain.get_args());
    // Each thread's stack and arena count as data.
    shell.env("RAYON_NUM_THREADS", "2");
    shell
}

fn assert_refused(folder: &Path, cases: &[(&str, &str)]) {
    for (flags, expected) in cases {
        let words = format!("run --device cpu --method source {}", flags.replace("TEXT", TINY_TEXT));
        let message = refusal_of(capped(&words).current_dir(folder));
        assert!(message.contains(expected), "{flags}: {message}");
    }
}

/// It takes no space on the disk.
fn hollow(path: &Path, start: &[u8], length: u64) {
    write(path.into(), start);
    File::options().write(true).open(path).unwrap().set_len(length).unwrap();
}

#[test]
fn a_file_that_is_too_large_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["huge.bin", "huge.conllu", "huge.png", "huge.safetensors", "model/config.json", "huge.json"]
    {
        hollow(&folder.path().join(name), b"", 40 << 30);
    }
    hollow(&folder.path().join("huge.snapshot"), b"DWSNAP\r\n", 40 << 30);
    assert_refused(
        folder.path(),
        &[
            ("--data huge.bin", "huge.bin: it is over 2 GiB"),
            ("--data huge.conllu", "huge.conllu: it is over 2 GiB"),
            ("--data huge.png --model starter-resnet", "huge.png: it is over 1 GiB"),
            ("--model huge.safetensors", "it is over 8 GiB"),
            ("--model model", "config.json: it is over 128 MiB"),
            ("--config huge.json", "huge.json: it is over"),
            ("--resume huge.snapshot", "huge.snapshot: it is over"),
        ],
    );
}

#[test]
fn a_small_gzip_file_does_not_fill_the_memory_or_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let mut member = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    io::copy(&mut io::repeat(b'a').take(1 << 20), &mut member).unwrap();
    member.write_all(b"\n").unwrap();
    // Members follow one another, so this is 1 GiB in 1 MB.
    let bomb = member.finish().unwrap().repeat(1 << 10);
    write(folder.path().join("lines.txt.gz"), &bomb);
    write(folder.path().join("idx/t10k-images.gz"), &bomb);
    assert_refused(
        folder.path(),
        &[
            ("--data lines.txt.gz --model TEXT", "expands to over 200 times"),
            ("--data idx", "expands to over 200 times"),
        ],
    );
}

#[test]
fn an_image_is_refused_by_the_size_in_its_header() {
    let folder = tempfile::tempdir().unwrap();
    for (name, width, height) in [("square.png", 16_000u32, 16_000u32), ("strip.png", 70_000, 1)] {
        let mut bytes = png(1, 1, |_, _| [0; 3]);
        bytes[16..24].copy_from_slice([width.to_be_bytes(), height.to_be_bytes()].as_flattened());
        let mut check = flate2::Crc::new();
        check.update(&bytes[12..29]);
        bytes[29..33].copy_from_slice(&check.sum().to_be_bytes());
        write(folder.path().join(name), &bytes);
    }
    assert_refused(
        folder.path(),
        &[
            ("--data square.png --model starter-resnet", "square.png: the image is 16000×16000"),
            ("--data strip.png --model starter-resnet", "65535 a side"),
        ],
    );
}

#[test]
fn text_that_is_too_long_or_wide_or_deep_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let squad = |context: String, questions: usize| {
        let qas =
            vec![json!({ "question": "?", "answers": [{ "text": "a", "answer_start": 0 }] }); questions];
        format!(
            r#"{{"data": [{{"paragraphs": [{{"qas": [], "context": "a"}}, {}]}}]}}"#,
            json!({ "context": context, "qas": qas })
        )
    };
    let keys: Vec<String> = (0..30_000).map(|key| format!("\"k{key}\": 0")).collect();
    let nest = "[".repeat(100_000);
    for (name, content) in [
        ("long.csv", format!("text\n{}", "a".repeat(17 << 20))),
        ("wide.csv", format!("text,label{}\nfine,0\n", ",a".repeat(4 << 20))),
        ("ragged.csv", format!("text,label\nfine,0{}a\n", ",".repeat(15 << 20))),
        ("wide.jsonl", format!("{{\"text\": \"a\"}}\n{{\"text\": \"a\", {}}}\n", keys.join(","))),
        ("deep.jsonl", format!("{{\"text\": \"a\", \"more\": {nest}\n")),
        ("deep/config.json", nest.clone()),
        ("long.conll", "a\tO\n".repeat(10_001)),
        ("long.json", squad("a".repeat(1_000_001), 1)),
        ("many.json", squad("a".repeat(1_000_000), 5_000)),
    ] {
        write(folder.path().join(name), content.as_bytes());
    }
    assert_refused(
        folder.path(),
        &[
            ("--data long.csv", "line 2: it is longer than 16 MiB"),
            ("--data wide.csv", "over 20000 columns"),
            ("--data ragged.csv", "line 2: over 20000 cells"),
            ("--data wide.jsonl", "line 2: the objects have over 20000 keys"),
            ("--data deep.jsonl", "line 1: its values are nested over 128 deep"),
            ("--model deep", "recursion limit"),
            ("--data long.conll", "line 10001: a sentence has over 10000 words"),
            ("--data long.json", "context 2 has over 1000000 characters"),
            ("--data many.json", "over 1 GiB"),
        ],
    );
}

#[test]
fn a_shape_is_checked_before_anything_of_that_size_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let header = json!({ "conv1.weight": { "dtype": "F32", "shape": [1u64 << 20, 1u64 << 20], "data_offsets": [0, 4] } });
    let header = header.to_string();
    let idx = |axes: u8| [&[0, 0, 8, axes][..], &[0xff; 13]].concat();
    let nested = npy("|u1", &format!("{}5{}", "(".repeat(28), ")".repeat(28)), &[0; 5]);
    for (name, bytes) in [
        ("vast.safetensors", [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 4]].concat()),
        ("idx/t10k-images", idx(3)),
        ("idx/t10k-labels", idx(1)),
        ("many/labels.npy", npy("|u1", "5000000000,", &[0; 5])),
        ("nested/labels.npy", nested),
        ("wordy/labels.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into()),
        ("large/labels.npy", npy("|u1", "5,", &[0; 5])),
        ("large/fog.npy", npy("|u1", "5, 100000, 100000, 3", &[0; 5])),
    ] {
        write(folder.path().join(name), &bytes);
    }
    fs::create_dir(folder.path().join("vit")).unwrap();
    for name in ["config.json", "model.safetensors"] {
        fs::copy(fixture(&format!("saved/vit/{name}")), folder.path().join("vit").join(name)).unwrap();
    }
    write(folder.path().join("vit/preprocessor_config.json"), br#"{"size": 1000000}"#);
    assert_refused(
        folder.path(),
        &[
            ("--model vast.safetensors", "not a whole safetensors file"),
            // One number, which `torch.expand` repeats.
            ("--model {fixtures}/networks/expanded.pt", "has over 2000000000 weights"),
            ("--model vit", "a side of 1000000"),
            ("--data idx", "should have the shape"),
            ("--data many", "over 200000000 labels"),
            ("--data nested", "not that of a plain array"),
            ("--data wordy", "not that of a plain array"),
            ("--data large", "fog.npy is"),
        ],
    );
}

#[test]
fn text_just_inside_the_limits_runs_inside_the_caps() {
    let folder = tempfile::tempdir().unwrap();
    let long = format!(
        "text,label{}\n{},1\n",
        (0..19_000).map(|n| format!(",c{n}")).collect::<String>(),
        "good ".repeat(3 << 20)
    );
    write(folder.path().join("long.csv"), format!("{}{}\n", long.trim_end(), ",".repeat(19_000)).as_bytes());
    write(folder.path().join("sparse.txt"), format!("fine{}poor\n", "\n".repeat(20 << 20)).as_bytes());
    for (file, samples) in [("long.csv", 1), ("sparse.txt", 2)] {
        let words = format!("run --json --device cpu --method source --model {TINY_TEXT} --data {file}");
        assert_eq!(json_of(capped(&words).current_dir(&folder))["samples"], samples);
    }
}

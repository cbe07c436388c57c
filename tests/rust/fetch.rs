//! `driftwise fetch`, against a mirror on the loopback address.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;
use std::process::Command;

use crate::support::*;

fn with_mirror(words: &str, mirror: &str, cache: &Path) -> Command {
    let mut command = driftwise(words);
    command.env("DRIFTWISE_MIRROR", mirror).env("DRIFTWISE_CACHE", cache).env_remove("DRIFTWISE_DATA");
    command
}

#[test]
fn a_web_page_or_another_file_is_refused_and_not_cached() {
    let cache = tempfile::tempdir().unwrap();
    let page = serve(|_| ("200 OK".into(), b"<!DOCTYPE html><title>Quota exceeded</title>".into()));
    assert!(
        refusal_of(&mut with_mirror("fetch cifar10-wrn28-10", &page, cache.path())).contains("a web page")
    );
    assert!(!cache.path().join("models/cifar10-wrn28-10/Standard.pt").exists());

    let other = serve(|_| ("200 OK".into(), b"something else".into()));
    let output = with_mirror("fetch imagenet-c", &other, cache.path()).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("checksum"));
    assert!(!cache.path().join("imagenet-c/noise.tar").exists());
}

#[test]
fn a_natural_shift_is_downloaded_once_and_played_without_its_neutral_rows() {
    let (cache, mut zip) = (tempfile::tempdir().unwrap(), zip::ZipWriter::new(Cursor::new(Vec::new())));
    zip.start_file(
        "FinancialPhraseBank-v1.0/Sentences_50Agree.txt",
        zip::write::SimpleFileOptions::default(),
    )
    .unwrap();
    zip.write_all(b"Sales rose .@positive\r\nIt is in Espoo .@neutral\r\nSales fell .@negative\r\n").unwrap();
    let zip = zip.finish().unwrap().into_inner();
    let words =
        "run --json --data finance --model {fixtures}/tiny-distilbert --label-map sorted --method source";
    for mirror in
        [serve(move |_| ("200 OK".into(), zip.clone())), serve(|_| ("404 Not Found".into(), Vec::new()))]
    {
        assert_eq!(json_of(&mut with_mirror(words, &mirror, cache.path()))["labelled"], 2);
    }
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_fetched_photographs_and_weights_are_then_used_offline() {
    let shared = shared_data();
    let cache = tempfile::tempdir().unwrap();
    let weights = fs::read(shared.join("models/cifar10-resnet20/resnet20-12fca82f.th")).unwrap();
    write(cache.path().join("models/cifar10-resnet20/resnet20-12fca82f.th.partial"), &weights[..1000]);
    write(cache.path().join("a.png"), &png(32, 32, |_, _| [50; 3]));
    let mirror = serve(move |request| match request[0].split(['/', ' ']).nth(2).unwrap() {
        "resnet20-12fca82f.th" if request.iter().any(|line| line.ends_with("bytes=1000-")) => {
            ("206 Partial Content".into(), weights[1000..].into())
        }
        name => ("200 OK".into(), fs::read(shared.join("frost").join(name)).unwrap_or_default()),
    });
    let gone = serve(|_| ("404 Not Found".into(), Vec::new()));
    let notes = || {
        let run = "run --json --data a.png --model cifar10-resnet20 --method source --shift frost";
        json_of(with_mirror(run, &gone, cache.path()).current_dir(&cache))["notes"].to_string()
    };
    assert!(
        stdout_of(&mut with_mirror("fetch cifar10-resnet20", &mirror, cache.path()))
            .contains("resnet20-12fca82f.th")
    );
    assert!(notes().contains("generated texture"));
    stdout_of(&mut with_mirror("fetch frost", &mirror, cache.path()));
    assert!(!notes().contains("generated texture"));
}

#[test]
fn second_sources_stand_in_for_a_web_page_or_a_failing_publisher() {
    let cache = tempfile::tempdir().unwrap();
    let mirror = serve(|request| match request[0].split(['/', ' ']).nth(2).unwrap() {
        name if name.ends_with(".conllu") => {
            ("200 OK".into(), b"1\tfool\t_\tNOUN\t_\t_\t0\t_\t_\t_\n".into())
        }
        name if name.ends_with(".csv") => ("200 OK".into(), b"not the file".into()),
        _ => ("200 OK".into(), b"<!DOCTYPE html>".into()),
    });
    stdout_of(&mut with_mirror("fetch udpos", &mirror, cache.path()));
    assert!(cache.path().join("ud/zh_pud-ud-test.conllu").exists());
    let output = with_mirror("fetch civilcomments", &mirror, cache.path()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        said.contains("second source") && said.contains("not 403e638c83a2") && !output.status.success(),
        "{said}"
    );
}

//! What programs are written against, and what a new machine is told.
//!
//! `fixtures/surface/` keeps the help and the OpenAPI document. `DRIFTWISE_NEW_FIXTURES=1` accepts a change to them.

use std::fs;

use crate::support::*;

#[test]
fn the_help_is_as_it_was() {
    let help = |words: &str| stdout_of(driftwise(&format!("{words} --help")).env_remove("COLUMNS"));
    let (mut all, mut pending) = (String::new(), vec![String::new()]);
    while let Some(words) = pending.pop() {
        let text = help(&words);
        let listed =
            text.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name));
        pending.extend(names.map(|name| format!("{words} {name}")));
        all += &format!("$ driftwise{words} --help\n{text}\n");
    }
    assert_unchanged("help.txt", &all);
}

#[test]
fn bash_completes_a_flag() {
    let script = stdout_of(&mut driftwise("completions bash"));
    let ask = "COMP_WORDS=(driftwise run --skip); COMP_CWORD=2; _driftwise driftwise --skip run; echo ${COMPREPLY[*]}";
    assert_eq!(
        stdout_of(std::process::Command::new("bash").arg("-c").arg(format!("{script}\n{ask}"))),
        "--skip-bad\n"
    );
}

#[test]
fn the_doctor_lists_what_is_here_and_names_a_cache_that_can_not_be_written() {
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("file"), "").unwrap();
    let mut doctor = driftwise("doctor --device cpu");
    let output = doctor
        .env("DRIFTWISE_CACHE", work.path().join("file/cache"))
        .env_remove("DRIFTWISE_DATA")
        .output()
        .unwrap();
    let [told, fault] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(told.contains("Data here: starter-images, starter-comments, starter-photos\n"), "{told}");
    assert!(
        told.contains("Data that you must supply: imagenet-nips2017, office-amazon, office-dslr, panx\n"),
        "{told}"
    );
    assert!(output.status.code() == Some(2) && fault.contains("set DRIFTWISE_CACHE"), "{fault}");
}

#[test]
fn a_binary_without_the_page_says_how_to_get_it() {
    for words in ["serve --port 0", "site --out unwritten"] {
        assert!(
            refusal_of(driftwise(words).env_remove("DRIFTWISE_PAGE")).contains("a release archive has it")
        );
    }
}

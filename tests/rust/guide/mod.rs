//! The manual: its commands are run, its links are followed, and the code that it quotes is compared.
//!
//! Every `sh` block runs, on fewer samples, as `plan.rs` says. `python/tests/` runs the uses of the package.

mod manual;
mod plan;
mod reader;

use std::fs;
use std::path::Path;

use crate::support::{fixture, in_repository, python};
use manual::{Page, commands, pages};
use reader::{Reader, check_against_usage};

const OWN_MODEL: &str = "docs/own-model.md";

fn follow_own_model_guide(python: Option<&str>) -> String {
    let reader = Reader { takes_all_samples: true, repeats: true, python, ..Reader::default() };
    let (printed, work) = reader.follow(&Page::read(OWN_MODEL));
    for expected in
        ["Typical of the change:\n  ", "With the labels", "'repeated': False", "\"volunteered\":", "finetune"]
    {
        assert!(printed.contains(expected), "{expected} is not in: {printed}");
    }
    let predicted = fs::read_to_string(work.path().join("predicted.csv")).unwrap();
    assert!(predicted.contains("Id;Feedback;Price;Verdict;prediction"));
    printed
}

#[test]
fn the_ten_minute_guide_works_twice_in_a_row() {
    follow_own_model_guide(None);
}

#[test]
#[ignore = "needs PyTorch"]
fn the_guides_export_loads_in_transformers() {
    assert!(follow_own_model_guide(python().get_program().to_str()).contains("'label': 'POSITIVE'"));
}

fn follow_other_pages(is_patient: bool) {
    let reader =
        Reader { has_data: std::env::var_os("DRIFTWISE_DATA").is_some(), is_patient, ..Reader::default() };
    for page in pages().iter().filter(|page| page.path != OWN_MODEL) {
        reader.follow(page);
    }
}

#[test]
fn the_quick_commands_run_and_the_others_have_real_flags() {
    follow_other_pages(false);
}

#[test]
#[ignore = "loads XLM-R and the translators, and runs suites"]
fn slow_with_data_all_commands_run() {
    follow_other_pages(true);
}

#[test]
fn each_entry_of_the_plan_names_a_command() {
    let pages = pages();
    let blocks = pages.iter().flat_map(Page::blocks).filter(|(language, _)| *language == "sh");
    let all: Vec<_> = blocks.flat_map(|(_, code)| commands(code)).collect();
    let firsts = [plan::ALIASES, plan::NEVER_RUN, plan::CUTS].concat().into_iter().map(|(text, _)| text);
    for text in firsts.chain([plan::NEED_DATA, plan::SLOW].concat()) {
        assert!(all.iter().any(|command| command.contains(text)), "no command has `{text}`");
    }
}

/// In running text a command is often a fragment, so it is not run.
#[test]
fn the_flags_in_running_text_exist() {
    const OF_CARGO: [&str; 5] = ["--features", "--all-features", "--git", "--path", "--release"];
    let help = fs::read_to_string(fixture("surface/help.txt")).unwrap();
    let known: Vec<_> = help.split([' ', '\n', ',', '=']).chain(OF_CARGO).chain(["--full"]).collect();
    for page in pages() {
        for code in page.prose().split('`').skip(1).step_by(2) {
            if ["./dev test", "./dev bench", "./dev study"].iter().any(|start| code.starts_with(start)) {
                check_against_usage(code.trim_end_matches(" NAME"));
            } else if ["--", "driftwise "].iter().any(|start| code.starts_with(start)) {
                for flag in code.split([' ', '=']).filter(|word| word.starts_with("--")) {
                    assert!(known.contains(&flag), "{}: no command has {flag}", page.path);
                }
            }
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        for link in &page.links() {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => Path::new(&page.path).with_file_name(file).display().to_string(),
            };
            assert!(in_repository(&target).exists(), "{}: {link} leads to no file", page.path);
            assert!(
                anchor.is_empty() || Page::read(&target).anchors().iter().any(|own| own == anchor),
                "{}: {link} leads to no heading",
                page.path
            );
        }
    }
}

#[test]
fn every_page_is_in_the_readmes_table() {
    let readme = Page::read("README.md");
    let table: String = readme.text.lines().filter(|line| line.starts_with('|')).collect();
    for page in pages().iter().filter(|page| page.path != readme.path) {
        assert!(table.contains(&format!("]({})", page.path)), "{} is not in the table", page.path);
    }
}

#[test]
fn quoted_rust_is_in_a_file_that_its_page_links_to() {
    for page in pages() {
        let read =
            |link: &String| fs::read_to_string(in_repository(&page.path).with_file_name(link)).unwrap();
        let sources: Vec<_> = page.links().iter().filter(|link| link.ends_with(".rs")).map(read).collect();
        for (_, code) in page.blocks().filter(|(language, _)| *language == "rust") {
            assert!(sources.iter().any(|source| source.contains(code)), "{} misquotes:\n{code}", page.path);
        }
    }
}

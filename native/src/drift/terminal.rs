//! A drift report in plain text.

use super::report::Report;
use super::words::Word;
use crate::failure::printable;
use crate::output::table::{finish, percent, points, table};

const MOST_EXAMPLES: usize = 3;
const LONGEST_EXAMPLE: usize = 100;

pub(super) fn render(report: &Report) -> String {
    let Report { verdict, reference, recent, words, notes, next, .. } = report;
    let mut changes = table(["", "Reference", "Recent", "Change"]);
    let classes = report
        .most_changed()
        .iter()
        .map(|own| (format!("Predicted {}", own.class), own.reference, own.recent));
    for (name, old, new) in
        [("Mean confidence".into(), reference.confidence, recent.confidence)].into_iter().chain(classes)
    {
        changes.add_row([name, percent(old), percent(new), points(new - old)]);
    }
    let mut blocks = vec![report.heading(), verdict.describe(), finish(changes)];

    let listed = |heading: &str, all: &[Word]| {
        let words: Vec<&str> = all.iter().map(|own| own.word.as_str()).collect();
        (!all.is_empty()).then(|| format!("{heading}: {}", words.join(", ")))
    };
    let examples = recent.typical.iter().take(MOST_EXAMPLES).map(|example| {
        let name = example.name().replace('\n', " ");
        let ending = if name.chars().count() > LONGEST_EXAMPLE { "…" } else { "" };
        format!("  {name:.LONGEST_EXAMPLE$}{ending}")
    });
    let lines =
        [listed("More often now", &words.more), listed("Less often now", &words.less)].into_iter().flatten();
    let lines: Vec<String> = lines.chain(["Typical of the change:".into()]).chain(examples).collect();
    blocks.extend(verdict.drifted.then(|| lines.join("\n")));
    blocks.extend([notes.join("\n"), format!("Next, pick some rows to label:\n  {next}")]);
    printable(&blocks.join("\n\n"))
}

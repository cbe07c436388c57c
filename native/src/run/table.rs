//! The closing table: each domain's scores, beside the frozen model's.

use driftwise_engine::{AlertKind, DomainScores, GuardReport, Scores, Summary};
use driftwise_protocol::SOURCE;

use crate::failure::printable;
use crate::output::classes::by_class;
use crate::output::table::{finish, percent, table};

/// What text results add, as (key, heading). Accuracy alone flatters a model on unbalanced data.
const TEXT_METRICS: [(&str, &str); 10] = [
    ("exact_match", "Exact match"),
    ("f1", "F1"),
    ("precision", "Precision"),
    ("recall", "Recall"),
    ("balanced_accuracy", "Balanced acc."),
    ("worst_group_accuracy", "Worst group"),
    ("auc", "AUC"),
    ("calibration_error", "Calibration err."),
    ("predicted_positive", "Said class 1"),
    ("majority_accuracy", "Majority acc."),
];

/// Returns each domain's scores, and then their mean if there are several.
fn lines(scores: &Scores) -> Vec<DomainScores> {
    let mut mean = DomainScores::default();
    (mean.name, mean.samples, mean.labelled) = ("mean".into(), scores.samples, scores.labelled);
    (mean.error, mean.asked, mean.metrics) = (scores.error, scores.asked, scores.metrics.clone());
    scores.domains.iter().cloned().chain((scores.domains.len() > 1).then_some(mean)).collect()
}

pub fn render(summary: &Summary, by_entropy: bool) -> String {
    let config = &summary.config;
    let name = |name: &Option<String>| name.clone().unwrap_or_default();
    let method = name(&config.method);
    let split = config.split.as_ref().map_or(String::new(), |split| format!(" ({split})"));
    let mut blocks = vec![format!(
        "{method} on {}{split}, model {}, {}, seed {}, {}, {:.1} s",
        name(&config.data),
        name(&config.model),
        config.scenario,
        config.seed,
        summary.device,
        summary.seconds,
    )];

    let adapted = lines(&summary.scores);
    // The method `source` needs no second column of itself.
    let frozen_scores = summary.source.as_ref().filter(|_| method != SOURCE);
    let source = frozen_scores.map(lines).unwrap_or_default();
    let own_error = format!("{method} error");
    let beside = ["Source error", "Change"].into_iter().filter(|_| !source.is_empty());
    let is_partial = summary.scores.labelled.is_some_and(|labelled| labelled < summary.scores.samples);
    let counts = ["Domain", "Samples"].into_iter().chain(is_partial.then_some("Labelled"));
    let mut errors = table(counts.chain(["Asked", &own_error]).chain(beside));
    for (place, line) in adapted.iter().enumerate() {
        let counts = [Some(line.samples), line.labelled.filter(|_| is_partial)].into_iter().flatten();
        let own = [line.name.clone()].into_iter().chain(counts.map(|count| count.to_string()));
        let own = own.chain([percent(line.asked), percent(line.error)]);
        let beside = source.get(place).map(|frozen| {
            let change =
                line.error.zip(frozen.error).map(|(own, frozen)| format!("{:+.1}", 100.0 * (own - frozen)));
            [percent(frozen.error), change.unwrap_or_else(|| "-".to_owned())]
        });
        errors.add_row(own.chain(beside.into_iter().flatten()));
    }
    blocks.push(finish(errors));

    if !summary.task.starts_with("image") {
        let shown: Vec<_> =
            TEXT_METRICS.into_iter().filter(|(key, _)| summary.scores.metrics.contains_key(*key)).collect();
        let corner = if source.is_empty() { method.clone() } else { format!("Source → {method}") };
        let mut others =
            table([corner.as_str()].into_iter().chain(shown.iter().map(|(_, heading)| *heading)));
        for (place, line) in adapted.iter().enumerate() {
            let cells = shown.iter().map(|(key, _)| {
                let frozen = source.get(place).filter(|_| *key != "majority_accuracy");
                frozen.into_iter().chain([line]).map(|line| metric(line, key)).collect::<Vec<_>>().join(" → ")
            });
            others.add_row([line.name.clone()].into_iter().chain(cells));
        }
        blocks.extend((!shown.is_empty()).then(|| finish(others)));
    }

    blocks.extend(by_class(&method, &summary.scores, frozen_scores));

    if by_entropy {
        blocks.extend(frozen_scores.map(|scores| entropy_table("Source", scores)));
        blocks.push(entropy_table(&method, &summary.scores));
    }

    blocks.extend(summary.guard.as_ref().map(|guard| guard_lines(guard, &method)));

    let both_errors = summary.scores.error.zip(frozen_scores.and_then(|scores| scores.error));
    let no_help = both_errors
        .filter(|(own, frozen)| own >= frozen)
        .map(|_| format!("{method} did not lower the error here."));
    let repeats = (summary.repeated > 0.0)
        .then(|| format!("{} of the samples had been in the stream before.", percent(summary.repeated)));
    let notes: Vec<String> =
        no_help.into_iter().chain(repeats).chain(summary.notes.iter().cloned()).collect();
    blocks.extend((!notes.is_empty()).then(|| notes.join("\n")));
    printable(&blocks.join("\n\n"))
}

fn guard_lines(guard: &GuardReport, method: &str) -> String {
    let estimates = guard.accuracies.map_or("no check was answered".to_owned(), |found| {
        format!(
            "by {} random checks, accuracy is {} for {method} and {} for Source, with 90% intervals",
            found.checks, found.adapted, found.frozen
        )
    });
    let fallbacks = match guard.count(AlertKind::FellBack) {
        0 => "0".to_owned(),
        count => format!("{count}, in which Source predicted {} samples", guard.frozen_samples),
    };
    format!("Guard: {estimates}.\nDrifts noticed: {}. Fallbacks: {fallbacks}.", guard.count(AlertKind::Drift))
}

fn entropy_table(name: &str, scores: &Scores) -> String {
    let is_scored = |key: &&str| scores.by_entropy.iter().any(|bin| bin.metrics.contains_key(*key));
    let keys: Vec<&str> = ["top1", "top3", "top5", "top10"].into_iter().filter(is_scored).collect();
    let corner = format!("{name} entropy");
    let mut bins = table([corner.as_str(), "Samples"].into_iter().chain(keys.iter().copied()));
    for bin in &scores.by_entropy {
        let shares = keys.iter().map(|key| percent(bin.metrics.get(*key).copied()));
        let range = format!("{:.2} to {:.2}", bin.from, bin.to);
        bins.add_row([range, bin.samples.to_string()].into_iter().chain(shares));
    }
    finish(bins)
}

fn metric(line: &DomainScores, key: &str) -> String {
    match line.metrics.get(key) {
        Some(auc) if key == "auc" => format!("{auc:.3}"),
        share => percent(share.copied()),
    }
}

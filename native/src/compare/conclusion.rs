//! The result of a comparison, as JSON and in words.

use driftwise_engine::Summary;
use driftwise_protocol::Task;
use serde::Serialize;

use crate::failure::printable;
use crate::gain::{Gain, Pairs};
use crate::output::classes::by_class;
use crate::output::table::{finish, percent, points, table};

const FORMAT: u32 = 1;
/// The smallest gain that would matter, if more labels confirmed it.
const WORTH_A_LOOK: f64 = 0.03;

pub(super) struct Trial {
    pub name: String,
    pub pairs: Pairs,
    pub summary: Summary,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Conclusion {
    Helps,
    Harms,
    Unclear,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    #[serde(rename = "verdict")]
    conclusion: Conclusion,
    #[serde(flatten)]
    gain: Gain,
    /// The part of the gain that the same method has with no answers, where that was tried too.
    #[serde(skip_serializing_if = "Option::is_none")]
    gain_without_answers: Option<f64>,
    /// The run's summary, as `run --json` prints it.
    result: Summary,
}

#[derive(Serialize)]
pub(super) struct Comparison {
    format: u32,
    metric: &'static str,
    /// The number of distinct samples that had a label.
    labelled: usize,
    /// The method with the largest gain among those that help.
    best: Option<String>,
    methods: Vec<Entry>,
}

/// Says whether one run is another with no questions.
fn is_unanswered_twin(twin: &Summary, of: &Summary) -> bool {
    let agrees = |(key, value): (&String, _)| key == "budget" || of.config.settings.get(key) == Some(value);
    twin.scores.asked == 0.0
        && of.scores.asked > 0.0
        && twin.config.method == of.config.method
        && twin.config.settings.iter().all(agrees)
}

impl Comparison {
    pub fn of(trials: Vec<Trial>, is_balanced: bool, task: Task) -> Self {
        let (count, labelled) = (trials.len(), trials[0].pairs.samples());
        let entry = |Trial { name, pairs, summary }| {
            let gain = pairs.gain(is_balanced, count);
            let conclusion = match () {
                () if gain.low > 0.0 => Conclusion::Helps,
                () if gain.high < 0.0 => Conclusion::Harms,
                () => Conclusion::Unclear,
            };
            Entry { name, conclusion, gain, gain_without_answers: None, result: summary }
        };
        let metric = match task {
            Task::Answering => "exact_match",
            Task::Classification if is_balanced => "balanced_accuracy",
            _ => "accuracy",
        };
        let mut methods: Vec<Entry> = trials.into_iter().map(entry).collect();
        for place in 0..methods.len() {
            let twin = methods.iter().find(|other| is_unanswered_twin(&other.result, &methods[place].result));
            methods[place].gain_without_answers = twin.map(|twin| twin.gain.gain);
        }
        let mut all = Self { format: FORMAT, metric, labelled, best: None, methods };
        all.best = all.best_among(|_| true).map(|entry| entry.name.clone());
        all
    }

    /// Returns the eligible method that helps most. The earlier one wins a tie.
    fn best_among(&self, is_eligible: fn(&Entry) -> bool) -> Option<&Entry> {
        let helping = self.methods.iter().rev().filter(|entry| entry.conclusion == Conclusion::Helps);
        helping.filter(|entry| is_eligible(entry)).max_by(|a, b| a.gain.gain.total_cmp(&b.gain.gain))
    }

    pub fn render(&self) -> String {
        let (first, metric) = (&self.methods[0], self.metric.replace('_', " "));
        let mut rows = table(["Method", "Score", "Gain", "95% interval", "Asked", "Time", "Verdict"]);
        rows.add_row(["frozen".to_owned(), percent(first.gain.frozen)]);
        for Entry { name, conclusion, gain, result, .. } in &self.methods {
            let conclusion = match conclusion {
                Conclusion::Helps => "helps",
                Conclusion::Harms => "harms",
                Conclusion::Unclear => "unclear",
            };
            rows.add_row([
                name.clone(),
                percent(gain.score),
                points(gain.gain),
                gain.interval(),
                percent(result.scores.asked),
                format!("{:.0} s", result.seconds),
                conclusion.to_owned(),
            ]);
        }
        let Summary { config, scores, device, .. } = &first.result;
        let heading = format!(
            "{} on {} ({}), seed {}, {device}. The score is {metric}, over {} samples; {} different ones have labels.",
            config.model.as_deref().unwrap_or_default(),
            config.data.as_deref().unwrap_or_default(),
            config.shifts.join(", "),
            config.seed,
            scores.samples,
            self.labelled
        );
        let splits = self.methods.iter().filter_map(|Entry { name, gain, gain_without_answers, .. }| {
            let [whole, alone, added] =
                gain_without_answers.map(|alone| [gain.gain, alone, gain.gain - alone])?.map(points);
            Some(format!(
                "Of the {whole} points of {name}, {alone} come without answers, and the answers add {added}."
            ))
        });
        let conclusion = [self.conclusion(&metric)].into_iter().chain(splits).collect::<Vec<_>>().join("\n");
        let shown = self.best_among(|_| true).or(self.methods.last());
        let classes =
            shown.map(|Entry { name, result, .. }| by_class(name, &result.scores, result.source.as_ref()));
        let blocks =
            [vec![heading, finish(rows)], classes.unwrap_or_default(), vec![conclusion, self.notes()]];
        printable(&blocks.concat().join("\n\n"))
    }

    fn conclusion(&self, metric: &str) -> String {
        let describe = |Entry { name, gain, .. }: &Entry| {
            let flags = name.replace(':', " --set ");
            format!("{} points of {metric} ({}), with --method {flags}", points(gain.gain), gain.interval())
        };
        let Some(best) = self.best_among(|_| true) else {
            let most = self.methods.iter().map(|entry| entry.gain.high).fold(0.0, f64::max);
            let advice = if most > WORTH_A_LOOK {
                "But a gain of up to {} points can't be ruled out; label more samples, or raise --limit."
            } else {
                "Keep the frozen model: none gains more than {} points."
            };
            let advice = advice.replace("{}", &format!("{:.1}", 100.0 * most));
            return format!("No method clearly helps. {advice}");
        };
        let alone = match self.best_among(|entry| entry.result.scores.asked == 0.0) {
            _ if best.result.scores.asked == 0.0 => "That needs no person.".to_owned(),
            Some(alone) => format!("That needs a person's answers. Without them: {}.", describe(alone)),
            None => "That needs a person's answers. No method clearly helps without them.".to_owned(),
        };
        format!("Adaptation helps: {}.\n{alone}", describe(best))
    }

    /// Lists the notes that all runs share once, and then each method's own under its name.
    fn notes(&self) -> String {
        let is_shared = |note: &String| self.methods.iter().all(|entry| entry.result.notes.contains(note));
        let shared = self.methods[0].result.notes.iter().filter(|note| is_shared(note)).cloned();
        let own = self.methods.iter().flat_map(|Entry { name, result, .. }| {
            result.notes.iter().filter(|note| !is_shared(note)).map(move |note| format!("{name}: {note}"))
        });
        let method = "The intervals hold together, for this order of the samples. The labels answered the questions, \
                      each after its sample was scored.";
        [method.to_owned()].into_iter().chain(shared).chain(own).collect::<Vec<_>>().join("\n")
    }
}

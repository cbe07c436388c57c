//! The stages of the slow-motion view: what each says, and what it draws.

use std::collections::BTreeMap;

use driftwise_protocol::{BatchReport, Gate, Input, Query, Reply, Update};
use leptos::prelude::*;

use crate::chart::{Bar, Bars};
use crate::item::{Picture, percent};

/// All that the engine reported about one step.
#[derive(Clone, Default)]
pub struct Step {
    pub report: Option<BatchReport>,
    /// Each question, with the reply that finished it and the class that it gave.
    pub answers: Vec<(Query, Reply, Option<usize>)>,
    pub update: Update,
    /// The inputs so far, by position.
    pub inputs: BTreeMap<usize, Input>,
}

pub struct Stage {
    pub title: &'static str,
    pub text: String,
    pub figure: AnyView,
}

fn stage(title: &'static str, text: String, input: Option<&Input>, bars: Vec<Bar>) -> Stage {
    Stage { title, text, figure: view! { {input.map(picture)} <Bars bars /> }.into_any() }
}

fn picture(input: &Input) -> Option<impl IntoView + use<>> {
    let Input::Image(image) = input.clone() else { return None };
    Some(view! { <Picture image label="An image of this step" /> })
}

/// Returns the five likeliest classes.
fn likeliest(probabilities: &[f32]) -> Vec<usize> {
    let mut classes: Vec<usize> = (0..probabilities.len()).collect();
    classes.sort_by(|a, b| probabilities[*b].total_cmp(&probabilities[*a]));
    classes.truncate(5);
    classes
}

fn class_bars(probabilities: &[f32], classes: &[String], style: &str, marked: Option<usize>) -> Vec<Bar> {
    let bar = |class: usize| {
        Bar::share(
            &classes[class],
            probabilities[class],
            if marked.is_none_or(|marked| marked == class) { style } else { "method-source" },
        )
    };
    likeliest(probabilities).into_iter().map(bar).collect()
}

fn moved(update: &Update, style: &str) -> Stage {
    let farthest =
        update.distances_from_source.iter().map(|(_, distance)| *distance).fold(f32::MIN_POSITIVE, f32::max);
    let bar = |(name, distance): &(String, f32)| Bar {
        reading: format!("{distance:.4}"),
        ..Bar::share(name, distance / farthest, style)
    };
    let text = "Only the scale and shift of the BatchNorm layers may change. This is how far each now is from where training left it.";
    stage("What moved", text.to_owned(), None, update.distances_from_source.iter().map(bar).collect())
}

/// A question of this step that passed an open gate and was settled in round 2, and the class picked.
pub fn picked(step: &Step) -> Option<(&Query, f32, usize)> {
    step.answers.iter().find_map(|(question, reply, _)| match (question.gate, reply) {
        (Some(Gate::Threshold(gate)), Reply::Pick(class)) => Some((question, gate, *class)),
        _ => None,
    })
}

pub fn uitta(step: &Step, classes: &[String]) -> Option<Vec<Stage>> {
    const STYLE: &str = "method-uitta";
    let (report, (question, gate, target)) = (step.report.as_ref()?, picked(step)?);
    let probabilities = &report.items.get(question.id as usize - report.position)?.probabilities;
    let (input, guessed) = (Some(&question.input), &classes[question.guess.class]);
    let (all, asked) = (report.items.len(), step.answers.len());
    let dropped = step.answers.iter().filter(|(.., target)| target.is_none()).count();
    let (own_loss, mean_loss) = (-probabilities[target].ln(), step.update.loss?);
    let loss_bar = |label: &str, loss: f32| Bar {
        reading: format!("{loss:.2}"),
        ..Bar::share(label, loss / own_loss.max(mean_loss), STYLE)
    };
    Some(vec![
        stage(
            "Probabilities",
            format!(
                "The model calls this “{guessed}”. That guess is the one that gets scored, before anyone is asked."
            ),
            input,
            class_bars(probabilities, classes, STYLE, None),
        ),
        stage(
            "The gate",
            format!(
                "The gate is the typical confidence of the guesses that were accepted during the warm-up. This guess is under it, so it is asked about, as {asked} of the batch's {all} are. The rest are trusted."
            ),
            input,
            vec![
                Bar::share("this guess", question.guess.confidence, STYLE),
                Bar::share("the gate", gate, "method-source"),
            ],
        ),
        stage(
            "The answer",
            format!(
                "Round 1: is it “{guessed}”? No. Round 2 offers the next {}, and the user picks “{}”.",
                question.candidates.len(),
                classes[target]
            ),
            input,
            class_bars(probabilities, classes, STYLE, Some(target)),
        ),
        stage(
            "The loss",
            format!(
                "The right class had only {}, so this item's loss is −ln of that. The batch's loss is the mean over the {} items that have a target. {} optimiser steps then push it down.",
                percent(probabilities[target]),
                all - dropped,
                step.update.steps,
            ),
            input,
            vec![loss_bar("this item", own_loss), loss_bar("the batch", mean_loss)],
        ),
        moved(&step.update, STYLE),
    ])
}

pub fn staf(step: &Step, classes: &[String]) -> Option<Vec<Stage>> {
    const STYLE: &str = "method-staf";
    let report = step.report.as_ref()?;
    let (trace, item) = (report.staf.as_ref()?, report.items.first()?);
    let (input, top) = (item.input.as_ref(), likeliest(&trace.before)[0]);
    let views = trace
        .views
        .iter()
        .zip(1..)
        .map(|(view, tenths)| Bar::share(format!("{}% dropped", 10 * tenths), view[top], STYLE));
    let neighbours = trace.neighbours.iter().map(|near| {
        let class = likeliest(&near.probabilities)[0];
        let caption =
            format!("{} {}, cosine {:.2}", classes[class], percent(near.probabilities[class]), near.cosine);
        view! { <li>{step.inputs.get(&near.position).map(picture)} {caption}</li> }
    });
    let restored =
        step.update.distances_from_source.iter().zip(&trace.restored).map(|((name, _), (restored, all))| {
            Bar {
                reading: format!("{restored} of {all}"),
                ..Bar::share(name, *restored as f64 / *all as f64, STYLE)
            }
        });
    Some(vec![
        stage(
            "Probabilities",
            format!("The model calls this “{}”. Nobody will say whether it is right.", classes[top]),
            input,
            class_bars(&trace.before, classes, STYLE, None),
        ),
        stage(
            "Dropout views (MPC)",
            format!(
                "Parts of the image's features are blanked at random, and the head looks again. Here is its belief in “{}” each time. The loss, {:.3} for this batch, is how much the views disagree with the plain look. One step lowers it.",
                classes[top], step.update.loss?,
            ),
            input,
            [Bar::share("nothing dropped", trace.before[top], "method-source")]
                .into_iter()
                .chain(views)
                .collect(),
        ),
        Stage {
            title: "The memory's neighbours (RMC)",
            text: format!(
                "These are the most similar images in the memory, which now holds this one too. Their vote counts for half: “{}” goes from {} to {}, and that is what gets scored.",
                classes[item.guess.class],
                percent(trace.after[item.guess.class]),
                percent(item.guess.confidence),
            ),
            figure: view! { <ul class="neighbours">{neighbours.collect_view()}</ul> }.into_any(),
        },
        stage(
            "Restored weights (DPR)",
            format!(
                "Each adapted number now has a {:.1}% chance of snapping back to its trained value, so mistakes can't pile up.",
                100.0 * trace.restore_rate
            ),
            None,
            restored.collect(),
        ),
        moved(&step.update, STYLE),
    ])
}

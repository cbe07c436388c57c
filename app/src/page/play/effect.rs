//! What the last answer did: to its own item's prediction, and to the other recent items.

use driftwise_protocol::{Guess, Input, Reply, Revision, Task, User};
use leptos::prelude::*;

use super::Play;
use crate::comparison::{GapLine, gaps};
use crate::item::{Thumbnail, counted, percent};

const BARS: usize = 3;
const MOST_SHOWN: usize = 12;

#[derive(Clone)]
pub struct Effect {
    query: u64,
    item: (Input, bool),
    said: Option<usize>,
    /// The classes that matter most, each with its probability before and after.
    bars: Vec<(usize, f32, f32)>,
    /// How many other items were looked at again.
    others: usize,
    changes: Vec<Change>,
}

#[derive(Clone)]
struct Change {
    /// The input, and whether it may offend.
    item: (Input, bool),
    from: usize,
    to: usize,
    outcome: Outcome,
}

/// The order is that in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Fixed,
    Broke,
    /// There is no label to judge it by.
    Changed,
}

fn best(probabilities: &[f32]) -> Guess {
    let better = |best: Guess, (class, p): (usize, &f32)| {
        if *p > best.confidence { Guess { class, confidence: *p } } else { best }
    };
    probabilities.iter().enumerate().fold(Guess { class: 0, confidence: 0.0 }, better)
}

impl Effect {
    /// Moves the map's borders, and shows the effect of the last answer if the revisions cover it.
    pub fn show(play: Play, revisions: &[Revision]) {
        let of = |position: usize| revisions.iter().find(|revision| revision.position == position);
        play.map.update(|points| {
            points.iter_mut().for_each(|point| {
                point.guess = of(point.position).map_or(point.guess, |own| best(&own.after))
            })
        });
        let Some((query, reply, is_sensitive)) = play.answered.get_value() else { return };
        let Some(Revision { position, before, after }) = of(query.id as usize) else { return };
        let said = match reply {
            Reply::Yes => Some(query.guess.class),
            Reply::Pick(class) => Some(class),
            _ => None,
        };
        let mut bars: Vec<_> = (0..before.len()).map(|class| (class, before[class], after[class])).collect();
        let weight =
            |(class, before, after): &(usize, f32, f32)| before.max(*after) + f32::from(said == Some(*class));
        bars.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        bars.truncate(BARS);

        let (mut others, mut changes) = (0, Vec::new());
        play.recent.with_untracked(|recent| {
            let known = revisions.iter().filter_map(|own| {
                Some((own, recent.get(&own.position).filter(|_| own.position != *position)?))
            });
            for (revision, item) in known {
                others += 1;
                let (from, to) = (best(&revision.before).class, best(&revision.after).class);
                let outcome = match item.label {
                    _ if from == to => continue,
                    None => Outcome::Changed,
                    Some(label) if label == to => Outcome::Fixed,
                    Some(label) if label == from => Outcome::Broke,
                    Some(_) => continue,
                };
                changes.extend(item.input.clone().map(|input| Change {
                    item: (input, item.may_offend()),
                    from,
                    to,
                    outcome,
                }));
            }
        });
        changes.sort_by_key(|change| change.outcome);
        play.answered.set_value(None);
        play.effect.set(Some(Self {
            query: query.id,
            item: (query.input, is_sensitive),
            said,
            bars,
            others,
            changes,
        }));
    }

    fn summary(&self) -> String {
        let count = |outcome| self.changes.iter().filter(|change| change.outcome == outcome).count();
        let others = counted(self.others, "other recent item");
        match (count(Outcome::Fixed), count(Outcome::Broke), count(Outcome::Changed)) {
            _ if self.others == 0 => String::new(),
            (0, 0, 0) => format!("It neither fixed nor broke any of {others}."),
            (0, 0, changed) => format!("Of {others}, it changed {changed}."),
            (fixed, broke, _) => format!("Of {others}, it fixed {fixed} and broke {broke}."),
        }
    }
}

#[component]
pub fn EffectView(play: Play) -> impl IntoView {
    let waiting =
        move || match (play.setup.with(|setup| setup.learns_from_answers(play.manifest)), play.stream().task)
        {
            (false, _) => "This method does not learn from answers.",
            _ if play.setup.with(|setup| setup.user != User::Person) => {
                "The chart shows what the computer's answers add up to."
            }
            (_, Task::Classification) => "Answer the question, and see here what the model makes of it.",
            _ => "The model learns from each answer at once. The chart shows what they add up to.",
        };
    // A narrow screen has no room for the chart beside the question.
    let total = move || {
        let [(_, text, gap), _] =
            play.record.with(|record| gaps(play.manifest, &record.charted(), &record.accuracy));
        gap.map(
            |gap| view! { <ul class="gaps narrow" aria-hidden="true"><GapLine text gap=Some(gap) /></ul> },
        )
    };
    view! {
        <h2>"What your answer did"</h2>
        {move || match play.effect.get().filter(|_| play.setup.with_untracked(|setup| setup.learns_from_answers(play.manifest))) {
            Some(effect) => shown(play, effect).into_any(),
            None => view! { <p class="muted">{waiting}</p> }.into_any(),
        }}
        {total}
    }
}

fn shown(play: Play, effect: Effect) -> impl IntoView {
    let (stream, summary) = (untrack(|| play.stream()), effect.summary());
    let (classes, said) = (&stream.classes, effect.said);
    let bar = |(class, before, after): (usize, f32, f32)| {
        view! {
            <li class:said=said == Some(class)>
                <span>{classes[class].as_str()}</span>
                <span class="track" style=format!("--from: {:.1}%; --to: {:.1}%", 100.0 * before, 100.0 * after)>
                    <span class="fill moving"></span>
                    <span class="was"></span>
                </span>
                <span class="reading">{percent(before)} " → " <strong>{percent(after)}</strong></span>
            </li>
        }
    };
    let change = |Change { item: (input, is_sensitive), from, to, outcome }| {
        let (style, sign, word) = match outcome {
            Outcome::Fixed => ("right", "✓", "Fixed"),
            Outcome::Broke => ("wrong", "✗", "Broken"),
            Outcome::Changed => ("", "→", "Changed"),
        };
        let label = format!("{word}: from {} to {}", classes[from], classes[to]);
        view! {
            <li class=style title=label.clone()>
                <Thumbnail input label=label.clone() veiled=play.veils(is_sensitive) />
                <span class=format!("called {style}")>{sign} " " {classes[to].as_str()}</span>
            </li>
        }
    };
    // Where there are too many to show, each kind keeps its share.
    let step = effect.changes.len().div_ceil(MOST_SHOWN).max(1);
    let (input, is_sensitive) = effect.item;
    view! {
        <div id="effect" class:texts=stream.images.is_none() data-item=effect.query>
            <div class="moved">
                <Thumbnail input label="The item that you answered about" veiled=play.veils(is_sensitive) />
                <ul class="bars">{effect.bars.into_iter().map(bar).collect_view()}</ul>
            </div>
            <p id="changes">{summary}</p>
            <ul class="changes" tabindex="0" aria-label="The items that changed">{effect.changes.into_iter().step_by(step).map(change).collect_view()}</ul>
        </div>
    }
}

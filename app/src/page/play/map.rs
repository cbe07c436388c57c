//! The map of the latest items' features, with the ground coloured by the class that the model gives them.

use driftwise_protocol::MapPoint;
use leptos::html::Canvas;
use leptos::prelude::*;

use super::Play;
use crate::item::{Thumbnail, paint};

/// The ground has so many cells across and down.
const CELLS: [usize; 2] = [160, 88];
/// An item sways the ground's class over about so many cells.
const REACH: f32 = 16.0;
/// Items keep this share of the map clear at each edge.
const MARGIN: f32 = 0.06;
/// These stay apart for most people who are colour-blind (after Okabe and Ito, and Tol). More classes share them.
const COLOURS: [[u8; 3]; 10] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [190, 30, 30],
    [110, 110, 110],
    [86, 180, 233],
    [153, 153, 51],
    [102, 85, 204],
    [136, 34, 85],
];

fn colour(class: usize) -> String {
    let [red, green, blue] = COLOURS[class % COLOURS.len()];
    format!("rgb({red} {green} {blue})")
}

fn inset(point: &MapPoint) -> [f32; 2] {
    point.place.map(|share| MARGIN + share * (1.0 - 2.0 * MARGIN))
}

/// Each cell takes the class that the items around it vote for, and is darker where its neighbour's differs.
fn ground(points: &[MapPoint]) -> Vec<u8> {
    let [across, down] = CELLS;
    let places: Vec<_> =
        points.iter().map(inset).map(|[x, y]| (x * across as f32, y * down as f32)).collect();
    let mut votes = vec![0.0f32; points.iter().map(|point| point.guess.class + 1).max().unwrap_or(0)];
    let elect = |cell: usize| {
        let (x, y, mut best) = ((cell % across) as f32 + 0.5, (cell / across) as f32 + 0.5, (0.0, None));
        votes.fill(0.0);
        for (MapPoint { guess, .. }, (own_x, own_y)) in points.iter().zip(&places) {
            let far = 1.0 + ((own_x - x) * (own_x - x) + (own_y - y) * (own_y - y)) / (REACH * REACH);
            votes[guess.class] += guess.confidence / (far * far * far * far);
            if votes[guess.class] > best.0 {
                best = (votes[guess.class], Some(guess.class));
            }
        }
        best.1
    };
    let classes: Vec<_> = (0..across * down).map(elect).collect();
    let pixel = |(cell, class): (usize, &Option<usize>)| {
        let differs = |other: usize| classes.get(other).is_some_and(|other| other != class);
        let is_border = (cell + 1) % across != 0 && differs(cell + 1) || differs(cell + across);
        let [red, green, blue] = COLOURS[class.unwrap_or(0) % COLOURS.len()];
        [red, green, blue, class.map_or(0, |_| if is_border { 235 } else { 95 })]
    };
    classes.iter().enumerate().flat_map(pixel).collect()
}

#[component]
pub fn FeatureMap(play: Play) -> impl IntoView {
    let canvas = NodeRef::<Canvas>::new();
    Effect::new(move || {
        play.map.with(|points| canvas.get().and_then(|canvas| paint(&canvas, &ground(points), CELLS[0])));
    });
    let mark = move |position: usize| {
        let point = Memo::new(move |_| {
            play.map.with(|points| points.iter().find(|point| point.position == position).copied())
        });
        let place = move || {
            let point = point.get()?;
            let [x, y] = inset(&point).map(|share| 100.0 * share);
            Some(format!("left: {x:.1}%; top: {y:.1}%; --class: {}", colour(point.guess.class)))
        };
        let input = play.recent.with_untracked(|recent| recent.get(&position)?.input.clone());
        let picture =
            input.filter(|input| input.text().is_none()).map(|input| view! { <Thumbnail input label="" /> });
        view! { <span class="mark" style=place>{picture}</span> }
    };
    let present = Memo::new(move |_| {
        let mut classes: Vec<usize> =
            play.map.with(|points| points.iter().map(|point| point.guess.class).collect());
        classes.sort_unstable();
        classes.dedup();
        classes
    });
    let key = move |class: usize| {
        view! { <li style=format!("--class: {}", colour(class))>{untrack(|| play.stream()).classes.get(class).cloned()}</li> }
    };
    let positions =
        move || play.map.with(|points| points.iter().map(|point| point.position).collect::<Vec<_>>());
    view! {
        <h2>"How the model sees the latest items"</h2>
        <div id="map" class="map" aria-hidden="true">
            <canvas node_ref=canvas width=CELLS[0] height=CELLS[1]></canvas>
            <For each=positions key=|position| *position children=mark />
        </div>
        <ul class="legend">{move || present.get().into_iter().map(key).collect_view()}</ul>
        <p class="muted">"Items that look alike to the model lie close together. The colour is what it calls them, so the borders move as it learns."</p>
    }
}

//! A map of features in two dimensions, by t-SNE (van der Maaten and Hinton 2008) on a graph of nearest neighbours.
//!
//! Each layout goes on from the last one, so that the map stays still while items come and go.

use crate::vector::{ranked, squared_distance};

/// An item is drawn to so many of its nearest neighbours, the nearest most.
const NEIGHBOURS: usize = 8;
const STEPS: usize = 60;
const LEARNING_RATE: f32 = 1.0;
/// Keeps groups from drifting apart for ever.
const GRAVITY: f32 = 0.002;
/// Items on the finished map are pushed this far apart, so that none hides another.
const ROOM: f32 = 0.085;
/// Turning by this angle from one item to the next spreads them evenly.
const GOLDEN_ANGLE: f32 = 2.399_963;

/// Returns a place for each item. `places` holds those that the first items had before.
pub(super) fn lay_out(features: &[&Vec<f32>], mut places: Vec<[f32; 2]>) -> Vec<[f32; 2]> {
    let count = features.len();
    let mut affinities = vec![vec![0.0; count]; count];
    for (item, own) in features.iter().enumerate() {
        let distances: Vec<f32> = features.iter().map(|other| squared_distance(own, other)).collect();
        let nearest: Vec<usize> = ranked(&distances).into_iter().filter(|other| *other != item).collect();
        for (rank, other) in nearest.iter().take(NEIGHBOURS).enumerate() {
            let weight = (NEIGHBOURS - rank) as f32 / (NEIGHBOURS * (NEIGHBOURS + 1)) as f32;
            affinities[item][*other] += weight;
            affinities[*other][item] += weight;
        }
        if item >= places.len() {
            let [x, y] = nearest.iter().find_map(|other| places.get(*other).copied()).unwrap_or_default();
            let (down, across) = (item as f32 * GOLDEN_ANGLE).sin_cos();
            places.push([x + 0.5 * across, y + 0.5 * down]);
        }
    }
    for _ in 0..STEPS {
        let (mut pulls, mut pushes, mut total) =
            (vec![[0.0; 2]; count], vec![[0.0; 2]; count], f32::MIN_POSITIVE);
        for (item, other) in pairs(count) {
            let apart = [places[item][0] - places[other][0], places[item][1] - places[other][1]];
            let closeness = 1.0 / (1.0 + apart[0] * apart[0] + apart[1] * apart[1]);
            total += 2.0 * closeness;
            for (axis, apart) in apart.into_iter().enumerate() {
                let (pull, push) =
                    (affinities[item][other] * closeness * apart, closeness * closeness * apart);
                (pulls[item][axis], pulls[other][axis]) =
                    (pulls[item][axis] + pull, pulls[other][axis] - pull);
                (pushes[item][axis], pushes[other][axis]) =
                    (pushes[item][axis] + push, pushes[other][axis] - push);
            }
        }
        let forces = pulls.as_flattened().iter().zip(pushes.as_flattened());
        for (place, (pull, push)) in places.as_flattened_mut().iter_mut().zip(forces) {
            *place += LEARNING_RATE * (push * count as f32 / total - pull - GRAVITY * *place);
        }
    }
    places
}

/// Returns the places stretched to fill a square of side 1, each with some room.
pub(super) fn framed(places: &[[f32; 2]]) -> Vec<[f32; 2]> {
    let bounds = [0, 1].map(|axis| {
        let values = || places.iter().map(|place| place[axis]);
        (values().fold(f32::MAX, f32::min), values().fold(f32::MIN, f32::max))
    });
    let stretch = |value: f32, (least, most): (f32, f32)| {
        if most > least { (value - least) / (most - least) } else { 0.5 }
    };
    let mut framed: Vec<_> =
        places.iter().map(|place| [0, 1].map(|axis| stretch(place[axis], bounds[axis]))).collect();
    for (item, other) in (0..STEPS / 3).flat_map(|_| pairs(places.len())) {
        let apart = [framed[item][0] - framed[other][0], framed[item][1] - framed[other][1]];
        let distance = (apart[0] * apart[0] + apart[1] * apart[1]).sqrt();
        for axis in (0..2).filter(|_| (f32::EPSILON..ROOM).contains(&distance)) {
            let push = apart[axis] * (ROOM / distance - 1.0) / 2.0;
            framed[item][axis] = (framed[item][axis] + push).clamp(0.0, 1.0);
            framed[other][axis] = (framed[other][axis] - push).clamp(0.0, 1.0);
        }
    }
    framed
}

fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|item| (0..item).map(move |other| (item, other)))
}

#[cfg(test)]
mod tests {
    use driftwise_data::random::{Purpose, generator, uniform};

    use super::*;

    #[test]
    fn items_of_one_group_lie_together_and_stay_put_when_more_come() {
        let mut random = generator(0, Purpose::Replay, 0);
        let mut item = |group: usize| -> Vec<f32> {
            (0..16).map(|axis| f32::from(axis == group) * 4.0 + uniform(&mut random, -1.0, 1.0)).collect()
        };
        let items: Vec<_> = (0..64).map(|place| item(place % 4)).collect();
        let features = Vec::from_iter(&items);
        let first = (0..4).fold(Vec::new(), |known, _| lay_out(&features[..56], known));
        let second = lay_out(&features, first.clone());

        for (item, own) in second.iter().enumerate() {
            let distances: Vec<f32> = second.iter().map(|other| squared_distance(own, other)).collect();
            assert_eq!(ranked(&distances)[1] % 4, item % 4);
        }
        let moves =
            framed(&first).into_iter().zip(framed(&second)).map(|(a, b)| squared_distance(&a, &b).sqrt());
        assert!(moves.sum::<f32>() / 56.0 < 0.08);
    }
}

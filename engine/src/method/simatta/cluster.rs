//! Weighted k-means, seeded by k-means++.

use driftwise_data::random::{Generator, uniform};

use crate::vector::weighted_mean;

const STARTS: usize = 10;
const MOST_ROUNDS: usize = 100;

/// Returns each cluster's points, nearest to its centre first. This is the best of ten starts.
pub(super) fn clusters(
    points: &[Vec<f32>],
    weights: &[f32],
    count: usize,
    random: &mut Generator,
) -> Vec<Vec<usize>> {
    let mut best = (f32::INFINITY, Vec::new());
    for _ in 0..STARTS {
        let nearest = settle(points, weights, seed(points, weights, count.min(points.len()), random));
        let spread: f32 = nearest.iter().zip(weights).map(|(near, weight)| near.square * weight).sum();
        if spread < best.0 {
            best = (spread, nearest);
        }
    }
    let mut clusters = members(&best.1);
    clusters.retain(|cluster| !cluster.is_empty());
    for cluster in &mut clusters {
        // The two points of a pair are equally near, and rounding must not choose between them.
        if cluster.len() > 2 {
            cluster.sort_by(|a, b| best.1[*a].square.total_cmp(&best.1[*b].square));
        }
    }
    clusters
}

/// A point's nearest centre, and its squared distance.
#[derive(Clone, Copy)]
struct Near {
    centre: usize,
    square: f32,
}

fn unplaced(points: &[Vec<f32>]) -> Vec<Near> {
    vec![Near { centre: 0, square: f32::INFINITY }; points.len()]
}

/// Moves each point that is nearer to this centre than to its own.
fn offer(points: &[Vec<f32>], nearest: &mut [Near], centre: usize, place: &[f32]) {
    for (point, near) in points.iter().zip(nearest) {
        let square = point.iter().zip(place).map(|(a, b)| (a - b) * (a - b)).sum();
        if square < near.square {
            *near = Near { centre, square };
        }
    }
}

/// Draws each centre with a chance in proportion to weight × squared distance.
fn seed(points: &[Vec<f32>], weights: &[f32], count: usize, random: &mut Generator) -> Vec<Near> {
    let mut nearest = unplaced(points);
    for centre in 0..count {
        let chance = |point: usize| weights[point] * if centre == 0 { 1.0 } else { nearest[point].square };
        let mut left = uniform(random, 0.0, (0..points.len()).map(chance).sum());
        let drawn = (0..points.len()).find(|point| {
            left -= chance(*point);
            left < 0.0
        });
        offer(points, &mut nearest, centre, &points[drawn.unwrap_or(points.len() - 1)]);
    }
    nearest
}

/// Runs Lloyd's rounds, until no point moves.
fn settle(points: &[Vec<f32>], weights: &[f32], mut nearest: Vec<Near>) -> Vec<Near> {
    for _ in 0..MOST_ROUNDS {
        let before = members(&nearest);
        nearest = unplaced(points);
        for (centre, cluster) in before.iter().enumerate().filter(|(_, cluster)| !cluster.is_empty()) {
            let place = weighted_mean(cluster.iter().map(|point| (&points[*point], weights[*point])));
            offer(points, &mut nearest, centre, &place);
        }
        if members(&nearest) == before {
            break;
        }
    }
    nearest
}

fn members(nearest: &[Near]) -> Vec<Vec<usize>> {
    let mut clusters = vec![Vec::new(); nearest.iter().map(|near| near.centre + 1).max().unwrap_or(0)];
    nearest.iter().enumerate().for_each(|(point, near)| clusters[near.centre].push(point));
    clusters
}

#[cfg(test)]
mod tests {
    use super::*;
    use driftwise_data::random::{Purpose, generator};

    #[test]
    fn a_heavy_point_draws_its_clusters_centre_and_equal_points_share_one() {
        let found = |places: &[f32], weights: &[f32], count| {
            let points: Vec<_> = places.iter().map(|place| vec![*place]).collect();
            let mut clusters = clusters(&points, weights, count, &mut generator(0, Purpose::Cluster, 0));
            clusters.sort();
            clusters
        };
        let places = [0.0, 1.0, 3.0, 20.0, 21.0, 23.0];
        assert_eq!(found(&places, &[1.0, 1.0, 1.0, 1.0, 1.0, 9.0], 2), [[1, 0, 2], [5, 4, 3]]);
        assert_eq!(found(&[4.0, 4.0], &[1.0, 1.0], 5), [[0, 1]]);
    }
}

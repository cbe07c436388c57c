//! L-BFGS (Liu and Nocedal 1989) on the host, for the small smooth problems of fitting a few answers.

use crate::vector::dot;

const STEPS: usize = 50;
/// The steps that stand for the curvature.
const MEMORY: usize = 8;
/// It stops when no slope is steeper than this.
const FLAT: f32 = 1e-3;
/// A step must gain this share of what its slope promises.
const SUFFICIENT: f32 = 1e-4;
const HALVINGS: i32 = 12;

/// Returns a + factor·b.
fn plus(a: &[f32], factor: f32, b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

/// Gives a value and its gradient.
type Objective<'a> = &'a dyn Fn(&[f32]) -> (f64, Vec<f32>);

/// Returns a local minimum near `point`, and its value.
pub(crate) fn minimize(mut point: Vec<f32>, objective: Objective) -> (Vec<f32>, f64) {
    let ((mut value, mut gradient), mut history) = (objective(&point), Vec::new());
    for _ in 0..STEPS {
        if gradient.iter().all(|slope| slope.abs() < FLAT) {
            break;
        }
        let direction = newton_step(&gradient, &history);
        let promised = dot(&direction, &gradient);
        let attempt = |halvings: i32| {
            let length = 0.5f32.powi(halvings);
            let next = plus(&point, -length, &direction);
            let (own, slopes) = objective(&next);
            (own <= value - f64::from(SUFFICIENT * length * promised)).then_some((next, own, slopes))
        };
        let Some((next, own, slopes)) = (0..HALVINGS).find_map(attempt) else { break };
        let (step, change) = (plus(&next, -1.0, &point), plus(&slopes, -1.0, &gradient));
        // A partial label makes the objective concave in places, and such a step says nothing of use.
        if dot(&step, &change) > 0.0 {
            history.drain(..history.len().saturating_sub(MEMORY - 1));
            history.push((step, change));
        }
        (point, value, gradient) = (next, own, slopes);
    }
    (point, value)
}

/// Divides the gradient by the curvature that these steps and their changes of gradient imply.
fn newton_step(gradient: &[f32], history: &[(Vec<f32>, Vec<f32>)]) -> Vec<f32> {
    let (mut direction, mut shares) = (gradient.to_vec(), Vec::new());
    for (step, change) in history.iter().rev() {
        shares.push(dot(step, &direction) / dot(step, change));
        direction = plus(&direction, -shares[shares.len() - 1], change);
    }
    let at_first = 1.0 / dot(gradient, gradient).sqrt().max(1.0);
    let scale = history.last().map_or(at_first, |(step, change)| dot(step, change) / dot(change, change));
    direction.iter_mut().for_each(|value| *value *= scale);
    for ((step, change), share) in history.iter().zip(shares.into_iter().rev()) {
        direction = plus(&direction, share - dot(change, &direction) / dot(step, change), step);
    }
    direction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_bottom_of_rosenbrocks_valley() {
        let valley = |point: &[f32]| {
            let (x, bend) = (point[0], point[1] - point[0] * point[0]);
            (
                f64::from((1.0 - x).powi(2) + 10.0 * bend * bend),
                vec![2.0 * (x - 1.0) - 40.0 * x * bend, 20.0 * bend],
            )
        };
        let (found, _) = minimize(vec![-1.2, 1.0], &valley);
        assert!(found.iter().all(|value| (value - 1.0).abs() < 1e-2), "{found:?}");
    }
}

//! Telling volunteered labels that are a fair draw of the classes from those that someone picked by class.

use std::collections::BTreeMap;

use super::domains::Moments;
use crate::correction::{Answer, Label};
use crate::vector::{mean, squared_distance};

/// The features' sum of squares between the classes, in units of their spread, at which a mix whose odds are off by
/// a factor of four would seldom pass for the stream's.
const TELLING: f32 = 30.0;

pub(super) fn moments_of(answers: &[&Answer]) -> Moments {
    Moments::of(&Vec::from_iter(answers.iter().map(|answer| &answer.reading.features)), answers.len())
}

/// Says whether these labels' inputs look like the stream's, and would not if their classes were skewed.
pub(super) fn is_mix_fair(answers: &[&Answer], stream: &Moments) -> bool {
    let mut by_class = BTreeMap::<usize, Vec<_>>::new();
    for answer in answers {
        if let Label::Is(class) = answer.label {
            by_class.entry(class).or_default().push(&answer.reading.features);
        }
    }
    by_class.len() > 1 && {
        let own = moments_of(answers);
        let squares = |rows: &Vec<&Vec<f32>>| {
            rows.len() as f32 * squared_distance(&mean(rows.iter().copied()), &own.mean) / own.sound_spread()
        };
        let by_chance = (by_class.len() - 1) as f32;
        by_class.values().map(squares).sum::<f32>() - by_chance >= TELLING && stream.is_like(&own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::correction::Reading;

    /// The one feature is the class, give or take 0.3.
    fn labels(counts: [usize; 2]) -> Vec<Answer> {
        let one = |class: usize, place: usize| {
            let features = vec![class as f32 + [0.3, -0.3][place % 2]];
            Answer::new(Reading { logits: vec![0.0; 2], change: Vec::new(), features }, Label::Is(class))
        };
        (0..2).flat_map(|class| (0..counts[class]).filter_map(move |place| one(class, place))).collect()
    }

    #[test]
    fn only_enough_labels_in_the_streams_mix_are_fair() {
        let stream = moments_of(&Vec::from_iter(&labels([700, 300])));
        let is_fair = |counts| is_mix_fair(&Vec::from_iter(&labels(counts)), &stream);
        assert_eq!([[70, 30], [7, 3], [40, 60], [100, 0]].map(is_fair), [true, false, false, false]);
    }
}

//! The most probable correction, given some answers and Gaussian priors around the uncorrected model.

use std::collections::{BTreeMap, BTreeSet};

use super::minimize::minimize;
use super::{Answer, Correction, Label, add};
use crate::vector::{dot, softmax};

/// Features that lie within so many logits of the earlier answers' span add nothing to it.
const NEGLIGIBLE: f32 = 1e-2;
/// The prior deviation of the logarithm of how much likelier one kind of label is to be volunteered than another.
const SELECTION: f32 = 20.0;

/// A variance of 0 pins its parameter.
#[derive(Clone, Copy, Default)]
pub(crate) struct Priors<'a> {
    /// The mean of the say.
    pub say: f32,
    pub say_variance: f32,
    /// The variance of the scale's logarithm.
    pub scale_variance: f32,
    pub bias_variance: f32,
    /// The variance of each entry of W, which multiplies the features less their `centre`.
    pub weight_variance: f32,
    pub centre: &'a [f32],
    /// The chance of any answer being random.
    pub doubt: f32,
    /// Whether the volunteered labels are known not to have been chosen by their class.
    pub is_mix_fair: bool,
}

/// There are far fewer answers than features, so W is fitted in the span of the answers' features.
#[derive(Default)]
struct Span {
    /// An orthonormal basis.
    basis: Vec<Vec<f32>>,
    /// Each answer's features on that basis, times the prior's deviation. Zeros at the end are left out.
    coordinates: Vec<Vec<f32>>,
    /// The classes that get a row of W: those that an answer names.
    classes: Vec<usize>,
}

impl Span {
    /// Runs Gram and Schmidt's process.
    fn of(answers: &[&Answer], priors: Priors) -> Self {
        let named = |answer: &&Answer| if let Label::Is(class) = answer.label { Some(class) } else { None };
        let classes = answers.iter().filter_map(named).collect::<BTreeSet<_>>().into_iter().collect();
        let (mut span, deviation) = (Self { classes, ..Self::default() }, priors.weight_variance.sqrt());
        for answer in answers {
            let mut rest = Vec::new();
            add(&mut rest, deviation, &answer.reading.features);
            add(&mut rest, -deviation, priors.centre);
            let mut own = Vec::new();
            for axis in &span.basis {
                own.push(dot(axis, &rest));
                add(&mut rest, -own[own.len() - 1], axis);
            }
            let length = dot(&rest, &rest).sqrt();
            if length > NEGLIGIBLE {
                own.push(length);
                span.basis.push(rest.iter().map(|value| value / length).collect());
            }
            span.coordinates.push(own);
        }
        span
    }
}

impl Correction {
    /// Every parameter is fitted in units of its prior's deviation: the scale, the say, the biases, and W's rows.
    ///
    /// People volunteer mostly errors, or mostly one class. As in a case-control study, that adds a constant to the
    /// logit of the class that they saw, and one to each class's. Those are fitted too, and are then dropped.
    pub fn fit(answers: &[&Answer], priors: Priors) -> Self {
        let Some(classes) = answers.first().map(|answer| answer.reading.logits.len()) else {
            return Self::plain(priors.say);
        };
        let span = if priors.weight_variance > 0.0 { Span::of(answers, priors) } else { Span::default() };
        let [of_scale, of_say, of_bias] =
            [priors.scale_variance, priors.say_variance, priors.bias_variance].map(f32::sqrt);
        let (rank, rows_start) = (span.basis.len().max(1), 2 + classes);
        let rows_end = rows_start + rank * span.classes.len();
        let selections = if answers.iter().any(|answer| answer.is_volunteered()) { 1 + classes } else { 0 };
        let of_mix = if priors.is_mix_fair { 0.0 } else { SELECTION };
        let scalars = |point: &[f32]| ((of_scale * point[0]).exp(), priors.say + of_say * point[1]);

        let objective = |point: &[f32], doubt: f32| {
            let ((scale, say), mut gradient) = (scalars(point), point.to_vec());
            let mut value = f64::from(dot(point, point)) / 2.0;
            for (place, Answer { reading, label, volunteered_on, .. }) in answers.iter().enumerate() {
                let mut scaled = Vec::new();
                add(&mut scaled, scale, &reading.logits);
                add(&mut scaled, scale * say, &reading.change);
                let mut logits = scaled.clone();
                add(&mut logits, of_bias, &point[2..rows_start]);
                for (class, row) in span.classes.iter().zip(point[rows_start..].chunks(rank)) {
                    logits[*class] += dot(row, &span.coordinates[place]);
                }
                if let Some(shown) = volunteered_on {
                    logits[*shown] += SELECTION * point[rows_end];
                    add(&mut logits, of_mix, &point[rows_end + 1..]);
                }
                let (loss, slopes) = loss(logits, label, doubt);
                if let Some(shown) = volunteered_on {
                    gradient[rows_end] += SELECTION * slopes[*shown];
                    gradient[rows_end + 1..]
                        .iter_mut()
                        .zip(&slopes)
                        .for_each(|(sum, slope)| *sum += of_mix * slope);
                }
                value += f64::from(loss);
                gradient[0] += of_scale * dot(&slopes, &scaled);
                gradient[1] += of_say * scale * dot(&slopes, &reading.change);
                let (biases, rows) = gradient[2..].split_at_mut(classes);
                biases.iter_mut().zip(&slopes).for_each(|(sum, slope)| *sum += of_bias * slope);
                for (class, row) in span.classes.iter().zip(rows.chunks_mut(rank)) {
                    let along = row.iter_mut().zip(&span.coordinates[place]);
                    along.for_each(|(sum, coordinate)| *sum += slopes[*class] * coordinate);
                }
            }
            (value, gradient)
        };
        let descend = |start: Vec<f32>, doubt: f32| minimize(start, &|point| objective(point, doubt));
        let origin = vec![0.0; rows_end + selections];
        let (mut found, least) = descend(origin.clone(), priors.doubt);
        // Doubt makes a valley in which answers that agree with each other are all dismissed. Belief finds the other.
        if priors.doubt > 0.0 {
            let (other, value) = descend(descend(origin, 0.0).0, priors.doubt);
            found = if value < least { other } else { found };
        }

        let (scale, say) = scalars(&found);
        let mut biases: Vec<f32> = found[2..rows_start].iter().map(|bias| of_bias * bias).collect();
        let mut rows = BTreeMap::new();
        for (class, along) in span.classes.iter().zip(found[rows_start..].chunks(rank)) {
            let mut row = vec![0.0; answers[0].reading.features.len()];
            let deviation = priors.weight_variance.sqrt();
            span.basis.iter().zip(along).for_each(|(axis, length)| add(&mut row, deviation * length, axis));
            biases[*class] -= dot(&row, priors.centre);
            rows.insert(*class, row);
        }
        Self { scale, say, biases, rows }
    }
}

/// Returns −ln [`Label::likelihood`] at these logits, and its slope along each.
fn loss(logits: Vec<f32>, label: &Label, doubt: f32) -> (f32, Vec<f32>) {
    let mut slopes = softmax(logits);
    let (likelihood, allowed) = (label.likelihood(&slopes, doubt), label.likelihood(&slopes, 0.0));
    for (class, p) in slopes.iter_mut().enumerate() {
        *p = (1.0 - doubt) * *p / likelihood * (allowed - f32::from(label.allows(class)));
    }
    (-likelihood.ln(), slopes)
}

#[cfg(test)]
mod tests {
    use super::super::Reading;
    use super::*;

    fn answer(logits: [f32; 3], label: Label) -> Answer {
        Answer::new(Reading { logits: logits.into(), ..Reading::default() }, label).unwrap()
    }

    #[test]
    fn a_fit_to_full_and_partial_labels_is_pytorchs() {
        let answers = [
            answer([2.0, 1.0, -3.0], Label::Is(1)),
            answer([0.5, 0.0, 0.2], Label::IsNoneOf(vec![0, 1])),
            answer([4.0, -1.0, 0.0], Label::Is(0)),
            answer([1.0, 0.9, 0.0], Label::IsNoneOf(vec![0])),
        ];
        let priors = Priors { scale_variance: 0.25, bias_variance: 2.0, ..Priors::default() };
        let fit = Correction::fit(&answers.each_ref(), priors);
        let found = [fit.scale.ln()].into_iter().chain(fit.biases.clone());
        let mut pairs = found.zip([0.0267, -1.0914, 0.3388, 0.7526]);
        assert!(pairs.all(|(found, expected)| (found - expected).abs() < 2e-3), "{:?}", fit.biases);
    }

    #[test]
    fn volunteered_errors_or_labels_of_one_class_hardly_move_the_biases() {
        let priors = Priors { scale_variance: 0.25, bias_variance: 2.0, ..Priors::default() };
        for shown in [vec![0; 40], [vec![0; 20], vec![1; 20]].concat()] {
            let [asked, volunteered] = [false, true].map(|is_volunteered| {
                let one = |shown: &usize| {
                    let logits = std::array::from_fn(|class| if class == *shown { 2.0 } else { 0.0 });
                    Answer {
                        volunteered_on: is_volunteered.then_some(*shown),
                        ..answer(logits, Label::Is(1))
                    }
                };
                let fit =
                    Correction::fit(&Vec::from_iter(&shown.iter().map(one).collect::<Vec<_>>()), priors);
                fit.biases[1] - fit.biases[0]
            });
            assert!(asked > 3.0 && volunteered.abs() < 0.1, "{asked}, {volunteered}");
        }
    }

    #[test]
    fn variances_of_zero_keep_the_frozen_model() {
        let fit = Correction::fit(&[&answer([9.0, 0.0, 0.0], Label::Is(2))], Priors::default());
        assert_eq!((fit.scale, fit.say, fit.biases), (1.0, 0.0, vec![0.0; 3]));
    }

    #[test]
    fn features_tell_apart_what_the_logits_do_not_even_when_an_input_is_answered_twice() {
        let answers = [(4.0, 1), (6.0, 2), (6.0, 2)].map(|(feature, class)| {
            let mut answer = answer([0.0; 3], Label::Is(class));
            answer.reading.features = vec![feature, 1.0];
            answer
        });
        let priors = Priors { weight_variance: 30.0, centre: &[5.0, 1.0], ..Priors::default() };
        let fit = Correction::fit(&answers.each_ref(), priors);
        assert!(
            fit.probabilities(&answers[0].reading)[1] > 0.9
                && fit.probabilities(&answers[1].reading)[2] > 0.9
        );
    }
}

//! Extracts an answer span from the start and end scores of a passage's windows.

use std::ops::Range;

use driftwise_protocol::{Input, Passage, Span};

use crate::Result;
use crate::compute::read_rows;
use crate::model::{Model, Weights};
use crate::vector::top_classes;

/// XTREME's limits on the number of candidate starts and ends, and on the tokens in an answer.
const CANDIDATES: usize = 20;
const LONGEST: usize = 30;
/// The number of windows scored in one forward pass.
const WINDOWS_AT_ONCE: usize = 16;

/// The stretch of a passage that the model reads. Its tokens are the classes of a start or an end.
pub(crate) struct Window<'a> {
    context: &'a str,
    /// The range of code points of each token.
    places: Vec<Range<usize>>,
}

/// An answer's first and last token, and the sum of their scores.
#[derive(Clone, Copy)]
pub(crate) struct Best {
    pub tokens: [usize; 2],
    pub score: f32,
}

impl<'a> Window<'a> {
    pub fn of(model: &Model, passage: &'a Passage) -> Result<Self> {
        let windows = model.tokenizer()?.windows(passage)?;
        Ok(Self { context: &passage.context, places: windows.places(passage.window).to_vec() })
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Returns the best span. `scores` has the start and the end scores, as logits or log-probabilities.
    pub fn best(&self, scores: [&[f32]; 2]) -> Best {
        let [starts, ends] = scores.map(|scores| top_classes(&scores[..self.len()], CANDIDATES));
        let pairs = starts.iter().flat_map(|start| ends.iter().map(move |end| [*start, *end]));
        let scored = |tokens: [usize; 2]| Best { tokens, score: scores[0][tokens[0]] + scores[1][tokens[1]] };
        let spans = pairs.filter(|[start, end]| (*start..start + LONGEST).contains(end)).map(scored);
        spans
            .reduce(|best, next| if next.score > best.score { next } else { best })
            .unwrap_or(scored([starts[0]; 2]))
    }

    /// Returns the best span that has this token as its start (side 0) or its end (side 1).
    pub fn best_with(&self, side: usize, token: usize, scores: [&[f32]; 2]) -> [usize; 2] {
        let reach = [token..self.len().min(token + LONGEST), (token + 1).saturating_sub(LONGEST)..token + 1];
        let other = reach[side].start + top_classes(&scores[1 - side][reach[side].clone()], 1)[0];
        [token.min(other), token.max(other)]
    }

    pub fn span(&self, [first, last]: [usize; 2]) -> Span {
        let (start, end) = (self.places[first].start, self.places[last].end);
        Span { text: self.context.chars().take(end).skip(start).collect(), start, end }
    }

    /// Returns the tokens with the first (side 0) or last (side 1) character of any answer in the window.
    pub fn boundaries(&self, side: usize, answers: &[Span]) -> Vec<usize> {
        let (from, to) = (self.places[0].start, self.places[self.len() - 1].end);
        let inside = answers
            .iter()
            .filter(|answer| from <= answer.start && answer.start < answer.end && answer.end <= to);
        let characters: Vec<usize> = inside.map(|answer| [answer.start, answer.end - 1][side]).collect();
        (0..self.len())
            .filter(|token| characters.iter().any(|place| self.places[*token].contains(place)))
            .collect()
    }
}

/// Yields a copy of the passage for each of its windows.
pub(crate) fn each_window(model: &Model, passage: &Passage) -> Result<impl Iterator<Item = Passage>> {
    Ok((0..model.tokenizer()?.windows(passage)?.count()).map(|window| Passage { window, ..passage.clone() }))
}

/// Sets each passage to its window with the best span, and returns the number of forward passes.
///
/// Only the chosen windows are then run again for learning, which saves the others' backward pass.
pub(crate) async fn choose_windows(model: &Model, weights: &Weights, inputs: &mut [Input]) -> Result<usize> {
    let mut passes = 0;
    for input in inputs {
        let Input::Passage(passage) = input else { continue };
        let windows: Vec<Passage> = each_window(model, passage)?.collect();
        let mut best = f32::MIN;
        for some in windows.chunks(WINDOWS_AT_ONCE).filter(|_| windows.len() > 1) {
            let inputs: Vec<Input> = some.iter().cloned().map(Input::Passage).collect();
            let logits = read_rows(model.outputs(weights, &inputs)?).await?;
            for (candidate, [starts, ends]) in some.iter().zip(logits.as_chunks().0) {
                let score = Window::of(model, candidate)?.best([starts, ends]).score;
                if score > best {
                    (best, passage.window) = (score, candidate.window);
                }
            }
            passes += 1;
        }
    }
    Ok(passes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(context: &str) -> Window<'_> {
        Window { context, places: (0..context.chars().count()).map(|place| place..place + 1).collect() }
    }

    #[test]
    fn the_best_span_runs_forward_and_is_short() {
        let window = window("北京是中国的首都");
        let (starts, ends) =
            ([0.0, 0.0, 0.0, 5.0, 0.0, 0.0, 4.0, 0.0], [0.0, 9.0, 0.0, 0.0, 4.5, 0.0, 0.0, 0.0]);
        let best = window.best([&starts, &ends]);
        assert_eq!(window.span(best.tokens), Span { text: "中国".into(), start: 3, end: 5 });
        assert_eq!(best.score, 9.5);
        assert_eq!(window.best_with(0, 6, [&starts, &ends]), [6, 6]);
        assert_eq!(window.best_with(1, 7, [&starts, &ends]), [3, 7]);

        let (context, mut starts, mut ends) = ("x".repeat(40), [0.0; 40], [0.0; 40]);
        (starts[0], ends[30], ends[29]) = (9.0, 2.0, 1.0);
        assert_eq!(self::window(&context).best([&starts, &ends]).tokens, [0, 29]);
    }

    #[test]
    fn only_an_answer_that_is_all_in_the_window_has_boundaries() {
        let window = Window { context: "", places: vec![10..13, 14..18, 18..20] };
        let span = |(start, end)| Span { text: String::new(), start, end };
        let answers = [(14, 19), (11, 13), (18, 25), (5, 13)].map(span);
        assert_eq!([0, 1].map(|side| window.boundaries(side, &answers)), [vec![0, 1], vec![0, 2]]);
    }
}

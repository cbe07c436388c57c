//! What a model's probabilities say about each sample of a batch: a class, tags, or an answer.

use driftwise_data::Label;
use driftwise_protocol::{Detail, Focus, Guess, Input, Query};

use crate::Result;
use crate::answer::Window;
use crate::learner::Batch;
use crate::metric::{Overlap, Scoreboard};
use crate::model::Model;
use crate::threshold::Threshold;

pub(crate) struct Decoded<'a> {
    /// There is a row for each decision.
    pub probabilities: &'a [Vec<f32>],
    threshold: Threshold,
    answer: Option<Answer<'a>>,
}

struct Answer<'a> {
    window: Window<'a>,
    /// The log-probabilities of the starts and of the ends.
    scores: [Vec<f32>; 2],
    tokens: [usize; 2],
}

/// `probabilities` has a row for each of the batch's decisions.
pub(crate) fn decode<'a>(
    (model, threshold): (&Model, Threshold),
    batch: &'a Batch,
    mut probabilities: &'a [Vec<f32>],
) -> Result<Vec<Decoded<'a>>> {
    let mut decoded = Vec::new();
    for input in &batch.inputs {
        let (own, mut answer) = (probabilities.split_off(..input.decisions()).unwrap_or_default(), None);
        if let Input::Passage(passage) = input {
            let window = Window::of(model, passage)?;
            let scores = [0, 1].map(|side| own[side].iter().map(|p| p.ln()).collect::<Vec<_>>());
            answer = Some(Answer { tokens: window.best([&scores[0], &scores[1]]).tokens, window, scores });
        }
        decoded.push(Decoded { probabilities: own, threshold, answer });
    }
    Ok(decoded)
}

impl Decoded<'_> {
    fn guesses(&self) -> impl Iterator<Item = Guess> {
        self.probabilities.iter().map(|row| self.threshold.guess(row))
    }

    /// Returns the least sure of its decisions, or an answer's first token with the whole span's probability.
    pub fn guess(&self) -> Guess {
        match self.answer {
            Some(Answer { tokens: [start, end], .. }) => {
                Guess { class: start, confidence: self.probabilities[0][start] * self.probabilities[1][end] }
            }
            None => {
                self.guesses().fold(self.guess_of(0), |a, b| if b.confidence < a.confidence { b } else { a })
            }
        }
    }

    /// Returns the class of one decision.
    pub fn guess_of(&self, decision: usize) -> Guess {
        self.threshold.guess(&self.probabilities[decision][..self.classes()])
    }

    /// Returns how many classes each decision really has. A window may be short.
    pub fn classes(&self) -> usize {
        self.answer.as_ref().map_or(self.probabilities[0].len(), |answer| answer.window.len())
    }

    /// Returns the classes that are right for one of its decisions. An answer outside the window has none.
    pub fn accepted(&self, decision: usize, label: &Label) -> Vec<usize> {
        match label {
            Label::Class { class, .. } => vec![*class],
            Label::Tags(tags) => vec![tags[decision]],
            Label::Answers(answers) => self
                .answer
                .iter()
                .flat_map(|answer| answer.window.boundaries(decision, &answers.spans))
                .collect(),
        }
    }

    fn overlap(&self, label: &Label) -> Option<Overlap> {
        let (Some(answer), Label::Answers(answers)) = (&self.answer, label) else { return None };
        Some(Overlap::of(&answer.window.span(answer.tokens).text, answers))
    }

    /// Says whether the class, each word, or the whole answer is right.
    pub fn right(&self, label: &Label) -> Vec<bool> {
        let is_right =
            |(decision, guess): (usize, Guess)| self.accepted(decision, label).contains(&guess.class);
        self.overlap(label)
            .map_or_else(|| self.guesses().enumerate().map(is_right).collect(), |overlap| vec![overlap.exact])
    }

    /// Says which of its decisions these queries are about, if it is at this place of its batch.
    pub fn asked(&self, place: usize, queries: &[Query]) -> Vec<bool> {
        let mut asked = vec![false; self.probabilities.len()];
        queries.iter().filter(|query| query.item == place).for_each(|query| asked[query.decision()] = true);
        asked
    }

    /// `asked` is how many of its decisions were asked about.
    pub fn score(&self, board: &mut Scoreboard, label: Option<&Label>, asked: usize, tags: &[String]) {
        board.count(self.probabilities.len(), asked);
        match label {
            Some(Label::Tags(labelled)) => board.record_tags(self.probabilities, labelled, tags),
            Some(label @ Label::Answers(_)) => {
                self.overlap(label).into_iter().for_each(|overlap| board.record_answer(overlap));
                for (side, row) in self.probabilities.iter().enumerate() {
                    board.record_rank(row, &self.accepted(side, label));
                }
            }
            _ => board.record_class(&self.probabilities[0], self.guess(), label),
        }
    }

    /// `asked` has an entry a decision.
    pub fn detail(&self, input: &Input, label: Option<&Label>, asked: Vec<bool>) -> Option<Detail> {
        match (&self.answer, input) {
            (Some(answer), _) => Some(Detail::Answer {
                span: answer.window.span(answer.tokens),
                label: if let Some(Label::Answers(answers)) = label {
                    Some(answers.spans.clone())
                } else {
                    None
                },
            }),
            (None, Input::Words(_)) => Some(Detail::Tags {
                guesses: self.guesses().collect(),
                asked,
                label: if let Some(Label::Tags(tags)) = label { Some(tags.clone()) } else { None },
            }),
            _ => None,
        }
    }

    /// Returns what a query about one decision shows. `listed` are the guess and then the candidates.
    pub fn focus(&self, input: &Input, decision: usize, listed: &[usize]) -> Option<Focus> {
        let Some(Answer { window, scores: [starts, ends], .. }) = &self.answer else {
            return matches!(input, Input::Words(_)).then_some(Focus::Word(decision));
        };
        let spans = listed
            .iter()
            .map(|token| window.span(window.best_with(decision, *token, [starts, ends])))
            .collect();
        Some(if decision == 0 { Focus::Start(spans) } else { Focus::End(spans) })
    }
}

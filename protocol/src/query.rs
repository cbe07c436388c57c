//! A query about one decision, the replies to it, and the one state machine that leads from both to an annotation.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Input, Span};

/// The number of decisions that were predicted before the one that a query is about.
pub type QueryId = u64;

/// A predicted class with its probability.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    pub class: usize,
    pub confidence: f32,
}

/// The state of UiTTA's gate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    /// No prediction counts as certain yet.
    WarmingUp,
    /// A prediction is certain if its confidence is above this.
    Threshold(f32),
}

/// A question to a person about one decision. It asks whether the guess is right, and if not, which candidate is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Query {
    pub id: QueryId,
    pub round: Round,
    /// The place of its input among those that were predicted together.
    pub item: usize,
    pub input: Input,
    /// The word or the answer that it is about. A query about a whole image or text has none.
    pub focus: Option<Focus>,
    /// The input before its shift, where the shift was generated.
    pub clean: Option<Input>,
    pub guess: Guess,
    /// The classes that round 2 offers, likeliest first. With none there is no round 2.
    pub candidates: Vec<usize>,
    pub gate: Option<Gate>,
    pub reason: Reason,
    /// What both models predicted, if the guard drew this decision at random.
    pub audit: Option<Audit>,
}

/// The part of its input that a query is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Focus {
    /// The word at this place of its sentence.
    Word(usize),
    /// Where the answer starts. The spans are the best answers from the guessed token, and then from each candidate.
    Start(Vec<Span>),
    /// Where the answer ends, with spans in the same order.
    End(Vec<Span>),
}

/// Which of its two questions a query asks now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Round {
    /// "Is this right?"
    Confirm,
    /// "Which of these is it?"
    Choose,
}

/// Why a decision is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    WarmUp,
    /// Its confidence is under the gate.
    Unsure,
    /// It passed the gate, but the budget had a query to spare.
    Budget,
    /// Dropout shakes its prediction more than the others' in its batch.
    Shaky,
    /// It is at the centre of a group of inputs with no label yet.
    Novel,
    /// Its two likeliest classes are closer than those of most recent items.
    Close,
    /// The guard drew it at random.
    #[serde(rename = "check")]
    Audit,
    /// A method from another crate chose it.
    Chosen,
}

/// The class that each model predicted for a decision that the guard audits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub adapted: usize,
    pub frozen: usize,
}

/// What a person says to a query.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The guess is right.
    Yes,
    /// The guess is wrong.
    No,
    /// This class is right, whether or not it was offered.
    Pick(usize),
    /// The guess and all the candidates are wrong.
    NoneOfThese,
    /// The person has no opinion.
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answerer {
    Person,
    Simulated,
}

/// What someone knows of one decision. It is all that an adapter needs in order to learn from them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Annotation {
    pub input: Input,
    /// Which of the input's decisions it is about: 0 for a whole image or text, and else a word or an answer's end.
    pub decision: usize,
    pub target: Target,
    pub source: Source,
    /// A number of the caller's choice, by which the annotation can be withdrawn.
    pub id: Option<u64>,
    /// The class that a volunteer was shown. Without it, they are taken to have seen the current prediction.
    pub shown: Option<usize>,
}

/// A full or a partial label.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Class(usize),
    NotIn(Vec<usize>),
}

/// How an annotation came about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The method asked, and showed this guess.
    Asked { query: QueryId, guess: Guess },
    /// The guard asked about a decision that it drew at random.
    Audit { query: QueryId, audit: Audit },
    /// Nobody asked.
    Volunteered,
}

/// Where a reply leads.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    NextRound(Query),
    Answered(Annotation),
    Skipped,
}

/// A reply in round 2 that is about the guess, which round 1 has already refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WrongRound(pub QueryId);

impl fmt::Display for WrongRound {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "question {} is in round 2: pick another class or none, or skip", self.0)
    }
}

impl std::error::Error for WrongRound {}

impl Query {
    /// Makes a query in round 1 about a whole image or text.
    #[doc(hidden)]
    pub fn new(id: QueryId, input: Input, guess: Guess, candidates: Vec<usize>, reason: Reason) -> Self {
        let (round, item, focus, clean, gate, audit) = (Round::Confirm, 0, None, None, None, None);
        Self { id, round, item, input, focus, clean, guess, candidates, gate, reason, audit }
    }

    /// Returns round 2 after a no, if there are candidates, and else what the query has come to.
    pub fn apply(&self, reply: Reply) -> Result<Outcome, WrongRound> {
        let target = self.target(reply);
        if self.round == Round::Choose && (reply == Reply::No || self.accepts_guess(&target)) {
            return Err(WrongRound(self.id));
        }
        if self.leads_to_round_2(reply) {
            return Ok(Outcome::NextRound(Self { round: Round::Choose, ..self.clone() }));
        }
        let source = match self.audit {
            Some(audit) => Source::Audit { query: self.id, audit },
            None => Source::Asked { query: self.id, guess: self.guess },
        };
        let (decision, id, shown) = (self.decision(), None, None);
        let annotate = |target| Annotation { input: self.input.clone(), decision, target, source, id, shown };
        Ok(target.map(annotate).map_or(Outcome::Skipped, Outcome::Answered))
    }

    /// Says whether a `later` reply only repeats an `earlier` one, or the no that led to it.
    pub fn is_repeat(&self, earlier: Reply, later: Reply) -> bool {
        let known = self.target(earlier);
        known == self.target(later) || self.leads_to_round_2(later) && !self.accepts_guess(&known)
    }

    /// Returns the one class that a no leaves, if the model has only two.
    pub fn only_alternative(&self, classes: usize) -> Option<usize> {
        self.candidates.first().copied().filter(|_| classes == 2)
    }

    /// Returns the guess's class and then the candidates.
    pub fn listed(&self) -> Vec<usize> {
        [&[self.guess.class], &self.candidates[..]].concat()
    }

    /// Returns the place of its decision among those of its input.
    pub fn decision(&self) -> usize {
        match self.focus {
            Some(Focus::Word(place)) => place,
            Some(Focus::End(_)) => 1,
            Some(Focus::Start(_)) | None => 0,
        }
    }

    fn target(&self, reply: Reply) -> Option<Target> {
        match reply {
            Reply::Yes => Some(Target::Class(self.guess.class)),
            Reply::Pick(class) => Some(Target::Class(class)),
            Reply::No => Some(Target::NotIn(vec![self.guess.class])),
            Reply::NoneOfThese => Some(Target::NotIn(self.listed())),
            Reply::Skip => None,
        }
    }

    fn accepts_guess(&self, target: &Option<Target>) -> bool {
        *target == Some(Target::Class(self.guess.class))
    }

    fn leads_to_round_2(&self, reply: Reply) -> bool {
        reply == Reply::No && !self.candidates.is_empty()
    }
}

impl Annotation {
    /// Makes an annotation that nobody asked for. For a word or an answer's end, set `decision` too.
    pub fn volunteered(input: Input, target: Target) -> Self {
        Self { input, decision: 0, target, source: Source::Volunteered, id: None, shown: None }
    }

    /// Returns the id of the query that it answers, if there was one.
    pub fn query(&self) -> Option<QueryId> {
        match self.source {
            Source::Asked { query, .. } | Source::Audit { query, .. } => Some(query),
            Source::Volunteered => None,
        }
    }
}

impl Target {
    /// Returns the class of a full label.
    pub fn class(&self) -> Option<usize> {
        if let Self::Class(class) = self { Some(*class) } else { None }
    }

    /// Returns every class that it names.
    pub fn classes(&self) -> &[usize] {
        match self {
            Self::Class(class) => std::slice::from_ref(class),
            Self::NotIn(classes) => classes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Reply::*;
    use super::*;

    fn query(candidates: &[usize]) -> Query {
        let guess = Guess { class: 0, confidence: 0.5 };
        Query::new(7, Input::Text("text".into()), guess, candidates.to_vec(), Reason::Unsure)
    }

    fn target(mut query: Query, replies: &[Reply]) -> Result<Option<Target>, WrongRound> {
        for reply in replies {
            match query.apply(*reply)? {
                Outcome::NextRound(next) => query = next,
                Outcome::Answered(annotation) => return Ok(Some(annotation.target)),
                Outcome::Skipped => return Ok(None),
            }
        }
        panic!("{replies:?} leave the query open")
    }

    #[test]
    fn replies_lead_to_a_class_a_partial_label_or_a_refusal() {
        for (replies, expected) in [
            (&[Yes][..], Ok(Some(Target::Class(0)))),
            (&[Pick(5)], Ok(Some(Target::Class(5)))),
            (&[No, Pick(2)], Ok(Some(Target::Class(2)))),
            (&[No, NoneOfThese], Ok(Some(Target::NotIn(vec![0, 1, 2])))),
            (&[No, Skip], Ok(None)),
            (&[No, Yes], Err(WrongRound(7))),
            (&[No, No], Err(WrongRound(7))),
            (&[No, Pick(0)], Err(WrongRound(7))),
        ] {
            assert_eq!(target(query(&[1, 2]), replies), expected, "{replies:?}");
        }
        assert_eq!(target(query(&[]), &[No]), Ok(Some(Target::NotIn(vec![0]))));
    }

    #[test]
    fn a_repeat_adds_nothing_to_the_earlier_reply() {
        let is_repeat = |(earlier, later)| query(&[1, 2]).is_repeat(earlier, later);
        assert!(
            [(Yes, Pick(0)), (No, No), (Pick(2), No), (NoneOfThese, No), (Skip, Skip)]
                .into_iter()
                .all(is_repeat)
        );
        assert!(![(Yes, No), (No, Pick(1)), (Pick(1), Pick(2)), (Skip, Yes)].into_iter().any(is_repeat));
    }
}

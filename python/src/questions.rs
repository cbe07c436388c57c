//! Questions and replies. A question crosses sealed, so that Python can keep or pickle it.

use anyhow::Result;
use driftwise_data::ClassNames;
use driftwise_engine::{
    Annotation, Error, Guess, Input, Outcome, Query, Reply, SimulatedUser, Target, User, open_query,
    seal_query,
};
use driftwise_protocol::Reason;
use pyo3::prelude::*;

use crate::errors::guarded;

/// A question's row in its batch, its sealed query, its guess and its options.
pub type Asked = (usize, Vec<u8>, usize, Vec<usize>);

pub fn asked(query: &Query) -> Result<Asked> {
    Ok((query.item, seal_query(query)?, query.guess.class, query.candidates.clone()))
}

/// A class, or one of the words yes, no, none and skip.
#[derive(FromPyObject, IntoPyObject)]
pub enum Said {
    Class(usize),
    Word(String),
}

/// Returns the annotation that a reply leads to, if any, and the sealed round 2 if it leads there.
pub fn reply(
    sealed: &[u8],
    said: &Said,
    classes: usize,
    id: u64,
) -> Result<(Option<Annotation>, Option<Vec<u8>>)> {
    let (query, refuse) = (open_query(sealed)?, |why: &str| Err(Error::Usage(why.into()).into()));
    let reply = match said {
        Said::Class(class) => Reply::Pick(*class),
        Said::Word(word) => match word.as_str() {
            "yes" => Reply::Yes,
            "no" => query.only_alternative(classes).map_or(Reply::No, Reply::Pick),
            "none" if query.listed().len() < classes => Reply::NoneOfThese,
            "none" => {
                return refuse("every class is on offer, so none can't be right; give a label, or skip");
            }
            "skip" => Reply::Skip,
            _ => {
                return refuse(
                    "an answer is \"yes\", \"no\", \"none\" or \"skip\"; give a class as the label",
                );
            }
        },
    };
    Ok(match query.apply(reply).map_err(|error| Error::Usage(error.to_string()))? {
        Outcome::NextRound(next) => (None, Some(seal_query(&next)?)),
        Outcome::Answered(mut annotation) => {
            annotation.id = Some(id);
            (Some(annotation), None)
        }
        Outcome::Skipped => (None, None),
    })
}

pub fn volunteered(input: Input, class: usize, shown: Option<usize>, id: u64) -> Annotation {
    let mut annotation = Annotation::volunteered(input, Target::Class(class));
    (annotation.shown, annotation.id) = (shown, Some(id));
    annotation
}

/// Finds a class by its name, as the command line does.
#[pyfunction]
pub fn class_of(classes: Vec<String>, name: &str) -> PyResult<usize> {
    Ok(guarded(|| Ok(ClassNames::new(&classes).class_of(name).map_err(Error::Usage)?))?)
}

/// Returns what a run's simulated user says about the sample at this position, when these classes are listed.
#[pyfunction]
pub fn simulated_reply(
    noise: f64,
    seed: u64,
    position: u64,
    listed: Vec<usize>,
    label: Option<usize>,
) -> PyResult<Said> {
    Ok(guarded(|| {
        let user = format!("noisy:{noise}").parse::<User>().map_err(Error::Usage)?;
        let (class, candidates) =
            listed.split_first().ok_or(Error::Usage("list at least the guess".into()))?;
        let guess = Guess { class: *class, confidence: 0.5 };
        let query =
            Query::new(position, Input::Text(String::new()), guess, candidates.to_vec(), Reason::Chosen);
        Ok(match SimulatedUser::new(user, seed).map_or(Reply::Skip, |user| user.reply(&query, label)) {
            Reply::Pick(class) => Said::Class(class),
            Reply::Yes => Said::Word("yes".into()),
            Reply::No => Said::Word("no".into()),
            Reply::NoneOfThese => Said::Word("none".into()),
            Reply::Skip => Said::Word("skip".into()),
        })
    })?)
}

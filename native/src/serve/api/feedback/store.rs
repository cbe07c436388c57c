//! What one piece of feedback does to the database.
//!
//! A prediction may have an answer to its question and a volunteered label. They are kept apart, since an audit that
//! is answered only when someone notices an error would put the estimate of accuracy at zero.

use axum::http::StatusCode;
use driftwise_engine::digest_of;
use driftwise_protocol::{Input, Outcome, Reply};

use super::super::database::{Database, Label};
use super::super::input::StoredInput;
use super::super::question::StoredQuestion;
use super::{Receipt, Refusal, Word};

/// After a bare label has confirmed a question's guess, so many errors may be reported before such labels stop
/// counting as answers. Whoever answers questions confirms a guess far more often than that.
const TRUST: u32 = 100;

pub(super) struct Item {
    pub subject: Subject,
    pub act: Act,
    pub is_correction: bool,
    pub is_volunteered: Option<bool>,
}

pub(super) enum Subject {
    Id(u64),
    Input(Input),
}

#[derive(Clone, Copy)]
pub(super) enum Act {
    Answer(Word),
    Label(usize),
    Withdraw,
}

pub(super) enum Failure {
    Refused(Refusal),
    Storage(anyhow::Error),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Storage(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

type Stored = Result<Receipt, Failure>;

fn receipt(id: u64, repeated: bool) -> Stored {
    Ok(Receipt { id: Some(id), repeated, question: None })
}

fn conflict(what: String) -> Failure {
    Refusal::new(
        StatusCode::CONFLICT,
        format!("{what} already, which stands; to replace it, add \"correction\": true"),
    )
    .into()
}

pub(super) fn store(database: &mut Database, classes: &[String], item: Item) -> Stored {
    let id = match &item.subject {
        Subject::Id(id) => *id,
        Subject::Input(input) => return about_input(database, input, &item),
    };
    let (question, label, recent) = (database.question(id)?, database.label(id)?, database.recent(id)?);
    let (input, shown) = match (&label, recent, &question) {
        (Some(label), ..) => (label.input.clone(), label.shown),
        (_, Some(recent), _) => (recent.input, Some(recent.class)),
        (.., Some(question)) => (question.input()?, Some(question.guess)),
        _ => {
            return Err(Refusal::not_found(format!(
                "no question, label or recent prediction has the id {id}; send its text or image with the label"
            ))
            .into());
        }
    };
    match (item.act, question) {
        (Act::Withdraw, question) => {
            let answered = question.filter(|own| own.reply.is_some() && item.is_volunteered != Some(true));
            let label = label.filter(|_| item.is_volunteered != Some(false));
            let repeated = answered.is_none() && label.is_none();
            answered.map(|mut question| database.reopen(&mut question)).transpose()?;
            label.map(|_| database.withdraw_label(id)).transpose()?;
            receipt(id, repeated)
        }
        (Act::Answer(_), None) => {
            Err(Refusal::not_found(format!("no question has the id {id}; that prediction takes a `label`"))
                .into())
        }
        (Act::Answer(_), Some(question)) => answer(database, classes, question, label, &item),
        (Act::Label(class), Some(question))
            if is_answer(database, &question, label.as_ref(), class, &item)? =>
        {
            if item.is_volunteered.is_none() && question.reply.is_none() && class == question.guess {
                database.set_trust(TRUST)?;
            }
            answer(database, classes, question, label, &item)
        }
        (Act::Label(class), _) => {
            if item.is_volunteered.is_none() && label.is_none() && shown != Some(class) {
                database.set_trust(database.trust()?.saturating_sub(1))?;
            }
            volunteer(database, label, Label { id, class, shown, input }, item.is_correction)
        }
    }
}

/// Says whether a label is meant for its prediction's question.
fn is_answer(
    database: &Database,
    question: &StoredQuestion,
    label: Option<&Label>,
    class: usize,
    item: &Item,
) -> anyhow::Result<bool> {
    Ok(match (item.is_volunteered, question.reply) {
        (Some(false), _) => true,
        (_, Some(Reply::Pick(_) | Reply::NoneOfThese)) => true,
        (Some(true), _) => false,
        (None, _) if label.is_some() => false,
        (None, reply) => reply.is_some() || class == question.guess || database.trust()? > 0,
    })
}

fn answer(
    database: &mut Database,
    classes: &[String],
    mut stored: StoredQuestion,
    label: Option<Label>,
    item: &Item,
) -> Stored {
    let (id, query) = (stored.id, stored.query()?);
    let reply = match item.act {
        Act::Label(class) => Reply::Pick(class),
        Act::Answer(Word::Yes) => Reply::Yes,
        Act::Answer(Word::No) => query.only_alternative(classes.len()).map_or(Reply::No, Reply::Pick),
        Act::Answer(Word::None) if query.listed().len() < classes.len() => Reply::NoneOfThese,
        Act::Answer(Word::None) => {
            return Err(Refusal::bad(
                "every class is on offer, so none can't be right; give a label, or skip",
            )
            .into());
        }
        Act::Answer(Word::Skip) | Act::Withdraw => Reply::Skip,
    };
    let repeated = stored.reply.is_some_and(|earlier| query.is_repeat(earlier, reply));
    if !repeated {
        let mut outcome = match stored.reply.map(|earlier| query.apply(earlier)) {
            None => query.apply(reply).ok(),
            Some(Ok(Outcome::NextRound(round_2))) => round_2.apply(reply).ok(),
            Some(_) => None,
        };
        if outcome.is_none() && item.is_correction {
            database.reopen(&mut stored)?;
            outcome = query.apply(reply).ok();
        }
        let outcome = outcome.ok_or_else(|| conflict(format!("question {id} has another answer")))?;
        database.advance(id, &outcome)?;
        // The later word on a prediction stands.
        if let (Outcome::Answered(own), Some(label)) = (&outcome, label)
            && own.target.classes().contains(&label.class) != own.target.class().is_some()
        {
            database.withdraw_label(id)?;
        }
        stored.reply = matches!(outcome, Outcome::NextRound(_)).then_some(Reply::No);
    }
    Ok(Receipt {
        id: Some(id),
        repeated,
        question: (stored.reply == Some(Reply::No)).then(|| stored.question(classes)),
    })
}

fn about_input(database: &mut Database, input: &Input, item: &Item) -> Stored {
    let earlier = database.label_of_input(digest_of(input))?;
    let Act::Label(class) = item.act else {
        // Several predictions of one input may each have a label.
        while let Some(label) = database.label_of_input(digest_of(input))? {
            database.withdraw_label(label.id)?;
        }
        return Ok(Receipt {
            repeated: earlier.is_none(),
            id: earlier.map(|label| label.id),
            question: None,
        });
    };
    let (id, shown) =
        earlier.as_ref().map_or_else(|| (database.take_ids(1), None), |label| (label.id, label.shown));
    volunteer(
        database,
        earlier,
        Label { id, class, shown, input: StoredInput::new(input)? },
        item.is_correction,
    )
}

fn volunteer(database: &mut Database, earlier: Option<Label>, label: Label, is_correction: bool) -> Stored {
    match earlier {
        Some(earlier) if earlier.class == label.class => return receipt(label.id, true),
        Some(earlier) if is_correction => database.withdraw_label(earlier.id)?,
        Some(earlier) => return Err(conflict(format!("{} has another label", earlier.id))),
        None => {}
    }
    database.add_label(&label, digest_of(&label.input.open()?))?;
    receipt(label.id, false)
}

//! Open questions and the batches that they are about, kept until they are answered or expire.

use std::collections::VecDeque;
use std::rc::Rc;

use driftwise_protocol::{Answerer, Answers, Event, QuestionId, Reply};
use serde::{Deserialize, Serialize};

use super::ticket::Progress;
use super::{Feedback, Slip, Ticket, Verdict};
use crate::learner::Batch;
use crate::{Error, Result};

/// The most inputs kept for late answers. Past it, the oldest batch's questions expire.
const MAX_WAITING_INPUTS: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
struct Waiting {
    batch: Rc<Batch>,
    tickets: Vec<Ticket>,
    /// Whether the method has had its prompt turn to learn from it.
    learned: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Desk {
    /// Oldest first.
    waiting: VecDeque<Waiting>,
    answers: Answers,
}

impl Desk {
    /// Takes a predicted batch with its questions. Gives the questions that expired to make room.
    pub fn open(&mut self, batch: Rc<Batch>, tickets: Vec<Ticket>) -> Vec<QuestionId> {
        self.waiting.push_back(Waiting { batch, tickets, learned: false });
        let mut expired = Vec::new();
        while self.waiting.len() > 1
            && self.waiting.iter().map(|w| w.batch.inputs.len()).sum::<usize>() > MAX_WAITING_INPUTS
        {
            expired
                .extend(self.waiting.pop_front().into_iter().flat_map(|w| w.tickets).map(|ticket| ticket.id));
        }
        expired
    }

    /// Drops every question, and says which they were.
    pub fn clear(&mut self) -> Vec<QuestionId> {
        self.waiting.drain(..).flat_map(|waiting| waiting.tickets).map(|ticket| ticket.id).collect()
    }

    pub fn answers(&self) -> Answers {
        self.answers
    }

    pub fn has_unlearned_batch(&self) -> bool {
        self.waiting.back().is_some_and(|waiting| !waiting.learned)
    }

    pub fn unanswered(&self) -> impl Iterator<Item = &Ticket> {
        self.waiting
            .iter()
            .flat_map(|waiting| &waiting.tickets)
            .filter(|ticket| !matches!(ticket.stage, Progress::Done { .. }))
    }

    /// The questions about the batch that was opened last.
    pub fn newest_questions(&self) -> impl Iterator<Item = Event> {
        let newest = self.waiting.back().into_iter();
        newest.flat_map(|waiting| waiting.tickets.iter().map(|ticket| ticket.event(&waiting.batch)))
    }

    /// Takes out the questions about the batch that was opened last.
    pub fn hand_out(&mut self) -> Vec<Slip> {
        let Some(Waiting { batch, tickets, .. }) = self.waiting.back_mut() else { return Vec::new() };
        tickets.drain(..).map(|ticket| Slip { input: batch.inputs[ticket.row].clone(), ticket }).collect()
    }

    /// They make one late batch.
    pub fn hand_in(&mut self, slips: Vec<(Slip, Verdict)>, seed: u64) {
        if slips.is_empty() {
            return;
        }
        let answered = slips.into_iter().zip(0..).map(|((slip, verdict), row)| slip.answered(verdict, row));
        let (inputs, tickets): (Vec<_>, Vec<_>) = answered.unzip();
        let batch = Batch::gathered(inputs, tickets.iter().map(|ticket| ticket.id as usize).collect(), seed);
        self.waiting.push_front(Waiting { batch: Rc::new(batch), tickets, learned: true });
    }

    pub fn answer(&mut self, id: QuestionId, reply: Reply, by: Answerer) -> Result<Event> {
        let (ticket, batch) = self.find(id)?;
        ticket.take_reply(reply, by)?;
        Ok(ticket.event(batch))
    }

    pub fn undo(&mut self, id: QuestionId) -> Result<Event> {
        let (ticket, batch) = self.find(id)?;
        ticket.stage = Progress::Confirm;
        Ok(ticket.event(batch))
    }

    /// Takes out what is ready to be learned from, and says which questions that closed. The newest
    /// batch comes first, since its first pass is of use only while the weights are unchanged.
    pub fn collect(&mut self, hold: Option<QuestionId>) -> (Vec<(Rc<Batch>, Feedback)>, Vec<QuestionId>) {
        let (mut ready, mut closed) = (Vec::new(), Vec::new());
        for waiting in self.waiting.iter_mut().rev() {
            let mut feedback =
                Feedback { answers: Vec::new(), late: std::mem::replace(&mut waiting.learned, true) };
            waiting.tickets.retain(|ticket| {
                let Progress::Done { by, reply } = ticket.stage else { return true };
                if hold == Some(ticket.id) {
                    return true;
                }
                closed.push(ticket.id);
                if reply != Reply::Skip {
                    feedback.answers.push(ticket.answer(reply));
                    match by {
                        Answerer::Person => self.answers.person += 1,
                        Answerer::Simulated => self.answers.simulated += 1,
                    }
                }
                false
            });
            if !feedback.late || !feedback.answers.is_empty() {
                ready.push((Rc::clone(&waiting.batch), feedback));
            }
        }
        self.waiting.retain(|waiting| !waiting.tickets.is_empty());
        (ready, closed)
    }

    fn find(&mut self, id: QuestionId) -> Result<(&mut Ticket, &Batch)> {
        let found = self.waiting.iter_mut().find_map(|Waiting { batch, tickets, .. }| {
            Some((tickets.iter_mut().find(|ticket| ticket.id == id)?, &**batch))
        });
        found.ok_or_else(|| {
            Error::Usage(format!("question {id} is not open: it was learned from, expired, or never asked"))
        })
    }
}

#[cfg(test)]
mod tests {
    use driftwise_protocol::{Input, Question, Round};

    use super::*;

    fn open(desk: &mut Desk, position: usize, size: usize) -> Vec<QuestionId> {
        let batch = Batch::new(vec![Input::Text(String::new()); size], position, 0);
        desk.open(Rc::new(batch), vec![Ticket::example(position as u64, None, &[1, 2])])
    }

    #[test]
    fn a_reply_must_fit_its_round() {
        let mut desk = Desk::default();
        open(&mut desk, 0, 1);
        let mut reply = |reply| desk.answer(0, reply, Answerer::Person);
        assert!(reply(Reply::Pick(1)).is_err());
        assert!(matches!(reply(Reply::No), Ok(Event::Asked(Question { round: Round::Choose, .. }))));
        assert!(reply(Reply::Yes).is_err());
        assert!(reply(Reply::Pick(3)).is_err());
        assert!(matches!(reply(Reply::Pick(2)), Ok(Event::Answered { target: Some(2), .. })));
        assert!(reply(Reply::Skip).is_err());
    }

    #[test]
    fn a_held_answer_can_be_undone_until_it_is_learned_from() {
        let mut desk = Desk::default();
        open(&mut desk, 0, 1);
        desk.answer(0, Reply::Yes, Answerer::Person).unwrap();
        assert!(desk.collect(Some(0)).0[0].1.answers.is_empty());
        desk.undo(0).unwrap();
        desk.answer(0, Reply::No, Answerer::Person).unwrap();
        desk.answer(0, Reply::Pick(1), Answerer::Person).unwrap();

        let (ready, closed) = desk.collect(None);
        assert!(ready[0].1.late);
        assert_eq!((ready[0].1.answers[0].target, closed, desk.answers().person), (Some(1), vec![0], 1));
        assert!(desk.undo(0).is_err());
    }

    #[test]
    fn the_oldest_questions_expire_when_the_store_is_full() {
        let mut desk = Desk::default();
        let half = MAX_WAITING_INPUTS / 2;
        assert!(open(&mut desk, 0, half).is_empty() && open(&mut desk, half, half).is_empty());
        assert_eq!(open(&mut desk, 2 * half, 1), [0]);
        assert_eq!(desk.unanswered().count(), 2);
    }
}

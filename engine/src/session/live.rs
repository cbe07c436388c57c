//! A stream that its host feeds, and questions that the host keeps for as long as it likes.

use std::collections::BTreeMap;

use driftwise_data::Sample;
use driftwise_data::container::Container;
use driftwise_protocol::{Event, Input, QuestionId};

use super::Session;
use crate::feedback::{Slip, Verdict};
use crate::{Error, Result};

const SLIP: Container = Container { magic: b"DWSLIP\r\n", version: 1, noun: "stored question" };

/// Where a session stands among the answers that its host keeps. Snapshots hold it.
#[derive(Clone, Copy, Default)]
pub struct Bookmark {
    /// The last answer that it has been through.
    pub turn: u64,
    /// How many of those it could not learn from.
    pub missed: u64,
    /// Tells the host's store of answers from others. 0 is unknown.
    pub store: u64,
}

impl Session {
    /// Predicts a batch of a live stream, as `Command::Predict` does for any other.
    #[doc(hidden)]
    pub async fn feed(&mut self, samples: Vec<Sample>, capacity: Option<usize>) -> Result<Vec<Event>> {
        if !self.stream.data().is_live() || samples.is_empty() {
            return Err(Error::Usage("only a live stream is fed, and with at least one sample".into()));
        }
        samples.iter().try_for_each(|sample| self.model.network.check(&sample.input))?;
        let mut events = Vec::new();
        if self.desk.has_unlearned_batch() {
            self.learn(None, &mut events).await?;
        }
        let drawn = self.stream.admit(samples)?;
        self.predict_drawn(drawn, capacity.unwrap_or(usize::MAX), &mut events).await?;
        Ok(events)
    }

    #[doc(hidden)]
    pub fn bookmark(&mut self) -> &mut Bookmark {
        &mut self.bookmark
    }

    /// Takes the latest batch's questions out of the session, each with all that learning from it needs.
    #[doc(hidden)]
    pub fn hand_out(&mut self) -> Result<BTreeMap<QuestionId, Vec<u8>>> {
        self.desk.hand_out().iter().map(|slip| Ok((slip.id(), SLIP.seal(slip)?))).collect()
    }

    /// What [`Self::hand_out`] gave for a question, made again from what a host shows of it. It is no longer
    /// one of the guard's checks, since what the frozen model said is not known.
    #[doc(hidden)]
    pub fn slip_of(id: QuestionId, input: Input, guess: usize, candidates: Vec<usize>) -> Result<Vec<u8>> {
        SLIP.seal(&Slip::remade(id, input, guess, candidates))
    }

    /// Brings such questions back, answered. The next `Command::Learn` learns from them together.
    #[doc(hidden)]
    pub fn hand_in(&mut self, answered: &[(Vec<u8>, Verdict)]) -> Result<()> {
        let open = |(bytes, verdict): &(Vec<u8>, Verdict)| match verdict {
            Verdict::Is(class) if *class >= self.model.classes().len() => {
                Err(Error::Usage(format!("the model has no class {class}")))
            }
            _ => Ok((SLIP.open::<Slip>(bytes)?, *verdict)),
        };
        let slips = answered.iter().map(open).collect::<Result<_>>()?;
        self.desk.hand_in(slips, self.config.seed);
        Ok(())
    }
}

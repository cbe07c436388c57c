//! A stream that its host feeds, and questions that the host keeps for as long as it likes.

use std::collections::BTreeMap;

use driftwise_data::Sample;
use driftwise_data::envelope::Envelope;
use driftwise_protocol::{Event, QuestionId};

use super::Session;
use crate::feedback::{Slip, Verdict};
use crate::{Error, Result};

const SLIP: Envelope = Envelope { magic: b"DWSLIP\r\n", version: 1, noun: "stored question" };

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

    /// A number of the host's that snapshots keep, such as the last of its answers that was learned from.
    #[doc(hidden)]
    pub fn bookmark(&mut self) -> &mut u64 {
        &mut self.bookmark
    }

    /// Takes the latest batch's questions out of the session, each with all that learning from it needs.
    #[doc(hidden)]
    pub fn hand_out(&mut self) -> Result<BTreeMap<QuestionId, Vec<u8>>> {
        self.desk.hand_out().iter().map(|slip| Ok((slip.id(), SLIP.seal(slip)?))).collect()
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

//! Changing the set-up in mid-run. Each change is checked before any of it is made.

use driftwise_protocol::{Event, MethodChoice, User};

use super::Session;
use super::step::Sink;
use crate::Result;

impl Session {
    pub(super) fn set_user(&mut self, user: User, sink: Sink<'_>) -> Result<()> {
        self.check_user(user, &self.adapter.adapted)?;
        self.adapter.config.user = user;
        self.changed |= self.position() > 0;
        self.answer_by_simulation(sink)
    }

    pub(super) fn set_shifts(&mut self, shifts: &[String]) -> Result<()> {
        self.stream.set_shifts(shifts)?;
        self.adapter.config.shifts = self.stream.shifts();
        self.changed |= self.position() > 0;
        Ok(())
    }

    pub(super) async fn set_method(&mut self, choice: &MethodChoice, sink: Sink<'_>) -> Result<()> {
        let next = self.start(choice)?;
        self.check_user(self.config().user, &next)?;
        self.update(sink).await?;
        if !self.adapter.become_like(next)? {
            sink(Event::Closed { queries: self.pending.clear() });
        }
        self.changed |= self.position() > 0;
        Ok(())
    }

    pub(super) fn set_baselines(&mut self, choices: &[MethodChoice]) -> Result<()> {
        let next = choices.iter().map(|choice| self.start(choice)).collect::<Result<Vec<_>>>()?;
        self.baselines.truncate(next.len());
        for (place, adapted) in next.into_iter().enumerate() {
            match self.baselines.get_mut(place) {
                Some(baseline) => drop(baseline.become_like(adapted)?),
                None => self.baselines.push(adapted),
            }
        }
        Ok(())
    }
}

//! Changing the set-up in mid-run. Each change is checked before any of it is made.

use driftwise_protocol::{Event, MethodChoice, User};

use super::Session;
use crate::Result;

impl Session {
    pub(super) fn set_user(&mut self, user: User, events: &mut Vec<Event>) -> Result<()> {
        self.check_user(user, &self.lane)?;
        self.config.user = user;
        self.changed |= self.position() > 0;
        self.answer_by_simulation(events)
    }

    pub(super) fn set_shifts(&mut self, shifts: &[String]) -> Result<()> {
        self.stream.set_shifts(shifts)?;
        self.config.shifts = self.stream.shifts();
        self.changed |= self.position() > 0;
        Ok(())
    }

    pub(super) async fn set_method(&mut self, choice: &MethodChoice, events: &mut Vec<Event>) -> Result<()> {
        let next = self.lane_for(choice)?;
        self.check_user(self.config.user, &next)?;
        self.learn(None, events).await?;
        if !self.lane.become_like(next)? {
            events.push(Event::Closed { questions: self.desk.clear() });
            self.guard.forget();
        }
        self.config.method = Some(self.lane.choice.name.clone());
        self.config.settings = self.lane.choice.settings.clone();
        self.changed |= self.position() > 0;
        Ok(())
    }

    pub(super) fn set_rivals(&mut self, choices: &[MethodChoice]) -> Result<()> {
        let next = choices.iter().map(|choice| self.lane_for(choice)).collect::<Result<Vec<_>>>()?;
        self.rivals.truncate(next.len());
        for (place, lane) in next.into_iter().enumerate() {
            match self.rivals.get_mut(place) {
                Some(rival) => drop(rival.become_like(lane)?),
                None => self.rivals.push(lane),
            }
        }
        Ok(())
    }
}

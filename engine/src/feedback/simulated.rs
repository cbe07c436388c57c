//! A user who answers from the labels.

use driftwise_data::random::{Purpose, generator};
use driftwise_protocol::{Reply, User};
use rand::RngExt;

use super::Ticket;

pub(crate) struct SimulatedUser {
    noise: f64,
    seed: u64,
}

impl SimulatedUser {
    /// `None` for a person.
    pub fn new(user: User, seed: u64) -> Option<Self> {
        match user {
            User::Simulated => Some(Self { noise: 0.0, seed }),
            User::Noisy(noise) => Some(Self { noise, seed }),
            _ => None,
        }
    }

    /// The replies to both rounds, or only to the first if that settles it.
    ///
    /// Half of the spoiled answers name any of the K listed classes, and half say none.
    pub fn replies(&self, ticket: &Ticket) -> Vec<Reply> {
        let Some(label) = ticket.label else { return vec![Reply::Skip] };
        let mut random = generator(self.seed, Purpose::User, ticket.id as usize);
        let belief = if !random.random_bool(self.noise) {
            Some(label)
        } else if random.random_bool(0.5) {
            let place = random.random_range(0..=ticket.candidates.len() as u32);
            Some(*ticket.candidates.get(place as usize).unwrap_or(&ticket.guess.class))
        } else {
            None
        };
        match belief {
            Some(class) if class == ticket.guess.class => vec![Reply::Yes],
            _ if ticket.candidates.is_empty() => vec![Reply::No],
            Some(class) if ticket.candidates.contains(&class) => vec![Reply::No, Reply::Pick(class)],
            _ => vec![Reply::No, Reply::NoneOfThese],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_accepts_picks_or_says_none() {
        let user = SimulatedUser::new(User::Simulated, 0).unwrap();
        assert_eq!(user.replies(&Ticket::example(0, Some(0), &[1, 2])), [Reply::Yes]);
        assert_eq!(user.replies(&Ticket::example(0, Some(2), &[1, 2])), [Reply::No, Reply::Pick(2)]);
        assert_eq!(user.replies(&Ticket::example(0, Some(7), &[1, 2])), [Reply::No, Reply::NoneOfThese]);
        assert_eq!(user.replies(&Ticket::example(0, Some(7), &[])), [Reply::No]);
        assert_eq!(user.replies(&Ticket::example(0, None, &[1])), [Reply::Skip]);
    }

    #[test]
    fn noise_splits_evenly_between_any_listed_class_and_none() {
        let user = SimulatedUser::new(User::Noisy(0.4), 0).unwrap();
        let last: Vec<Reply> = (0..20_000)
            .filter_map(|id| user.replies(&Ticket::example(id, Some(0), &[1, 2, 3])).pop())
            .collect();
        for (reply, expected) in [(Reply::Yes, 0.6 + 0.05), (Reply::Pick(3), 0.05), (Reply::NoneOfThese, 0.2)]
        {
            let share = last.iter().filter(|found| **found == reply).count() as f64 / last.len() as f64;
            assert!((share - expected).abs() < 0.01, "{reply:?}: {share}");
        }
    }
}

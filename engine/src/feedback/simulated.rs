//! A user who answers from the labels.

use driftwise_data::random::{Purpose, generator};
use driftwise_protocol::{Query, Reply, User};
use rand::RngExt;

pub struct SimulatedUser {
    noise: f64,
    seed: u64,
}

impl SimulatedUser {
    /// Returns `None` for a person.
    pub fn new(user: User, seed: u64) -> Option<Self> {
        match user {
            User::Simulated => Some(Self { noise: 0.0, seed }),
            User::Noisy(noise) => Some(Self { noise, seed }),
            _ => None,
        }
    }

    /// Returns the one reply that both rounds come to.
    ///
    /// Half of the spoiled answers name any of the K listed classes, and half say none.
    pub fn reply(&self, query: &Query, label: Option<usize>) -> Reply {
        let Some(label) = label else { return Reply::Skip };
        let mut random = generator(self.seed, Purpose::User, query.id as usize);
        let belief = if !random.random_bool(self.noise) {
            Some(label)
        } else if random.random_bool(0.5) {
            let place = random.random_range(0..=query.candidates.len() as u32);
            Some(*query.candidates.get(place as usize).unwrap_or(&query.guess.class))
        } else {
            None
        };
        match belief {
            Some(class) if class == query.guess.class => Reply::Yes,
            _ if query.candidates.is_empty() => Reply::No,
            Some(class) if query.candidates.contains(&class) => Reply::Pick(class),
            _ => Reply::NoneOfThese,
        }
    }
}

#[cfg(test)]
mod tests {
    use driftwise_protocol::{Guess, Input, Reason};

    use super::*;

    fn reply(user: User, id: u64, label: Option<usize>, candidates: &[usize]) -> Reply {
        let guess = Guess { class: 0, confidence: 0.5 };
        let query = Query::new(id, Input::Text(String::new()), guess, candidates.to_vec(), Reason::Unsure);
        SimulatedUser::new(user, 0).unwrap().reply(&query, label)
    }

    #[test]
    fn it_accepts_picks_or_says_none() {
        let replies =
            [Some(0), Some(2), Some(7), None].map(|label| reply(User::Simulated, 0, label, &[1, 2]));
        assert_eq!(replies, [Reply::Yes, Reply::Pick(2), Reply::NoneOfThese, Reply::Skip]);
        assert_eq!(reply(User::Simulated, 0, Some(7), &[]), Reply::No);
    }

    #[test]
    fn noise_splits_evenly_between_any_listed_class_and_none() {
        let all: Vec<Reply> =
            (0..20_000).map(|id| reply(User::Noisy(0.4), id, Some(0), &[1, 2, 3])).collect();
        for (reply, expected) in [(Reply::Yes, 0.6 + 0.05), (Reply::Pick(3), 0.05), (Reply::NoneOfThese, 0.2)]
        {
            let share = all.iter().filter(|found| **found == reply).count() as f64 / all.len() as f64;
            assert!((share - expected).abs() < 0.01, "{reply:?}: {share}");
        }
    }
}

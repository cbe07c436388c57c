//! Checking that a config, a model and data belong together, and filling in the defaults.

use driftwise_data::{Dataset, Stream};
use driftwise_protocol::{Config, MethodChoice, Scenario, Task, User};

use super::{Lane, Session};
use crate::method::{self, Audience};
use crate::model::Model;
use crate::{Error, Result};

const MAX_BATCH: usize = 4096;

impl Session {
    pub(super) fn assemble(model: Model, data: Dataset, mut config: Config) -> Result<Self> {
        model.network.check(&data.sample(0)?.input)?;
        let (known, needed) = (model.classes().len(), data.classes().len());
        if known != needed && model.task() != Task::Answering {
            return Err(Error::Model(format!("the model has {known} classes, but the data has {needed}")));
        }

        let name = config.method.get_or_insert_with(|| method::usual(model.task()).to_owned()).clone();
        let choice = MethodChoice { name, settings: config.settings };
        let lane = Lane::new(&model, &choice, audience(config.user, &data))?;
        config.settings = lane.choice.settings.clone();
        let batch = *config.batch.get_or_insert(lane.usual_batch);
        for (name, value) in
            [("batch", batch), ("rounds", config.rounds), ("limit", config.limit.unwrap_or(1))]
        {
            if value == 0 {
                return Err(Error::Usage(format!("`{name}` must be at least 1")));
            }
        }
        if batch > MAX_BATCH {
            return Err(Error::Usage(format!("`batch` must be at most {MAX_BATCH}, not {batch}")));
        }

        let is_one_pass =
            config.shifts.len() <= 1 && config.rounds == 1 && config.scenario == Scenario::Continual;
        if data.is_live() && !is_one_pass {
            return Err(Error::Usage(
                "input that arrives as it runs is played once, under one shift at most; save it as a file for more".into(),
            ));
        }

        let limit = config.limit;
        let stream = Stream::new(data, &config)?;
        (config.domains, config.shifts) = (stream.parts(), stream.shifts());
        config.limit = if stream.data().is_live() { limit } else { Some(stream.limit()) };
        Ok(Self {
            model,
            config,
            stream,
            lane,
            rivals: Vec::new(),
            desk: Default::default(),
            guard: Default::default(),
            scores: Default::default(),
            source_scores: Default::default(),
            changed: false,
            explain: false,
            has_warned_of_collapse: false,
            recent: Vec::new(),
            bookmark: Default::default(),
        })
    }

    /// A fresh lane, for this session's model, data and user.
    pub(super) fn lane_for(&self, choice: &MethodChoice) -> Result<Lane> {
        let lane = Lane::new(&self.model, choice, audience(self.config.user, self.stream.data()))?;
        self.check_clean_data(&lane)?;
        Ok(lane)
    }

    pub(super) fn check_user(&self, user: User, lane: &Lane) -> Result<()> {
        if matches!(user, User::Noisy(share) if !(0.0..=1.0).contains(&share)) {
            return Err(Error::Usage(format!("the user `{user}` needs a share from 0 to 1")));
        }
        if lane.asks && audience(user, self.stream.data()) == Audience::Nobody {
            return Err(Error::Usage(format!(
                "`{}` asks questions at these settings, and a simulated user needs labels that this data lacks; \
                 answer them yourself (--user terminal), set budget=0, or choose a method that asks nothing, such as tent",
                lane.choice.name
            )));
        }
        Ok(())
    }
}

fn audience(user: User, data: &Dataset) -> Audience {
    match user {
        User::Person => Audience::Person,
        _ if data.has_labels() => Audience::Simulated,
        _ => Audience::Nobody,
    }
}

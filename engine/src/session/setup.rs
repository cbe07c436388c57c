//! Checking that a config, a model and data belong together, and filling in the defaults.

use driftwise_data::{Dataset, Stream};
use driftwise_protocol::{Audience, MethodChoice, Scenario, Task, User};

use super::Session;
use crate::adapter::{AdaptedModel, Adapter};
use crate::model::Model;
use crate::{Error, Result};

impl Session {
    pub(super) fn around(adapter: Adapter, data: Dataset) -> Result<Self> {
        let (config, is_live) = (&adapter.config, data.is_live());
        for (name, value) in [("rounds", config.rounds), ("limit", config.limit.unwrap_or(1))] {
            if value == 0 {
                return Err(Error::Usage(format!("`{name}` must be at least 1")));
            }
        }
        let is_one_pass =
            config.shifts.len() <= 1 && config.rounds == 1 && config.scenario == Scenario::Continual;
        if is_live && !is_one_pass {
            return Err(Error::Usage(
                "input that arrives as it runs is played once, under one shift at most; save it as a file for more".into(),
            ));
        }
        let stream = Stream::new(data, config)?;
        let mut adapter = adapter.with_clean_data(stream.data().clean().unwrap_or(stream.data()).clone())?;
        let config = &mut adapter.config;
        (config.domains, config.shifts) = (stream.parts(), stream.shifts());
        config.limit = if is_live { config.limit } else { Some(stream.limit()) };
        let (baselines, pending, scores, source_scores, changed, explain, has_warned_of_collapse) =
            Default::default();
        Ok(Self {
            adapter,
            stream,
            baselines,
            pending,
            scores,
            source_scores,
            changed,
            explain,
            has_warned_of_collapse,
            recent: Default::default(),
            fingerprint: Default::default(),
        })
    }

    /// Starts a method afresh, for this session's model, data and user.
    pub(super) fn start(&self, MethodChoice { name, settings }: &MethodChoice) -> Result<AdaptedModel> {
        let adapted = AdaptedModel::new(
            self.model(),
            Some(name),
            settings,
            audience(self.config().user, self.stream.data()),
            self.config().batch,
        )?;
        self.adapter.check_clean_data(&adapted)?;
        Ok(adapted)
    }

    pub(super) fn check_user(&self, user: User, adapted: &AdaptedModel) -> Result<()> {
        if matches!(user, User::Noisy(share) if !(0.0..=1.0).contains(&share)) {
            return Err(Error::Usage(format!("the user `{user}` needs a share from 0 to 1")));
        }
        if adapted.asks() && audience(user, self.stream.data()) == Audience::Nobody {
            return Err(Error::Usage(format!(
                "`{}` asks questions at these settings, and a simulated user needs labels that this data lacks; \
                 answer them yourself (--user terminal), set budget=0, or choose a method that asks nothing, such as tent",
                adapted.info.name
            )));
        }
        Ok(())
    }
}

pub(super) fn check_classes(model: &Model, data: &Dataset) -> Result<()> {
    model.network.check(&data.sample(0)?.input)?;
    let (known, needed) = (model.classes().len(), data.classes().len());
    if known != needed && model.task() != Task::Answering {
        return Err(Error::Model(format!("the model has {known} classes, but the data has {needed}")));
    }
    Ok(())
}

pub(super) fn audience(user: User, data: &Dataset) -> Audience {
    match user {
        User::Person => Audience::Person,
        _ if data.has_labels() => Audience::Simulated,
        _ => Audience::Nobody,
    }
}

//! Checking that a config, a model and data belong together, and filling in the defaults.

use driftwise_protocol::{Config, MethodChoice, Scenario, Task, User};

use super::{Lane, Session};
use crate::data::{Dataset, Stream};
use crate::model::Model;
use crate::{Error, Result};

const MAX_BATCH: usize = 4096;
const THRIFT: &str = "thrift";

impl Session {
    pub(super) fn assemble(model: Model, data: Dataset, mut config: Config) -> Result<Self> {
        model.network.check(&data.sample(0)?.input)?;
        let (known, needed) = (model.classes().len(), data.classes().len());
        if known != needed && model.task() != Task::Answering {
            return Err(Error::Model(format!("the model has {known} classes, but the data has {needed}")));
        }

        let usual = if model.task() == Task::Classification { THRIFT } else { "uitta" };
        let name = config.method.get_or_insert_with(|| usual.to_owned()).clone();
        if name == THRIFT && config.user != User::Person && !data.has_labels() {
            // Nobody could answer, and it does without.
            config.settings.entry("budget".into()).or_insert(0.into());
        }
        let lane = Lane::new(&model, &MethodChoice { name, settings: config.settings }, config.user)?;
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
            has_warned: false,
            recent: Vec::new(),
            bookmark: 0,
        })
    }
}

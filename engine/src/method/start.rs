//! From a method's name and a user's settings to a method that runs, or to the reason why it can't.

use driftwise_protocol::{MethodChoice, MethodInfo, Task};

use super::{Audience, Running, Situation, catalog, entries, settings, typed};
use crate::feedback::Budget;
use crate::learner::Adaptation;
use crate::{Error, Result, unknown_name};

/// A method that is ready for its first batch.
pub(crate) struct Started {
    /// With every setting filled in.
    pub choice: MethodChoice,
    /// Whether it or its guard does, at these settings.
    pub asks: bool,
    pub budget: Budget,
    pub needs_clean_data: bool,
    /// The batch size that it usually takes here.
    pub batch: usize,
    pub adaptation: Adaptation,
    pub running: Box<dyn Running>,
}

pub(crate) fn start(choice: &MethodChoice, situation: Situation) -> Result<Started> {
    let infos = catalog();
    let Some((info, entry)) = infos.iter().zip(entries()).find(|(info, _)| info.name == choice.name) else {
        return Err(unknown_name("method", &choice.name, infos.iter().map(|info| &info.name)));
    };
    if !info.runs_on(situation.modality, situation.task) {
        return Err(misfit(info, situation, &infos));
    }
    if entry.needs_batch_norm && !situation.has_batch_norm {
        return Err(Error::Usage(format!("`{}` can't run on a transformer. {}", info.name, info.summary)));
    }
    let mut given = choice.settings.clone();
    if entry.does_without_answers && situation.audience == Audience::Nobody {
        given.entry("budget".into()).or_insert(0.into());
    }
    let settings = settings::resolve(info, situation, &given)?;
    let budget: Budget = typed(&settings)?;
    if budget.guard > 0.0 && situation.task == Task::Answering {
        return Err(Error::Usage(
            "the guard can't compare two models that each read their own window of a passage; leave out `guard`".into(),
        ));
    }
    Ok(Started {
        asks: budget.share > 0.0 && (info.asks || budget.guard > 0.0),
        budget,
        needs_clean_data: info.needs_clean_data,
        batch: situation.batch(info),
        adaptation: typed(&settings)?,
        running: (entry.start)(&settings)?,
        choice: MethodChoice { name: info.name.clone(), settings },
    })
}

fn misfit(info: &MethodInfo, Situation { modality, task, .. }: Situation, all: &[MethodInfo]) -> Error {
    let fitting = all.iter().filter(|other| other.runs_on(modality, task));
    let others: Vec<&str> = fitting.map(|other| other.name.as_str()).collect();
    let (kind, why) = if !info.modalities.contains(&modality) {
        (modality.noun(), info.summary.as_str())
    } else if info.tasks == [Task::Classification] {
        (task.noun(), "It only classifies whole images and texts.")
    } else {
        (task.noun(), "It compares samples class by class, and each question has classes of its own.")
    };
    Error::Usage(format!("`{}` can't run on {kind}. {why} Choose one of {}", info.name, others.join(", ")))
}

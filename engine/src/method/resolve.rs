//! From a method's name, a context and a user's overrides to a method that runs, or to the reason why it can't.

use std::sync::Arc;

use driftwise_protocol::{
    Audience, Context, MethodInfo, Modality, Params, Settings, SharedSettings, Task, as_typed,
};

use super::erased::{AnyMethod, typed};
use super::registry::{catalog, entries};
use crate::{Error, Result, unknown_name};

/// A method that is ready for its first batch.
pub(crate) struct Resolved {
    pub info: Arc<MethodInfo>,
    /// Every setting: the context's defaults under the user's overrides.
    pub settings: Settings,
    pub shared: SharedSettings,
    /// The batch size that it usually takes in this context.
    pub batch: usize,
    pub method: Box<dyn AnyMethod>,
}

/// With no `name`, it takes the usual method for the task.
pub(crate) fn resolve(name: Option<&str>, overrides: &Settings, context: Context) -> Result<Resolved> {
    let name = name.unwrap_or(if context.task == Task::Classification { "thrift" } else { "uitta" });
    let entries = entries();
    let Some(entry) = entries.iter().find(|entry| entry.info.name == name) else {
        return Err(unknown_name("method", name, entries.iter().map(|entry| &entry.info.name)));
    };
    let info = Arc::clone(&entry.info);
    if !info.runs_on(context.modality, context.task) {
        return Err(misfit(&info, context));
    }
    if entry.needs_batch_norm && context.images.is_some_and(|model| !model.has_batch_norm) {
        return Err(Error::Usage(format!("`{name}` can't run on a transformer. {}", info.summary)));
    }
    let (mut settings, batch) = info.defaults(context);
    for (key, value) in overrides {
        let Some(setting) = info.settings.iter().find(|setting| setting.name == *key) else {
            return Err(unknown_name(&format!("{name} setting"), key, settings.keys()));
        };
        if setting.default_for(context.modality).is_none() {
            let inputs = context.modality.noun();
            return Err(Error::Usage(format!(
                "the setting `{key}` does not apply to {inputs}; leave it out"
            )));
        }
        let refusal = || format!("the setting `{key}` must be {}, not `{}`", setting.range, as_typed(value));
        settings.insert(key.clone(), setting.range.accept(value).ok_or_else(|| Error::Usage(refusal()))?);
    }
    let shared: SharedSettings = typed(&settings)?;
    if shared.is_guarded() && context.task == Task::Answering {
        return Err(Error::Usage(
            "the guard can't compare two models that each read their own window of a passage; leave out `guard`".into(),
        ));
    }
    Ok(Resolved { method: (entry.start)(&settings)?, info, settings, shared, batch })
}

/// Returns about how many forward passes a batch costs. A backward pass is one more, or two where all weights adapt.
pub fn passes(name: &str, settings: &Settings) -> Option<f64> {
    let context = |modality| Context {
        modality,
        task: Task::Classification,
        images: None,
        audience: Audience::Simulated,
        batch: None,
    };
    let Resolved { shared, method, .. } = [Modality::Image, Modality::Text]
        .into_iter()
        .find_map(|modality| resolve(Some(name), settings, context(modality)).ok())?;
    let traits = method.traits(2);
    let whole = shared.params.map_or(0.0, |params| if params == Params::All { 2.0 } else { 1.0 });
    let backward = whole * f64::from(1.0 - shared.cut.unwrap_or(0.0));
    Some(traits.steps * (1.0 + backward) + traits.forward_passes)
}

fn misfit(info: &MethodInfo, Context { modality, task, .. }: Context) -> Error {
    let fitting = catalog().into_iter().filter(|other| other.runs_on(modality, task));
    let others: Vec<String> = fitting.map(|other| other.name).collect();
    let (kind, why) = if !info.modalities.contains(&modality) {
        (modality.noun(), info.summary.as_str())
    } else if info.tasks == [Task::Classification] {
        (task.noun(), "It only classifies whole images and texts.")
    } else {
        (task.noun(), "It compares samples class by class, and each question has classes of its own.")
    };
    Error::Usage(format!("`{}` can't run on {kind}. {why} Choose one of {}", info.name, others.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_that_trains_nothing_costs_a_pass_for_its_input_and_each_view() {
        assert_eq!(passes("source", &Settings::new()), Some(1.0));
        assert_eq!(passes("augment", &Settings::new()), Some(33.0));
    }

    #[test]
    fn every_default_and_preset_is_in_range_and_starts_its_method() {
        for info in catalog() {
            let start = |modality, overrides: &Settings| {
                let context = Context {
                    modality,
                    task: Task::Classification,
                    images: None,
                    audience: Audience::Simulated,
                    batch: None,
                };
                resolve(Some(&info.name), overrides, context).map(|resolved| resolved.settings)
            };
            for modality in &info.modalities {
                let defaults = start(*modality, &Settings::new()).unwrap();
                assert_eq!(start(*modality, &defaults).unwrap(), defaults, "{}", info.name);
            }
            for preset in &info.presets {
                let fits = |modality: &_| start(*modality, &preset.settings).is_ok();
                assert!(info.modalities.iter().any(fits), "{} {}", info.name, preset.name);
            }
            assert!(info.settings.iter().all(|setting| !setting.summary.is_empty()), "{}", info.name);
        }
    }
}

//! From a method's defaults, the presets that fit and a user's values, to its settings.

use driftwise_data::shift::LARGEST_SMALL_SIDE;
use driftwise_protocol::{MethodInfo, Modality, Preset, Settings, Task, as_typed};

use super::describe::{ANSWERING, CIFAR100, GREY, IMAGENET, PERSON, TAGGING, VIT};
use crate::model::Model;
use crate::{Error, Result, unknown_name};

/// Who is there to answer a method's questions.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    Person,
    Simulated,
    /// The user is a simulated one, and the data has no labels.
    Nobody,
}

/// What decides a method's defaults.
#[derive(Clone, Copy)]
pub(crate) struct Situation {
    pub modality: Modality,
    pub task: Task,
    pub has_batch_norm: bool,
    pub audience: Audience,
    /// In the order in which they apply.
    presets: [Option<&'static str>; 3],
}

impl Situation {
    pub fn new(model: &Model, audience: Audience) -> Self {
        let published = match model.image_preprocessing() {
            Some(image_preprocessing) if image_preprocessing.side > LARGEST_SMALL_SIDE => Some(IMAGENET),
            Some(_) if model.classes().len() >= 100 => Some(CIFAR100),
            Some(image_preprocessing) if image_preprocessing.channels == 1 => Some(GREY),
            _ if model.task() == Task::Tagging => Some(TAGGING),
            _ if model.task() == Task::Answering => Some(ANSWERING),
            _ => None,
        };
        Self {
            modality: model.modality(),
            task: model.task(),
            has_batch_norm: model.has_batch_norm(),
            audience,
            presets: [
                published,
                (model.image_preprocessing().is_some() && !model.has_batch_norm()).then_some(VIT),
                (audience == Audience::Person).then_some(PERSON),
            ],
        }
    }

    fn presets(self, info: &MethodInfo) -> impl Iterator<Item = &Preset> {
        self.presets
            .into_iter()
            .flatten()
            .filter_map(|name| info.presets.iter().find(|preset| preset.name == name))
    }

    pub(super) fn batch(self, info: &MethodInfo) -> usize {
        let usual = if self.modality == Modality::Image { info.image_batch } else { info.text_batch };
        self.presets(info).filter_map(|preset| preset.batch).last().unwrap_or(usual)
    }
}

/// Checks the given values, and fills in the defaults.
pub(super) fn resolve(info: &MethodInfo, situation: Situation, given: &Settings) -> Result<Settings> {
    let modality = situation.modality;
    let mut resolved: Settings = info
        .settings
        .iter()
        .filter_map(|setting| Some((setting.name.clone(), setting.default_for(modality)?.clone())))
        .collect();
    resolved.extend(situation.presets(info).flat_map(|preset| preset.settings.clone()));
    for (name, value) in given {
        let Some(setting) = info.settings.iter().find(|setting| setting.name == *name) else {
            return Err(unknown_name(&format!("{} setting", info.name), name, resolved.keys()));
        };
        if setting.default_for(modality).is_none() {
            return Err(Error::Usage(format!(
                "the setting `{name}` does not apply to {}; leave it out",
                modality.noun()
            )));
        }
        let accepted = setting.range.accept(value).ok_or_else(|| {
            let shown = as_typed(value);
            Error::Usage(format!("the setting `{name}` must be {}, not `{shown}`", setting.range))
        })?;
        resolved.insert(name.clone(), accepted);
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use driftwise_protocol::MethodChoice;

    use super::*;
    use crate::method::describe::{CLASS_SCALED, ORIGINAL};
    use crate::method::{catalog, start};

    #[test]
    fn every_default_and_preset_is_in_range_and_starts_its_method() {
        for info in catalog() {
            for (modality, preset) in
                [None, Some(GREY), Some(CIFAR100), Some(IMAGENET), Some(VIT), Some(PERSON)]
                    .map(|preset| (Modality::Image, preset))
                    .into_iter()
                    .chain(
                        [PERSON, TAGGING, ANSWERING, ORIGINAL, CLASS_SCALED]
                            .map(|preset| (Modality::Text, Some(preset))),
                    )
                    .filter(|(modality, _)| info.modalities.contains(modality))
            {
                let situation = Situation {
                    modality,
                    task: Task::Classification,
                    has_batch_norm: true,
                    audience: Audience::Simulated,
                    presets: [preset, None, None],
                };
                let choice = MethodChoice { name: info.name.clone(), settings: Default::default() };
                let defaults = start(&choice, situation).unwrap().choice.settings;
                assert_eq!(resolve(&info, situation, &defaults).unwrap(), defaults, "{}", info.name);
            }
        }
    }
}

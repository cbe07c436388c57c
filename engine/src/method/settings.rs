//! Describing settings, and checking a user's values against the description.

use driftwise_protocol::{MethodInfo, Modality, Range, SettingInfo, Settings};
use serde_json::{Value, json};

use crate::learner::{Optimizer, Params};
use crate::{Error, Result, unknown_name};

pub(super) const SHARE: Range = Range::Number { min: 0.0, max: 1.0 };

/// A method that runs on images and text, and asks nothing.
pub(super) fn method(
    name: &str,
    title: &str,
    summary: &str,
    paper: Option<&str>,
    settings: Vec<SettingInfo>,
) -> MethodInfo {
    MethodInfo {
        name: name.into(),
        title: title.into(),
        summary: summary.into(),
        paper: paper.map(Into::into),
        modalities: vec![Modality::Image, Modality::Text],
        asks: false,
        settings,
    }
}

/// `defaults` is one value, or `[for images, for text]`.
pub(super) fn setting(name: &str, range: Range, defaults: Value, summary: &str) -> SettingInfo {
    let (image_default, text_default) = match defaults {
        Value::Array(pair) => (pair[0].clone(), pair[1].clone()),
        both => (both.clone(), both),
    };
    SettingInfo { name: name.into(), summary: summary.into(), range, image_default, text_default }
}

pub(super) fn steps(defaults: Value) -> SettingInfo {
    setting("steps", Range::Count { min: 1, max: 100 }, defaults, "Optimiser steps a batch (T)")
}

pub(super) fn stored_stats() -> SettingInfo {
    let summary =
        "Share of BatchNorm's stored statistics blended into the batch's; raise it for small batches";
    setting("stored_stats", SHARE, json!([0.0, null]), summary)
}

/// The settings of every method that takes steps, followed by its own.
pub(super) fn learning(
    params: Value,
    lr: Value,
    own: impl IntoIterator<Item = SettingInfo>,
) -> Vec<SettingInfo> {
    let choice =
        |names: &[&str]| Range::Choice { options: names.iter().map(|name| (*name).into()).collect() };
    let shared = [
        setting("params", choice(&Params::NAMES), params, "Which weights adapt"),
        setting("lr", Range::Number { min: 0.0, max: 10.0 }, lr, "Learning rate"),
        setting("optimizer", choice(&Optimizer::NAMES), json!("adam"), "Adam, or SGD with momentum 0.9"),
        stored_stats(),
    ];
    shared.into_iter().chain(own).collect()
}

/// Checks the given values, and fills in the defaults.
pub(super) fn resolve(info: &MethodInfo, modality: Modality, given: &Settings) -> Result<Settings> {
    let mut resolved: Settings = info
        .settings
        .iter()
        .filter_map(|setting| Some((setting.name.clone(), setting.default_for(modality)?.clone())))
        .collect();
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
            let shown = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            Error::Usage(format!("the setting `{name}` must be {}, not `{shown}`", setting.range))
        })?;
        resolved.insert(name.clone(), accepted);
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use driftwise_protocol::MethodChoice;

    use crate::method::{catalog, start};

    #[test]
    fn every_default_is_in_range_and_starts_its_method() {
        for info in catalog() {
            for modality in &info.modalities {
                for setting in &info.settings {
                    let default = setting.default_for(*modality);
                    assert_eq!(
                        default.and_then(|value| setting.range.accept(value)).as_ref(),
                        default,
                        "{}",
                        setting.name
                    );
                }
                start(&MethodChoice { name: info.name.clone(), settings: Default::default() }, *modality)
                    .unwrap();
            }
        }
    }
}

//! Opening the data and the model that a config names.

use anyhow::{Context, Result};
use driftwise_engine::{Config, Dataset, Model, Session};

use crate::device::open_device;
use crate::store::{OpenData, Store, Wanted, open_model};

/// Also gives the class names.
pub async fn open_session(mut config: Config) -> Result<(Session, Vec<String>)> {
    let store = Store::from_environment()?;
    let data_name = config.data.clone().unwrap_or_default();
    let data = OpenData::open(
        &store,
        &data_name,
        Wanted { split: config.split.as_deref(), domains: &config.domains, prefers_english: false },
    )?;
    config.split = data.split.clone();
    let usual_model = data.usual_model;
    let model_name = config.model.get_or_insert_with(|| usual_model.to_owned()).clone();

    let compute;
    (compute, config.device) = open_device(config.device).await?;
    let model = open_model(&store, &model_name)?.load(&compute).with_context(|| model_name.clone())?;
    let misfit = || {
        format!("the model `{model_name}` does not fit the data `{data_name}`; choose another with --model")
    };
    model.check_kind(data.modality(), data.task()).with_context(misfit)?;
    // With these, a label that the model lacks is likelier the wrong model than a wrong label.
    let names_classes = data.photos().is_some() || data.task() == driftwise_protocol::Task::Tagging;
    let mut data = match data.into_dataset(model.classes(), model.framing()) {
        Err(error) if names_classes => return Err(error.context(misfit())),
        data => data?,
    };
    let supplies = store.supplies(&config.shifts, data.modality())?;
    data = data.with_supplies(supplies.clone());
    let method = driftwise_engine::catalog()
        .methods
        .into_iter()
        .find(|method| config.method.as_ref() == Some(&method.name));
    if method.is_some_and(|method| method.needs_clean_data) {
        data = with_clean_data(data, &store, &model, usual_model, &mut config)?;
    }
    let classes = data.classes().to_vec();
    let session = match Session::new(model, data, config) {
        Err(error @ driftwise_engine::Error::Model(_)) => return Err(error).with_context(misfit),
        session => session?,
    };
    let sentences = session.sentences_to_translate()?;
    if !sentences.is_empty() {
        supplies.round_trips.extend(store.round_trips(sentences, &compute).await?);
    }
    Ok((session, classes))
}

/// Unless the config names some, the clean data is the `train` split of the data, or of the CIFAR
/// that it was made from. Clean data with no such split is left to stand in for itself.
fn with_clean_data(
    data: Dataset,
    store: &Store,
    model: &Model,
    usual_model: &str,
    config: &mut Config,
) -> Result<Dataset> {
    let cifar = usual_model.split('-').next().filter(|name| name.starts_with("cifar") && data.is_corrupted());
    let (name, clean) = match (config.clean_data.as_deref().or(cifar), config.data.as_deref()) {
        (Some(name), _) => (
            name,
            OpenData::for_training(store, name, &[])
                .context("the clean data can't be opened; name some with --clean-data")?,
        ),
        (None, Some(name)) if !data.is_corrupted() => match OpenData::open(
            store,
            name,
            Wanted { split: Some("train"), domains: &[], prefers_english: true },
        ) {
            Ok(clean) => (name, clean),
            Err(_) => return Ok(data),
        },
        _ => return Ok(data),
    };
    model
        .check_kind(clean.modality(), clean.task())
        .with_context(|| format!("the clean data `{name}` does not fit"))?;
    config.clean_data = Some(name.to_owned());
    Ok(data.with_clean(clean.into_dataset(model.classes(), model.framing())?))
}

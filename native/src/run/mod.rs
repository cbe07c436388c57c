//! `driftwise run`

mod arguments;
mod predictions;
mod table;
mod terminal;

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, Result};
use driftwise_engine::{Config, Session};
use driftwise_protocol::{Command, Event};

pub use arguments::Arguments;

use crate::device::open_device;
use crate::failure::tell;
use crate::progress::Progress;
use crate::store::{Store, open_data, open_model};
use predictions::Predictions;
use terminal::TerminalUser;

pub async fn run(arguments: Arguments) -> Result<()> {
    let (mut session, classes) = open_session(arguments.config()?).await?;
    let inputs =
        [session.config().data.as_deref(), session.config().model.as_deref(), arguments.config_path()];
    let predictions =
        arguments.predictions.as_deref().map(|path| Predictions::create(path, &inputs)).transpose()?;

    let started = Instant::now();
    play(&mut session, TerminalUser::new(classes), predictions).await?;
    let mut summary = session.summary();
    summary.seconds = started.elapsed().as_secs_f64();

    let report = if arguments.json { serde_json::to_string(&summary)? } else { table::render(&summary) };
    Ok(writeln!(io::stdout(), "{report}")?)
}

/// Also gives the class names.
async fn open_session(mut config: Config) -> Result<(Session, Vec<String>)> {
    let store = Store::from_environment()?;
    let data_name = config.data.clone().unwrap_or_default();
    let data = open_data(&store, &data_name, config.split.as_deref())?;
    config.split = data.split.clone();
    let model_name = config.model.get_or_insert_with(|| data.usual_model().to_owned()).clone();

    let compute;
    (compute, config.device) = open_device(config.device).await?;
    let model = open_model(&store, &model_name)?.load(&compute).with_context(|| model_name.clone())?;
    let misfit = || {
        format!("the model `{model_name}` does not fit the data `{data_name}`; choose another with --model")
    };
    model.check_modality(data.modality()).with_context(misfit)?;
    let data = data.into_dataset(model.classes())?;
    let classes = data.classes().to_vec();
    match Session::new(model, data, config) {
        Err(error @ driftwise_engine::Error::Model(_)) => Err(error).with_context(misfit),
        session => Ok((session?, classes)),
    }
}

async fn play(
    session: &mut Session,
    mut user: TerminalUser,
    mut predictions: Option<Predictions>,
) -> Result<()> {
    let mut progress = Progress::of_items(session.remaining());
    while session.remaining() > 0 {
        let mut events = session.handle(Command::Predict { capacity: user.capacity() }).await?;
        // Last first, so that a round 2 follows its round 1 at once.
        events.reverse();
        let mut learned = false;
        while let Some(event) = events.pop() {
            match event {
                Event::Predicted(report) => {
                    predictions.as_mut().map(|file| file.write(&report)).transpose()?;
                    progress.advance(report.items.len(), &report.domain);
                }
                Event::Asked(question) => {
                    let reply = progress.suspend(|| user.ask(&question))?;
                    events.extend(session.handle(Command::Answer { question: question.id, reply }).await?);
                }
                Event::Warning { message } => progress.suspend(|| tell(&format!("warning: {message}"))),
                _ => {}
            }
            if events.is_empty() && !std::mem::replace(&mut learned, true) {
                events = session.handle(Command::Learn { hold: None }).await?;
            }
        }
    }
    Ok(())
}

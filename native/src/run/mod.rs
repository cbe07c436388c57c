//! `driftwise run`

mod arguments;
mod predictions;
mod sketch;
mod table;
mod terminal;

use std::io::{self, Write};
use std::time::Instant;

use anyhow::Result;
use driftwise_engine::Session;
use driftwise_protocol::{Command, Event};

pub use arguments::{Arguments, preset};
pub use predictions::lines as prediction_lines;

use crate::device::open_device;
use crate::failure::tell;
use crate::inputs::Inputs;
use crate::progress::Progress;
use crate::store::Store;
use predictions::Predictions;
use terminal::TerminalUser;

pub async fn run(arguments: Arguments) -> Result<()> {
    let (store, mut config) = (Store::from_environment()?, arguments.config()?);
    let compute;
    (compute, config.device) = open_device(config.device).await?;
    let inputs = Inputs::open(&store, &config, &compute, |_| {})?;
    let mut session = inputs.start(&store, config, None)?.translated(&store, &compute).await?;
    let classes = inputs.data.classes().to_vec();
    let config = session.config();
    let inputs = [
        config.data.as_deref(),
        config.clean_data.as_deref(),
        config.model.as_deref(),
        arguments.config_path(),
    ];
    let predictions = arguments
        .predictions
        .as_deref()
        .map(|path| Predictions::create(path, arguments.probabilities, &inputs))
        .transpose()?;

    let started = Instant::now();
    play(&mut session, TerminalUser::new(classes), predictions).await?;
    let mut summary = session.summary();
    summary.seconds = started.elapsed().as_secs_f64();

    let report = if arguments.json {
        serde_json::to_string(&summary)?
    } else {
        table::render(&summary, arguments.by_entropy)
    };
    Ok(writeln!(io::stdout(), "{report}")?)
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
                Event::Alert(alert) => progress.suspend(|| tell(&format!("guard: {alert}"))),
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

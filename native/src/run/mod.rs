//! `driftwise run`

mod arguments;
mod pipe;
mod predictions;
mod sheet;
mod sketch;
mod table;
mod terminal;

use std::io::{self, Write};
use std::time::Instant;

use anyhow::Result;
use driftwise_engine::Session;
use driftwise_protocol::{Command, Event};

pub use arguments::Arguments;

use crate::device::open_device;
use crate::failure::tell;
use crate::files::{Kind, Outputs};
use crate::inputs::{Inputs, LIVE, Snapshot};
use crate::interrupt;
use crate::progress::Progress;
use crate::store::Store;
use pipe::Pipe;
use predictions::{Claim, Predictions};
use terminal::TerminalUser;

pub async fn run(arguments: Arguments) -> Result<()> {
    let store = Store::from_environment()?;
    let snapshot = arguments.resume.as_deref().map(Snapshot::read).transpose()?;
    let mut config = arguments.config(snapshot.as_ref().map(|snapshot| &snapshot.config))?;
    let (compute, device) = open_device(config.device).await?;
    config.device = device;
    let opened = if config.data.as_deref() == Some(LIVE) {
        Pipe::open(&store, &config, &compute).map(|(inputs, pipe)| (inputs, Some(pipe)))
    } else {
        Inputs::open(&store, &config, &compute).map(|inputs| (inputs, None))
    };
    let (inputs, mut pipe) = match opened {
        Err(error) if snapshot.is_some() => {
            return Err(error.context(
                "the snapshot's own model and data are used unless --model or --data says otherwise",
            ));
        }
        opened => opened?,
    };
    let mut outputs = Outputs::new(arguments.force);
    let save =
        arguments.save.as_deref().map(|path| outputs.file("--save", path, Kind::Snapshot)).transpose()?;
    let claim =
        arguments.predictions.as_deref().map(|path| Claim::new(&mut outputs, path, &config, &inputs.data));
    let claim = claim.transpose()?;
    inputs.check_labels(&config).await?;
    let started = match &snapshot {
        Some(snapshot) => snapshot.go_on(&store, &inputs, config).await?,
        None => inputs.start(&store, config, None)?,
    };
    let mut session = started.translated(&store, &compute).await?;
    let columns = (&inputs.data, pipe.as_ref().map(|pipe| pipe.feed.sheet()).or(inputs.data.sheet()));
    let mut predictions =
        claim.map(|claim| claim.open(arguments.probabilities, &session, columns)).transpose()?;

    interrupt::watch("batch")?;
    let (started, first) = (Instant::now(), session.position());
    let user = TerminalUser::new(inputs.data.classes().to_vec());
    let played = play(&mut session, user, pipe.as_mut(), predictions.as_mut()).await;
    let mut summary = session.summary();
    summary.seconds = started.elapsed().as_secs_f64();
    // A pipe has nothing remaining, so Ctrl-C ends it whole.
    let is_whole = played.is_ok() && session.remaining() == 0;
    if let Some(pipe) = pipe {
        summary.notes.splice(..0, pipe.feed.notes().unwrap_or_default());
        summary.skipped = pipe.skipped;
    }

    // What was done before a fault is kept.
    let written = predictions.map_or(Ok(()), |predictions| predictions.finish(is_whole));
    if let Some(save) = save.filter(|_| played.is_ok() || session.position() > first) {
        save.write(&session.snapshot().await?)?;
    }
    played.and(written)?;
    let report = if arguments.json {
        serde_json::to_string(&summary)?
    } else {
        table::render(&summary, arguments.by_entropy)
    };
    writeln!(io::stdout(), "{report}")?;
    interrupt::check()
}

async fn play(
    session: &mut Session,
    mut user: TerminalUser,
    mut pipe: Option<&mut Pipe>,
    mut predictions: Option<&mut Predictions>,
) -> Result<()> {
    let mut progress =
        if pipe.is_some() { Progress::endless() } else { Progress::of_items(session.remaining()) };
    while !interrupt::is_requested() {
        let batch = match &mut pipe {
            Some(pipe) => Some(pipe.batch(session.config().batch.unwrap_or(1)).await?),
            None => None,
        };
        let (mut events, cells) = match batch {
            Some((samples, cells)) if !samples.is_empty() => {
                (session.feed(samples, None).await?, Some(cells))
            }
            None if session.remaining() > 0 => {
                (session.handle(Command::Predict { capacity: user.capacity() }).await?, None)
            }
            _ => break,
        };
        // Last first, so that a round 2 follows its round 1 at once.
        events.reverse();
        let mut learned = false;
        while let Some(event) = events.pop() {
            match event {
                Event::Predicted(report) => {
                    predictions.as_mut().map(|file| file.write(&report, cells.as_deref())).transpose()?;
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

//! `driftwise run`

mod arguments;
mod pipe;
mod predictions;
mod sheet;
mod sketch;
mod table;
mod terminal;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use driftwise_engine::{Config, Session};
use driftwise_protocol::{Command, Event};

pub use arguments::Arguments;

use crate::device::open_device;
use crate::failure::{bad_input, tell};
use crate::files::{self, is_same};
use crate::inputs::{Inputs, LIVE, Snapshot};
use crate::interrupt;
use crate::progress::Progress;
use crate::store::Store;
use pipe::Pipe;
use predictions::Predictions;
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
    let started = match &snapshot {
        Some(snapshot) => snapshot.go_on(&store, &inputs, config).await?,
        None => inputs.start(&store, config, None)?,
    };
    let mut session = started.translated(&store, &compute).await?;

    check_outputs(&arguments, session.config())?;
    arguments.save.as_deref().map_or(Ok(()), files::check_writable)?;
    let columns = (&inputs.data, pipe.as_ref().map(|pipe| pipe.feed.sheet()).or(inputs.data.sheet()));
    let predictions = arguments.predictions.as_deref();
    let mut predictions = predictions
        .map(|path| {
            Predictions::create(path, arguments.probabilities, (&session, snapshot.is_some()), columns)
        })
        .transpose()?;

    interrupt::watch("batch")?;
    let (started, first) = (Instant::now(), session.position());
    let user = TerminalUser::new(inputs.data.classes().to_vec());
    let played = play(&mut session, user, pipe.as_mut(), predictions.as_mut()).await;
    let mut summary = session.summary();
    summary.seconds = started.elapsed().as_secs_f64();
    if let Some(pipe) = pipe {
        summary.notes.splice(..0, pipe.feed.notes().iter().cloned());
        summary.skipped = pipe.skipped;
    }

    // What was done before a fault is kept.
    let written = predictions.map_or(Ok(()), Predictions::finish);
    if let Some(path) = arguments.save.as_ref().filter(|_| played.is_ok() || session.position() > first) {
        files::write(path, &session.snapshot().await?)?;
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

/// Refuses to write over any of the run's inputs. A snapshot may replace the one that it went on from.
fn check_outputs(arguments: &Arguments, config: &Config) -> Result<()> {
    let data = config.data.as_deref().map(|data| if data == LIVE { "/dev/stdin" } else { data });
    let mut taken: Vec<PathBuf> = [data, config.clean_data.as_deref(), config.model.as_deref()]
        .into_iter()
        .flatten()
        .map(Into::into)
        .collect();
    let in_model =
        config.model.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    taken.extend(in_model.filter(|file| {
        file.extension()
            .is_some_and(|ending| ["safetensors", "bin", "json", "txt"].iter().any(|own| ending == *own))
    }));
    taken.extend(arguments.config.clone());
    for (flag, output) in [("--save", &arguments.save), ("--predictions", &arguments.predictions)] {
        let Some(path) = output else { continue };
        if path == Path::new(LIVE) {
            return Err(bad_input(format!("give {flag} a file's name")));
        }
        let resumed = arguments.resume.iter().filter(|_| flag != "--save");
        if taken.iter().chain(resumed).any(|other| is_same(path, other)) {
            return Err(bad_input(format!(
                "{} is an input of this run, or its other output; give {flag} another name",
                path.display()
            )));
        }
        taken.push(path.clone());
    }
    Ok(())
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
        let batch = pipe.as_mut().map(|pipe| pipe.batch(session.config().batch.unwrap_or(1))).transpose()?;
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

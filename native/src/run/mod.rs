//! `driftwise run`

mod arguments;
mod pipe;
mod predictions;
mod sheet;
mod sketch;
mod table;
mod terminal;

use std::time::Instant;

use anyhow::{Context, Result};
use driftwise_engine::Session;
use driftwise_protocol::{Command, Event};

pub use arguments::Arguments;

use crate::device::open_for;
use crate::failure::{notice, refuse, tell};
use crate::files::{Kind, Outputs};
use crate::inputs::{Inputs, LIVE, Snapshot};
use crate::interrupt;
use crate::output::print_result;
use crate::progress::Progress;
use crate::store::Store;
use crate::target::Target;
use pipe::Pipe;
use predictions::{Claim, Predictions};
use terminal::TerminalUser;

pub async fn run(arguments: Arguments) -> Result<()> {
    let store = Store::from_environment()?;
    let snapshot = arguments.resume.as_deref().map(Snapshot::read).transpose()?;
    let mut config = arguments.config(snapshot.as_ref().map(|snapshot| &snapshot.config))?;
    let compute = open_for(&mut config).await?;
    let opened = if config.data.as_deref() == Some(LIVE) {
        Pipe::open(&store, &config, &compute).map(|(inputs, pipe)| (inputs, Some(pipe)))
    } else {
        Inputs::open(&store, &config, &compute).map(|inputs| (inputs, None))
    };
    let hint = "the snapshot's own model and data are used unless --model or --data says otherwise";
    let (inputs, mut pipe) = if snapshot.is_some() { opened.context(hint)? } else { opened? };
    let mut target = arguments.target.open(&config, &inputs.model)?;
    if target.is_some() && !inputs.data.has_labels() {
        refuse!("a target needs labels to find its threshold on; give labelled data, or --threshold");
    }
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
    let played = play(&mut session, user, pipe.as_mut(), predictions.as_mut(), target.as_mut()).await;
    let mut summary = session.summary();
    summary.seconds = started.elapsed().as_secs_f64();
    // A pipe has nothing remaining, so Ctrl-C ends it whole.
    let is_whole = played.is_ok() && session.remaining() == 0;
    if let Some(pipe) = pipe {
        summary.notes.splice(..0, pipe.feed.notes().unwrap_or_default());
        summary.skipped = pipe.skipped;
    }
    if let Some(target) = &mut target {
        summary.operating_point = target.best();
        let advice =
            summary.operating_point.as_ref().map_or("", |_| " This run did not use it; --threshold does.");
        summary.notes.push(target.describe(summary.operating_point.as_ref()) + advice);
    }

    // What was done before a fault is kept.
    let written = predictions.map_or(Ok(()), |predictions| predictions.finish(is_whole));
    if let Some(save) = save.filter(|_| played.is_ok() || session.position() > first) {
        save.write(&session.snapshot().await?)?;
    }
    played.and(written)?;
    print_result(&summary, arguments.json, || table::render(&summary, arguments.by_entropy))?;
    interrupt::check()
}

async fn play(
    session: &mut Session,
    mut user: TerminalUser,
    mut pipe: Option<&mut Pipe>,
    mut predictions: Option<&mut Predictions>,
    mut target: Option<&mut Target>,
) -> Result<()> {
    let mut progress =
        if pipe.is_some() { Progress::endless() } else { Progress::of_items(session.remaining()) };
    while !interrupt::is_requested() {
        let batch = match &mut pipe {
            Some(pipe) => Some(pipe.batch(session.config().batch.unwrap_or(1)).await?),
            None => None,
        };
        let (samples, cells) = batch.unzip();
        if samples.as_ref().map_or(session.remaining(), Vec::len) == 0 {
            break;
        }
        let (mut queries, mut written) = (Vec::new(), Ok(()));
        let mut show = |event| match event {
            Event::Predicted(report) => {
                written = predictions.as_mut().map_or(Ok(()), |file| file.write(&report, cells.as_deref()));
                for item in &report.items {
                    target
                        .iter_mut()
                        .zip(item.label)
                        .for_each(|(target, label)| target.record(&item.probabilities, label));
                }
                progress.advance(report.items.len(), &report.domain);
            }
            Event::Asked(query) => queries.push(query),
            other => announce(&other, &mut progress),
        };
        session.step(samples, user.capacity(), &mut show).await?;
        written?;
        if queries.is_empty() {
            continue;
        }
        // The last comes first, so that a round 2 follows its round 1 at once.
        queries.reverse();
        while let Some(query) = queries.pop() {
            let reply = progress.suspend(|| user.ask(&query))?;
            if let Some(Event::Asked(round_2)) =
                session.handle(Command::Answer { query: query.id, reply }).await?.pop()
            {
                queries.push(round_2);
            }
        }
        for event in session.handle(Command::Update).await? {
            announce(&event, &mut progress);
        }
    }
    Ok(())
}

fn announce(event: &Event, progress: &mut Progress) {
    if let Some(line) = notice(event) {
        progress.suspend(|| tell(&line));
    }
}

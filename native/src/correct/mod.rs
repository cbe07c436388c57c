//! `driftwise correct`: thrift's corrected head, on a table of any model's scores.

mod outcome;
mod table;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_engine::{
    Annotation, Corrector, CorrectorSettings, Guess, Input, Outcome as Replied, Query, Reply, Target,
    Threshold,
};
use driftwise_protocol::Reason;

use crate::failure::refuse;
use crate::files::{Force, Kind, Limit, Outputs};
use crate::output::print_result;
use crate::progress::Progress;
use outcome::Outcome;
use table::{ScoreTable, TableFlags};

const BATCH: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    table: TableFlags,
    /// Write the table as CSV, with the corrected prediction and whether to ask about each row
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The share of the rows that it may ask about [default: 0.05]
    #[arg(long, value_name = "SHARE")]
    budget: Option<f64>,
    /// Decides which rows are audited
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "resume")]
    seed: u64,
    /// Write what it has learned
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Go on from what `--save` or Python's Corrector wrote, on new rows
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    force: Force,
}

/// What became of one row.
struct Row {
    guess: Guess,
    is_asked: bool,
}

pub fn correct(arguments: &Arguments) -> Result<()> {
    let table = ScoreTable::read(&arguments.table)?;
    let mut corrector = open(arguments, &table)?;
    let mut outputs = Outputs::new(arguments.force);
    let mut claim = |flag, path: &Option<PathBuf>, kind| {
        path.as_deref().map(|path| outputs.file(flag, path, kind)).transpose()
    };
    let (out, save) = (
        claim("--out", &arguments.out, Kind::Corrected)?,
        claim("--save", &arguments.save, Kind::Corrector)?,
    );

    let is_trial = table.labels.iter().all(Option::is_some);
    let (rows, learned) =
        if is_trial { try_out(&mut corrector, &table)? } else { apply(&mut corrector, &table)? };
    if let Some(out) = out {
        out.private_like(&arguments.table.data).write(&table.with_columns(&rows)?)?;
    }
    save.map(|save| save.write(&corrector.snapshot()?)).transpose()?;
    let outcome = Outcome::of(&table, &rows, learned, is_trial);
    print_result(&outcome, arguments.json, || outcome.render(arguments.out.as_deref()))
}

fn open(Arguments { budget, seed, resume, .. }: &Arguments, table: &ScoreTable) -> Result<Corrector> {
    let Some(path) = resume.as_deref() else {
        let mut settings = CorrectorSettings::default();
        (settings.budget, settings.seed) = (*budget, *seed);
        return Ok(Corrector::new(table.classes.clone(), settings)?);
    };
    let corrector = resumed(path).with_context(|| path.display().to_string())?;
    if corrector.classes() != table.classes {
        refuse!(
            "{} is for the classes {}; give their scores in that order",
            path.display(),
            corrector.classes().join(", ")
        );
    }
    Ok(budget.iter().try_fold(corrector, |corrector, budget| corrector.with_budget(*budget))?)
}

fn resumed(path: &Path) -> Result<Corrector> {
    Ok(Corrector::resume(&Limit::SNAPSHOT.read(path)?)?)
}

/// Predicts every row once. `answer` gets each batch with its queries, and gives rows to learn from.
fn pass(
    corrector: &mut Corrector,
    table: &ScoreTable,
    most_queries: usize,
    answer: impl Fn(Range<usize>, &[Query]) -> Vec<(usize, Annotation)>,
) -> Result<(Vec<Row>, usize)> {
    let (count, mut rows, mut learned) = (table.labels.len(), Vec::new(), 0);
    let mut progress = Progress::of_items(count);
    for batch in (0..count).step_by(BATCH).map(|start| start..count.min(start + BATCH)) {
        let corrected = corrector.predict(table.rows(batch.clone()).scored(), most_queries)?;
        let is_asked = |place| corrected.queries.iter().any(|query| query.item == place);
        let row = |(place, own): (usize, &Vec<f32>)| Row {
            guess: Threshold::default().guess(own),
            is_asked: is_asked(place),
        };
        rows.extend(corrected.probabilities.iter().enumerate().map(row));
        progress.advance(batch.len(), "correcting");
        let (places, annotations): (Vec<usize>, Vec<_>) =
            answer(batch, &corrected.queries).into_iter().unzip();
        if !places.is_empty() {
            learned += places.len();
            corrector.update(table.rows(places).scored(), annotations)?;
        }
    }
    Ok((rows, learned))
}

fn answered(query: &Query, class: usize) -> Option<Annotation> {
    if let Ok(Replied::Answered(annotation)) = query.apply(Reply::Pick(class)) {
        Some(annotation)
    } else {
        None
    }
}

/// Where every row has a label, the labels answer its questions, each after its row was predicted.
fn try_out(corrector: &mut Corrector, table: &ScoreTable) -> Result<(Vec<Row>, usize)> {
    pass(corrector, table, usize::MAX, |batch, queries| {
        let answer = |query: &Query| {
            Some((batch.start + query.item, answered(query, table.labels[batch.start + query.item]?)?))
        };
        queries.iter().filter_map(answer).collect()
    })
}

/// Otherwise it learns from all the labels first, and then predicts the rows and asks about some more.
fn apply(corrector: &mut Corrector, table: &ScoreTable) -> Result<(Vec<Row>, usize)> {
    let (start, mut learned) = (corrector.position(), 0);
    if table.labels.iter().any(Option::is_some) {
        let label = |row: usize| {
            let (class, input) = (table.labels[row]?, Input::Text(String::new()));
            let query = Query::new(
                (start + row) as u64,
                input.clone(),
                table.original(row),
                Vec::new(),
                Reason::Close,
            );
            let volunteered = || Some(Annotation::volunteered(input, Target::Class(class)));
            Some((row, if table.was_asked[row] { answered(&query, class) } else { volunteered() }?))
        };
        (_, learned) = pass(corrector, table, 0, |batch, _| batch.filter_map(label).collect())?;
        corrector.forgo_credit();
    }
    let (mut rows, _) = pass(corrector, table, usize::MAX, |_, _| Vec::new())?;
    for (row, (label, was_asked)) in rows.iter_mut().zip(table.labels.iter().zip(&table.was_asked)) {
        // A labelled row keeps its mark, by which the next round knows an answer from a volunteered label.
        label.iter().for_each(|class| {
            *row = Row { guess: Guess { class: *class, confidence: 1.0 }, is_asked: *was_asked }
        });
    }
    Ok((rows, learned))
}

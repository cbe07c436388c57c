//! One class's session, with its questions and its answers. It knows no connection.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use driftwise_engine::host::{self, AssetLoader as _};
use driftwise_engine::{Session, User};
use driftwise_protocol::class::{Open, Run};
use driftwise_protocol::given::{Given, as_lines};
use driftwise_protocol::line::{Failure, FailureKind};
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{BatchReport, Command, DeviceChoice, Event, Manifest, QueryId, Reply, StreamInfo};
use serde::{Deserialize, Serialize};

use super::Download;
use crate::serve::page::loader::ServerLoader;

/// An answer is held back from the model for this long, so that its student can undo it.
const UNDO_TIME: Duration = Duration::from_secs(5);

/// All of a class but its snapshot. The class's folder stores it, so a renamed field needs a new format there.
#[derive(Serialize, Deserialize)]
pub(super) struct Register {
    pub run: Run,
    /// The questions that await an answer, oldest first.
    pub open: VecDeque<Open>,
    given: Vec<Given>,
    /// How many answers each student has given.
    pub counts: BTreeMap<String, usize>,
    /// Each student's latest answer, while it is held back.
    held: BTreeMap<String, Held>,
    seconds: f64,
}

#[derive(Serialize, Deserialize)]
struct Held {
    open: Open,
    reply: Reply,
    #[serde(skip, default = "Instant::now")]
    since: Instant,
}

pub(super) struct Class {
    pub session: Session,
    pub register: Register,
    stream: StreamInfo,
}

impl Register {
    pub fn new(setup: Setup) -> Self {
        let setup = Setup { user: User::Person, own: false, ..setup };
        let run = Run { setup, accuracy: Default::default(), answers: 0, paused: false };
        let (open, given, counts, held, seconds) = Default::default();
        Self { run, open, given, counts, held, seconds }
    }

    pub fn can_undo(&self, student: &str) -> bool {
        self.held.contains_key(student)
    }

    /// Takes back a student's latest answer, and returns its question.
    pub fn undo(&mut self, student: &str) -> Option<QueryId> {
        let Held { open, reply, .. } = self.held.remove(student)?;
        let id = open.query.id;
        self.given.retain(|given| given.position != id);
        self.run.answers = self.given.len();
        self.counts.entry(student.to_owned()).and_modify(|count| *count -= usize::from(reply != Reply::Skip));
        self.open.push_front(open);
        Some(id)
    }
}

impl Class {
    /// Goes on from the snapshot if there is one.
    pub async fn open(
        register: Register,
        snapshot: Option<&[u8]>,
        manifest: &Manifest,
        loader: &mut ServerLoader,
    ) -> Result<Self, Failure> {
        let setup = &register.run.setup;
        let (stream, compute) = (loader.stream(&setup.data)?, loader.compute(DeviceChoice::Auto).await?);
        let (model, data) = host::open(loader, &stream, None, &compute).await?;
        let mut session = match snapshot {
            Some(snapshot) => Session::resume(model, data, snapshot),
            None => Session::new(model, data, setup.config(manifest)),
        }?;
        session.explain();
        session.handle(Command::SetBaselines { baselines: vec![setup.baseline(manifest)] }).await?;
        Ok(Self { session, register, stream })
    }

    pub async fn answer(&mut self, student: &str, id: QueryId, reply: Reply) -> Result<(), Failure> {
        let register = &mut self.register;
        let fits = |open: &Open| match reply {
            Reply::No => open.query.candidates.is_empty(),
            Reply::Pick(class) => {
                open.query.listed().contains(&class)
                    || open.query.focus.is_none() && class < self.stream.classes.len()
            }
            _ => true,
        };
        let place = register.open.iter().position(|open| open.query.id == id && fits(open));
        let open = place.and_then(|place| register.open.remove(place));
        let open = open.ok_or_else(|| FailureKind::Input.with("that is no answer to this question"))?;
        register.given.extend(Given::new(&open, reply));
        register.run.answers = register.given.len();
        *register.counts.entry(student.to_owned()).or_default() += usize::from(reply != Reply::Skip);
        let earlier = register.held.insert(student.to_owned(), Held { open, reply, since: Instant::now() });
        self.pass_on(earlier).await;
        Ok(())
    }

    /// Gives the model the answers that have been held for long enough, or for any time if `all`.
    pub async fn release(&mut self, all: bool) {
        let due = self.register.held.extract_if(.., |_, held| all || held.since.elapsed() > UNDO_TIME);
        let due: Vec<_> = due.map(|(_, held)| held).collect();
        self.pass_on(due).await;
    }

    async fn pass_on(&mut self, answers: impl IntoIterator<Item = Held>) {
        for Held { open, reply, .. } in answers {
            // It is refused only if its question has expired meanwhile.
            let _ = self.session.handle(Command::Answer { query: open.query.id, reply }).await;
        }
    }

    /// Plays a batch, and asks until there is a question for each student.
    pub async fn play(&mut self, students: usize) -> Result<(), Failure> {
        let (register, is_comments, started) =
            (&mut self.register, self.stream.is_comments(), Instant::now());
        let capacity = Some(students.saturating_sub(register.open.len()));
        let mut batch: Option<BatchReport> = None;
        for event in self.session.handle(Command::Step { capacity }).await? {
            match event {
                Event::Predicted(report) => register.run.accuracy.record(batch.insert(report), is_comments),
                Event::Asked(query) => {
                    register.open.extend(batch.as_ref().map(|batch| Open::new(query, batch, is_comments)))
                }
                Event::Closed { queries } => register.open.retain(|open| !queries.contains(&open.query.id)),
                Event::Finished => register.run.paused = true,
                _ => {}
            }
        }
        register.seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Every file holds every answer that has been given.
    pub async fn download(&mut self, what: Download) -> Result<Vec<u8>, Failure> {
        self.release(true).await;
        self.session.handle(Command::Update).await?;
        let Register { run, given, seconds, .. } = &self.register;
        Ok(match what {
            Download::Answers => as_lines(given, &self.stream, &[]).into_bytes(),
            Download::Snapshot => self.session.snapshot().await?,
            Download::Result => {
                let mut summary = self.session.summary();
                summary.seconds = *seconds;
                format!("{:#}", run.accuracy.beside(summary, &self.stream, &run.setup.baseline)).into_bytes()
            }
        })
    }
}

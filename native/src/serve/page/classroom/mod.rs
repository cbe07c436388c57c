//! The classroom: one class, whose questions are dealt out to the students, each to one of them.

mod class;
mod folder;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use driftwise_protocol::class::{Act, Invitation, View};
use driftwise_protocol::line::{Failure, FailureKind};
use driftwise_protocol::{Command, Manifest, QueryId};
use tokio::sync::watch;

use super::crash::survive;
use super::loader::ServerLoader;
use crate::failure::tell;
use class::{Class, Register};
pub use folder::ClassFolder;
use folder::{RUNNING, SET_ASIDE};

/// The stream runs no faster than a class can follow.
const PACE: Duration = Duration::from_millis(600);
/// Between answers, a restart loses at most this much of the stream.
const SAVE_EVERY: Duration = Duration::from_secs(5);
const LONGEST_NAME: usize = 32;

/// Who a connection is. Both names are random words that the page makes up.
pub(super) struct Identity {
    is_teacher: bool,
    /// It outlives a reload, and answers are counted under it.
    student: String,
    /// It is the same whenever one page connects again.
    page: String,
}

#[derive(Clone, Copy)]
pub(super) enum Download {
    Result,
    Answers,
    Snapshot,
}

struct Member {
    identity: Identity,
    question: Option<QueryId>,
    notice: Option<String>,
    sender: watch::Sender<View>,
}

pub(super) struct Classroom {
    manifest: Manifest,
    invitation: Option<Invitation>,
    folder: Option<ClassFolder>,
    members: BTreeMap<u64, Member>,
    class: Option<Class>,
    /// How many answers the class that was set aside has.
    set_aside: Option<usize>,
    /// What the teacher should know of the saved class.
    trouble: Option<String>,
    next_batch: Instant,
    /// When the class must next be saved, if it has changed.
    save_due: Option<Instant>,
}

impl Identity {
    /// The socket's query is `STUDENT.PAGE`.
    pub fn new(is_teacher: bool, query: Option<&str>) -> Self {
        let names = query.and_then(|query| query.split_once('.')).unwrap_or_default();
        let [student, page] = [names.0, names.1].map(|name| name.chars().take(LONGEST_NAME).collect());
        Self { is_teacher, student, page }
    }
}

impl Download {
    pub fn named(file: &str) -> Option<Self> {
        match file {
            "driftwise-class.json" => Some(Self::Result),
            "driftwise-class.jsonl" => Some(Self::Answers),
            "driftwise-class.snapshot" => Some(Self::Snapshot),
            _ => None,
        }
    }
}

fn refusal(why: impl std::fmt::Display) -> Failure {
    FailureKind::Input.with(format!("{why:#}"))
}

impl Classroom {
    /// Goes on with the class in the folder, if there is one.
    pub fn open(
        manifest: Manifest,
        invitation: Option<Invitation>,
        folder: Option<ClassFolder>,
        loader: &mut ServerLoader,
    ) -> Self {
        let (members, class, set_aside, trouble, save_due) = Default::default();
        let next_batch = Instant::now();
        let mut room =
            Self { manifest, invitation, folder, members, class, set_aside, trouble, next_batch, save_due };
        let Some(folder) = &room.folder else { return room };
        room.set_aside = folder.read::<Register>(SET_ASIDE).ok().flatten().map(|(own, _)| own.run.answers);
        match survive(room.load(RUNNING, loader)) {
            Ok(class) => room.class = class,
            Err(failure) => {
                let kept = folder.put_by(RUNNING).unwrap_or_else(|_| folder.path().into());
                let trouble = format!(
                    "the saved class could not be opened ({}); it is kept in {}",
                    failure.message,
                    kept.display()
                );
                tell(&format!("warning: {trouble}."));
                room.trouble = Some(trouble);
            }
        }
        room
    }

    pub fn until_next_batch(&self) -> Duration {
        self.next_batch.saturating_duration_since(Instant::now())
    }

    /// A page that lost its connection takes its old seat, with the question that it held.
    pub fn join(&mut self, id: u64, identity: Identity, sender: watch::Sender<View>) {
        let is_same =
            |_: &u64, member: &mut Member| !identity.page.is_empty() && member.identity.page == identity.page;
        let question = self.members.extract_if(.., is_same).last().and_then(|(_, member)| member.question);
        self.members.insert(id, Member { identity, question, notice: None, sender });
    }

    pub fn leave(&mut self, id: u64) {
        self.members.remove(&id);
    }

    pub fn act(&mut self, id: u64, act: Act, loader: &mut ServerLoader) {
        let notice = survive(self.carry_out(id, act, loader)).err().map(|failure| failure.message);
        self.save_due = Some(Instant::now());
        self.members.entry(id).and_modify(|member| member.notice = notice);
    }

    pub async fn download(&mut self, what: Download) -> Result<Vec<u8>, Failure> {
        self.class.as_mut().ok_or_else(|| refusal("the class has not started"))?.download(what).await
    }

    async fn carry_out(&mut self, id: u64, act: Act, loader: &mut ServerLoader) -> Result<(), Failure> {
        let Some(Member { identity, question, .. }) = self.members.get_mut(&id) else { return Ok(()) };
        match (act, &mut self.class) {
            (Act::Answer { query, .. }, _) if *question != Some(query) => {
                return Err(refusal("that question is not yours, or is no longer open"));
            }
            (Act::Answer { query, reply }, Some(class)) => {
                class.answer(&identity.student, query, reply).await?
            }
            (Act::Undo, Some(class)) => {
                let undone = class.register.undo(&identity.student);
                *question =
                    Some(undone.ok_or_else(|| refusal("the model has already learned from that answer"))?);
            }
            _ if !identity.is_teacher => return Err(refusal("only the teacher can change the model")),
            (Act::Start { setup }, _) => {
                let next = Class::open(Register::new(setup), None, &self.manifest, loader).await?;
                // A class with no answers must not push out one that has some.
                let keeps = self.class.as_ref().is_some_and(|class| class.register.run.answers > 0);
                self.replace(next, keeps).await?;
            }
            (Act::GoBack, _) => {
                let earlier =
                    self.load(SET_ASIDE, loader).await?.ok_or_else(|| refusal("no class was set aside"))?;
                self.replace(earlier, true).await?;
            }
            (Act::Shift { shifts }, Some(class)) => {
                class.session.handle(Command::SetShifts { shifts: shifts.clone() }).await?;
                class.register.run.setup.shifts = shifts;
            }
            (Act::Pause { paused }, Some(class)) => class.register.run.paused = paused,
            (_, None) => return Err(refusal("start the class first")),
        }
        Ok(())
    }

    async fn replace(&mut self, next: Class, keeps_running: bool) -> Result<(), Failure> {
        if keeps_running && let Some(class) = &self.class {
            self.save(SET_ASIDE).await?;
            self.set_aside = Some(class.register.run.answers);
        }
        self.class = Some(next);
        self.members.values_mut().for_each(|member| (member.question, member.notice) = (None, None));
        self.save(RUNNING).await
    }

    async fn load(&self, name: &str, loader: &mut ServerLoader) -> Result<Option<Class>, Failure> {
        let stored = self.folder.as_ref().map(|folder| folder.read(name)).transpose().map_err(refusal)?;
        let Some((register, snapshot)) = stored.flatten() else { return Ok(None) };
        Class::open(register, Some(&snapshot), &self.manifest, loader).await.map(Some)
    }

    async fn save(&self, name: &str) -> Result<(), Failure> {
        let Some((folder, class)) = self.folder.as_ref().zip(self.class.as_ref()) else { return Ok(()) };
        folder.write(name, &class.register, class.session.snapshot().await?).map_err(refusal)
    }

    /// Plays a batch if one is due, saves, deals out the questions, and tells every member what has changed.
    pub fn tick(&mut self) {
        if self.until_next_batch().is_zero() {
            if let Err(failure) = survive(self.play()) {
                self.class.iter_mut().for_each(|class| class.register.run.paused = true);
                self.members.values_mut().for_each(|member| member.notice = Some(failure.message.clone()));
            }
            self.next_batch = Instant::now() + PACE;
        }
        // An answer is on the disk before anyone sees it counted.
        if self.save_due.take_if(|due| *due <= Instant::now()).is_some() {
            let failure = survive(self.save(RUNNING)).err();
            self.trouble =
                failure.map(|failure| format!("a restart would lose this class: {}", failure.message));
        }
        self.deal();
        for member in self.members.values() {
            let view = self.view_of(member);
            if *member.sender.borrow() != view {
                member.sender.send_replace(view);
            }
        }
    }

    async fn play(&mut self) -> Result<(), Failure> {
        let students = self.students();
        let Some(class) = &mut self.class else { return Ok(()) };
        class.release(false).await;
        if !class.register.run.paused && !self.members.is_empty() {
            class.play(students).await?;
            self.save_due.get_or_insert(Instant::now() + SAVE_EVERY);
        }
        Ok(())
    }

    fn students(&self) -> usize {
        self.members.values().filter(|member| !member.identity.is_teacher).count()
    }

    /// The students who have answered least are served first.
    fn deal(&mut self) {
        let Some(Class { register, .. }) = &self.class else { return };
        let mut free: Vec<QueryId> = register.open.iter().map(|open| open.query.id).collect();
        for member in self.members.values_mut() {
            member.question.take_if(|id| !free.contains(id));
            free.retain(|id| member.question != Some(*id));
        }
        let is_idle = |member: &&mut Member| !member.identity.is_teacher && member.question.is_none();
        let mut idle: Vec<_> = self.members.values_mut().filter(is_idle).collect();
        idle.sort_by_key(|member| register.counts.get(&member.identity.student));
        idle.into_iter().zip(free).for_each(|(member, id)| member.question = Some(id));
    }

    fn view_of(&self, Member { identity, question, notice, .. }: &Member) -> View {
        let (register, is_teacher) = (self.class.as_ref().map(|class| &class.register), identity.is_teacher);
        View {
            is_teacher,
            students: self.students(),
            run: register.map(|register| register.run.clone()),
            open: register
                .and_then(|register| register.open.iter().find(|open| Some(open.query.id) == *question))
                .cloned(),
            keeps_open: false,
            own_answers: register
                .and_then(|register| register.counts.get(&identity.student))
                .copied()
                .unwrap_or(0),
            can_undo: register.is_some_and(|register| register.can_undo(&identity.student)),
            set_aside: self.set_aside.filter(|_| is_teacher),
            notice: notice.clone().or_else(|| self.trouble.clone().filter(|_| is_teacher)),
            invitation: self.invitation.clone().filter(|_| is_teacher),
        }
    }
}

//! The classroom: one session, whose questions are dealt out to the students, each to one of them.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use driftwise_engine::host::{self, AssetLoader as _};
use driftwise_engine::{Config, Session, User};
use driftwise_protocol::class::{Act, Invitation, Open, Run, View};
use driftwise_protocol::line::{Failure, FailureKind};
use driftwise_protocol::{BatchReport, Command, Event, MethodChoice, Reply, Round};
use tokio::sync::watch;

use super::crash::survive;
use super::loader::ServerLoader;

/// The stream runs no faster than a class can follow.
const PACE: Duration = Duration::from_millis(600);

struct Member {
    /// Holds what is this member's alone, and takes the rest whenever it is sent.
    own: View,
    sender: watch::Sender<View>,
}

struct ClassSession {
    session: Session,
    run: Run,
    is_comments: bool,
    /// Questions that no student holds, oldest first.
    undealt: VecDeque<Open>,
}

pub(super) struct Classroom {
    members: BTreeMap<u64, Member>,
    invitation: Option<Invitation>,
    class: Option<ClassSession>,
    next_batch: Instant,
}

impl Classroom {
    pub fn new(invitation: Option<Invitation>) -> Self {
        Self { members: BTreeMap::new(), invitation, class: None, next_batch: Instant::now() }
    }

    pub fn until_next_batch(&self) -> Duration {
        self.next_batch.saturating_duration_since(Instant::now())
    }

    pub fn join(&mut self, id: u64, is_teacher: bool, sender: watch::Sender<View>) {
        let invitation = self.invitation.clone().filter(|_| is_teacher);
        let own = View { is_teacher, invitation, ..View::default() };
        self.members.insert(id, Member { own, sender });
    }

    /// Removes a member. Another student gets the question that this one held, from round 1.
    pub fn leave(&mut self, id: u64) {
        let held = self.members.remove(&id).and_then(|member| member.own.open);
        if let Some((class, mut open)) = self.class.as_mut().zip(held)
            && pollster::block_on(class.session.handle(Command::Undo { query: open.query.id })).is_ok()
        {
            open.query.round = Round::Confirm;
            class.undealt.push_front(open);
        }
    }

    pub fn act(&mut self, id: u64, act: Act, loader: &mut ServerLoader) {
        let notice = survive(self.carry_out(id, act, loader)).err().map(|failure| failure.message);
        self.members.entry(id).and_modify(|member| member.own.notice = notice);
    }

    async fn carry_out(&mut self, id: u64, act: Act, loader: &mut ServerLoader) -> Result<(), Failure> {
        let refuse = |why: &str| Err(FailureKind::Input.with(why));
        let Some(Member { own, .. }) = self.members.get_mut(&id) else { return Ok(()) };
        match (act, &mut self.class) {
            (Act::Answer { query, reply }, Some(class)) => {
                let Some(open) = own.open.as_mut().filter(|open| open.query.id == query) else {
                    return refuse("that question is not yours, or is no longer open");
                };
                match class.session.handle(Command::Answer { query, reply }).await?.pop() {
                    Some(Event::Asked(second_round)) => open.query = second_round,
                    _ => {
                        own.open = None;
                        own.own_answers += usize::from(reply != Reply::Skip);
                        class.run.answers += usize::from(reply != Reply::Skip);
                    }
                }
            }
            (Act::Answer { .. }, None) => return refuse("the class has not started"),
            _ if !own.is_teacher => return refuse("only the teacher can change the model"),
            (Act::Start { config, baseline }, _) => {
                self.class = Some(ClassSession::start(*config, baseline, loader).await?);
                self.members
                    .values_mut()
                    .for_each(|Member { own, .. }| (own.open, own.own_answers, own.notice) = (None, 0, None));
            }
            (Act::Shift { shifts }, Some(class)) => {
                class.session.handle(Command::SetShifts { shifts }).await?;
                class.run.config = class.session.config().clone();
            }
            (Act::Pause { paused }, Some(class)) => class.run.paused = paused,
            (_, None) => return refuse("start the class first"),
        }
        Ok(())
    }

    /// Plays a batch if one is due, deals out the questions, and tells every member what has changed.
    pub fn tick(&mut self) {
        if self.until_next_batch().is_zero() {
            if let Err(failure) = survive(self.play()) {
                self.class = None;
                self.members.values_mut().for_each(|Member { own, .. }| {
                    (own.open, own.notice) = (None, Some(failure.message.clone()))
                });
            }
            self.next_batch = Instant::now() + PACE;
        }
        let students = self.members.values().filter(|member| !member.own.is_teacher).count();
        let mut idle: Vec<&mut View> =
            self.members.values_mut().map(|member| &mut member.own).filter(|own| is_idle(own)).collect();
        idle.sort_by_key(|own| own.own_answers);
        for own in idle {
            own.open = self.class.as_mut().and_then(|class| class.undealt.pop_front());
        }
        for Member { own, sender } in self.members.values() {
            let view =
                View { students, run: self.class.as_ref().map(|class| class.run.clone()), ..own.clone() };
            if *sender.borrow() != view {
                sender.send_replace(view);
            }
        }
    }

    async fn play(&mut self) -> Result<(), Failure> {
        let is_live = |class: &&mut ClassSession| !class.run.paused && !self.members.is_empty();
        let Some(class) = self.class.as_mut().filter(is_live) else { return Ok(()) };
        let idle = self.members.values().filter(|member| is_idle(&member.own)).count();
        let capacity = Some(idle.saturating_sub(class.undealt.len()));
        let events = class.session.handle(Command::Step { capacity, hold: None }).await?;
        let mut batch: Option<BatchReport> = None;
        for event in events {
            match event {
                Event::Predicted(report) => {
                    class.run.accuracy.record(batch.insert(report), class.is_comments)
                }
                Event::Asked(query) => class
                    .undealt
                    .extend(batch.as_ref().map(|batch| Open::new(query, batch, class.is_comments))),
                Event::Closed { queries } => {
                    class.undealt.retain(|open| !queries.contains(&open.query.id));
                    for member in self.members.values_mut() {
                        member.own.open.take_if(|open| queries.contains(&open.query.id));
                    }
                }
                Event::Finished => class.run.paused = true,
                _ => {}
            }
        }
        Ok(())
    }
}

fn is_idle(own: &View) -> bool {
    !own.is_teacher && own.open.is_none()
}

impl ClassSession {
    async fn start(
        mut config: Config,
        baseline: MethodChoice,
        loader: &mut ServerLoader,
    ) -> Result<Self, Failure> {
        let stream = loader.stream(config.data.as_deref().unwrap_or_default())?;
        let compute = loader.compute(config.device).await?;
        let (model, data) = host::open(loader, &stream, None, &compute).await?;
        (config.user, config.source) = (User::Person, true);
        let mut session = Session::new(model, data, config)?;
        session.explain();
        session.handle(Command::SetBaselines { baselines: vec![baseline.clone()] }).await?;
        let run = Run {
            config: session.config().clone(),
            baseline: baseline.name,
            accuracy: Default::default(),
            answers: 0,
            paused: false,
        };
        Ok(Self { session, run, is_comments: stream.is_comments(), undealt: VecDeque::new() })
    }
}

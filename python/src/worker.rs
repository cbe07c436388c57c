//! A thread that owns what can't leave one, such as a model. Python's threads send it work, and wait without the GIL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use driftwise::embed::{Host, set_host};
use pyo3::prelude::*;

use crate::errors::{Failure, broken, guarded};

/// How often a waiting thread looks for Ctrl-C.
const PATIENCE: Duration = Duration::from_millis(50);
/// As much as a main thread has.
const STACK: usize = 8 << 20;

/// The process in which the engine's threads started. A fork has none of them, and would wait for ever.
static PROCESS: OnceLock<u32> = OnceLock::new();

type Job<S> = Box<dyn FnOnce(&mut Option<S>) + Send>;
/// A command's result, as JSON and in words.
type Report = Option<(String, String)>;

enum Message<T> {
    Line(String),
    Progress(u64, u64, String),
    Report(String, String),
    Done(Result<T, Failure>),
}

struct Caller<T> {
    messages: Sender<Message<T>>,
    wants_stop: Arc<AtomicBool>,
}

impl<T> Host for Caller<T> {
    fn tell(&self, line: &str) {
        let _ = self.messages.send(Message::Line(line.into()));
    }

    fn progress(&self, done: u64, total: u64, message: &str) {
        let _ = self.messages.send(Message::Progress(done, total, message.into()));
    }

    fn report(&self, json: String, text: String) {
        let _ = self.messages.send(Message::Report(json, text));
    }

    fn wants_stop(&self) -> bool {
        self.wants_stop.load(Ordering::Relaxed)
    }
}

/// Its state `S` starts as `None`. The thread ends when the worker is dropped.
pub struct Worker<S>(Sender<Job<S>>);

fn check_process() -> Result<(), Failure> {
    if *PROCESS.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    Err(broken(
        "driftwise has run in this process's parent, and can't run in a fork of it; use multiprocessing's \"spawn\"",
    ))
}

impl<S: 'static> Worker<S> {
    pub fn spawn() -> PyResult<Self> {
        check_process()?;
        let (jobs, inbox) = mpsc::channel::<Job<S>>();
        std::thread::Builder::new().name("driftwise".into()).stack_size(STACK).spawn(move || {
            let mut state = None;
            inbox.into_iter().for_each(|job| job(&mut state));
        })?;
        Ok(Self(jobs))
    }

    /// Does work on the thread. The `listener`'s methods `tell` and `progress` hear of it meanwhile.
    pub fn call<T: Send + 'static>(
        &self,
        py: Python<'_>,
        listener: &Py<PyAny>,
        work: impl FnOnce(&mut Option<S>) -> anyhow::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.call_for_report(py, listener, work).map(|(value, _)| value)
    }

    /// Does work on a state that an earlier call has made.
    pub fn with<T: Send + 'static>(
        &self,
        py: Python<'_>,
        listener: &Py<PyAny>,
        work: impl FnOnce(&mut S) -> anyhow::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.call(py, listener, |state| {
            work(state.as_mut().ok_or_else(|| anyhow::anyhow!("it was never opened"))?)
        })
    }

    /// At Ctrl-C it asks the work to stop, and waits for that unless a second one comes.
    pub fn call_for_report<T: Send + 'static>(
        &self,
        py: Python<'_>,
        listener: &Py<PyAny>,
        work: impl FnOnce(&mut Option<S>) -> anyhow::Result<T> + Send + 'static,
    ) -> PyResult<(T, Report)> {
        check_process()?;
        let ((messages, mut inbox), wants_stop) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let caller = Caller { messages: messages.clone(), wants_stop: Arc::clone(&wants_stop) };
        let job = move |state: &mut _| {
            set_host(caller);
            let _ = messages.send(Message::Done(guarded(|| work(state))));
        };
        let gone = || broken("driftwise's thread has ended; open the model again");
        self.0.send(Box::new(job)).map_err(|_| gone())?;
        let (mut report, mut interrupt) = (None, None);
        loop {
            let own = &mut inbox;
            let heard = match py.detach(move || own.recv_timeout(PATIENCE)) {
                Ok(Message::Line(line)) => listener.call_method1(py, "tell", (line,)).map(drop),
                Ok(Message::Progress(done, total, text)) => {
                    listener.call_method1(py, "progress", (done, total, text)).map(drop)
                }
                Ok(Message::Report(json, text)) => {
                    report = Some((json, text));
                    Ok(())
                }
                Ok(Message::Done(outcome)) => return interrupt.map_or_else(|| Ok((outcome?, report)), Err),
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Err(RecvTimeoutError::Disconnected) => return Err(gone().into()),
            };
            if let Err(error) = heard.and_then(|()| py.check_signals()) {
                wants_stop.store(true, Ordering::Relaxed);
                if let Some(first) = interrupt.replace(error) {
                    return Err(first);
                }
            }
        }
    }
}

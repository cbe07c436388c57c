//! Lets another program run a command on one of its threads. What would go to the terminal then goes to that host,
//! and nothing that belongs to the process is touched.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::OnceLock;

pub trait Host {
    /// Takes a line that was meant for standard error.
    fn tell(&self, line: &str);
    fn progress(&self, done: u64, total: u64, message: &str);
    /// Takes a command's result, both as JSON and in words.
    fn report(&self, json: String, text: String);
    /// Says whether the command should stop, as after Ctrl-C.
    fn wants_stop(&self) -> bool;
}

pub(crate) struct Hosted {
    pub host: Box<dyn Host>,
    /// The files that this command has read.
    pub inputs: RefCell<BTreeSet<PathBuf>>,
}

thread_local! {
    static HOSTED: RefCell<Option<Rc<Hosted>>> = const { RefCell::new(None) };
}

/// The executable that runs our commands, where that is not this process's own.
pub(crate) static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Makes this the host of whatever the current thread does from now on.
pub fn set_host(host: impl Host + 'static) {
    HOSTED.set(Some(Rc::new(Hosted { host: Box::new(host), inputs: RefCell::default() })));
}

pub(crate) fn current() -> Option<Rc<Hosted>> {
    HOSTED.with_borrow(Clone::clone)
}

pub(crate) fn program() -> std::io::Result<PathBuf> {
    PROGRAM.get().cloned().map_or_else(std::env::current_exe, Ok)
}

//! Counts the kernels that are launched, burn's own too.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ThreadId};

use cubecl::launched::LaunchedKernels;
use cubecl::logging::{LaunchObservation, LaunchObserver};

struct Counter {
    thread: ThreadId,
    launches: AtomicUsize,
}

impl LaunchObserver for Counter {
    fn launched(&self, _: &'static str) {
        self.launches.fetch_add(usize::from(thread::current().id() == self.thread), Ordering::Relaxed);
    }
}

/// Watches launches until it is stopped. It slows them, and a process can have only one at a time.
pub struct Meter {
    counter: Arc<Counter>,
    kernels: LaunchedKernels,
    _observation: LaunchObservation,
}

pub struct Launches {
    pub count: usize,
    /// The shaders that any thread used. Each is compiled at its first use.
    pub shaders: HashSet<u128>,
}

impl Meter {
    pub fn start() -> Self {
        let counter = Arc::new(Counter { thread: thread::current().id(), launches: AtomicUsize::new(0) });
        Self {
            _observation: LaunchObservation::new(counter.clone()),
            counter,
            kernels: LaunchedKernels::new(),
        }
    }

    pub fn stop(self) -> Launches {
        let count = self.counter.launches.load(Ordering::Relaxed);
        Launches { count, shaders: self.kernels.finish().into_iter().collect() }
    }
}

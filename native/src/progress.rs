//! Progress on standard error: a bar on a terminal, and an occasional plain line elsewhere.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::failure::tell;

const PLAIN_INTERVAL: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    pub fn of_items(total: usize) -> Self {
        Self::new(total as u64, "{bar:30} {pos}/{len}, {eta} left  {wide_msg}")
    }

    pub fn of_bytes(total: u64) -> Self {
        Self::new(total, "{bar:30} {bytes}/{total_bytes}, {eta} left  {wide_msg}")
    }

    fn new(total: u64, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, last_line: Instant::now() }
    }

    pub fn advance(&mut self, amount: usize, message: &str) {
        self.bar.set_message(message.to_owned());
        self.bar.inc(amount as u64);
        if self.bar.is_hidden() && self.last_line.elapsed() >= PLAIN_INTERVAL {
            self.last_line = Instant::now();
            let (done, total) = (self.bar.position(), self.bar.length().unwrap_or(0));
            tell(&format!("{done}/{total}, about {} left: {message}", HumanDuration(self.bar.eta())));
        }
    }

    /// Hides the bar while something else uses the terminal.
    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.suspend(work)
    }
}

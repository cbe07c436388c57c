//! Shows progress on standard error: a bar on a terminal, and an occasional plain line elsewhere.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::failure::{printable, tell};
use crate::host;

const PLAIN_INTERVAL: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    last_line: Instant,
    /// Whether to show a percentage, because the amounts mean nothing to a reader.
    in_percent: bool,
}

impl Progress {
    pub fn of_items(total: usize) -> Self {
        Self::new(total as u64, "{pos}/{len}")
    }

    /// Creates a hidden bar, for input with no known end.
    pub fn endless() -> Self {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
        Self { bar, last_line: Instant::now(), in_percent: false }
    }

    pub fn of_bytes(total: u64) -> Self {
        Self::new(total, "{bytes}/{total_bytes}")
    }

    pub fn of_work(total: usize) -> Self {
        Self { in_percent: true, ..Self::new(total as u64, "{percent}%") }
    }

    fn new(total: u64, amount: &str) -> Self {
        let template = format!("{{bar:30}} {amount}, {{eta}} left  {{wide_msg}}");
        let style = ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        if host::current().is_some() {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        Self { bar, last_line: Instant::now(), in_percent: false }
    }

    pub fn advance(&mut self, amount: usize, message: &str) {
        self.bar.set_message(printable(message));
        self.bar.inc(amount as u64);
        if let Some(own) = host::current() {
            own.host.progress(self.bar.position(), self.bar.length().unwrap_or(0), message);
        } else if self.bar.is_hidden()
            && self.bar.length().is_some()
            && self.last_line.elapsed() >= PLAIN_INTERVAL
        {
            self.announce(message);
        }
    }

    /// Removes work that turned out not to be needed from the total, so that the estimate stays true.
    pub fn discount(&mut self, amount: usize) {
        self.bar.dec_length(amount as u64);
    }

    /// Forgets the rate so far. A long pause would otherwise make minutes that are left look like hours.
    pub fn resume(&mut self) {
        self.bar.reset_eta();
        self.last_line = Instant::now();
    }

    /// Prints a permanent line. Where there is no bar, the line includes the progress.
    pub fn announce(&mut self, message: &str) {
        self.last_line = Instant::now();
        let (done, total) = (self.bar.position(), self.bar.length().unwrap_or(0));
        let amount = if self.in_percent {
            format!("{}%", 100 * done / total.max(1))
        } else {
            format!("{done}/{total}")
        };
        if self.bar.is_hidden() && done > 0 && done < total {
            tell(&format!("{amount}, about {} left: {message}", HumanDuration(self.bar.eta())));
        } else {
            self.print(message);
        }
    }

    pub fn print(&self, message: &str) {
        self.suspend(|| tell(message));
    }

    /// Hides the bar while something else uses the terminal.
    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.suspend(work)
    }
}

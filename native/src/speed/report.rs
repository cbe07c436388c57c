//! Formats the benchmark's figures as a table or as JSON.

use serde::Serialize;
use serde_json::json;

use super::Trial;
use crate::output::table::{finish, table as new_table};
use crate::workload::largest_difference;

#[derive(Serialize)]
pub struct Setting<'a> {
    pub device: &'a str,
    pub threads: usize,
    pub comments: &'a str,
}

#[derive(Default)]
pub struct Row {
    pub work: &'static str,
    pub samples: usize,
    pub driftwise: Vec<Trial>,
    pub pytorch: Vec<Trial>,
}

/// Returns the minimum, the median and the maximum.
fn spread(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some([values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]])
}

/// The runs of one program in one mode.
struct Runs<'a> {
    samples: usize,
    trials: Vec<&'a Trial>,
}

impl Runs<'_> {
    fn mode(&self) -> &str {
        &self.trials[0].mode
    }

    /// Returns the minimum, the median and the maximum of the samples per second.
    fn rates(&self) -> [f64; 3] {
        spread(self.trials.iter().map(|trial| self.samples as f64 / trial.seconds)).unwrap_or_default()
    }

    fn median(&self, figure: fn(&Trial) -> Option<f64>) -> Option<f64> {
        spread(self.trials.iter().filter_map(|trial| figure(trial))).map(|[_, median, _]| median)
    }

    fn ratio(&self, other: &Self) -> f64 {
        self.rates()[1] / other.rates()[1]
    }

    fn difference(&self, other: &Self) -> f32 {
        largest_difference(&self.trials[0].probabilities, &other.trials[0].probabilities)
    }
}

impl Row {
    fn by_mode<'a>(&self, trials: &'a [Trial]) -> Vec<Runs<'a>> {
        let mut modes: Vec<Runs> = Vec::new();
        for trial in trials {
            match modes.iter_mut().find(|runs| runs.mode() == trial.mode) {
                Some(runs) => runs.trials.push(trial),
                None => modes.push(Runs { samples: self.samples, trials: vec![trial] }),
            }
        }
        modes
    }

    /// Returns PyTorch's runs in float32, which come first, and those in its fastest mode.
    fn baselines(&self) -> [Option<Runs<'_>>; 2] {
        let modes = || self.by_mode(&self.pytorch).into_iter();
        [modes().next(), modes().max_by(|a, b| a.rates()[1].total_cmp(&b.rates()[1]))]
    }
}

pub fn json(setting: &Setting, rows: &[Row]) -> String {
    let runs = |trials: &[Trial]| -> Vec<_> {
        let run = |trial| {
            let mut run = json!(trial);
            run.as_object_mut().map(|figures| figures.remove("probabilities"));
            run
        };
        trials.iter().map(run).collect()
    };
    let work = |row: &Row| {
        let (ours, [float32, best]) = (row.by_mode(&row.driftwise), row.baselines());
        let against = |own: &Runs| {
            json!({
                "mode": own.mode(),
                "ratio": float32.as_ref().map(|other| own.ratio(other)),
                "ratio_to_best": best.as_ref().map(|other| own.ratio(other)),
                "difference": float32.as_ref().map(|other| own.difference(other)),
            })
        };
        let modes: Vec<_> = ours.iter().map(against).collect();
        json!({
            "work": row.work, "samples": row.samples, "ratio": modes[0]["ratio"], "difference": modes[0]["difference"],
            "modes": modes, "driftwise": runs(&row.driftwise), "pytorch": runs(&row.pytorch),
        })
    };
    json!({ "format": 1, "setting": setting, "works": rows.iter().map(work).collect::<Vec<_>>() }).to_string()
}

pub fn table(setting: &Setting, rows: &[Row]) -> String {
    let peak =
        rows.iter().flat_map(|row| &row.driftwise).filter_map(|trial| trial.peak_flops).reduce(f64::max);
    let mut table = new_table([
        "Work",
        "Program",
        "Samples a second",
        "To float32",
        "To the best",
        "Peak MB",
        "GFLOP/s",
        "Difference",
    ]);
    for row in rows {
        let [float32, best] = row.baselines();
        for (program, trials) in [("driftwise", &row.driftwise), ("PyTorch", &row.pytorch)] {
            for own in row.by_mode(trials) {
                let [low, median, high] = own.rates().map(figure);
                let ratio =
                    |other: &Option<Runs>| other.as_ref().map(|other| format!("{:.2}×", own.ratio(other)));
                let whole = |figure| own.median(figure).map(|value| format!("{value:.0}"));
                let cells = [
                    Some(row.work.to_owned()),
                    Some(if own.mode() == "onnx" {
                        "ONNX Runtime, float32".into()
                    } else {
                        format!("{program}, {}", own.mode())
                    }),
                    Some(format!("{median} ({low}–{high})")),
                    ratio(&float32),
                    ratio(&best),
                    whole(|trial| Some(trial.peak_bytes? as f64 / 1e6)),
                    whole(|trial| Some(trial.flops? / 1e9)),
                    float32.as_ref().map(|other| format!("{:.0e}", own.difference(other))),
                ];
                table.add_row(cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned())));
            }
        }
    }
    let Setting { device, threads, comments } = setting;
    let peak = peak.map_or(String::new(), |peak| format!(", measured peak {:.0} GFLOP/s", peak / 1e9));
    format!(
        "{device}, {threads} threads, {comments} comments{peak}. Speeds are the median (least–most).\n\n{}\n\n\
         Ratios are to PyTorch in float32, and to the fastest of the others. Peak memory is the host's.\n\
         GFLOP/s counts a convolution as a direct one, so Winograd's can pass the peak.\n\
         Difference is the largest from PyTorch's float32 probabilities, after one batch of learning.{}",
        finish(table),
        traffic_table(rows)
    )
}

fn traffic_table(rows: &[Row]) -> String {
    let mut table = new_table([
        "Work",
        "Precision",
        "Launches",
        "Waits",
        "kB up",
        "kB down",
        "Shaders",
        "Late",
        "Warm-up",
    ]);
    for row in rows {
        for own in row.by_mode(&row.driftwise) {
            let Trial { mode, warm_up_seconds, traffic: Some(traffic), .. } = own.trials[0] else {
                return String::new();
            };
            let means = [traffic.launches, traffic.waits, traffic.bytes_up / 1e3, traffic.bytes_down / 1e3]
                .map(figure);
            let rest = [
                traffic.shaders.to_string(),
                traffic.late_shaders.to_string(),
                format!("{warm_up_seconds:.1} s"),
            ];
            table.add_row([row.work.to_owned(), mode.clone()].into_iter().chain(means).chain(rest));
        }
    }
    format!(
        "\n\nWhat a batch asks of the GPU. Late shaders are those compiled after the warm-up.\n\n{}",
        finish(table)
    )
}

/// Formats a number to three significant digits.
fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize)
}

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
    pub compiled: Vec<Trial>,
}

/// Returns the minimum, the median and the maximum.
fn spread(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some([values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]])
}

fn median(trials: &[Trial], figure: fn(&Trial) -> Option<f64>) -> Option<f64> {
    spread(trials.iter().filter_map(figure)).map(|[_, median, _]| median)
}

impl Row {
    /// Returns the minimum, the median and the maximum of the samples per second.
    fn rates(&self, trials: &[Trial]) -> Option<[f64; 3]> {
        spread(trials.iter().map(|trial| self.samples as f64 / trial.seconds))
    }

    fn ratio(&self, other: &[Trial]) -> Option<f64> {
        Some(self.rates(&self.driftwise)?[1] / self.rates(other)?[1])
    }

    fn difference(&self) -> Option<f32> {
        Some(largest_difference(&self.driftwise.first()?.probabilities, &self.pytorch.first()?.probabilities))
    }
}

pub fn json(setting: &Setting, rows: &[Row]) -> String {
    let runs = |trials: &[Trial]| -> Vec<_> {
        let run = |trial: &Trial| json!({ "seconds": trial.seconds, "peak_bytes": trial.peak_bytes, "flops": trial.flops, "peak_flops": trial.peak_flops });
        trials.iter().map(run).collect()
    };
    let work = |row: &Row| {
        json!({
            "work": row.work, "samples": row.samples, "ratio": row.ratio(&row.pytorch), "difference": row.difference(),
            "driftwise": runs(&row.driftwise), "pytorch": runs(&row.pytorch), "compiled": runs(&row.compiled),
        })
    };
    json!({ "format": 1, "setting": setting, "works": rows.iter().map(work).collect::<Vec<_>>() }).to_string()
}

pub fn table(setting: &Setting, rows: &[Row]) -> String {
    let peak =
        rows.iter().flat_map(|row| &row.driftwise).filter_map(|trial| trial.peak_flops).reduce(f64::max);
    let has_compiled = rows.iter().any(|row| !row.compiled.is_empty());
    let compiled = ["torch.compile", "Ratio"].into_iter().filter(|_| has_compiled);
    let later = ["Peak MB", "PyTorch's", "Of peak rate", "Difference"];
    let mut table =
        new_table(["Work", "driftwise", "PyTorch", "Ratio"].into_iter().chain(compiled).chain(later));
    for row in rows {
        let rates = |trials| {
            row.rates(trials)
                .map(|[low, median, high]| format!("{} ({}–{})", figure(median), figure(low), figure(high)))
        };
        let against = |trials| [rates(trials), row.ratio(trials).map(|ratio| format!("{ratio:.2}×"))];
        let megabytes = |trials| {
            median(trials, |trial| Some(trial.peak_bytes? as f64 / 1e6)).map(|size| format!("{size:.0}"))
        };
        let flops = median(&row.driftwise, |trial| trial.flops);
        let share = flops.zip(peak).map(|(rate, peak)| format!("{:.0}%", 100.0 * rate / peak));
        let difference = row.difference().map(|gap| format!("{gap:.0e}"));
        let mut cells = vec![Some(row.work.to_owned()), rates(&row.driftwise)];
        cells.extend(against(&row.pytorch));
        cells.extend(against(&row.compiled).into_iter().filter(|_| has_compiled));
        cells.extend([megabytes(&row.driftwise), megabytes(&row.pytorch), share, difference]);
        table.add_row(cells.into_iter().map(|cell| cell.unwrap_or_else(|| "-".to_owned())));
    }
    let Setting { device, threads, comments } = setting;
    let peak = peak.map_or(String::new(), |peak| format!(", measured peak {:.0} GFLOP/s", peak / 1e9));
    format!(
        "Samples a second, as median (least–most). {device}, {threads} threads, float32, {comments} comments{peak}.\n\n{}\n\n\
         The share of the peak rate counts a convolution as a direct one, so Winograd's can pass 100%.\n\
         Difference is the largest between the two programs' probabilities, after one batch of learning.",
        finish(table)
    )
}

/// Formats a number to three significant digits.
fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize)
}

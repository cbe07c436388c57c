//! `--dry-run` lists the runs, the downloads and a rough time. Nothing is downloaded or written.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use driftwise_engine::DeviceChoice;
use indicatif::HumanDuration;

use super::jobs::Resolver;
use super::needs::Needs;
use super::{effort, training};
use crate::failure::printable;
use crate::output::table::{finish, table};
use crate::results::{Folder, Run};
use crate::store::Store;

fn duration(seconds: f64) -> String {
    HumanDuration(Duration::from_secs_f64(seconds.clamp(1.0, 1e12))).to_string()
}

pub async fn describe(
    store: &Store,
    runs: &[&Run],
    needs: Needs<'_>,
    folder: Option<&Folder>,
    device: DeviceChoice,
) -> Result<()> {
    let (compute, device) = super::open_for_runs(device, runs).await?;
    let (unseen, ready): (Vec<&Run>, Vec<&Run>) = runs.iter().partition(|run| needs.blocks(run));
    let jobs =
        Resolver { store, folder, compute: &compute, device, translates: false }.resolve(&ready).await?;

    let (mut listing, mut total, mut keys) = (table(["Run", "Samples", "Time"]), 0.0, BTreeSet::new());
    for job in &jobs {
        let time = match keys.insert(&job.key) {
            _ if job.is_done => "done".to_owned(),
            false => "as above".to_owned(),
            true => {
                total += job.seconds;
                duration(job.seconds)
            }
        };
        listing.add_row([job.title.clone(), job.samples.to_string(), time]);
    }
    let (peak_rate, mut unknown) = (if unseen.is_empty() { 0.0 } else { crate::speed::peak_rate() }, 0);
    for run in &unseen {
        let guess = effort::unseen(run, peak_rate);
        total += guess.map_or(0.0, |(_, seconds)| seconds);
        unknown += usize::from(guess.is_none());
        let [samples, time] = guess
            .map_or(["?".into(), "?".into()], |(samples, seconds)| [samples.to_string(), duration(seconds)]);
        listing.add_row([run.title(), samples, time]);
    }

    let downloads =
        needs.downloads.keys().map(|download| format!("Download {}, from {}", download.name, download.from));
    let due = unseen.iter().filter(|run| training::is_due(run, folder)).filter_map(|run| run.train.as_ref());
    let trainings: BTreeSet<String> =
        due.map(|recipe| format!("Fine-tune {} on {}", recipe.base, recipe.data)).collect();
    let mut lines: Vec<String> = downloads.chain(trainings).collect();
    lines.extend(needs.downloads.is_empty().then(|| "There is nothing to download.".to_owned()));
    let done = jobs.iter().filter(|job| job.is_done).count();
    lines.push(format!("{} runs, {done} of them done.", runs.len()));
    if done < runs.len() {
        let (time, device) = (duration(total), compute.name());
        lines.push(format!(
            "The rest take roughly {time} on {device}, without downloads, training and translation."
        ));
    }
    if unknown < unseen.len() {
        lines.push("Runs whose data or model is not here are counted at this CPU's rate.".into());
    }
    if unknown > 0 {
        lines.push(format!("{unknown} runs can't be counted until their data and model are here."));
    }
    writeln!(io::stdout(), "{}", printable(&format!("{}\n\n{}", finish(listing), lines.join("\n"))))?;
    // A dry run has done its job when it shows what is wrong.
    needs.check().or_else(|problems| {
        Ok(writeln!(io::stdout(), "\nAs things are, {}", printable(&problems.to_string()))?)
    })
}

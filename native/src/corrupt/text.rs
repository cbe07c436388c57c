//! Noisy copies of a text file, a CSV or JSON Lines.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::shift::{RoundTrips, Shift};
use driftwise_data::{NO_LABELS, Reading, Sentences, Table, are_questions};
use driftwise_protocol::{Input, Modality};

use super::{Arguments, ladders};
use crate::device::open_device;
use crate::failure::{bad_input, tell};
use crate::files::{self, Staged};
use crate::store::{Store, TextFile};

const IMAGES: [&str; 5] = ["jpg", "jpeg", "png", "bin", "npy"];

/// `None` unless the data is a file of text. Unlike a run, a copy takes every split unless one is named.
pub(super) fn open_file(arguments: &Arguments) -> Result<Option<Table>> {
    let (path, name) = (Path::new(&arguments.data), arguments.data.to_lowercase());
    let extension = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
    if !path.is_file() || IMAGES.contains(&extension) {
        return Ok(None);
    }
    let (file, text_column) = (TextFile::open(path)?, arguments.text_column.as_deref());
    let mut table = match () {
        () if are_questions(&file.start) || Sentences::recognise(&file.start) => {
            return Err(not_whole_texts());
        }
        () if file.is_table() || text_column.is_some() => {
            file.into_table(Reading { text_column, label_column: Some(NO_LABELS), ..Reading::default() })?
        }
        () => file.into_lines()?,
    };
    arguments.split.iter().try_for_each(|split| table.keep_split(split)).context(arguments.data.clone())?;
    Ok(Some(table))
}

pub(super) fn not_whole_texts() -> anyhow::Error {
    bad_input(
        "`corrupt` does not write tagged sentences or questions; `driftwise run --shift` adds noise to them as it goes",
    )
}

pub(super) async fn write_copies(mut table: Table, store: &Store, arguments: &Arguments) -> Result<()> {
    let Arguments { out, seed, .. } = arguments;
    if arguments.layout.is_some() || arguments.side.is_some() {
        return Err(bad_input("--layout and --side are for images; leave them out"));
    }
    arguments.limit.map_or(Ok(()), |limit| table.keep_first(limit))?;
    let supplies = store.supplies(&arguments.shifts, Modality::Text)?;
    let ladders = ladders(&arguments.shifts, Modality::Text, &supplies)?;
    if out.extension().is_some_and(|ending| ending == "gz" || ending == "parquet") {
        return Err(bad_input(format!(
            "a copy is plain text; give --out a name that ends in .{}",
            table.extension()
        )));
    }
    let is_one_file = out.extension().is_some() && !out.is_dir();
    let copies: Vec<(&Shift, _)> = match &ladders[..] {
        // As in a run, a name alone has the highest severity.
        [ladder] if is_one_file && arguments.shifts.len() == 1 => {
            ladder.last().map(|shift| (shift, out.clone())).into_iter().collect()
        }
        _ if is_one_file => {
            return Err(bad_input(
                "one file holds one noise; name it, as in --shift keyboard:3, or give --out a folder",
            ));
        }
        _ => {
            files::create_folder(out)?;
            let name = |shift: &Shift| format!("{}-{}.{}", shift.name(), shift.level(), table.extension());
            ladders.iter().flatten().map(|shift| (shift, out.join(name(shift)))).collect()
        }
    };
    if let Some((_, path)) = copies.iter().find(|(_, path)| path.exists()) {
        return Err(bad_input(format!(
            "{} exists, and is not written over; give --out another name",
            path.display()
        )));
    }
    copies.iter().try_for_each(|(_, path)| files::check_writable(path))?;

    ladders.iter().filter_map(|ladder| ladder[0].note()).for_each(tell);
    if copies.iter().any(|(shift, _)| shift.translates()) {
        let mut sentences = BTreeSet::new();
        for text in table.texts() {
            sentences.extend(RoundTrips::sentences(&text?).map(str::to_owned));
        }
        supplies
            .round_trips
            .extend(store.round_trips(sentences, &open_device(arguments.device).await?.0).await?);
    }
    for (shift, path) in &copies {
        let noisy = |row, text: &str| {
            Ok(shift.apply(&Input::Text(text.into()), *seed, row)?.text().unwrap_or_default().to_owned())
        };
        Staged::new(path)?.commit_with(|file| {
            let mut file = BufWriter::new(file);
            for piece in table.copy_with(noisy) {
                file.write_all(&piece?)?;
            }
            anyhow::Ok(file.flush()?)
        })?;
    }
    let noises =
        if let [(shift, _)] = &copies[..] { shift.to_string() } else { format!("{} noises", copies.len()) };
    tell(&format!("Wrote {}: {} texts under {noises}.", out.display(), table.count()));
    Ok(())
}

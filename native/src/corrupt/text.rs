//! Writes noisy copies of a text file, a CSV file or a JSON Lines file.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use driftwise_data::shift::{RoundTrips, Shift};
use driftwise_data::{NO_LABELS, ReadOptions, Sentences, Table, are_questions, is_image_name};
use driftwise_protocol::{Input, Modality, Task};

use super::{Arguments, ladders};
use crate::device::open_device;
use crate::failure::{bad_input, refuse, tell};
use crate::files::{Kind, Output, Outputs, Sharing};
use crate::store::{Store, TextFile};

const ARRAYS: [&str; 2] = ["bin", "npy"];

/// Opens the data if it is a text file. Unlike a run, a copy takes every split unless one is named.
pub(super) fn open_file(arguments: &Arguments) -> Result<Option<Table>> {
    let (path, name) = (Path::new(&arguments.data), arguments.data.to_lowercase());
    let extension = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
    if !path.is_file() || ARRAYS.contains(&extension) || is_image_name(path) {
        return Ok(None);
    }
    let reading = ReadOptions {
        text_column: arguments.text_column.as_deref(),
        label_column: Some(NO_LABELS),
        encoding: arguments.encoding.as_deref(),
        sheet: arguments.sheet.as_deref(),
        ..ReadOptions::default()
    };
    let file = TextFile::open(path)?;
    let start = file.glimpse(reading)?;
    let mut table = match () {
        () if are_questions(&start) || Sentences::recognise(&start) => return Err(not_whole_texts()),
        () if file.is_table() || reading.text_column.is_some() => file.into_table(reading)?,
        () => file.into_lines(reading)?,
    };
    if table.task() != Task::Classification {
        return Err(not_whole_texts());
    }
    if table.modality() == Modality::Image {
        return Ok(None);
    }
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
        refuse!("--layout and --side are for images; leave them out");
    }
    arguments.limit.map_or(Ok(()), |limit| table.keep_first(limit))?;
    let assets = store.corruption_assets(&arguments.shifts, Modality::Text)?;
    let ladders = ladders(&arguments.shifts, Modality::Text, &assets)?;
    if ["gz", "parquet", "arrow", "xlsx"].iter().any(|ending| out.extension() == Some(ending.as_ref())) {
        refuse!("a copy is plain text; give --out a name that ends in .{}", table.extension());
    }
    let is_one_file = out.extension().is_some() && !out.is_dir();
    let copies: Vec<(&Shift, _)> = match &ladders[..] {
        // As in a run, a name alone has the highest severity.
        [ladder] if is_one_file && arguments.shifts.len() == 1 => {
            ladder.last().map(|shift| (shift, String::new())).into_iter().collect()
        }
        _ if is_one_file => {
            refuse!("one file holds one noise; name it, as in --shift keyboard:3, or give --out a folder");
        }
        _ => {
            let name = |shift: &Shift| format!("{}-{}.{}", shift.name(), shift.level(), table.extension());
            ladders.iter().flatten().map(|shift| (shift, name(shift))).collect()
        }
    };
    let (mut outputs, data) = (Outputs::new(arguments.force), Path::new(&arguments.data));
    let (file, folder) = if is_one_file {
        (Some(outputs.file("--out", out, Kind::Copy)?.private_like(data)), None)
    } else {
        let names = copies.iter().map(|(_, name)| name.clone()).collect();
        (None, Some(outputs.folder(out, "corrupt", names, Sharing::Shared)?))
    };

    table.notes().iter().for_each(|note| tell(note));
    ladders.iter().filter_map(|ladder| ladder[0].note()).for_each(tell);
    if copies.iter().any(|(shift, _)| shift.translates()) {
        let mut sentences = BTreeSet::new();
        for text in table.texts() {
            sentences.extend(RoundTrips::sentences(&text?).map(str::to_owned));
        }
        let (compute, _) = open_device(arguments.device).await?;
        assets.round_trips.extend(store.round_trips(sentences, &compute).await?);
    }
    let write = |shift: &Shift, output: &Output| {
        let noisy = |row, text: &str| {
            Ok(shift.apply(&Input::Text(text.into()), *seed, row)?.text().unwrap_or_default().to_owned())
        };
        output.staged()?.commit_with(|file| {
            let mut file = BufWriter::new(file);
            for piece in table.copy_with(noisy) {
                file.write_all(&piece?)?;
            }
            anyhow::Ok(file.flush()?)
        })
    };
    file.iter().try_for_each(|file| write(copies[0].0, file))?;
    if let Some(folder) = folder {
        folder.write(|folder| {
            for (shift, name) in &copies {
                write(shift, &outputs.file("--out", &folder.join(name), Kind::Copy)?.private_like(data))?;
            }
            Ok(true)
        })?;
    }
    let noises =
        if let [(shift, _)] = &copies[..] { shift.to_string() } else { format!("{} noises", copies.len()) };
    tell(&format!("Wrote {}: {} texts under {noises}.", out.display(), table.count()));
    Ok(())
}

//! Writes the layouts that `driftwise run` reads. A failure leaves nothing; Ctrl-C keeps complete copies.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use npyz::WriterBuilder;

use super::{Ladder, Originals};
use crate::failure::refuse;
use crate::files::{self, Outputs, Sharing};
use crate::interrupt;
use crate::output::png::png;
use crate::progress::Progress;

pub fn write_folders(originals: &Originals, ladders: &[Ladder], out: &Path, outputs: &Outputs) -> Result<()> {
    let names = ladders.iter().map(|ladder| ladder[0].name().into());
    staged(out, outputs, names.collect(), |folder| {
        let mut progress = Progress::of_items(originals.len());
        for (place, name) in originals.names()?.iter().enumerate() {
            let image = originals.image(place)?;
            for shift in ladders.iter().flatten() {
                let path = folder.join(shift.name()).join(shift.level().to_string()).join(name);
                files::create_folder(path.parent().unwrap_or(folder))?;
                let bytes = png(&originals.corrupt(place, &image, shift)?)?;
                fs::write(&path, bytes).with_context(|| format!("can't write {}", path.display()))?;
            }
            progress.advance(1, "corrupting");
            if interrupt::is_requested() {
                let kept = place + 1;
                progress.print(&format!("Only the first {kept} of {} images are kept.", originals.len()));
                break;
            }
        }
        Ok(())
    })
}

pub fn write_cifar_c(originals: &Originals, ladders: &[Ladder], out: &Path, outputs: &Outputs) -> Result<()> {
    if let Some(ladder) = ladders.iter().find(|ladder| ladder.len() < 5) {
        refuse!("the cifar-c layout holds all five severities; write `{}` without one", ladder[0].name());
    }
    let as_byte = |label: Option<usize>| label.filter(|label| *label < 100).map(|label| label as u8);
    let Some(labels) = originals.labels()?.into_iter().map(as_byte).collect::<Option<Vec<u8>>>() else {
        refuse!("the cifar-c layout needs every image in a class folder, and at most 100 classes");
    };
    let first = originals.image(0)?;
    let shape = [5 * originals.len(), first.height, first.width, 3].map(|side| side as u64);
    let names =
        ladders.iter().map(|ladder| ladder[0].name()).chain(["labels"]).map(|name| format!("{name}.npy"));
    staged(out, outputs, names.collect(), |folder| {
        let path = |name: &str| folder.join(format!("{name}.npy"));
        let create = |name: &str, shape: &[u64]| {
            let file = BufWriter::new(File::create(path(name))?);
            npyz::WriteOptions::<u8>::new().default_dtype().shape(shape).writer(file).begin_nd()
        };
        let mut file = create("labels", &shape[..1])?;
        file.extend(labels.repeat(5))?;
        file.finish()?;
        let mut progress = Progress::of_items(5 * originals.len() * ladders.len());
        for (done, ladder) in ladders.iter().enumerate() {
            let mut file = create(ladder[0].name(), &shape)?;
            for shift in ladder {
                for place in 0..originals.len() {
                    file.extend(originals.corrupt(place, &originals.image(place)?, shift)?.rgb().flatten())?;
                    progress.advance(1, shift.name());
                    if interrupt::is_requested() {
                        progress.print(&format!("Only {done} of {} corruptions are kept.", ladders.len()));
                        drop(file);
                        return Ok(fs::remove_file(path(shift.name()))?);
                    }
                }
            }
            file.finish()?;
        }
        Ok(())
    })
}

fn staged(
    out: &Path,
    outputs: &Outputs,
    names: Vec<String>,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let output = outputs.folder(out, "corrupt", names, Sharing::Alone)?;
    interrupt::watch("image")?;
    output.write(|folder| write(folder).map(|()| !interrupt::is_requested()))?;
    interrupt::check()
}

//! `driftwise corrupt`

mod layouts;
mod originals;
mod sheet;

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use driftwise_engine::shift::{Frost, Shift};
use driftwise_protocol::Modality;

use crate::failure::{bad_input, tell};
use crate::store::{Store, open_data};
use originals::Originals;

#[derive(clap::Args)]
#[command(after_help = "`driftwise run --data` reads the folders and the cifar-c layouts back.")]
pub struct Arguments {
    /// Images: a folder, one file, or named data
    #[arg(long, value_name = "NAME|PATH")]
    data: String,
    /// Part of the data [default: test, where there is one]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// Corruptions; `all` is the standard 15 and `extra` the 4 for tuning. A name alone gives all five severities
    #[arg(long = "shift", value_name = "NAME[:SEVERITY],...", value_delimiter = ',', default_value = "all")]
    shifts: Vec<String>,
    /// A new or empty folder, or a .png file for a contact sheet
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// [default: sheet for a .png file, else folders]
    #[arg(long, value_enum)]
    layout: Option<Layout>,
    /// Scale and crop a folder's images to this square first, as a model of that size would [default: 32 for cifar-c]
    #[arg(long, value_name = "PIXELS", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    side: Option<usize>,
    /// Only N images, spread evenly over the data [default: all, or what fills a sheet]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    limit: Option<usize>,
    /// Decides every random draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Layout {
    /// PNG copies as CORRUPTION/SEVERITY/CLASS/NAME, which is ImageNet-C's layout
    Folders,
    /// One picture, with a row for each corruption
    Sheet,
    /// CORRUPTION.npy with all five severities, and labels.npy
    CifarC,
}

/// One corruption at each severity that is wanted, lowest first.
type Ladder = Vec<Shift>;

pub fn corrupt(arguments: &Arguments) -> Result<()> {
    let out = &arguments.out;
    let is_png = out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
    let layout = arguments.layout.unwrap_or(if is_png { Layout::Sheet } else { Layout::Folders });
    if layout == Layout::Sheet && !is_png {
        return Err(bad_input("a contact sheet is a PNG file; give --out a name that ends in .png"));
    }
    let store = Store::from_environment()?;
    let ladders = ladders(&arguments.shifts, &store.frost()?)?;
    let data = open_data(&store, &arguments.data, arguments.split.as_deref())?;
    let notes =
        data.notes.iter().map(String::as_str).chain(ladders.iter().find_map(|ladder| ladder[0].note()));
    notes.for_each(tell);

    let side = arguments.side.or((layout == Layout::CifarC && data.photos().is_some()).then_some(32));
    let limit = arguments.limit.or((layout == Layout::Sheet).then(|| sheet::images_that_fit(&ladders)));
    let originals = Originals::new(data, side, limit, arguments.seed)?;
    match layout {
        Layout::Folders => layouts::write_folders(&originals, &ladders, out)?,
        Layout::CifarC => layouts::write_cifar_c(&originals, &ladders, out)?,
        Layout::Sheet => sheet::write(&originals, &ladders, out)?,
    }
    tell(&format!(
        "Wrote {}: {} images under {} corruptions.",
        out.display(),
        originals.len(),
        ladders.len()
    ));
    Ok(())
}

fn ladders(specs: &[String], frost: &Frost) -> Result<Vec<Ladder>> {
    let mut ladders: Vec<Ladder> = Vec::new();
    for spec in specs {
        let levels = if spec.contains(':') {
            vec![spec.clone()]
        } else {
            (1..=5).map(|level| format!("{spec}:{level}")).collect()
        };
        for level in levels {
            for shift in Shift::parse(&level, Modality::Image, frost)? {
                let shift =
                    shift.ok_or_else(|| bad_input("`clean` corrupts nothing; leave it out of --shift"))?;
                match ladders.iter_mut().find(|ladder| ladder[0].name() == shift.name()) {
                    Some(ladder) => ladder.push(shift),
                    None => ladders.push(vec![shift]),
                }
            }
        }
    }
    for ladder in &mut ladders {
        ladder.sort_by_key(Shift::level);
        ladder.dedup_by_key(|shift| shift.level());
    }
    Ok(ladders)
}

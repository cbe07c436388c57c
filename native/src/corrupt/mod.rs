//! `driftwise corrupt` writes corrupted copies of images or texts.

mod layouts;
mod originals;
mod sheet;
mod text;

use std::path::PathBuf;

use anyhow::Result;
use driftwise_data::shift::{CorruptionAssets, Shift};
use driftwise_engine::DeviceChoice;
use driftwise_protocol::Modality;

use crate::failure::{bad_input, refuse, tell};
use crate::files::{self, Force, Outputs};
use crate::flags::numbers::{bits, count};
use crate::store::{OpenData, Store, open_data};
use originals::Originals;

#[derive(clap::Args)]
#[command(after_help = "`driftwise run --data` reads the folders and the cifar-c layouts back.")]
pub struct Arguments {
    /// A text file, CSV or JSONL; an image or a folder of them; or named data
    #[arg(long, value_name = "NAME|PATH")]
    data: String,
    /// Part of the data [default: all of a text file, else test where there is one]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// `all` is the standard ones and `extra` the corruptions for tuning. In a folder, a name alone gives all five severities
    #[arg(long = "shift", value_name = "NAME[:SEVERITY],...", value_delimiter = ',', default_value = "all")]
    shifts: Vec<String>,
    /// A new folder; a file for one noisy copy of a text file; or a .png file for a contact sheet
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// [default: sheet for a .png file, else folders]
    #[arg(long, value_enum)]
    layout: Option<Layout>,
    /// Scale and crop a folder's images to this square first, as a model of that size would [default: 32 for cifar-c]
    #[arg(long, value_name = "PIXELS", value_parser = count(4096))]
    side: Option<usize>,
    /// Only the first N texts, or N images spread evenly over the data [default: all, or what fills a sheet]
    #[arg(long, value_name = "N", value_parser = count(u32::MAX))]
    limit: Option<usize>,
    /// Decides every random draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The column or key to add noise to [default: the one called text, comment_text or the like]
    #[arg(long, value_name = "NAME")]
    text_column: Option<String>,
    /// The encoding of a text file, such as windows-1251 [default: detected]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of a workbook [default: the only one that holds texts]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// How many bits of a 16-bit image are used, such as 12
    #[arg(long, value_name = "BITS", value_parser = bits())]
    bit_depth: Option<u8>,
    /// Where back_translation runs its models
    #[arg(long, value_name = "auto|cpu|gpu|cuda", default_value = "auto")]
    device: DeviceChoice,
    #[command(flatten)]
    force: Force,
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

/// One shift at each requested severity, in ascending order.
type Ladder = Vec<Shift>;

pub async fn corrupt(arguments: &Arguments) -> Result<()> {
    let store = Store::from_environment()?;
    if let Some(table) = text::open_file(arguments)? {
        return text::write_copies(table, &store, arguments).await;
    }
    if arguments.text_column.is_some() {
        refuse!("--text-column is for a file of your own; leave it out");
    }
    let data = open_data(&store, &arguments.data, arguments.split.as_deref())?;
    match data.modality() {
        Modality::Text => {
            text::write_copies(data.into_table().ok_or_else(text::not_whole_texts)?, &store, arguments).await
        }
        Modality::Image => write_images(data, &store, arguments),
    }
}

fn write_images(data: OpenData, store: &Store, arguments: &Arguments) -> Result<()> {
    let out = &arguments.out;
    let is_png = files::extension(out) == "png";
    let layout = arguments.layout.unwrap_or(if is_png { Layout::Sheet } else { Layout::Folders });
    if layout == Layout::Sheet && !is_png {
        refuse!("a contact sheet is a PNG file; give --out a name that ends in .png");
    }
    let assets = store.corruption_assets(&arguments.shifts, Modality::Image)?;
    let ladders = ladders(&arguments.shifts, Modality::Image, &assets)?;
    let notes =
        data.notes.iter().map(String::as_str).chain(ladders.iter().find_map(|ladder| ladder[0].note()));
    notes.for_each(tell);

    let side = arguments.side.or((layout == Layout::CifarC && data.photos().is_some()).then_some(32));
    let limit = arguments.limit.or((layout == Layout::Sheet).then(|| sheet::images_that_fit(&ladders)));
    let originals = Originals::new(data, side, arguments.bit_depth, limit, arguments.seed)?;
    let mut outputs = Outputs::new(arguments.force);
    match layout {
        Layout::Folders => layouts::write_folders(&originals, &ladders, out, &outputs)?,
        Layout::CifarC => layouts::write_cifar_c(&originals, &ladders, out, &outputs)?,
        Layout::Sheet => sheet::write(&originals, &ladders, out, &mut outputs)?,
    }
    let (images, corruptions) = (originals.len(), ladders.len());
    tell(&format!("Wrote {}: {images} images under {corruptions} corruptions.", out.display()));
    Ok(())
}

fn ladders(specs: &[String], modality: Modality, assets: &CorruptionAssets) -> Result<Vec<Ladder>> {
    let mut ladders: Vec<Ladder> = Vec::new();
    for spec in specs {
        let levels = if spec.contains(':') {
            vec![spec.clone()]
        } else {
            (1..=5).map(|level| format!("{spec}:{level}")).collect()
        };
        for level in levels {
            for shift in Shift::parse(&level, modality, assets)? {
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

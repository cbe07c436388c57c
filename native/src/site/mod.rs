//! `driftwise site` writes the page, with models and data slices that it fetches from its own origin.

mod examples;
mod offers;
pub mod page_files;
mod results;
mod streams;

use std::path::{Path, PathBuf};

use anyhow::Result;
use driftwise_protocol::Manifest;

use crate::failure::tell;
use crate::files::{self, Force, Outputs};
use crate::store::Store;
use offers::OFFERS;
use page_files::page_files;
use streams::write_stream;

const ASSETS: &str = "assets";
pub const MANIFEST: &str = "streams.json";
/// The file that marks a folder as one that this command may overwrite.
const MARKER: &str = ".driftwise-site";
const ROUND_TRIPS: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write: a new or empty one, or an earlier site
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The page as Trunk built it [default: the built-in one, or else $DRIFTWISE_PAGE]
    #[arg(long, value_name = "DIR")]
    page: Option<PathBuf>,
    /// Short texts of each stream to translate for back_translation. Any others that are cached are packed too
    #[arg(long, value_name = "N", default_value_t = ROUND_TRIPS)]
    round_trips: usize,
    #[command(flatten)]
    force: Force,
}

/// Returns the cached site's folder, after writing the site if this release has none there yet.
pub async fn cached() -> Result<PathBuf> {
    let out = Store::from_environment()?.site();
    let kept = std::fs::read(out.join(MANIFEST)).ok();
    match kept.and_then(|json| serde_json::from_slice::<Manifest>(&json).ok()) {
        None => {
            let force = Force { force: true };
            site(&Arguments { out: out.clone(), page: None, round_trips: ROUND_TRIPS, force }).await?
        }
        // Retrying automatically would delay every start without a network.
        Some(Manifest { missing, .. }) if !missing.is_empty() => tell(&format!(
            "The page lacks {}. To try again, run `driftwise site --out {}`.",
            missing.join(", "),
            out.display()
        )),
        Some(_) => {}
    }
    Ok(out)
}

pub async fn site(arguments: &Arguments) -> Result<()> {
    let out = &arguments.out;
    let page: Vec<_> = page_files(arguments.page.as_deref())?.into_iter().map(results::rendered).collect();
    let names = page.iter().map(|(name, _)| Path::new(name)).chain([MANIFEST].map(Path::new));
    let is_ours = out.join(ASSETS).join(MARKER).exists();
    Outputs::new(arguments.force).marked_folder(out, is_ours, names)?;
    files::create_folder(&out.join(ASSETS))?;
    files::write(&out.join(ASSETS).join(MARKER), b"")?;

    let store = Store::from_environment()?;
    let mut manifest = Manifest {
        format: Manifest::FORMAT,
        catalog: driftwise_engine::catalog(),
        streams: Vec::new(),
        missing: Vec::new(),
        hosting: Default::default(),
    };
    for offer in &OFFERS {
        match write_stream(&store, offer, &manifest.streams, arguments).await {
            Ok(stream) => manifest.streams.push(stream),
            Err(error) if manifest.streams.is_empty() => return Err(error),
            Err(error) => {
                tell(&format!("Left out {}: {error:#}", offer.title));
                manifest.missing.push(offer.title.to_owned());
            }
        }
    }
    page.iter().try_for_each(|(name, bytes)| files::write(&out.join(name), bytes))?;
    files::write(&out.join(MANIFEST), &serde_json::to_vec(&manifest)?)?;
    let titles: Vec<&str> = manifest.streams.iter().map(|stream| stream.title.as_str()).collect();
    tell(&format!("Wrote {} with: {}.", out.display(), titles.join(", ")));
    Ok(())
}

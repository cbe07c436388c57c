//! Lists the data and models on this machine for `driftwise doctor`, without using the network.

use std::path::Path;

use super::names::{DATA, MODELS};
use super::{Store, Wanted, hub_settings};
use crate::files::{Staged, create_folder};

pub struct Inventory {
    pub lines: Vec<String>,
    /// The problems that were found, each with its fix.
    pub faults: Vec<String>,
}

fn size(folder: &Path) -> String {
    let entries =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    indicatif::HumanBytes(entries.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum()).to_string()
}

fn listed<'a>(title: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(names);
    format!("{title}: {}", if names.is_empty() { "none".to_owned() } else { names.join(", ") })
}

impl Store {
    pub fn inventory(&self) -> Inventory {
        let (mut lines, mut faults) = (Vec::new(), Vec::new());
        for (title, folder, variable) in
            [("Cache", &self.cache, "DRIFTWISE_CACHE"), ("Hub cache", &hub_settings::cache(), "HF_HUB_CACHE")]
        {
            lines.push(format!("{title}: {} ({})", folder.display(), size(folder)));
            if create_folder(folder).and_then(|()| Staged::new(&folder.join("probe")).map(drop)).is_err() {
                faults.push(format!(
                    "{} can't be written, so nothing can be downloaded; set {variable} to another folder",
                    folder.display()
                ));
            }
        }
        let shared = self.shared.as_deref();
        lines.push(format!("DRIFTWISE_DATA: {}", shared.unwrap_or(Path::new("not set")).display()));
        if let Some(shared) = shared.filter(|shared| !shared.is_dir()) {
            faults.push(format!(
                "DRIFTWISE_DATA names {}, which is no folder; correct it, or unset it",
                shared.display()
            ));
        }
        let (here, absent): (Vec<_>, Vec<_>) =
            DATA.iter().partition(|data| matches!(self.missing_data(data.name, Wanted::default()), Ok(None)));
        let (published, supplied) = absent.into_iter().partition(|data| data.origin.has_address());
        for (title, data) in [
            ("Data here", here),
            ("Data for `driftwise fetch`", published),
            ("Data that you must supply", supplied),
        ] {
            lines.push(listed(title, data.iter().map(|data| data.name)));
        }
        let (here, absent): (Vec<_>, Vec<_>) =
            MODELS.iter().map(|model| model.name).partition(|name| self.missing_model(name).is_none());
        lines.extend([listed("Models here", here), listed("Models for `driftwise fetch`", absent)]);
        Inventory { lines, faults }
    }
}

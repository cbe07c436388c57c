//! What is on this machine, for `driftwise doctor`. It asks no server.

use std::path::Path;

use super::names::{DATA, MODELS};
use super::{Store, Wanted, hub};
use crate::files::{Staged, create_folder};

pub struct Inventory {
    pub lines: Vec<String>,
    /// Each with its fix.
    pub faults: Vec<String>,
}

fn size(folder: &Path) -> String {
    let entries =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    indicatif::HumanBytes(entries.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum()).to_string()
}

fn here_and_not<'a>(
    kind: &str,
    names: impl Iterator<Item = &'a str>,
    is_here: impl Fn(&str) -> bool,
) -> [String; 2] {
    let (here, absent): (Vec<&str>, Vec<&str>) = names.partition(|name| is_here(name));
    let list = |names: Vec<&str>| if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    [format!("{kind} here: {}", list(here)), format!("{kind} for `driftwise fetch`: {}", list(absent))]
}

impl Store {
    pub fn inventory(&self) -> Inventory {
        let (mut lines, mut faults) = (Vec::new(), Vec::new());
        for (title, folder, variable) in
            [("Cache", &self.cache, "DRIFTWISE_CACHE"), ("Hub cache", &hub::cache(), "HF_HUB_CACHE")]
        {
            lines.push(format!("{title}: {} ({})", folder.display(), size(folder)));
            if create_folder(folder).and_then(|()| Staged::new(&folder.join("probe")).map(drop)).is_err() {
                faults.push(format!(
                    "{} can't be written, so nothing can be downloaded; set {variable} to another folder",
                    folder.display()
                ));
            }
        }
        lines.push(format!(
            "DRIFTWISE_DATA: {}",
            self.shared.as_ref().map_or("not set".into(), |path| path.to_string_lossy())
        ));
        if let Some(shared) = self.shared.as_ref().filter(|shared| !shared.is_dir()) {
            faults.push(format!(
                "DRIFTWISE_DATA names {}, which is no folder; correct it, or unset it",
                shared.display()
            ));
        }
        let has_data = |name: &str| matches!(self.missing_data(name, Wanted::default()), Ok(None));
        lines.extend(here_and_not("Data", DATA.iter().map(|data| data.name), has_data));
        lines.extend(here_and_not("Models", MODELS.iter().map(|model| model.name), |name| {
            self.missing_model(name).is_none()
        }));
        Inventory { lines, faults }
    }
}

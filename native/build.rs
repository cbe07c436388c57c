//! Builds the page into the binary, if `DRIFTWISE_EMBED_PAGE` names the folder that Trunk wrote.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=DRIFTWISE_EMBED_PAGE");
    let mut entries = Vec::new();
    if let Some(folder) = env::var_os("DRIFTWISE_EMBED_PAGE").map(std::path::absolute).transpose()? {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                entries.push(format!("({:?}, include_bytes!({:?})),", entry.file_name(), entry.path()));
            }
        }
        entries.sort();
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("page.rs"), format!("[{}]", entries.concat()))
}

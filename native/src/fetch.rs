//! `driftwise fetch` downloads data and models ahead of their use.

use std::io::{self, Write};

use anyhow::Result;

use crate::store::{self, Store};

#[derive(clap::Args)]
#[command(after_help = "A download that breaks off goes on from there the next time.")]
pub struct Arguments {
    /// Data or models that `driftwise list` shows, hub ids, or what the shifts `frost`, `spelling` and `back_translation` draw on
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

pub fn fetch(arguments: &Arguments) -> Result<()> {
    let store = Store::from_environment()?;
    for name in &arguments.names {
        let place =
            store::fetch(&store, name)?.map_or("built in".to_owned(), |path| path.display().to_string());
        // A closed pipe must not keep the later names from being fetched.
        let _ = writeln!(io::stdout(), "{name}: {place}");
    }
    Ok(())
}

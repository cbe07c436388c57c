//! Writes the next command for a user to run, with the flags that this one needed.

use std::fmt::{self, Display};

use driftwise_engine::Config;

use crate::failure::printable;

pub struct CommandLine(Vec<String>);

impl CommandLine {
    pub fn new(command: &str) -> Self {
        Self(vec!["driftwise".into(), command.into()])
    }

    /// Adds a path that no flag comes before.
    pub fn path(mut self, path: impl Display) -> Self {
        let path = path.to_string();
        self.0.push(if path.starts_with('-') { format!("./{path}") } else { path });
        self
    }

    /// Adds a flag, if it has a value.
    pub fn flag(mut self, name: &str, value: Option<impl Display>) -> Self {
        match value.map(|value| value.to_string()) {
            Some(value) if value.starts_with('-') => self.0.push(format!("{name}={value}")),
            Some(value) => self.0.extend([name.into(), value]),
            None => {}
        }
        self
    }

    /// Adds the flags that open a config's model.
    pub fn model(self, config: &Config) -> Self {
        let image = &config.preprocessing;
        let listed = |all: &Vec<f32>| all.iter().map(f32::to_string).collect::<Vec<_>>().join(",");
        self.flag("--model", config.model.as_ref())
            .flag("--classes", Some(config.classes.join(",")).filter(|all| !all.is_empty()))
            .flag("--side", image.side)
            .flag("--mean", image.mean.as_ref().map(listed))
            .flag("--std", image.std.as_ref().map(listed))
            .flag("--max-pool", image.max_pool)
            .flag("--bit-depth", image.bit_depth)
    }

    /// Adds the flags that open a config's data.
    pub fn data(self, config: &Config) -> Self {
        let mut line = self
            .flag("--data", config.data.as_ref())
            .flag("--split", config.split.as_ref())
            .flag("--text-column", config.text_column.as_ref())
            .flag("--label-column", config.label_column.as_ref())
            .flag("--label-map", config.label_map.as_ref())
            .flag("--encoding", config.encoding.as_ref())
            .flag("--sheet", config.sheet.as_ref());
        line.0.extend(config.skip_bad.then(|| "--skip-bad".into()));
        line
    }
}

impl Display for CommandLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Only a NUL can't be quoted, and that is not printable.
        let words: Vec<String> = self.0.iter().map(|word| printable(word)).collect();
        formatter.write_str(&shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
    }
}

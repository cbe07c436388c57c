//! A set-up as a command line.

use super::Setup;
use crate::{Manifest, as_typed};

impl Setup {
    /// Returns the same set-up for `driftwise run`, for about one pass over the slice. Every word in it
    /// was checked against the manifest, so none needs quoting.
    pub fn command(&self, manifest: &Manifest) -> String {
        let mut config = self.config(manifest);
        if self.stream(manifest).slice.is_none() {
            (config.data, config.model) = (Some("YOUR_DATA".to_owned()), Some("YOUR_MODEL".to_owned()));
        }
        let rounds =
            config.limit.map(|limit| (self.stream(manifest).samples / (limit * self.shifts.len())).max(1));
        let mut flags = vec![
            ("data", config.data),
            ("split", config.split),
            ("domains", self.stream(manifest).domain.clone()),
            ("model", config.model),
            ("method", config.method),
        ];
        flags.extend(
            self.method
                .settings
                .iter()
                .map(|(name, value)| ("set", Some(format!("{name}={}", as_typed(value))))),
        );
        flags.extend([
            ("shift", Some(self.shifts.join(","))),
            ("batch", Some(self.batch.to_string())),
            ("limit", config.limit.map(|limit| limit.to_string())),
            ("rounds", rounds.map(|rounds| rounds.to_string())),
            ("seed", Some(self.seed.to_string())),
            ("user", Some(self.user.to_string())),
        ]);
        let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", value?)));
        format!("driftwise run{}", flags.collect::<String>())
    }
}

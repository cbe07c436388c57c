//! The readers of set-ups: suites, and what the page sends to an engine.

use driftwise_engine::{Compute, Config, Dataset, Model, Session};
use driftwise_protocol::Command;
use driftwise_protocol::line::{Request, unframe};

use crate::bench::suite::plan_of;

pub(super) fn suite(bytes: &[u8]) -> bool {
    plan_of(&String::from_utf8_lossy(bytes), "fuzz", "fuzz.toml", None, &Default::default()).is_ok()
}

/// A request is carried out on a tiny model, so that its shifts, settings and commands are read too.
pub(super) fn message(bytes: &[u8]) -> bool {
    const WEIGHTS: &[u8] = include_bytes!("../../../tests/fixtures/tiny-colour.safetensors");
    thread_local!(static MODEL: Model = Model::resnet_from_safetensors(WEIGHTS, &Compute::cpu()).unwrap());
    let start = |config| {
        let model = MODEL.with(Model::clone);
        let one_image = Dataset::live(&model, true)?.slice(0..1)?;
        Session::new(model, one_image, config)
    };
    match unframe(bytes) {
        Ok((Request::Start { config, .. }, _)) => start(*config).is_ok(),
        Ok((Request::Send { commands, .. }, _)) => {
            let mut session = start(Config::default()).unwrap();
            // A step of learning takes as long as its settings say.
            let mut quick = commands
                .into_iter()
                .filter(|command| !matches!(command, Command::Predict { .. } | Command::Learn { .. }));
            quick.all(|command| pollster::block_on(session.handle(command)).is_ok())
        }
        other => other.is_ok(),
    }
}

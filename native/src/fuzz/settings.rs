//! The readers of set-ups: suites, links, and what the page sends to an engine.

use std::sync::LazyLock;

use driftwise_engine::{Compute, Config, Model, Session};
use driftwise_protocol::line::{Request, unframe};
use driftwise_protocol::setup::Setup;
use driftwise_protocol::{Command, Manifest};
use serde_json::json;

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
        let one_image = model.live_data(true)?.slice(0..1)?;
        Session::new(model, one_image, config)
    };
    match unframe(bytes) {
        Ok((Request::Start { config, .. }, _)) => start(*config).is_ok(),
        Ok((Request::Send { commands, .. }, _)) => {
            let mut session = start(Config::default()).unwrap();
            // A step of learning takes as long as its settings say.
            let mut quick = commands.into_iter().filter(|command| {
                !matches!(command, Command::Step { .. } | Command::Update | Command::Learn)
            });
            quick.all(|command| pollster::block_on(session.handle(command)).is_ok())
        }
        other => other.is_ok(),
    }
}

/// An accepted link must come back from the address bar the same, and be safe to paste as a command.
pub(super) fn link(bytes: &[u8]) -> bool {
    static SITE: LazyLock<Manifest> = LazyLock::new(site_with_every_task);
    let Ok(setup) = Setup::from_query(&SITE, &String::from_utf8_lossy(bytes)) else { return false };
    assert!(Setup::from_query(&SITE, &setup.query()).as_ref() == Ok(&setup), "{}", setup.query());
    let command = setup.command(&SITE);
    assert!(
        command.chars().all(|sign| sign.is_ascii_alphanumeric() || " -_.,:=+".contains(sign)),
        "{command}"
    );
    true
}

fn site_with_every_task() -> Manifest {
    let streams = [
        ("images", "image", "classification"),
        ("comments", "text", "classification"),
        ("names", "text", "tagging"),
        ("passages", "text", "answering"),
    ]
    .map(|(data, modality, task)| {
        json!({
            "name": data, "data": data, "story": {}, "modality": modality, "task": task,
            "title": "", "credit": "", "classes": [], "samples": 1000, "model": "model",
        })
    });
    let catalog = driftwise_engine::catalog();
    serde_json::from_value(json!({ "format": 1, "catalog": catalog, "streams": streams, "missing": [] }))
        .unwrap()
}

//! What is timed: each method at its published settings, on networks of the published sizes.

use driftwise_engine::model::Architecture;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Work {
    pub name: &'static str,
    pub architecture: Architecture,
    pub method: &'static str,
    pub batch: usize,
    /// How many are timed, unless the user says otherwise.
    pub batches: usize,
}

const RESNET20: Architecture = Architecture::CifarResNet { blocks: 3, channels: 3 };
const WRN28_10: Architecture = Architecture::WideResNet { blocks: 4, widening: 10 };
const RESNET50: Architecture = Architecture::Bottlenecks { blocks: [3, 4, 6, 3], width: 64 };
const DISTILBERT: Architecture = Architecture::DistilBert { layers: 6, hidden: 768, vocabulary: 30_522 };

const fn work(
    name: &'static str,
    architecture: Architecture,
    method: &'static str,
    batch: usize,
    batches: usize,
) -> Work {
    Work { name, architecture, method, batch, batches }
}

pub const WORKS: [Work; 7] = [
    work("tent-resnet20", RESNET20, "tent", 200, 10),
    work("uitta-resnet20", RESNET20, "uitta", 200, 3),
    work("tent-wrn28-10", WRN28_10, "tent", 64, 1),
    work("tent-resnet50", RESNET50, "tent", 64, 1),
    work("tent-distilbert", DISTILBERT, "tent", 8, 6),
    work("staf-distilbert", DISTILBERT, "staf", 8, 4),
    work("uitta-distilbert", DISTILBERT, "uitta", 32, 1),
];

impl Work {
    /// Written out, so that both programs read the same ones.
    pub fn settings(&self) -> Value {
        let is_text = matches!(self.architecture, Architecture::DistilBert { .. });
        let mut settings = match (self.method, is_text) {
            ("uitta", true) => json!({ "params": "all", "lr": 1e-6, "steps": 1, "k": 2, "alpha": 0 }),
            ("uitta", false) => json!({ "params": "norm", "lr": 1e-3, "steps": 5, "k": 5, "alpha": 0 }),
            ("staf", _) => {
                json!({ "params": "norm", "lr": 1e-5, "views": 5, "k": 6, "memory": 100, "rho": 0.1 })
            }
            (_, true) => json!({ "params": "norm", "lr": 1e-5 }),
            (_, false) => json!({ "params": "norm", "lr": 1e-3 }),
        };
        settings["optimizer"] = json!("adam");
        settings
    }
}

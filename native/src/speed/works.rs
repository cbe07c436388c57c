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

pub const WORKS: [Work; 12] = [
    Work { name: "tent-resnet20", architecture: RESNET20, method: "tent", batch: 200, batches: 10 },
    Work { name: "uitta-resnet20", architecture: RESNET20, method: "uitta", batch: 200, batches: 3 },
    Work { name: "tent-wrn28-10", architecture: WRN28_10, method: "tent", batch: 64, batches: 1 },
    Work { name: "tent-resnet50", architecture: RESNET50, method: "tent", batch: 64, batches: 1 },
    Work { name: "tent-distilbert", architecture: DISTILBERT, method: "tent", batch: 8, batches: 6 },
    Work { name: "staf-distilbert", architecture: DISTILBERT, method: "staf", batch: 8, batches: 4 },
    Work { name: "uitta-distilbert", architecture: DISTILBERT, method: "uitta", batch: 32, batches: 1 },
    Work { name: "thrift-resnet20", architecture: RESNET20, method: "thrift", batch: 200, batches: 3 },
    Work { name: "thrift-distilbert", architecture: DISTILBERT, method: "thrift", batch: 8, batches: 12 },
    Work { name: "source-resnet20", architecture: RESNET20, method: "source", batch: 200, batches: 20 },
    Work { name: "source-resnet50", architecture: RESNET50, method: "source", batch: 64, batches: 2 },
    Work { name: "source-distilbert", architecture: DISTILBERT, method: "source", batch: 8, batches: 12 },
];

impl Work {
    /// Returns the settings written out, so that both programs read the same ones.
    pub fn settings(&self) -> Value {
        let is_text = matches!(self.architecture, Architecture::DistilBert { .. });
        let mut settings = match (self.method, is_text) {
            ("source" | "thrift", _) => return json!({}),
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

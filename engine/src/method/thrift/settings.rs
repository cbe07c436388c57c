//! Thrift's settings, with their defaults and presets.

use driftwise_protocol::{MethodInfo, Range, Task};
use serde_json::json;

use super::prior::Balance;
use super::views;
use crate::method::describe::{
    self, Describe, GREY, IMAGENET, PERSON, SHARE, VIT, choice, count, setting, up_to,
};

pub(super) fn info() -> MethodInfo {
    let own = [
        describe::budget(0.05),
        describe::listed(json!(5)),
        setting("steps", count(0, 100), json!([3, 5]), "Optimiser steps for 200 images, or for 10 answers"),
        setting(
            "kernel_rms",
            up_to(10.0),
            json!([0.09, null]),
            "With params=all, lr shrinks for a model whose kernels have a root mean square under this",
        ),
        setting("replay", count(0, 1024), json!(128), "Answers to keep and learn from again"),
        setting("doubt", SHARE, json!(0.1), "The chance that it gives any answer of being wrong"),
        setting(
            "trust",
            up_to(10.0),
            json!([1.0, null]),
            "The weight of its own guesses against the answers",
        ),
        setting(
            "views",
            count(1, views::VIEWS.len() as u64),
            json!([4, null]),
            "Views of an image to average over",
        ),
        setting(
            "mirror",
            Range::Switch,
            json!([true, null]),
            "Mirror images; switch it off for digits and signs",
        ),
        setting(
            "lag",
            up_to(0.999),
            json!([0.7, null]),
            "What the averaged weights, which predict, keep at a step",
        ),
        setting(
            "wary",
            Range::Switch,
            json!([true, null]),
            "Watch for batches of few classes, and give the frozen model a say",
        ),
        setting("respell", Range::Switch, json!([null, true]), "Mend the words of a text that looks garbled"),
        setting(
            "balance",
            choice(&Balance::NAMES),
            json!(["never", "garbled"]),
            "When to favour rare classes, for balanced accuracy",
        ),
    ];
    let summary = "Ours: gets the most from a small budget of questions, and falls back if it does harm.";
    let info = describe::method("thrift", "Thrift", summary, None, describe::learning(own));
    MethodInfo { asks: true, tasks: vec![Task::Classification], presets: Vec::new(), ..info }
        .defaults(
            json!({ "params": ["all", "norm"], "lr": [3e-4, 3e-4], "stored_stats": null, "guard": 0.2 }),
        )
        .preset(GREY, None, json!({ "mirror": false }))
        .preset(IMAGENET, Some(64), json!({ "lr": 2e-5, "kernel_rms": 0.0 }))
        .preset(
            VIT,
            Some(16),
            json!({ "params": "norm", "lr": 3e-4, "trust": 0.0, "views": 1, "wary": false }),
        )
        .preset(PERSON, Some(8), json!({}))
}

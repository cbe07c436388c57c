//! Adds a method from outside the crate, and runs it on a fine-tuned text classifier and a CSV file.

use burn::tensor::Tensor;
use burn::tensor::activation::{log_softmax, softmax};
use driftwise_engine::extend::{self, Method, Setting, Step, burn};
use driftwise_engine::{Compute, Config, Dataset, Model, Session};

/// Information maximisation: sure of each item, and spread over the classes in a batch.
#[derive(serde::Deserialize)]
struct InfoMax {
    spread: f32,
}

impl Method for InfoMax {
    type State = ();

    const NAME: &str = "infomax";
    const SUMMARY: &str = "Minimises each prediction's entropy, and maximises that of their mean.";
    const SETTINGS: &[Setting] =
        &[Setting::number("spread", 1.0, 0.0..=10.0, "The weight of the second term")];

    fn loss(&self, _: &mut (), step: &Step) -> Option<Tensor<1>> {
        let probabilities = softmax(step.logits.clone(), 1);
        let entropy = -(probabilities.clone() * log_softmax(step.logits.clone(), 1)).sum_dim(1).mean();
        let mean = probabilities.mean_dim(0);
        Some(entropy + (mean.clone() * (mean + 1e-8).log()).sum() * self.spread)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [folder, table] = &words[..] else { return Err("give a model's folder and a CSV file".into()) };
    let read = |name| std::fs::read(format!("{folder}/{name}"));
    let (config, tokenizer, weights) =
        (read("config.json")?, read("tokenizer.json")?, read("model.safetensors")?);
    let model = Model::from_transformers(&config, &tokenizer, &weights, &Compute::cpu())?;
    let data = Dataset::from_table(&std::fs::read(table)?, model.classes())?;

    extend::register::<InfoMax>()?;
    let mut config = Config::default();
    config.method = Some("infomax".into());
    config.settings.insert("spread".into(), 0.5.into());
    let summary = pollster::block_on(Session::new(model, data, config)?.run())?;
    println!("error {:?} after {} steps", summary.scores.error, summary.cost.backward_passes);
    Ok(())
}

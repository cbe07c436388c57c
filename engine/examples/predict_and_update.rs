//! Adapts a text classifier to the lines that you type, and asks you when it is unsure.

use std::io::{Write, stdin, stdout};

use driftwise_engine::{Adapter, Compute, Config, Input, Model, Outcome, Reply};

fn read(prompt: &str) -> Option<String> {
    print!("{prompt} ");
    stdout().flush().ok()?;
    stdin().lines().next()?.ok()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(1).ok_or("give a model's folder")?;
    let file = |name| std::fs::read(format!("{folder}/{name}"));
    let (config, tokenizer, weights) =
        (file("config.json")?, file("tokenizer.json")?, file("model.safetensors")?);
    let model = Model::from_transformers(&config, &tokenizer, &weights, &Compute::cpu())?;
    let classes = model.classes().to_vec();

    let mut config = Config::default();
    config.settings.insert("budget".into(), 0.5.into());
    let mut adapter = Adapter::new(model, config)?;
    while let Some(text) = read("Text:") {
        let predictions = pollster::block_on(adapter.predict(vec![Input::Text(text)]))?;
        println!("{}", classes[predictions.items[0].guess.class]);
        let mut annotations = Vec::new();
        for query in predictions.queries {
            let name = read("Which class is it? Leave it empty to skip:").unwrap_or_default();
            let reply = classes.iter().position(|class| *class == name).map_or(Reply::Skip, Reply::Pick);
            if let Outcome::Answered(annotation) = query.apply(reply)? {
                println!("It learns that this is {name}.");
                annotations.push(annotation);
            }
        }
        pollster::block_on(adapter.update(annotations))?;
    }
    Ok(())
}

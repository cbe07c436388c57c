//! Fine-tuning against PyTorch, and `driftwise train` on each task.

use std::fs;
use std::process::{Command, Stdio};

use driftwise_engine::Compute;
use driftwise_engine::train::{Recipe, Trainer};
use pollster::block_on;

use crate::support::*;

#[test]
fn adamw_with_clipping_and_a_falling_rate_moves_the_weights_as_in_pytorch() {
    let (model, data) = model_and_data("bert-classification", &Compute::cpu());
    let recipe = Recipe {
        epochs: 3,
        batch: 12,
        lr: 0.05,
        warm_up: 0.0,
        weight_decay: 2.0,
        dropout: 0.0,
        clip: Some(0.1),
        seed: 0,
    };
    let mut trainer = Trainer::new(&model, data.slice(0..12).unwrap(), recipe).unwrap();
    let before = block_on(trainer.checkpoint()).unwrap();
    for _ in 0..3 {
        block_on(trainer.step()).unwrap();
    }
    let expected = reference("fine-tuned");
    // A key's bias has no true gradient, and Adam makes whole steps of its rounding noise.
    for (name, after) in
        block_on(trainer.checkpoint()).unwrap().tensors.iter().filter(|(name, _)| !name.ends_with("key.bias"))
    {
        let moves =
            after.values.iter().zip(&before.tensors[name].values).map(|(after, before)| after - before);
        // Rows of words that never came are spared the decay.
        let used = moves
            .zip(&expected.tensors[name].values)
            .filter(|(own, _)| *own != 0.0 || !name.contains("word_emb"));
        let (own, theirs): (Vec<f32>, Vec<f32>) = used.unzip();
        assert!(!own.is_empty() && largest_difference(&own, &theirs) < 1e-3, "{name}");
    }
}

#[test]
fn training_that_is_killed_goes_on_to_the_same_weights() {
    let folder = tempfile::tempdir().unwrap();
    let train = |more: &str| {
        let base = "--base {fixtures}/encoders/roberta-classification --data starter-comments --hold-out 40";
        let mut command =
            driftwise(&format!("train full {base} --epochs 4 --batch 4 --lr 0.01 --save-every 0 {more}"));
        command.current_dir(&folder);
        command
    };
    let (mut child, state) =
        (train("--out killed").stderr(Stdio::null()).spawn().unwrap(), folder.path().join("killed.state"));
    while !state.exists() {
        assert!(child.try_wait().unwrap().is_none());
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(refusal_of(&mut train("--out killed --seed 1")).contains("other data, weights or settings"));

    let log = String::from_utf8(train("--out killed").output().unwrap().stderr).unwrap();
    assert!(log.contains("Going on from step") && log.contains("Epoch 4, ") && !state.exists(), "{log}");
    stdout_of(&mut train("--out whole"));
    let [killed, whole] =
        ["killed", "whole"].map(|name| fs::read(folder.path().join(name).join("model.safetensors")).unwrap());
    assert!(killed == whole);
}

#[test]
fn taggers_and_readers_learn_their_data_as_adapters_and_in_full() {
    let folder = tempfile::tempdir().unwrap();
    // Each starts from a model for the other task, whose head is set aside.
    for (kind, data, base, out) in [
        ("adapter", "sentences.tsv", "xlm-answering", "tagger.safetensors"),
        ("adapter", "questions.json", "bert-tagging", "reader.safetensors"),
        ("full", "sentences.tsv", "distilbert-answering", "tagger"),
        ("full", "questions.json", "xlm-tagging", "reader"),
    ] {
        let data = format!("--data {{fixtures}}/language/{data}");
        let train = format!(
            "train {kind} {data} --base {{fixtures}}/encoders/{base} --epochs 150 --lr 0.03 --out {out}"
        );
        stdout_of(driftwise(&train).current_dir(&folder));
        let result = json_of(
            driftwise(&format!("run --json --method source {data} --model {out}")).current_dir(&folder),
        );
        assert!(result["metrics"]["f1"].as_f64().unwrap() > 0.7, "{train}: {}", result["metrics"]);
    }
}

#[test]
#[ignore = "needs transformers"]
fn transformers_loads_a_fully_trained_model_and_gives_its_probabilities() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("one.csv"), b"text\nYou fool\n");
    for base in ["tiny-distilbert", "encoders/bert-answering", "encoders/xlm-tagging"] {
        let train = format!(
            "train full --data starter-comments --limit 32 --epochs 1 --lr 0.01 --base {{fixtures}}/{base} --out m"
        );
        stdout_of(driftwise(&train).current_dir(&folder));
        stdout_of(
            driftwise("run --method source --data one.csv --model m --predictions p --probabilities")
                .current_dir(&folder),
        );
        let script = "import tokenizers, torch, transformers
model, report = transformers.AutoModelForSequenceClassification.from_pretrained('m', output_loading_info=True)
assert not any(report.values()) and model.config.id2label[1] == 'toxic', report
ids = tokenizers.Tokenizer.from_file('m/tokenizer.json').encode('You fool').ids
print(model(torch.tensor([ids])).logits.softmax(1)[0, 1].item())";
        let python = std::env::var("DRIFTWISE_PYTHON").unwrap();
        let theirs: f64 =
            stdout_of(Command::new(python).args(["-c", script]).current_dir(&folder)).trim().parse().unwrap();
        assert!(
            (json_lines(&folder.path().join("p"))[0]["probabilities"][1].as_f64().unwrap() - theirs).abs()
                < 1e-4,
            "{base}"
        );
    }
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_the_state_to_go_on_from() {
    use crate::bench::{Workspace, interrupt, wait_until};
    let workspace = Workspace::with("");
    let mut train = workspace.command("train resnet --data starter-images --epochs 1000 --out m.safetensors");
    let child = train.stderr(fs::File::create(workspace.path("log")).unwrap()).spawn().unwrap();
    wait_until("the training", || workspace.text("log").contains("Training on"));
    interrupt(child);
    assert!(
        workspace.path("m.safetensors.state").exists() && workspace.text("log").contains("Stopped at step")
    );
}

//! The models, data and commands that the tests share.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use driftwise_engine::data::{CifarKind, Table};
use driftwise_engine::model::{
    Checkpoint, DistilBertConfig, DistilBertFiles, tokenizer_json_from_vocabulary,
};
use driftwise_engine::{Compute, Config, Dataset, Model, Session};
use driftwise_protocol::{Command as Step, Event, ItemReport};
use pollster::block_on;
use serde_json::Value;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn fixture(name: &str) -> String {
    in_repository("tests/fixtures").join(name).display().to_string()
}

pub fn checkpoint(path: impl AsRef<Path>) -> Checkpoint {
    Checkpoint::from_safetensors(&fs::read(path).unwrap()).unwrap()
}

/// The folder of real data. Without it a test says that it was skipped; with it, none may skip.
pub fn shared_data() -> Option<PathBuf> {
    let folder = env::var_os("DRIFTWISE_DATA").map(PathBuf::from);
    if folder.is_none() {
        tell("skipped, as DRIFTWISE_DATA is not set");
    }
    folder
}

/// Prints past the test harness's capture.
pub fn tell(message: &str) {
    writeln!(std::io::stderr(), "{}: {message}", std::thread::current().name().unwrap_or("test")).unwrap();
}

pub fn text_files(name: &str) -> DistilBertFiles {
    let (folder, adapter) = if name == "toxicity" {
        // The binary fetches the base model if it is not cached.
        run_json("--data starter-comments --method source --limit 1");
        let cache_home = env::var_os("XDG_CACHE_HOME")
            .map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
        let home = env::var_os("HF_HOME").map_or_else(|| cache_home.join("huggingface"), PathBuf::from);
        let cache = env::var_os("HF_HUB_CACHE").map_or_else(|| home.join("hub"), PathBuf::from);
        let snapshot =
            "models--distilbert--distilbert-base-uncased/snapshots/12040accade4e8a0f71eabdb258fecc2e7e948be";
        (cache.join(snapshot), in_repository("native/starter/toxicity.safetensors"))
    } else {
        (fixture(name).into(), fixture("tiny-adapter.safetensors").into())
    };
    let from_vocabulary = |_| {
        tokenizer_json_from_vocabulary(&fs::read_to_string(folder.join("vocab.txt")).unwrap(), true).unwrap()
    };
    DistilBertFiles {
        config: DistilBertConfig::from_json(&fs::read(folder.join("config.json")).unwrap()).unwrap(),
        tokenizer: fs::read(folder.join("tokenizer.json")).unwrap_or_else(from_vocabulary),
        weights: checkpoint(folder.join("model.safetensors")),
        adapter: Some(checkpoint(adapter)),
    }
}

/// A model with its data, or `None` if they are among the shared data and that is absent.
pub fn model_and_data(name: &str, compute: &Compute) -> Option<(Model, Dataset)> {
    let starter = |file: &str| in_repository("native/starter").join(file);
    let resnet = |path: PathBuf| Model::resnet(checkpoint(path), compute).unwrap();
    if name == "toxicity" || name == "tiny-distilbert" {
        let model = Model::distilbert(text_files(name), compute).unwrap();
        let table = Table::parse(&fs::read(starter("comments.csv")).unwrap()).unwrap();
        let data = table.into_dataset(model.classes()).unwrap();
        return Some((model, data));
    }
    if name.starts_with("cifar") {
        let shared = shared_data()?;
        let (kind, file) = match name {
            "cifar10-resnet20" => (CifarKind::Ten, "cifar10/cifar-10-batches-bin/test_batch.bin"),
            _ => (CifarKind::Hundred, "cifar100/cifar-100-binary/test.bin"),
        };
        let data =
            Dataset::new(kind.parse(&fs::read(shared.join(file)).unwrap()).unwrap(), kind.classes()).unwrap();
        return Some((resnet(shared.join("models").join(name).join("model.safetensors")), data));
    }
    let expand = |file: &str| {
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(fs::File::open(starter(file)).unwrap()).read_to_end(&mut bytes).unwrap();
        bytes
    };
    let model = resnet(if name == "starter-resnet" {
        starter("resnet.safetensors")
    } else {
        fixture("tiny-resnet.safetensors").into()
    });
    let data = Dataset::from_idx(
        &expand("t10k-images-idx3-ubyte.gz"),
        &expand("t10k-labels-idx1-ubyte.gz"),
        model.classes().to_vec(),
    );
    Some((model, data.unwrap()))
}

pub fn config(json: Value) -> Config {
    serde_json::from_value(json).unwrap()
}

pub fn session(model: &str, compute: &Compute, json: Value) -> Session {
    let (model, data) = model_and_data(model, compute).unwrap();
    Session::new(model, data, config(json)).unwrap()
}

/// Predicts one batch, and gives its items with the other events.
pub fn predict(session: &mut Session) -> (Vec<ItemReport>, Vec<Event>) {
    let events = block_on(session.handle(Step::Predict { capacity: None })).unwrap();
    let items = events.iter().find_map(|event| {
        if let Event::Predicted(report) = event { Some(report.items.clone()) } else { None }
    });
    (items.unwrap(), events)
}

pub fn play_to_end(session: &mut Session) -> Vec<ItemReport> {
    let mut items = Vec::new();
    while session.remaining() > 0 {
        items.extend(predict(session).0);
    }
    block_on(session.handle(Step::Learn { hold: None })).unwrap();
    items
}

pub fn values(checkpoint: &Checkpoint) -> Vec<f32> {
    checkpoint.tensors.values().flat_map(|array| array.values.iter().copied()).collect()
}

pub fn weights(session: &Session) -> Vec<f32> {
    values(&block_on(session.adapted_weights()).unwrap())
}

pub fn probabilities(items: &[ItemReport]) -> Vec<f32> {
    items.iter().flat_map(|item| item.probabilities.iter().copied()).collect()
}

pub fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    assert!(a.iter().chain(b).all(|value| value.is_finite()));
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

/// The binary with these words, split at spaces. `{fixtures}` stands for that folder.
pub fn driftwise(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_driftwise"));
    command.args(words.split_whitespace().map(|word| word.replace("{fixtures}/", &fixture(""))));
    command
}

pub fn stdout_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

pub fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command)).unwrap()
}

pub fn run_json(words: &str) -> Value {
    json_of(&mut driftwise(&format!("run --json --device cpu {words}")))
}

/// A version 1.0 `.npy` file.
pub fn npy(dtype: &str, shape: &str, body: &[u8]) -> Vec<u8> {
    let header =
        format!("{:<117}\n", format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), body].concat()
}

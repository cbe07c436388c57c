//! The models, data and commands that the tests share.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use driftwise_data::{CifarKind, LabelMap, ReadOptions, Sample, Sentences, Table, parse_questions};
use driftwise_engine::model::{Checkpoint, EncoderConfig, EncoderFiles, word_piece_tokenizer};
use driftwise_engine::{Compute, Config, Dataset, Model, Session};
use driftwise_protocol::{Command as Step, Event, Image, Input, ItemReport, Query, Task};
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

/// What `tests/reference` computed: the kept outputs, or those that `./dev test --full` has just made.
pub fn reference_folder() -> PathBuf {
    env::var_os("DRIFTWISE_REFERENCE").map_or_else(|| in_repository("tests/reference/outputs"), PathBuf::from)
}

pub fn reference(name: &str) -> Checkpoint {
    checkpoint(reference_folder().join(format!("{name}.safetensors")))
}

pub fn reference_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(reference_folder().join(format!("{name}.json"))).unwrap()).unwrap()
}

/// The folder of real data, for a test whose name has `with_data_` in it.
pub fn shared_data() -> PathBuf {
    env::var_os("DRIFTWISE_DATA").expect("this test needs DRIFTWISE_DATA").into()
}

/// A script that runs in `folder` with a disk of 1 MiB at `disk`, for a test whose name starts with `with_mounts_`.
pub fn with_small_disk(folder: &Path, script: &str) -> Command {
    fs::create_dir_all(folder.join("disk")).unwrap();
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-ec", &format!("mount -t tmpfs -o size=1m disk disk; {script}")]);
    command.env("BIN", env!("CARGO_BIN_EXE_driftwise")).current_dir(folder);
    command
}

/// Prints past the test harness's capture.
#[expect(clippy::explicit_write, reason = "`eprintln!` is captured")]
pub fn tell(message: &str) {
    writeln!(std::io::stderr(), "{}: {message}", std::thread::current().name().unwrap_or("test")).unwrap();
}

pub fn text_files(name: &str) -> EncoderFiles {
    let (folder, adapter) = if name == "toxicity" {
        // The binary fetches the base model if it is not cached.
        run_json("--data starter-comments --method source --limit 1");
        let cache_home = env::var_os("XDG_CACHE_HOME")
            .map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
        let home = env::var_os("HF_HOME").map_or_else(|| cache_home.join("huggingface"), PathBuf::from);
        let cache = env::var_os("HF_HUB_CACHE").map_or_else(|| home.join("hub"), PathBuf::from);
        let snapshot =
            "models--distilbert--distilbert-base-uncased/snapshots/12040accade4e8a0f71eabdb258fecc2e7e948be";
        (cache.join(snapshot), Some(in_repository("native/starter/toxicity.safetensors")))
    } else if name == "tiny-distilbert" {
        (fixture(name).into(), Some(fixture("tiny-adapter.safetensors").into()))
    } else {
        (fixture(&format!("encoders/{name}")).into(), None)
    };
    let from_vocabulary =
        |_| word_piece_tokenizer(&fs::read_to_string(folder.join("vocab.txt")).unwrap(), true).unwrap();
    EncoderFiles {
        config: EncoderConfig::from_json(&fs::read(folder.join("config.json")).unwrap()).unwrap(),
        tokenizer: fs::read(folder.join("tokenizer.json")).unwrap_or_else(from_vocabulary),
        weights: checkpoint(folder.join("model.safetensors")),
        adapter: adapter.map(checkpoint),
    }
}

pub fn model_and_data(name: &str, compute: &Compute) -> (Model, Dataset) {
    let starter = |file: &str| in_repository("native/starter").join(file);
    let resnet = |path: PathBuf| Model::image(checkpoint(path), compute).unwrap();
    if name == "toxicity" || name == "tiny-distilbert" || Path::new(&fixture("encoders")).join(name).exists()
    {
        let model = Model::encoder(text_files(name), compute).unwrap();
        let (classes, read) = (model.classes().to_vec(), |file| fs::read(fixture(file)).unwrap());
        let data = match model.task() {
            Task::Classification => Table::parse(&fs::read(starter("comments.csv")).unwrap())
                .unwrap()
                .into_dataset(&classes, None),
            Task::Tagging => {
                let sentences =
                    Sentences::parse(&read("language/sentences.tsv"), ReadOptions::default()).unwrap();
                sentences.into_dataset(&classes, &LabelMap::default())
            }
            Task::Answering => {
                parse_questions(&read("language/questions.json"), ReadOptions::default(), None)
            }
        };
        return (model, data.unwrap());
    }
    if name.starts_with("cifar") {
        let shared = shared_data();
        let (kind, file) = match name {
            "cifar10-resnet20" => (CifarKind::Ten, "cifar10/cifar-10-batches-bin/test_batch.bin"),
            _ => (CifarKind::Hundred, "cifar100/cifar-100-binary/test.bin"),
        };
        let data =
            Dataset::new(kind.parse(&fs::read(shared.join(file)).unwrap()).unwrap(), kind.classes()).unwrap();
        return (resnet(shared.join("models").join(name).join("model.safetensors")), data);
    }
    let expand = |file: &str| {
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(fs::File::open(starter(file)).unwrap()).read_to_end(&mut bytes).unwrap();
        bytes
    };
    let model = resnet(if name == "starter-resnet" {
        starter("resnet.safetensors")
    } else {
        fixture(&format!("{name}.safetensors")).into()
    });
    let classes = model.classes().to_vec();
    let data = Dataset::from_idx(
        &expand("t10k-images-idx3-ubyte.gz"),
        &expand("t10k-labels-idx1-ubyte.gz"),
        classes,
    )
    .unwrap();
    (model, if name == "tiny-colour" { in_colour(&data) } else { data })
}

/// Three clothes make one image's three channels.
fn in_colour(grey: &Dataset) -> Dataset {
    let sample = |row: usize| {
        let planes = [0, 1, 2].map(|channel| image_of(grey.sample(3 * row + channel).unwrap().input).pixels);
        let pixels = (0..3 * 28 * 28).map(|place| planes[place % 3][place / 3]).collect();
        Sample {
            input: Input::Image(Image { width: 28, height: 28, channels: 3, pixels }),
            ..grey.sample(row).unwrap()
        }
    };
    Dataset::new((0..100).map(sample).collect(), grey.classes().to_vec()).unwrap()
}

pub fn image_of(input: Input) -> Image {
    let Input::Image(image) = input else { panic!("this is no image") };
    image
}

pub fn config(json: Value) -> Config {
    serde_json::from_value(json).unwrap()
}

pub fn session(model: &str, compute: &Compute, json: Value) -> Session {
    let (model, data) = model_and_data(model, compute);
    Session::new(model, data, config(json)).unwrap()
}

/// Predicts one batch, and gives its items with the other events.
pub fn predict(session: &mut Session) -> (Vec<ItemReport>, Vec<Event>) {
    let events = block_on(session.handle(Step::STEP)).unwrap();
    let items = events.iter().find_map(|event| {
        if let Event::Predicted(report) = event { Some(report.items.clone()) } else { None }
    });
    (items.unwrap(), events)
}

pub fn send(session: &mut Session, command: Step) -> Vec<Event> {
    block_on(session.handle(command)).unwrap()
}

pub fn questions(events: Vec<Event>) -> Vec<Query> {
    events
        .into_iter()
        .filter_map(|event| if let Event::Asked(question) = event { Some(question) } else { None })
        .collect()
}

pub fn play_to_end(session: &mut Session) -> Vec<ItemReport> {
    let mut items = Vec::new();
    while session.remaining() > 0 {
        items.extend(predict(session).0);
    }
    block_on(session.handle(Step::Update)).unwrap();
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

pub fn length(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|value| value * value).sum::<f32>().sqrt()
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

/// The message of a command that must refuse its input.
pub fn refusal_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert_eq!(
        (status.code(), message.matches("error:").count(), stdout.len()),
        (Some(2), 1, 0),
        "{command:?}: {message}"
    );
    message
}

/// Writes a file, and the folders on its way.
pub fn write(path: PathBuf, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

pub fn json_lines(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Serves each request, given as its lines, with a status line, perhaps headers, and a body. Gives the address.
pub fn serve(respond: impl Fn(&[String]) -> (String, Vec<u8>) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let request: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let (head, body) = respond(&request);
            let head =
                format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            // A client that refuses the answer hangs up early.
            let _ = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    address
}

pub fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command)).unwrap()
}

pub fn run_json(words: &str) -> Value {
    json_of(&mut driftwise(&format!("run --json --device cpu {words}")))
}

pub fn png(width: u32, height: u32, pixel: impl Fn(u32, u32) -> [u8; 3]) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::from_fn(width, height, |x, y| pixel(x, y).into())
        .write_to(&mut bytes, image::ImageFormat::Png)
        .unwrap();
    bytes.into_inner()
}

/// A version 1.0 `.npy` file.
pub fn npy(dtype: &str, shape: &str, body: &[u8]) -> Vec<u8> {
    let header =
        format!("{:<117}\n", format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), body].concat()
}

/// A tiny classifier of comments, as `--model` takes it in [`driftwise`].
pub const TINY_TEXT: &str = "{fixtures}/encoders/bert-classification";

/// Each sample's probabilities, in the data's order, from a run with these flags.
pub fn probabilities_of(flags: &str, folder: impl AsRef<Path>) -> Vec<f32> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let words = format!("run --device cpu --order file --probabilities {flags} --predictions");
    stdout_of(driftwise(&words).arg(file.path()).current_dir(folder));
    json_lines(file.path()).iter().flat_map(|line| numbers(&line["probabilities"])).collect()
}

/// Those of a list, or of a list of lists.
pub fn numbers(json: &Value) -> Vec<f32> {
    json.as_array()
        .map_or_else(|| vec![json.as_f64().unwrap() as f32], |list| list.iter().flat_map(numbers).collect())
}

/// The Python that `./dev test --full` sets up, with PyTorch.
pub fn python() -> Command {
    Command::new(env::var_os("DRIFTWISE_PYTHON").expect("./dev test --full sets DRIFTWISE_PYTHON"))
}

/// Compares with a kept copy, which `DRIFTWISE_NEW_FIXTURES=1` rewrites. Review such a change: it may break a program.
pub fn assert_unchanged(name: &str, found: &str) {
    let path = PathBuf::from(fixture(&format!("surface/{name}")));
    if env::var_os("DRIFTWISE_NEW_FIXTURES").is_some() {
        write(path.clone(), found.as_bytes());
    }
    let kept = fs::read_to_string(path).unwrap();
    let change = kept.lines().zip(found.lines()).find(|(old, new)| old != new);
    assert!(kept == found, "{name} has changed, first at {change:?}; DRIFTWISE_NEW_FIXTURES=1 accepts that");
}

/// A folder in which commands run, with the files that they need.
pub struct Work(pub tempfile::TempDir);

impl Work {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let work = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, content)| write(work.path(name), content.as_bytes()));
        work
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The files of a folder among the fixtures, under a new name.
    pub fn copy(&self, folder: &str, name: &str) {
        for file in fs::read_dir(fixture(folder)).unwrap().map(Result::unwrap) {
            write(self.path(name).join(file.file_name()), &fs::read(file.path()).unwrap());
        }
    }

    /// `TEXT` stands for [`TINY_TEXT`].
    pub fn command(&self, words: &str) -> Command {
        let mut command = driftwise(&words.replace("TEXT", TINY_TEXT));
        command.current_dir(self.0.path());
        command
    }

    pub fn ok(&self, words: &str) -> String {
        stdout_of(&mut self.command(words))
    }

    pub fn run(&self, flags: &str) -> Value {
        json_of(&mut self.command(&format!("run --json --device cpu {flags}")))
    }

    #[track_caller]
    pub fn refuses(&self, words: &str, expected: &str) {
        let message = refusal_of(&mut self.command(words));
        assert!(message.contains(expected), "{words}: {message}");
    }
}

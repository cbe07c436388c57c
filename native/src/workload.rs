//! Runs on seeded weights and synthetic inputs, which need nothing but the binary.

use anyhow::Result;
use driftwise_data::{Label, Sample};
use driftwise_engine::model::{
    Architecture, Checkpoint, EncoderConfig, EncoderFiles, ImageCard, word_piece_tokenizer,
};
use driftwise_engine::{Compute, Config, Dataset, Model, Order, Session};
use driftwise_protocol::{Command, Event, Image, Input};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Words in the synthetic texts.
const WORDS: u32 = 500;

/// All of a run but its weights.
#[derive(Serialize, Deserialize)]
pub struct Workload {
    pub method: String,
    pub settings: Value,
    pub batch: usize,
    /// The first batches, which a benchmark does not time.
    pub warm_up: usize,
    pub classes: usize,
    pub inputs: Inputs,
    pub labels: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inputs {
    /// Their pixels are `[count, side, side, 3]`, and are kept in a file of their own.
    Images {
        side: usize,
        #[serde(skip)]
        pixels: Vec<u8>,
    },
    /// With the model's `config.json` and `tokenizer.json`.
    Texts { texts: Vec<String>, config: Value, tokenizer: String },
}

/// Comments with the tokenizer to read them by.
pub struct Comments {
    pub texts: Vec<String>,
    pub tokenizer: Vec<u8>,
}

impl Comments {
    /// Makes comments whose lengths are spread about as CivilComments' are: mostly short, with a long tail.
    pub fn synthetic(count: usize) -> Result<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut text = || {
            let words = (4.0 - 72.0 * (1.0 - random.random::<f64>()).ln()).min(240.0) as usize;
            (0..words).map(|_| format!("w{} ", random.random_range(0..WORDS))).collect()
        };
        let vocabulary: String = (0..WORDS).map(|word| format!("w{word}\n")).collect();
        Ok(Self {
            texts: (0..count).map(|_| text()).collect(),
            tokenizer: word_piece_tokenizer(&format!("[PAD]\n[UNK]\n[CLS]\n[SEP]\n{vocabulary}"), true)?,
        })
    }
}

impl Workload {
    /// Returns a workload and its weights. A text network takes its first `batches` of the comments.
    pub fn new(
        architecture: Architecture,
        (method, settings): (&str, Value),
        batch: usize,
        batches: usize,
        comments: &Comments,
    ) -> (Self, Checkpoint) {
        let (count, mut random) = (batch * batches, ChaCha8Rng::seed_from_u64(0));
        let mut images = |side: usize| {
            let mut pixels = vec![0; count * side * side * 3];
            random.fill(&mut pixels[..]);
            Inputs::Images { side, pixels }
        };
        let (classes, inputs) = match architecture {
            Architecture::DistilBert { layers, hidden, vocabulary } => {
                let config = json!({
                    "model_type": "distilbert", "activation": "gelu", "dim": hidden, "hidden_dim": 4 * hidden,
                    "n_layers": layers, "n_heads": hidden.div_ceil(64), "vocab_size": vocabulary,
                });
                let texts = comments.texts.iter().cycle().take(count).cloned().collect();
                let tokenizer = String::from_utf8_lossy(&comments.tokenizer).into_owned();
                (2, Inputs::Texts { texts, config, tokenizer })
            }
            Architecture::Bottlenecks { .. } => (1000, images(224)),
            _ => (10, images(32)),
        };
        let labels = (0..count).map(|_| random.random_range(0..classes as u32) as usize).collect();
        let workload =
            Self { method: method.to_owned(), settings, batch, warm_up: 0, classes, inputs, labels };
        (workload, architecture.initialise(classes, 0))
    }

    pub fn session(&self, mut weights: Checkpoint, compute: &Compute) -> Result<Session> {
        let classes: Vec<String> = (0..self.classes).map(|class| class.to_string()).collect();
        let (model, inputs): (_, Vec<_>) = match &self.inputs {
            Inputs::Images { side, pixels } => {
                weights.set_card(&ImageCard::new(classes.clone(), *side, vec![0.5; 3], vec![0.25; 3]));
                let image = |pixels: &[u8]| {
                    Input::Image(Image { width: *side, height: *side, channels: 3, pixels: pixels.to_vec() })
                };
                (Model::image(weights, compute)?, pixels.chunks(side * side * 3).map(image).collect())
            }
            Inputs::Texts { texts, config, tokenizer } => {
                let config = EncoderConfig::from_json(config.to_string().as_bytes())?;
                let files =
                    EncoderFiles { config, tokenizer: tokenizer.clone().into(), weights, adapter: None };
                (Model::encoder(files, compute)?, texts.iter().cloned().map(Input::Text).collect())
            }
        };
        let labels = self.labels.iter().map(|class| Some(Label::of(*class)));
        let samples = inputs.into_iter().zip(labels).map(|(input, label)| Sample { input, label });
        let mut config = Config::default();
        (config.method, config.settings) =
            (Some(self.method.clone()), serde_json::from_value(self.settings.clone())?);
        (config.batch, config.order, config.source) = (Some(self.batch), Order::File, false);
        Ok(Session::new(model, Dataset::new(samples.collect(), classes)?, config)?)
    }
}

/// Predicts one batch and learns from it. Returns its probabilities, row after row.
pub async fn step(session: &mut Session) -> Result<Vec<f32>> {
    let events = session.handle(Command::STEP).await?;
    let items = events
        .into_iter()
        .flat_map(|event| if let Event::Predicted(report) = event { report.items } else { Vec::new() });
    Ok(items.flat_map(|item| item.probabilities).collect())
}

/// Returns the largest absolute difference, or NaN if either slice has one.
pub fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap_or(f32::NAN)
}

//! `ask`, `learn` and `drift` on natural shifts, over many draws. The docs quote the tables that this prints.
//!
//! Each input goes through its network once, and the draws reuse that.

use std::fs;

use driftwise_data::random::{Purpose, generator, permutation};
use driftwise_data::{LabelMap, PhotoFolder, Sample};
use driftwise_engine::{
    Adapter, Compute, Dataset, Examined, HeldOut, Labelled, Model, Threshold, digest_of, separate,
};
use driftwise_protocol::paired::{Draw, Paired};
use pollster::block_on;
use serde_json::json;

use crate::support::*;

const SENTIMENT: &str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
const IMAGENET: &str = "timm/resnet18.a1_in1k";
/// The sets that no setting was chosen on.
const REPORTED: [(&str, &str); 6] = [
    ("finance/test.csv", SENTIMENT),
    ("dynasent/test.csv", SENTIMENT),
    ("reviews/test.csv", SENTIMENT),
    ("hatecheck/test.csv", "toxicity"),
    ("office/amazon", IMAGENET),
    ("office/dslr", IMAGENET),
];
const DRAWS: u64 = 200;
const LABELS: usize = 100;
const MOST_IN_POOL: usize = 1000;

/// Returns a model by way of its export, and a set's distinct samples. An ImageNet model is limited to its classes.
fn open((set, model): (&str, &str)) -> (Model, Vec<Sample>) {
    let (work, path) = (Work::with(&[]), shared_data().join("natural").join(set));
    stdout_of(
        work.command(&format!("run --model {model} --method source --limit 1 --save run --data")).arg(&path),
    );
    work.ok("export run --classes data --out out");
    let file = |name: &str| work.read(&format!("out/{name}"));
    let (model, data) = if path.is_dir() {
        let model = Model::resnet_from_safetensors(&file("model.safetensors"), &Compute::cpu()).unwrap();
        let entries = walkdir::WalkDir::new(&path).sort_by_file_name().min_depth(2).into_iter().flatten();
        let files = entries.map(|entry| entry.path().strip_prefix(&path).unwrap().to_owned()).collect();
        let folder = PhotoFolder::new(path.clone(), files, |path| fs::read(path));
        let data =
            folder.into_dataset(model.classes(), model.image_preprocessing().unwrap(), &LabelMap::default());
        (model, data.unwrap())
    } else {
        let [config, tokenizer, weights] = ["config.json", "tokenizer.json", "model.safetensors"].map(file);
        let model = Model::from_transformers(&config, &tokenizer, &weights, &Compute::cpu()).unwrap();
        let data = Dataset::from_table(&fs::read(path).unwrap(), model.classes()).unwrap();
        (model, data)
    };
    let (samples, mut seen) =
        ((0..data.count()).map(|row| data.sample(row).unwrap()), std::collections::HashSet::new());
    (model, samples.filter(|sample| seen.insert(digest_of(&sample.input))).collect())
}

fn inputs(samples: &[Sample]) -> Vec<driftwise_engine::Input> {
    samples.iter().map(|sample| sample.input.clone()).collect()
}

/// Returns a mean and its 95% margin, in points.
fn mean_of(values: &[f64]) -> (f64, f64) {
    let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (100.0 * mean, 196.0 * (squares / count / (count - 1.0)).sqrt())
}

/// Returns the estimate that `learn` gives, and its margin.
fn estimate(held_out: &[HeldOut]) -> (f64, f64) {
    let draw = |own: &HeldOut| Draw {
        decisions: 1.0,
        right: [&own.learned, &own.frozen]
            .map(|row| f64::from(Threshold::default().guess(row).class == own.label)),
    };
    let paired = Paired::of(&[held_out.iter().map(draw).collect()]);
    (paired.lead(), 1.96 * paired.standard_error)
}

/// Labels 100 rows of one part of the set, as `ask` picks them or at random. Returns the gain on the other part,
/// and the estimate of it.
fn one_draw(model: &Model, all: &[(Examined, usize)], seed: u64, is_asked: bool) -> (f64, (f64, f64)) {
    let order = permutation(&mut generator(seed, Purpose::Draw, 0), all.len());
    let (pool, rest) = order.split_at((all.len() * 2 / 3).clamp(LABELS + 5, MOST_IN_POOL));
    let examined = |rows: &[usize]| Vec::from_iter(rows.iter().map(|row| all[*row].0.clone()));
    let mut adapter = Adapter::new(model.clone(), config(json!({ "seed": seed }))).unwrap();
    let chosen: Vec<(usize, bool)> = if is_asked {
        adapter
            .choose(&examined(pool), LABELS)
            .iter()
            .map(|choice| (pool[choice.place], choice.is_random))
            .collect()
    } else {
        pool[..LABELS].iter().map(|row| (*row, false)).collect()
    };
    let label = |(row, is_random): (usize, bool)| Labelled {
        input: all[row].0.clone(),
        class: all[row].1,
        is_random,
    };
    let held_out = adapter.teach(chosen.into_iter().map(label).collect()).unwrap();
    let learned = block_on(adapter.reconsider(&examined(rest))).unwrap();
    let change = |(row, own): (&usize, &Examined)| {
        f64::from(own.guess.class == all[*row].1) - f64::from(all[*row].0.guess.class == all[*row].1)
    };
    (rest.iter().zip(&learned).map(change).sum::<f64>() / rest.len() as f64, estimate(&held_out))
}

#[test]
#[ignore = "makes 200 draws on each of six real sets"]
fn slow_with_data_asked_labels_beat_random_ones_and_their_intervals_hold() {
    let (mut leads, mut coverages) = (Vec::new(), Vec::new());
    for set in REPORTED {
        let (model, samples) = open(set);
        let mut adapter =
            Adapter::new(model.clone(), config(json!({ "settings": { "balance": "never" } }))).unwrap();
        let examined = samples.chunks(16).flat_map(|some| block_on(adapter.examine(inputs(some))).unwrap());
        let all: Vec<_> = examined
            .zip(samples.iter().map(|sample| sample.label.as_ref().unwrap().class().unwrap()))
            .collect();
        let frozen =
            mean_of(&Vec::from_iter(all.iter().map(|(own, class)| f64::from(own.guess.class == *class)))).0;
        let draws: Vec<_> = (0..DRAWS)
            .map(|seed| (one_draw(&model, &all, seed, true), one_draw(&model, &all, seed, false).0))
            .collect();
        let over = |value: fn(f64, (f64, f64), f64) -> f64| {
            mean_of(&Vec::from_iter(
                draws.iter().map(|((gain, estimate), random)| value(*gain, *estimate, *random)),
            ))
        };
        let (random, asked, lead) =
            (over(|_, _, random| random).0, over(|gain, _, _| gain).0, over(|gain, _, random| gain - random));
        let covered = over(|gain, (estimate, margin), _| f64::from((estimate - gain).abs() <= margin)).0;
        let (bias, margin) =
            (over(|gain, (estimate, _), _| estimate - gain).0, over(|_, (_, margin), _| margin).0);
        tell(&format!(
            "| {} | {} | {frozen:.1} | {random:+.1} | {asked:+.1} | {:+.2} ± {:.2} | {bias:+.1} | {margin:.1} | {covered:.1}% |",
            set.0,
            all.len(),
            lead.0,
            lead.1
        ));
        leads.push(lead);
        coverages.push(covered);
    }
    assert!(
        leads.iter().all(|(lead, margin)| lead + margin >= 0.0)
            && leads.iter().map(|own| own.0).sum::<f64>() > 0.0
    );
    assert!(coverages.iter().sum::<f64>() / coverages.len() as f64 > 92.0, "{coverages:?}");
}

#[test]
#[ignore = "reads six real sets"]
fn slow_with_data_drift_flags_real_shifts_and_seldom_two_halves_of_one_set() {
    let natural = |set: &str| shared_data().join("natural").join(set);
    for (model, reference, data) in [
        (SENTIMENT, "reviews/test.csv", "finance/test.csv"),
        (SENTIMENT, "reviews/test.csv", "airline-tweets/test.csv"),
        (IMAGENET, "office/amazon", "office/webcam"),
    ] {
        let mut command = driftwise(&format!("drift --json --model {model} --reference"));
        let report = json_of(command.arg(natural(reference)).arg("--data").arg(natural(data)));
        tell(&format!("{data} against {reference}: AUC {}, {}", report["auc"], report["size"]));
        assert_eq!(report["drifted"], true);
    }
    for set in REPORTED {
        let (model, samples) = open(set);
        let features =
            |some: &[Sample]| block_on(model.probabilities_and_features(&inputs(some))).unwrap()[1].clone();
        let all: Vec<_> = samples[..samples.len().min(2000)].chunks(16).flat_map(features).collect();
        let is_alarm = |seed: &u64| {
            let order = permutation(&mut generator(*seed, Purpose::Draw, 0), all.len());
            let rows = Vec::from_iter(order.into_iter().map(|row| all[row].clone()));
            let (first, second) = rows.split_at(rows.len() / 2);
            // This is `drift`'s level of 1%, shared between two tests.
            separate(first, second).z.iter().any(|z| *z > 2.5758)
        };
        let alarms = (0..DRAWS).filter(is_alarm).count();
        tell(&format!("{}: {alarms} false alarms in {DRAWS}", set.0));
        assert!(20 * alarms as u64 <= DRAWS);
    }
}

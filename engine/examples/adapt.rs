//! Adapts the starter's ResNet to noisy images, and prints its error beside the frozen model's.

use std::io::Read;

use driftwise_engine::{Compute, Config, Dataset, Model, Session};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(1).ok_or("give the starter's folder, native/starter")?;
    let unzip = |name| -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = std::fs::File::open(format!("{folder}/{name}"))?;
        flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).map(|_| bytes)
    };
    let weights = std::fs::read(format!("{folder}/resnet.safetensors"))?;
    let model = Model::resnet_from_safetensors(&weights, &Compute::cpu())?;
    let (images, labels) = (unzip("t10k-images-idx3-ubyte.gz")?, unzip("t10k-labels-idx1-ubyte.gz")?);
    let data = Dataset::from_idx(&images, &labels, model.classes().to_vec())?;

    let mut config = Config::default();
    config.shifts = vec!["gaussian_noise:5".into()];
    config.limit = Some(600);
    let summary = pollster::block_on(Session::new(model, data, config)?.run())?;
    println!("adapted: {:?}", summary.scores.error);
    println!("frozen: {:?}", summary.source.and_then(|frozen| frozen.error));
    Ok(())
}

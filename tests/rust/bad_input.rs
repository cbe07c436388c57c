//! Bad input gives one error that names the place, and exit status 2.

use std::fs;
use std::path::Path;

use crate::support::*;

const TEXT: &str = "--model {fixtures}/tiny-distilbert";

fn write_bad_files(folder: &Path) {
    let weights = fs::read(fixture("tiny-resnet.safetensors")).unwrap();
    let labels = npy("|u1", "5,", &[0; 5]);
    let files: [(&str, &[u8]); 15] = [
        ("empty.bin", b""),
        ("cut.bin", &[0; 3073 + 100]),
        ("one.bin", &[0; 3073]),
        ("empty.csv", b""),
        ("header.csv", b"text,label\n"),
        ("unlabelled.csv", b"text\nhello\n"),
        ("three.csv", b"text,label\nfine,0\nodd,2\n"),
        ("cut.csv.gz", &[0x1f, 0x8b, 8, 0, 0]),
        ("cut.safetensors", &weights[..weights.len() - 9]),
        ("junk.pt", b"not a checkpoint"),
        ("typo.json", br#"{"metod": "tent"}"#),
        ("cut-c/labels.npy", &labels),
        ("cut-c/fog.npy", &npy("|u1", "5, 32, 32, 3", &[0; 4000])),
        ("float-c/labels.npy", &labels),
        ("float-c/fog.npy", &npy("<f4", "5, 32, 32, 3", &[0; 4 * 5 * 3072])),
    ];
    for (name, bytes) in files {
        write(folder.join(name), bytes);
    }
}

#[test]
fn each_kind_of_bad_input_is_named_and_exits_with_2() {
    let folder = tempfile::tempdir().unwrap();
    write_bad_files(folder.path());
    let cases = [
        ("run --method tnet", "Did you mean `tent`"),
        ("run --data cifar-10", "Did you mean `cifar10`"),
        ("run --model resnet", "unknown model `resnet`"),
        ("run --shift gausian_noise", "Did you mean `gaussian_noise`"),
        ("run --shift fog:6", "from 1 to 5"),
        ("run --shift keyboard", "is a shift for text"),
        ("run --scenario sideways", "`continual`"),
        ("run --split val", "has no splits"),
        ("run --domains en", "comes in one part"),
        ("run --set rate=1", "unknown thrift setting `rate`"),
        ("run --set lr", "KEY=VALUE"),
        ("run --set lr=nan", "`lr` must be a number"),
        ("run --set k=0", "`k` must be a whole number from 1"),
        ("run --method uitta --set warmup=1.5", "a share below 1"),
        ("run --set params=adapter", "needs a model with an adapter"),
        ("run --batch 0", "`batch` must be at least 1"),
        ("run --limit 0", "`limit` must be at least 1"),
        ("run --limit -5", "--limit"),
        ("run --user noisy:2", "from 0 to 1"),
        ("run --device cuda", "no CUDA"),
        ("run --config typo.json", "typo.json: unknown field `metod`"),
        ("run --config none.json", "can't read none.json"),
        ("run --predictions no/such/folder", "can't write no/such/folder"),
        ("run --data none.csv", "can't read none.csv"),
        ("run --data .", "holds no JPEG, PNG, CIFAR"),
        ("run --data empty.bin", "empty.bin: the data has no samples"),
        ("run --data cut.bin", "cut.bin: the file ends 100 bytes into image 2"),
        ("run --data cut-c", "fog.npy has 4128 of its 15488 bytes"),
        ("run --data float-c", "must be uint8"),
        ("run --data empty.csv", "empty.csv: the file is empty"),
        ("run --data header.csv", "no rows"),
        ("run --data cut.csv.gz", "cut.csv.gz: the gzip file is cut short"),
        ("run --data three.csv TEXT", "three.csv: line 3, column `label`"),
        ("run --data unlabelled.csv TEXT --method uitta", "--user terminal"),
        ("run --data unlabelled.csv TEXT --method norm", "needs a BatchNorm model"),
        ("run --data unlabelled.csv TEXT --set views=1", "does not apply to text"),
        ("run --data unlabelled.csv TEXT --set budget=0.1", "--user terminal"),
        ("run --data unlabelled.csv TEXT --method tent --set guard=0.1", "--user terminal"),
        ("run --data unlabelled.csv TEXT --predictions ./unlabelled.csv", "is an input of this command"),
        ("run --model none.safetensors", "can't read none.safetensors"),
        ("run --model cut.safetensors", "cut.safetensors: not a whole safetensors file"),
        ("run --model junk.pt", "junk.pt: not a whole PyTorch checkpoint"),
        ("run --model {fixtures}/tiny-distilbert/model.safetensors", "for a text model, give its folder"),
        ("run TEXT", "the model reads text, but the data is images"),
        (
            "run --data starter-comments --model starter-resnet",
            "the model reads images, but the data is text",
        ),
        (
            "run --data one.bin --model starter-resnet",
            "reads 28×28 grey images, but the data has 32×32 colour",
        ),
        ("train resnet --data starter-images --out no/such/folder", "can't write"),
        ("train adapter --data unlabelled.csv --base {fixtures}/tiny-distilbert --out a", "has no label"),
        ("run --data unlabelled.csv TEXT --method cotta", "it needs images"),
        ("run --method oal --set k=2", "unknown oal setting `k`"),
        ("run --method eata --clean-data unlabelled.csv", "the clean data `unlabelled.csv` does not fit"),
        ("run --data imagenet-c", "driftwise fetch imagenet-c"),
        ("fetch cifar-10", "Did you mean `cifar10`"),
        ("corrupt --data starter-comments --out a --side 8", "are for images"),
        ("corrupt --data starter-images --out .", "is in use"),
        ("corrupt --data starter-images --out a --layout sheet", "ends in .png"),
        ("corrupt --data starter-images --out a --layout cifar-c --shift fog:2", "all five severities"),
        ("speed --work resnet", "tent-resnet20"),
        ("speed --python none", "none can't import torch"),
        ("site --out . --page none", "none has no index.html"),
        ("serve --site .", "has no index.html"),
    ];
    for (words, expected) in cases {
        let message = refusal_of(driftwise(&words.replace("TEXT", TEXT)).current_dir(&folder));
        assert!(message.contains(expected), "{words}: {message}");
    }
    assert_eq!(fs::read(folder.path().join("unlabelled.csv")).unwrap(), b"text\nhello\n");
}

#[test]
#[ignore = "needs DRIFTWISE_DATA"]
fn with_data_a_model_with_other_classes_does_not_fit() {
    let message = refusal_of(&mut driftwise("run --data cifar100 --model cifar10-resnet20"));
    assert!(message.contains("has 10 classes, but the data has 100"));
}

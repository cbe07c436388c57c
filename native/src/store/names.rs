//! The data sets and models that have names, and where each is published.

use serde::Serialize;

use super::download::{Checksum, Packing, Published};

#[derive(Serialize)]
pub struct NamedData {
    pub name: &'static str,
    pub summary: &'static str,
    #[serde(skip)]
    pub(super) origin: DataOrigin,
}

pub(super) enum DataOrigin {
    StarterImages,
    StarterComments,
    /// `entry` is its place in a folder of the data's name.
    Published {
        entry: &'static str,
        archive: Published,
    },
}

const fn archive(entry: &'static str, url: &'static str, checksum: Checksum) -> DataOrigin {
    DataOrigin::Published { entry, archive: Published { url, checksum, packing: Packing::Tar } }
}

pub const DATA: &[NamedData] = &[
    NamedData {
        name: "starter-images",
        summary: "Built in: the first 2,000 test images of Fashion-MNIST (Xiao et al. 2017)",
        origin: DataOrigin::StarterImages,
    },
    NamedData {
        name: "starter-comments",
        summary: "Built in: 400 model-written, model-labelled comments",
        origin: DataOrigin::StarterComments,
    },
    NamedData {
        name: "cifar10",
        summary: "CIFAR-10 (Krizhevsky 2009); splits test and train",
        origin: archive(
            "cifar-10-batches-bin",
            "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
            Checksum::Md5("c32a1d4ab5d03f1284b67883e8d87530"),
        ),
    },
    NamedData {
        name: "cifar100",
        summary: "CIFAR-100 (Krizhevsky 2009); splits test and train",
        origin: archive(
            "cifar-100-binary",
            "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
            Checksum::Md5("03b5dce01913d631647c71ecec9e9cb8"),
        ),
    },
    NamedData {
        name: "cifar10-c",
        summary: "CIFAR-10-C (Hendrycks and Dietterich 2019), 2.9 GB; --shift picks its stored corruptions",
        origin: archive(
            "CIFAR-10-C",
            "https://zenodo.org/records/2535967/files/CIFAR-10-C.tar",
            Checksum::Md5("56bf5dcef84df0e2308c6dcbcbbd8499"),
        ),
    },
    NamedData {
        name: "cifar100-c",
        summary: "CIFAR-100-C (Hendrycks and Dietterich 2019), 2.9 GB; --shift picks its stored corruptions",
        origin: archive(
            "CIFAR-100-C",
            "https://zenodo.org/records/3555552/files/CIFAR-100-C.tar",
            Checksum::Md5("11f0ed0f1191edbf9fa23466ae6021d3"),
        ),
    },
    NamedData {
        name: "civilcomments",
        summary: "CivilComments (Borkan et al. 2019) in WILDS's layout; splits test, val and train",
        origin: archive(
            "all_data_with_identities.csv",
            "https://worksheets.codalab.org/rest/bundles/0x8cd3de0634154aeaad2ee6eb96723c6e/contents/blob/",
            // WILDS publishes none. The address names a bundle that can't change.
            Checksum::Unknown,
        ),
    },
];

#[derive(Serialize)]
pub struct NamedModel {
    pub name: &'static str,
    pub summary: &'static str,
    #[serde(skip)]
    pub(super) origin: ModelOrigin,
}

pub(super) enum ModelOrigin {
    BuiltIn(&'static [u8]),
    Published(Published),
}

const fn checkpoint(url: &'static str, sha256: &'static str) -> ModelOrigin {
    ModelOrigin::Published(Published { url, checksum: Checksum::Sha256(sha256), packing: Packing::Plain })
}

pub const MODELS: &[NamedModel] = &[
    NamedModel {
        name: "starter-resnet",
        summary: "Built in: the starter ResNet-8, for Fashion-MNIST",
        origin: ModelOrigin::BuiltIn(include_bytes!("../../starter/resnet.safetensors")),
    },
    NamedModel {
        name: "toxicity",
        summary: "Built in: the starter toxicity adapter, on the hub's distilbert-base-uncased (268 MB)",
        origin: ModelOrigin::BuiltIn(include_bytes!("../../starter/toxicity.safetensors")),
    },
    NamedModel {
        name: "cifar10-resnet20",
        summary: "ResNet-20 for CIFAR-10, trained by Yerlan Idelbayev",
        origin: checkpoint(
            "https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/resnet20-12fca82f.th",
            "12fca82f0bebc4135bf1f32f6e3710e61d5108578464b84fd6d7f5c1b04036c8",
        ),
    },
    NamedModel {
        name: "cifar10-resnet56",
        summary: "ResNet-56 for CIFAR-10, trained by Yerlan Idelbayev",
        origin: checkpoint(
            "https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/resnet56-4bfd9763.th",
            "4bfd9763",
        ),
    },
    NamedModel {
        name: "cifar100-resnet56",
        summary: "ResNet-56 for CIFAR-100, trained by chenyaofo",
        origin: checkpoint(
            "https://github.com/chenyaofo/pytorch-cifar-models/releases/download/resnet/cifar100_resnet56-f2eff4c8.pt",
            "f2eff4c8",
        ),
    },
];

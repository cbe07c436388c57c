//! The data sets and models that have names, and where each is published.

use serde::Serialize;

use super::download::Checksum::{self, EitherSha256, Md5, Sha256, Unknown};
use super::download::Published;
use super::natural::{DYNASENT, FINANCE, HATECHECK, NaturalShift, REVIEWS};

pub const RESNET18: &str = "timm/resnet18.a1_in1k";
pub const DISTILBERT: &str = "distilbert/distilbert-base-uncased";
pub const XLM_ROBERTA: &str = "FacebookAI/xlm-roberta-base";
pub(super) const TO_GERMAN: &str = "google-t5/t5-small";
pub(super) const TO_ENGLISH: &str = "google/flan-t5-base";

#[derive(Serialize)]
pub struct Named<Origin> {
    pub name: &'static str,
    pub summary: &'static str,
    #[serde(skip)]
    pub(super) origin: Origin,
}

const fn named<Origin>(name: &'static str, summary: &'static str, origin: Origin) -> Named<Origin> {
    Named { name, summary, origin }
}

pub fn origin_of<'a, Origin>(word: &str, among: &'a [Named<Origin>]) -> Option<&'a Origin> {
    among.iter().find(|named| named.name == word).map(|named| &named.origin)
}

pub enum DataOrigin {
    StarterImages,
    StarterComments,
    StarterPhotos,
    /// An archive that unpacks to one file or folder.
    Archive(Published),
    ImageNetC,
    /// Class folders at this path, which have no URL and which the user must supply.
    UserSupplied(&'static str),
    Natural(&'static NaturalShift),
    /// One table for each split, the default first.
    Tables(&'static [(&'static str, Published)]),
    /// The rows of other named data whose texts are short.
    Short {
        of: &'static str,
        most_characters: usize,
    },
    /// Files in this folder whose names give their split and their part.
    Corpus {
        folder: &'static str,
        published: &'static [Published],
        /// Another source for some of the same files, used when the publisher fails.
        fallback: &'static [Published],
    },
}

impl DataOrigin {
    pub(super) fn has_address(&self) -> bool {
        !matches!(self, Self::UserSupplied(_) | Self::Corpus { published: [], .. })
    }
}

pub(super) const fn archive(
    url: &'static str,
    file: &'static str,
    checksum: Checksum<'static>,
    unpacks_to: &'static [&'static str],
) -> Published {
    Published { url, file, checksum, unpacks_to, fallback: None }
}

/// Describes a published file whose URL ends in its name.
macro_rules! published {
    ($folder:expr, $file:expr, $checksum:expr $(, $entry:literal)*) => {
        archive(concat!($folder, $file), $file, $checksum, &[$($entry),*])
    };
}

/// Describes several published files in one folder.
macro_rules! published_in {
    ($folder:literal; $($file:expr, $checksum:expr $(, $entry:literal)*;)*) => {
        &[$(published!($folder, $file, $checksum $(, $entry)*)),*]
    };
}

macro_rules! akamaster {
    ($file:literal, $sha256:literal) => {
        ModelOrigin::Published(published!(
            "https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/",
            $file,
            Sha256($sha256)
        ))
    };
}

/// RobustBench keeps its weights on Google Drive, and publishes no checksums.
macro_rules! robustbench {
    ($id:literal, $file:literal) => {
        ModelOrigin::Published(archive(
            concat!("https://drive.usercontent.google.com/download?export=download&confirm=t&id=", $id),
            $file,
            Unknown,
            &[],
        ))
    };
}

pub(super) const FROST: &[Published] = published_in!(
    "https://raw.githubusercontent.com/hendrycks/robustness/8190fe329f5f/ImageNet-C/create_c/";
    "frost1.png", Sha256("ff9f907860bd7a835d459e32f9d588062b7f61ee267343cc7222b56753a14755");
    "frost2.png", Sha256("fe211a89b336999c207a852ce05818d4545d0b57c5beadd824b4cc9d9a9b6137");
    "frost3.png", Sha256("2d0d50b4a9bb213f38b024ef7768731bb83cc08d2f26b5766bbc167cdfa0e504");
    "frost4.jpg", Sha256("3f8b91ca1a9fa7167b09e773da53f5ae60d0a1fd88f02a783f6e328a72887f6e");
    "frost5.jpg", Sha256("5fc6a19df4a429ba68abdcc8f8a4278d4c9f81c9ccafd2c92ab0c8cf8992ebd2");
);

pub(super) const SPELLING: Published = published!(
    "https://raw.githubusercontent.com/makcedward/nlpaug/1.1.11/nlpaug/res/word/spelling/",
    "spelling_en.txt",
    // These are the digests of GitHub's copy and of the one in nlpaug's wheel.
    EitherSha256([
        "d15fdb2f106ec36c047a680e7d0f865e4dca837d83a50e5607d6584b5bd8aafb",
        "acaf87782d4560615d72df13e60d9d5cc62ec2a8d00ebec25649d0d173358bce",
    ])
);

pub(super) const IMAGENET_C: &[Published] = published_in!(
    "https://zenodo.org/records/2235448/files/";
    "noise.tar", Md5("e80562d7f6c3f8834afb1ecf27252745"), "gaussian_noise", "shot_noise", "impulse_noise";
    "blur.tar", Md5("2d8e81fdd8e07fef67b9334fa635e45c"),
        "defocus_blur", "glass_blur", "motion_blur", "zoom_blur";
    "weather.tar", Md5("33ffea4db4d93fe4a428c40a6ce0c25d"), "snow", "frost", "fog", "brightness";
    "digital.tar", Md5("89157860d7b10d5797849337ca2e5c03"),
        "contrast", "elastic_transform", "pixelate", "jpeg_compression";
);

macro_rules! xquad {
    ($($language:literal)*) => {
        &[$(published!("https://raw.githubusercontent.com/deepmind/xquad/master/", concat!("xquad.", $language, ".json"), Unknown)),*]
    };
}

macro_rules! civil_comments {
    ($file:literal, $sha256:literal) => {
        published!(
            "https://huggingface.co/datasets/google/civil_comments/resolve/f2970eb3a55777454c94069077cc8d9b5866312d/data/",
            $file,
            Sha256($sha256)
        )
    };
}

/// WILDS publishes no checksum, but the URL names a bundle that can't change.
const WILDS: Published = Published {
    fallback: Some((
        &published!(
            "https://huggingface.co/datasets/shlomihod/civil-comments-wilds/resolve/3fbfeca80bad0f3aec37e72fa07eff222b6e752f/",
            "all_data_with_identities.csv",
            Sha256("403e638c83a225d738a937ff98b61fd0631e30f710d57928c7766d413526b77f")
        ),
        "This copy of CivilComments is a third party's, shlomihod/civil-comments-wilds, as WILDS's own download failed.",
    )),
    ..archive(
        "https://worksheets.codalab.org/rest/bundles/0x8cd3de0634154aeaad2ee6eb96723c6e/contents/blob/",
        "civilcomments.tar.gz",
        Unknown,
        &["all_data_with_identities.csv"],
    )
};

macro_rules! treebanks {
    ($($treebank:literal $file:literal)*) => {
        &[$(published!(concat!("https://raw.githubusercontent.com/UniversalDependencies/UD_", $treebank, "/r2.5/"),
            concat!($file, ".conllu"), Unknown)),*]
    };
}

/// The English treebank to train on, and one treebank for each language of the suites and the docs.
#[rustfmt::skip]
const TREEBANKS: &[Published] = treebanks!(
    "English-EWT" "en_ewt-ud-train" "English-EWT" "en_ewt-ud-dev" "English-EWT" "en_ewt-ud-test"
    "Arabic-PUD" "ar_pud-ud-test" "German-PUD" "de_pud-ud-test" "Spanish-PUD" "es_pud-ud-test"
    "Estonian-EDT" "et_edt-ud-test" "Finnish-PUD" "fi_pud-ud-test" "French-PUD" "fr_pud-ud-test"
    "Hindi-PUD" "hi_pud-ud-test" "Italian-PUD" "it_pud-ud-test" "Japanese-PUD" "ja_pud-ud-test"
    "Korean-PUD" "ko_pud-ud-test" "Portuguese-PUD" "pt_pud-ud-test" "Russian-PUD" "ru_pud-ud-test"
    "Turkish-PUD" "tr_pud-ud-test" "Chinese-PUD" "zh_pud-ud-test"
);

const fn corpus(folder: &'static str, published: &'static [Published]) -> DataOrigin {
    DataOrigin::Corpus { folder, published, fallback: &[] }
}

#[rustfmt::skip]
pub const DATA: &[Named<DataOrigin>] = &[
    named("starter-images", "Built in: the first 2,000 test images of Fashion-MNIST (Xiao et al. 2017)",
        DataOrigin::StarterImages),
    named("starter-comments", "Built in: 400 model-written, model-labelled comments",
        DataOrigin::StarterComments),
    named("starter-photos", "Built in: 720 of people's own photographs of clothes (Grigorev 2020)",
        DataOrigin::StarterPhotos),
    named("cifar10", "CIFAR-10 (Krizhevsky 2009); splits test, train, tune and report",
        DataOrigin::Archive(published!("https://www.cs.toronto.edu/~kriz/", "cifar-10-binary.tar.gz",
            Md5("c32a1d4ab5d03f1284b67883e8d87530"), "cifar-10-batches-bin"))),
    named("cifar100", "CIFAR-100 (Krizhevsky 2009); splits test, train, tune and report",
        DataOrigin::Archive(published!("https://www.cs.toronto.edu/~kriz/", "cifar-100-binary.tar.gz",
            Md5("03b5dce01913d631647c71ecec9e9cb8"), "cifar-100-binary"))),
    named("cifar10-c", "CIFAR-10-C (Hendrycks and Dietterich 2019), 2.9 GB; --shift picks its stored corruptions",
        DataOrigin::Archive(published!("https://zenodo.org/records/2535967/files/", "CIFAR-10-C.tar",
            Md5("56bf5dcef84df0e2308c6dcbcbbd8499"), "CIFAR-10-C"))),
    named("cifar100-c", "CIFAR-100-C, likewise",
        DataOrigin::Archive(published!("https://zenodo.org/records/3555552/files/", "CIFAR-100-C.tar",
            Md5("11f0ed0f1191edbf9fa23466ae6021d3"), "CIFAR-100-C"))),
    named("imagenet-c", "ImageNet-C, about 50 GB, so only `fetch` downloads it; splits papers (5,000 images) and all",
        DataOrigin::ImageNetC),
    named("imagenet-nips2017", "The NIPS 2017 competition's 1,000 photographs in ImageNet's classes. You supply the files",
        DataOrigin::UserSupplied("imagenet-nips2017/val")),
    named("office-amazon", "Office-Caltech's shop photographs (Saenko et al. 2010) in 8 ImageNet classes. You supply the files",
        DataOrigin::UserSupplied("natural/office/amazon")),
    named("office-dslr", "Its camera photographs, likewise", DataOrigin::UserSupplied("natural/office/dslr")),
    named("finance", "Financial PhraseBank (Malo et al. 2014) without its neutral rows; not for commercial use",
        DataOrigin::Natural(&FINANCE)),
    named("dynasent", "DynaSent's first test set (Potts et al. 2021) without its neutral rows", DataOrigin::Natural(&DYNASENT)),
    named("reviews", "Amazon and Yelp sentences (Kotzias et al. 2015)", DataOrigin::Natural(&REVIEWS)),
    named("hatecheck", "HateCheck (Röttger et al. 2021), which is abusive", DataOrigin::Natural(&HATECHECK)),
    named("civilcomments", "CivilComments (Borkan et al. 2019) in WILDS's layout; splits test, val, train and tune",
        DataOrigin::Archive(WILDS)),
    named("civilcomments-short", "Its comments of at most 100 characters, which run about four times as fast",
        DataOrigin::Short { of: "civilcomments", most_characters: 100 }),
    named("civilcomments-google", "CivilComments in Google's Parquet files, which have no identities; splits test and val",
        DataOrigin::Tables(&[
            ("test", civil_comments!("test-00000-of-00001.parquet",
                "410f803ff161e7c4ba005db7de5b444cac413f4861bf056b0fd69d670d75aa08")),
            ("val", civil_comments!("validation-00000-of-00001.parquet",
                "2e0eb65474e7e1290df8689fc93eea783160c898c09ae15382c0a9662367bd03")),
        ])),
    named("panx", "Named entities of WikiANN (Pan et al. 2017) by language. You supply the files", corpus("panx", &[])),
    named("udpos", "Parts of speech of Universal Dependencies 2.5 by language; splits test, dev and train",
        DataOrigin::Corpus { folder: "ud", fallback: TREEBANKS, published: &[published!(
            "https://lindat.mff.cuni.cz/repository/server/api/core/bitstreams/handle/11234/1-3105/",
            "ud-treebanks-v2.5.tgz", Unknown, "ud-treebanks-v2.5")] }),
    named("xquad", "XQuAD (Artetxe et al. 2020): the same 1,190 questions in 11 languages",
        corpus("xquad", xquad!("ar" "de" "el" "en" "es" "hi" "ru" "th" "tr" "vi" "zh"))),
    named("mlqa", "MLQA (Lewis et al. 2020): questions in 7 languages; splits test and dev",
        corpus("mlqa", &[published!("https://dl.fbaipublicfiles.com/MLQA/", "MLQA_V1.zip",
            Sha256("246e8089933d13007fe80684d5c5c0713d6834cf8b3b4a0ec7c66f0a0d2baac8"), "MLQA_V1")])),
    named("mrqa", "MRQA (Fisch et al. 2019): English questions from five other sources than SQuAD",
        corpus("mrqa", published_in!("https://s3.us-east-2.amazonaws.com/mrqa/release/v2/dev/";
            "HotpotQA.jsonl.gz", Md5("125a96846c830381a8acff110ff6bd84");
            "NaturalQuestionsShort.jsonl.gz", Md5("c0347eebbca02d10d1b07b9a64efe61d");
            "NewsQA.jsonl.gz", Md5("5c188c92a84ddffe2ab590ac7598bde2");
            "SearchQA.jsonl.gz", Md5("9217ad3f6925c384702f2a4e6d520c38");
            "TriviaQA-web.jsonl.gz", Md5("5c9fdc633dfe196f1b428c81205fd82f");))),
    named("squad", "SQuAD 1.1 (Rajpurkar et al. 2016), to train on; splits dev and train",
        corpus("squad", published_in!("https://raw.githubusercontent.com/rajpurkar/SQuAD-explorer/master/dataset/";
            "dev-v1.1.json", Unknown; "train-v1.1.json", Unknown;))),
];

pub enum ModelOrigin {
    BuiltIn(&'static [u8]),
    /// A head for the body that the starter's photographs come with.
    PhotoHead(&'static [u8]),
    Published(Published),
}

#[rustfmt::skip]
pub const MODELS: &[Named<ModelOrigin>] = &[
    named("starter-resnet", "Built in: the starter ResNet-8, for Fashion-MNIST",
        ModelOrigin::BuiltIn(include_bytes!("../../starter/resnet.safetensors"))),
    named("catalogue-resnet", "Built in: three stages of an ImageNet ResNet-18, with a head for Fashion-MNIST's catalogue pictures",
        ModelOrigin::PhotoHead(driftwise_photos::CATALOGUE_HEAD)),
    named("photo-resnet", "Built in: the same, with a head for clear photographs of clothes",
        ModelOrigin::PhotoHead(driftwise_photos::PHOTO_HEAD)),
    named("toxicity", "Built in: the starter toxicity adapter, on the hub's distilbert-base-uncased (268 MB)",
        ModelOrigin::BuiltIn(include_bytes!("../../starter/toxicity.safetensors"))),
    named("xlmr-ner", "Built in: an adapter for named entities, trained in English, on the hub's XLM-R base (1.1 GB)",
        ModelOrigin::BuiltIn(include_bytes!("../../adapters/xlmr-ner.safetensors"))),
    named("xlmr-pos", "Built in: the same for parts of speech",
        ModelOrigin::BuiltIn(include_bytes!("../../adapters/xlmr-pos.safetensors"))),
    named("xlmr-qa", "Built in: the same for question answering",
        ModelOrigin::BuiltIn(include_bytes!("../../adapters/xlmr-qa.safetensors"))),
    named("cifar10-resnet20", "ResNet-20 for CIFAR-10, trained by Yerlan Idelbayev",
        akamaster!("resnet20-12fca82f.th", "12fca82f0bebc4135bf1f32f6e3710e61d5108578464b84fd6d7f5c1b04036c8")),
    named("cifar10-resnet32", "ResNet-32, likewise", akamaster!("resnet32-d509ac18.th", "d509ac18")),
    named("cifar10-resnet44", "ResNet-44, likewise", akamaster!("resnet44-014dd654.th", "014dd654")),
    named("cifar10-resnet56", "ResNet-56, likewise", akamaster!("resnet56-4bfd9763.th", "4bfd9763")),
    named("cifar10-resnet110", "ResNet-110, likewise", akamaster!("resnet110-1d1ed7c2.th", "1d1ed7c2")),
    named("cifar10-wrn28-10", "WRN-28-10, RobustBench's Standard: the papers' model for CIFAR-10-C",
        robustbench!("1t98aEuzeTL8P7Kpd5DIrCoCL21BNZUhC", "Standard.pt")),
    named("cifar100-resnet56", "ResNet-56 for CIFAR-100, trained by chenyaofo",
        ModelOrigin::Published(published!("https://github.com/chenyaofo/pytorch-cifar-models/releases/download/resnet/",
            "cifar100_resnet56-f2eff4c8.pt", Sha256("f2eff4c8")))),
    named("cifar100-resnext29", "ResNeXt-29 trained with AugMix: the papers' model for CIFAR-100-C",
        robustbench!("1ocnHbvDdOBLvgNr6K7vEYL08hUdkD1Rv", "Hendrycks2020AugMix_ResNeXt.pt")),
    named("imagenet-resnet50", "ResNet-50 with torchvision's V1 weights: the papers' model for ImageNet-C",
        ModelOrigin::Published(published!("https://download.pytorch.org/models/", "resnet50-0676ba61.pth", Sha256("0676ba61")))),
];

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    DATA.iter().map(|data| data.name).chain(MODELS.iter().map(|model| model.name))
}

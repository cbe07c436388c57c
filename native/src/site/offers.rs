//! The streams that a site offers, and what a visitor is told of each.

use anyhow::Result;

use crate::store::packed_photos;

pub struct Offer {
    /// What a link calls it, if not its data.
    pub name: Option<&'static str>,
    pub data: &'static str,
    pub split: Option<&'static str>,
    /// The language to use, for multilingual data.
    pub domain: Option<&'static str>,
    /// A model in place of the data's usual one.
    pub model: Option<&'static str>,
    /// The model's training data, where that is not this data before its shift.
    pub trained_on: Option<&'static str>,
    /// Harmless data that stands in for this in the examples, which are on show before any warning.
    pub stand_in: Option<&'static str>,
    /// Returns the slice, for data that has a smaller form than its samples.
    pub packed: Option<fn() -> Result<Vec<u8>>>,
    pub title: &'static str,
    pub credit: &'static str,
    /// [`driftwise_protocol::Story`] explains these.
    pub card: Option<&'static str>,
    pub shift: Option<&'static str>,
    pub learned: &'static str,
    pub meets: &'static str,
}

const PLAIN: Offer = Offer {
    name: None,
    data: "",
    split: None,
    domain: None,
    model: None,
    trained_on: None,
    stand_in: None,
    packed: None,
    title: "",
    credit: "",
    card: None,
    shift: None,
    learned: "",
    meets: "",
};
const PHOTOS: Offer = Offer { data: "starter-photos", packed: Some(packed_photos), ..PLAIN };
const COMMENTS: Offer = Offer {
    split: Some("val"),
    stand_in: Some("starter-comments"),
    credit: "A slice of CivilComments, rated by Jigsaw's crowd workers (CC0), with an 8-bit DistilBERT.",
    learned: "to spot toxic comments in tidy writing",
    meets: "comments",
    ..PLAIN
};

/// The first is required, and the others are added if they are available.
pub const OFFERS: [Offer; 9] = [
    Offer {
        trained_on: Some("starter-images"),
        title: "Snapshots of clothes",
        credit: "Photographs collected by Alexey Grigorev (CC0). The model is part of timm's ResNet-18 (Apache-2.0), with a head trained on Zalando's Fashion-MNIST (MIT).",
        card: Some("Real photos"),
        shift: Some("clean"),
        learned: "to name clothes from a shop's catalogue",
        meets: "people's own snapshots",
        ..PHOTOS
    },
    Offer {
        name: Some("foggy-photos"),
        model: Some("photo-resnet"),
        title: "Snapshots in fog",
        credit: "Photographs collected by Alexey Grigorev (CC0). The model is part of timm's ResNet-18 (Apache-2.0), with a head trained on others of them.",
        card: Some("Fog and noise"),
        shift: Some("fog:3"),
        learned: "to name clothes from clear snapshots",
        meets: "snapshots",
        ..PHOTOS
    },
    Offer {
        data: "civilcomments-short",
        title: "Short comments (CivilComments)",
        card: Some("Noisy comments"),
        ..COMMENTS
    },
    Offer {
        data: "starter-comments",
        split: None,
        title: "Comments (starter)",
        credit: "Starter: model-written, model-labelled comments, with an 8-bit DistilBERT.",
        card: Some("Noisy comments"),
        ..COMMENTS
    },
    Offer {
        data: "panx",
        split: Some("test"),
        domain: Some("en"),
        model: Some("dslim/bert-base-NER"),
        title: "Names in sentences (PAN-X)",
        credit: "A slice of English WikiANN by Pan et al. (ODC-By), with David S. Lim's BERT for named entities at 8 bits. Its tag MISC is ruled out, as the data has none.",
        card: Some("Names in a sentence"),
        learned: "to find names in news stories",
        meets: "scraps of Wikipedia",
        ..PLAIN
    },
    Offer {
        data: "xquad",
        domain: Some("en"),
        model: Some("distilbert/distilbert-base-cased-distilled-squad"),
        title: "Questions about passages (XQuAD)",
        credit: "The short English passages of XQuAD by Artetxe, Ruder and Yogatama (CC BY-SA 4.0), with Hugging Face's DistilBERT for SQuAD at 8 bits.",
        card: Some("Questions on a passage"),
        learned: "to answer well-typed questions about a passage",
        meets: "questions",
        ..PLAIN
    },
    Offer {
        data: "starter-images",
        title: "Catalogue pictures (Fashion-MNIST)",
        credit: "Starter: Fashion-MNIST by Zalando Research (MIT), with a small ResNet.",
        learned: "to name clothes from upright catalogue pictures",
        meets: "such pictures",
        ..PLAIN
    },
    Offer {
        data: "cifar10",
        split: Some("test"),
        title: "Tiny photos (CIFAR-10)",
        credit: "A slice of CIFAR-10 by Krizhevsky, Nair and Hinton, with Yerlan Idelbayev's ResNet-20.",
        learned: "to name animals and vehicles from tiny photos",
        meets: "such photos",
        ..PLAIN
    },
    Offer { data: "civilcomments", title: "Comments of any length (CivilComments)", ..COMMENTS },
];

pub struct Offer {
    pub data: &'static str,
    pub split: Option<&'static str>,
    /// The language to use and a model for it that fits in a browser tab, for multilingual data.
    pub instead: Option<(&'static str, &'static str)>,
    pub title: &'static str,
    pub credit: &'static str,
}

/// The streams that a site offers. The first is required, and the others are added if they are available.
pub const OFFERS: [Offer; 6] = [
    Offer {
        data: "starter-images",
        split: None,
        instead: None,
        title: "Clothes (starter)",
        credit: "Starter: Fashion-MNIST by Zalando Research (MIT), with a small ResNet.",
    },
    Offer {
        data: "starter-comments",
        split: None,
        instead: None,
        title: "Comments (starter)",
        credit: "Starter: model-written, model-labelled comments, with an 8-bit DistilBERT.",
    },
    Offer {
        data: "cifar10",
        split: Some("test"),
        instead: None,
        title: "Photos (CIFAR-10)",
        credit: "A slice of CIFAR-10 by Krizhevsky, Nair and Hinton, with Yerlan Idelbayev's ResNet-20.",
    },
    Offer {
        data: "civilcomments",
        split: Some("val"),
        instead: None,
        title: "Real comments (CivilComments)",
        credit: "A slice of CivilComments, rated by Jigsaw's crowd workers (CC0), with an 8-bit DistilBERT.",
    },
    Offer {
        data: "xquad",
        split: None,
        instead: Some(("en", "distilbert/distilbert-base-cased-distilled-squad")),
        title: "Questions about passages (XQuAD)",
        credit: "The short English passages of XQuAD by Artetxe, Ruder and Yogatama (CC BY-SA 4.0), with Hugging Face's DistilBERT for SQuAD at 8 bits.",
    },
    Offer {
        data: "panx",
        split: Some("test"),
        instead: Some(("en", "dslim/bert-base-NER")),
        title: "Names in sentences (PAN-X)",
        credit: "A slice of English WikiANN by Pan et al. (ODC-By), with David S. Lim's BERT for named entities at 8 bits.",
    },
];

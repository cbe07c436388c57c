//! The natural shifts of text. Each publisher has its own layout, from which one table of `text` and `label` is made.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use driftwise_data::text::{decode, encoding_named};

use super::Store;
use super::download::Checksum::{Sha256, Unknown};
use super::download::Published;
use super::names::archive;
use crate::files;

pub(super) const TABLE: &str = "test.csv";

pub struct NaturalShift {
    pub(super) folder: &'static str,
    pub(super) published: Published,
    encoding: &'static str,
    layout: Layout,
    /// The publisher's labels and ours. Rows with any other, such as `neutral`, are left out.
    labels: [(&'static str, &'static str); 2],
}

enum Layout {
    /// Each line has a text, this character and a label.
    Lines(char),
    /// These name the text and the label.
    JsonLines([&'static str; 2]),
    Csv([&'static str; 2]),
}

pub(super) const FINANCE: NaturalShift = NaturalShift {
    folder: "natural/finance",
    published: archive(
        "https://huggingface.co/datasets/takala/financial_phrasebank/resolve/main/data/FinancialPhraseBank-v1.0.zip",
        "FinancialPhraseBank-v1.0.zip",
        Unknown,
        &["FinancialPhraseBank-v1.0/Sentences_50Agree.txt"],
    ),
    encoding: "windows-1252",
    layout: Layout::Lines('@'),
    labels: [("negative", "negative"), ("positive", "positive")],
};

pub(super) const DYNASENT: NaturalShift = NaturalShift {
    folder: "natural/dynasent",
    published: archive(
        "https://github.com/cgpotts/dynasent/raw/main/dynasent-v1.1.zip",
        "dynasent-v1.1.zip",
        Unknown,
        &["dynasent-v1.1/dynasent-v1.1-round01-yelp-test.jsonl"],
    ),
    encoding: "utf-8",
    layout: Layout::JsonLines(["sentence", "gold_label"]),
    ..FINANCE
};

pub(super) const REVIEWS: NaturalShift = NaturalShift {
    folder: "natural/reviews",
    published: archive(
        "https://archive.ics.uci.edu/static/public/331/sentiment+labelled+sentences.zip",
        "sentiment+labelled+sentences.zip",
        Sha256("afc26626d710899948693e1a61405dce197f57ffa719fa1130d346b4cc095343"),
        &[
            "sentiment labelled sentences/amazon_cells_labelled.txt",
            "sentiment labelled sentences/yelp_labelled.txt",
        ],
    ),
    encoding: "utf-8",
    layout: Layout::Lines('\t'),
    labels: [("0", "negative"), ("1", "positive")],
};

pub(super) const HATECHECK: NaturalShift = NaturalShift {
    folder: "natural/hatecheck",
    published: archive(
        "https://raw.githubusercontent.com/paul-rottger/hatecheck-data/d84302298ceeb34f4b0dde2d8a1f4932c2caa612/test_suite_cases.csv",
        "test_suite_cases.csv",
        Unknown,
        &[],
    ),
    encoding: "utf-8",
    layout: Layout::Csv(["test_case", "label_gold"]),
    labels: [("non-hateful", "not toxic"), ("hateful", "toxic")],
};

impl Layout {
    /// Returns each row's text and label, which are empty where it has none.
    fn rows(&self, content: &str) -> Result<Vec<[String; 2]>> {
        match self {
            Self::Lines(separator) => {
                let pairs = content.lines().filter_map(|line| line.rsplit_once(*separator));
                Ok(pairs.map(|(text, label)| [text, label].map(str::to_owned)).collect())
            }
            Self::JsonLines(keys) => serde_json::Deserializer::from_str(content)
                .into_iter::<serde_json::Value>()
                .map(|row| {
                    Ok(row.map(|row| keys.map(|key| row[key].as_str().unwrap_or_default().to_owned()))?)
                })
                .collect(),
            Self::Csv(columns) => csv::Reader::from_reader(content.as_bytes())
                .deserialize::<BTreeMap<String, String>>()
                .map(|row| {
                    Ok(row.map(|mut row| columns.map(|column| row.remove(column).unwrap_or_default()))?)
                })
                .collect(),
        }
    }
}

impl NaturalShift {
    /// Each text is kept once, with its white space collapsed, unless its labels conflict.
    fn table(&self, contents: &[Vec<u8>]) -> Result<Vec<u8>> {
        let mut labels: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
        for content in contents {
            for [text, label] in
                self.layout.rows(&decode(content, Some(encoding_named(self.encoding)?))?.0)?
            {
                if let Some((_, own)) = self.labels.iter().find(|(published, _)| *published == label.trim()) {
                    labels.entry(Vec::from_iter(text.split_whitespace()).join(" ")).or_default().insert(own);
                }
            }
        }
        labels.retain(|text, labels| !text.is_empty() && labels.len() == 1);
        ensure!(!labels.is_empty(), "it has no labelled text");
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(["text", "label"])?;
        for (text, labels) in &labels {
            table.write_record([text.as_str()].iter().chain(labels))?;
        }
        Ok(table.into_inner()?)
    }
}

impl Store {
    pub(super) fn find_natural(&self, shift: &NaturalShift) -> Result<PathBuf> {
        if let Some(table) = self.look(shift.folder, &[TABLE]) {
            return Ok(table);
        }
        let first = self.find(shift.folder, &shift.published)?;
        let paths = shift.published.entries().iter().filter_map(|entry| self.look(shift.folder, &[entry]));
        let contents = paths.map(|path| files::read(&path)).collect::<Result<Vec<_>>>()?;
        let table =
            shift.table(&contents).with_context(|| format!("{} is not as published", first.display()))?;
        let folder = self.cache.join(shift.folder);
        files::create_folder(&folder)?;
        files::write(&folder.join(TABLE), &table)?;
        Ok(folder.join(TABLE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(shift: &NaturalShift, contents: &[&[u8]]) -> Result<String> {
        Ok(String::from_utf8(shift.table(&Vec::from_iter(contents.iter().map(|content| content.to_vec())))?)?)
    }

    #[test]
    fn each_publishers_layout_gives_the_same_table() {
        let finance = b"Up, at a@b  caf\xe9@positive\r\nFlat@neutral\r\nDown@negative\r\nDown@negative\r\n";
        let dynasent = r#"{"sentence": "Up, at a@b café", "gold_label": "positive"}
            {"sentence": "Flat", "gold_label": null}
            {"sentence": "Down", "gold_label": "negative"}"#;
        let reviews = ["Up, at a@b café\t1\nFlat\t1\n".as_bytes(), b"Flat\t0\nDown  \t0\n"];
        let hatecheck = ",test_case,label_gold\n0,\"Up, at a@b café \",hateful\n1,Down,non-hateful\n";
        let expected = "text,label\nDown,negative\n\"Up, at a@b café\",positive\n";
        assert_eq!(table(&FINANCE, &[finance]).unwrap(), expected);
        assert_eq!(table(&DYNASENT, &[dynasent.as_bytes()]).unwrap(), expected);
        assert_eq!(table(&REVIEWS, &reviews).unwrap(), expected);
        let expected = expected.replace("negative", "not toxic").replace("positive", "toxic");
        assert_eq!(table(&HATECHECK, &[hatecheck.as_bytes()]).unwrap(), expected);
    }

    #[test]
    fn a_file_in_another_layout_is_refused() {
        assert!(table(&HATECHECK, &[b"text,label\nDown,hateful\n"]).is_err());
    }
}

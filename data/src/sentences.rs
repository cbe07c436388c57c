//! Tagged sentences: CoNLL-U, and a word with its tag on each line, as PAN-X has them.

use std::collections::BTreeSet;

use driftwise_protocol::Input;

use crate::labels::ClassNames;
use crate::limits::MOST_WORDS;
use crate::{Error, Label, Result, Sample, decode_text};

const UNIVERSAL_TAGS: [&str; 17] = [
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN", "PUNCT",
    "SCONJ", "SYM", "VERB", "X",
];
/// What CoNLL-U writes for a missing value.
const BLANK: &str = "_";
/// How many lines a file's format is told from.
const LINES_TO_TELL: usize = 8;

struct Word {
    text: String,
    tag: String,
    line: usize,
}

/// A parsed file. Its tags become classes only once a model names them.
pub struct Sentences(Vec<Vec<Word>>);

impl Sentences {
    /// Whether most of a file's first lines are CoNLL-U's, or end in a known tag. A table's header rules it out.
    pub fn recognise(bytes: &[u8]) -> bool {
        let content = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(1 << 16)]).0;
        let is_tagged = |line: &&str| {
            let tag = line.trim().rsplit_once(['\t', ' ']).map_or("", |(_, tag)| tag.trim_matches('"'));
            let is_known = ["O", BLANK].contains(&tag)
                || tag.starts_with("B-")
                || tag.starts_with("I-")
                || UNIVERSAL_TAGS.contains(&tag);
            is_conllu(line) || is_known && line.split_whitespace().count() <= 4
        };
        let lines =
            content.split(['\n', '\r']).filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
        let (tagged, others): (Vec<&str>, Vec<&str>) = lines.take(LINES_TO_TELL).partition(is_tagged);
        tagged.len() > others.len() && !others.iter().any(|line| line.to_lowercase().contains("text"))
    }

    /// The format is told from the content. A blank line ends a sentence.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let content = decode_text(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
        let is_data = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let in_conllu = content.lines().find(is_data).is_some_and(is_conllu);
        let (mut sentences, mut words) = (Vec::new(), Vec::new());
        for (text, line) in content.lines().zip(1..) {
            let at = |why| Error::Data(format!("line {line}: {why}"));
            if text.trim().is_empty() {
                sentences.extend((!words.is_empty()).then(|| std::mem::take(&mut words)));
            } else if let Some([text, tag]) =
                if in_conllu { conllu(text) } else { columns(text) }.map_err(at)?
            {
                if words.len() == MOST_WORDS {
                    return Err(at(format!(
                        "a sentence has over {MOST_WORDS} words; put a blank line after each sentence"
                    )));
                }
                words.push(Word { text: text.into(), tag: tag.into(), line });
            }
        }
        sentences.extend((!words.is_empty()).then_some(words));
        if sentences.is_empty() {
            return Err(Error::Data("the file has no sentences".into()));
        }
        let mut sentences = Self(sentences);
        sentences.strip_language();
        // Treebanks whose text may not be shared have blanks for words.
        sentences.0.retain(|words| !in_conllu || words.iter().any(|word| word.text != BLANK));
        Ok(sentences)
    }

    /// WikiANN's raw files put `en:` before every word.
    fn strip_language(&mut self) {
        let Some(prefix) = self.0[0][0].text.split_inclusive(':').next().map(str::to_owned) else { return };
        let has_it = |word: &Word| word.text.len() > prefix.len() && word.text.starts_with(&prefix);
        if prefix.ends_with(':') && self.0.iter().flatten().all(has_it) {
            self.0.iter_mut().flatten().for_each(|word| word.text.replace_range(..prefix.len(), ""));
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The classes of a model trained on it. Universal tags come whole, since a treebank may lack one.
    pub fn tags(&self) -> BTreeSet<String> {
        let tags = self.0.iter().flatten().map(|word| word.tag.as_str()).filter(|tag| *tag != BLANK);
        let are_universal = tags.clone().all(|tag| UNIVERSAL_TAGS.contains(&tag));
        tags.chain(UNIVERSAL_TAGS.into_iter().filter(|_| are_universal)).map(Into::into).collect()
    }

    /// A sentence in which any tag is `_` has no label.
    pub fn into_samples(self, classes: &[String]) -> Result<Vec<Sample>> {
        let names = ClassNames::new(classes);
        let class = |word: &Word| {
            names.class_of(&word.tag).map_err(|why| Error::Data(format!("line {}: {why}", word.line)))
        };
        let sample = |words: Vec<Word>| {
            let is_labelled = words.iter().all(|word| word.tag != BLANK);
            let label = is_labelled.then(|| words.iter().map(class).collect::<Result<_>>()).transpose()?;
            Ok(Sample {
                input: Input::Words(words.into_iter().map(|word| word.text).collect()),
                label: label.map(Label::Tags),
            })
        };
        self.0.into_iter().map(sample).collect()
    }
}

fn is_conllu(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit()) && line.split('\t').count() >= 10
}

/// A word and its tag, or `None` for a line that holds no word.
type Parsed<'a> = std::result::Result<Option<[&'a str; 2]>, String>;

fn conllu(line: &str) -> Parsed<'_> {
    match line.split('\t').take(10).collect::<Vec<_>>()[..] {
        _ if line.starts_with('#') => Ok(None),
        // Ranges such as 3-4 are fused words, whose parts follow. Those such as 5.1 are unspoken.
        [id, word, _, tag, _, _, _, _, _, _] => Ok((!id.contains(['-', '.'])).then_some([word, tag.trim()])),
        ref fields => Err(format!(
            "{} columns, where CoNLL-U has 10 with tabs between; the file may be cut short",
            fields.len()
        )),
    }
}

/// The first column and the last. Tabs part them, or else spaces.
fn columns(line: &str) -> Parsed<'_> {
    let gap = if line.trim_end().contains('\t') { '\t' } else { ' ' };
    let mut fields =
        line.split(gap).map(|field| field.trim_matches([' ', '\t'])).filter(|field| !field.is_empty());
    match (fields.next(), fields.next_back()) {
        _ if line.starts_with("-DOCSTART-")
            || line.starts_with("# ") && gap == ' ' && fields.next().is_some() =>
        {
            Ok(None)
        }
        // A word may be a quotation mark, so only a quoted tag shows that a spreadsheet added them.
        (Some(word), Some(tag)) => {
            Ok(Some(unquoted(word).zip(unquoted(tag)).map_or([word, tag], Into::into)))
        }
        _ => Err(
            "a word with no tag. XTREME's script strips the tags from its test files; use WikiANN's own, \
                  or write _ for an unknown tag"
                .into(),
        ),
    }
}

fn unquoted(field: &str) -> Option<&str> {
    field.strip_prefix('"')?.strip_suffix('"').map(|inner| if inner == "\"\"" { "\"" } else { inner })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Result<Vec<(String, Option<Label>)>> {
        let samples =
            Sentences::parse(file.as_bytes())?.into_samples(&["O", "B-LOC", "NOUN"].map(String::from))?;
        let words = |input| if let Input::Words(words) = input { words.join("|") } else { unreachable!() };
        Ok(samples.into_iter().map(|sample| (words(sample.input), sample.label)).collect())
    }

    #[test]
    fn every_layout_gives_the_same_sentences() {
        let conllu = |id, word, tag| format!("{id}\t{word}\t_\t{tag}\t_\t_\t0\t_\t_\t_\n");
        let treebank = [
            "# text = # 北京\n".to_owned(),
            conllu("1-2", "#北京", "_"),
            conllu("1", "#", "O"),
            conllu("2", "北京", "B-LOC"),
            conllu("2.1", "is", "NOUN"),
            "\n".to_owned(),
            conllu("1", "a:b", "O"),
        ];
        for file in [
            "#\tO\n北京\tB-LOC\n\na:b\tO\n",
            "\u{feff}zh:#\tO\r\nzh:北京\tB-LOC \r\n\t\r\n\r\nzh:a:b\tO",
            "-DOCSTART- -X- O O\n\n# id = 1\n# O\n北京 NNP I-NP B-LOC\n\na:b  O\n",
            "\"#\"\t\"O\"\r\"北京\"\t\"B-LOC\"\r\r\"a:b\"\t\"O\"\r",
            &treebank.concat(),
        ] {
            let expected = [
                ("#|北京".into(), Some(Label::Tags(vec![0, 1]))),
                ("a:b".into(), Some(Label::Tags(vec![0]))),
            ];
            assert_eq!(read(file).unwrap(), expected, "{file}");
            assert!(Sentences::recognise(file.as_bytes()), "{file}");
        }
        assert_eq!(read("a\tO\nb\t_\n").unwrap(), [("a|b".into(), None)]);
        assert!(!Sentences::recognise(b"text\tlabel\nfine\tO\n"));
    }

    #[test]
    fn a_bad_file_is_refused_with_its_line() {
        for (file, expected) in [
            ("\n\n", "no sentences"),
            ("a\tO\nb\n", "line 2: a word with no tag"),
            ("a\tO\n\nb\tB-PER\n", "line 3: `B-PER` is not a class"),
            ("1\ta\t_\tO\t_\t_\t0\t_\t_\t_\n2\tb\t_", "line 2: 3 columns"),
        ] {
            let message = read(file).unwrap_err().to_string();
            assert!(message.contains(expected), "{file:?} gave: {message}");
        }
    }
}

//! Reads tagged sentences: CoNLL-U, or a word and its tag on each line, as in PAN-X.

use std::collections::BTreeSet;

use driftwise_protocol::Input;

use crate::labels::{LabelCounts, Legend, MatchedBy, are_unnamed};
use crate::limits::MOST_WORDS;
use crate::tags::{in_scheme_of, split_tag};
use crate::text::decode;
use crate::{ClassNames, Dataset, Error, Label, LabelMap, ReadOptions, Result, Sample, bail};

const UNIVERSAL_TAGS: [&str; 17] = [
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN", "PUNCT",
    "SCONJ", "SYM", "VERB", "X",
];
/// CoNLL-U's mark for a missing value.
const BLANK: &str = "_";
/// The names that a header may give the column of tags.
const HEADINGS: [&str; 4] = ["tag", "label", "ner", "ner_tag"];
/// The number of lines from which a file's format is detected.
const LINES_TO_TELL: usize = 8;

struct Word {
    text: String,
    tag: String,
    line: u64,
}

/// A parsed file. Its tags become classes only once a model names them.
#[derive(Default)]
pub struct Sentences {
    all: Vec<Vec<Word>>,
    /// A note on the detected encoding.
    note: Option<String>,
}

impl Sentences {
    /// Returns whether most of the first lines are CoNLL-U or end in a known tag, and none is a header.
    pub fn recognise(start: &str) -> bool {
        let is_tagged = |line: &&str| {
            is_conllu(line)
                || is_known(last_field(line)) && (2..=4).contains(&line.split_whitespace().count())
        };
        let start = with_tabs(start);
        let lines = start.lines().filter(is_data);
        let (tagged, others): (Vec<&str>, Vec<&str>) = lines.take(LINES_TO_TELL).partition(is_tagged);
        tagged.len() > others.len() && !others.iter().any(|line| line.to_lowercase().contains("text"))
    }

    /// Parses a file, detecting its format from the content. A blank line ends a sentence.
    pub fn parse(bytes: &[u8], options: ReadOptions) -> Result<Self> {
        let (content, origin) = decode(bytes, options.encoding()?)?;
        let content = with_tabs(&content);
        let in_conllu = content.lines().find(is_data).is_some_and(is_conllu);
        // `#` may be a word. Its line then has a tag, alone or in as many columns as the others.
        let ordinary = content.lines().filter(|line| is_data(line) && !line.starts_with("-DOCSTART-"));
        let width = ordinary.clone().next().map(|line| line.split_whitespace().count());
        let tags: BTreeSet<&str> = ordinary.map(last_field).collect();
        let is_comment = |line: &str| {
            let (tag, is_mark) = (last_field(line), line.split_whitespace().next() == Some("#"));
            let has_tag = is_known(tag) || tags.contains(tag) || tag == "#";
            is_mark && !(has_tag && [Some(2), width].contains(&Some(line.split_whitespace().count())))
        };
        let (mut sentences, mut words) = (Vec::new(), Vec::new());
        for (text, line) in content.lines().zip(1..) {
            let at = |why| Error::Data(format!("line {line}: {why}"));
            if text.trim().is_empty() {
                sentences.extend((!words.is_empty()).then(|| std::mem::take(&mut words)));
            } else if !is_comment(text)
                && let Some([text, tag]) = if in_conllu { conllu(text) } else { columns(text) }.map_err(at)?
            {
                if words.len() == MOST_WORDS {
                    return Err(at(format!("{}; put a blank line after each sentence", too_long())));
                }
                words.push(Word { text: text.into(), tag: tag.into(), line });
            }
        }
        sentences.extend((!words.is_empty()).then_some(words));
        if sentences.is_empty() {
            bail!("the file has no sentences");
        }
        let mut sentences = Self { all: sentences, note: origin.note() };
        sentences.strip_language();
        // Treebanks whose text may not be shared have blanks for words.
        sentences.all.retain(|words| !in_conllu || words.iter().any(|word| word.text != BLANK));
        Ok(sentences)
    }

    /// Adds a table's row. It is unlabelled if it has no tags, or has the ignore index of `transformers`.
    pub(crate) fn push(
        &mut self,
        line: u64,
        words: Vec<String>,
        tags: Option<Vec<String>>,
    ) -> Result<(), String> {
        let tags = tags.unwrap_or_else(|| vec![BLANK.into(); words.len()]);
        if words.len() > MOST_WORDS {
            return Err(format!("{}; split it", too_long()));
        }
        if tags.len() != words.len() {
            let (words, tags) = (words.len(), tags.len());
            return Err(format!("it has {words} words and {tags} tags; give a tag for each word"));
        }
        let word = |(text, tag): (String, String)| {
            // Text noise joins a sentence's words with line breaks, so a word must not hold one.
            Word { text: text.replace('\n', " "), tag: if tag == "-100" { BLANK.into() } else { tag }, line }
        };
        // CoNLL-2003 has an empty row between its documents.
        self.all.extend((!words.is_empty()).then(|| words.into_iter().zip(tags).map(word).collect()));
        Ok(())
    }

    /// Removes the prefix, such as `en:`, that WikiANN's raw files put before every word.
    fn strip_language(&mut self) {
        let Some(prefix) = self.all[0][0].text.split_inclusive(':').next().map(str::to_owned) else { return };
        let has_it = |word: &Word| word.text.len() > prefix.len() && word.text.starts_with(&prefix);
        if prefix.ends_with(':') && self.all.iter().flatten().all(has_it) {
            self.all.iter_mut().flatten().for_each(|word| word.text.replace_range(..prefix.len(), ""));
        }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Returns the classes to train on. Universal tags are all included, since a treebank may lack one.
    pub fn tags(&self) -> BTreeSet<String> {
        let tags = self.all.iter().flatten().map(|word| word.tag.as_str()).filter(|tag| *tag != BLANK);
        let are_universal = tags.clone().all(|tag| UNIVERSAL_TAGS.contains(&tag));
        tags.chain(UNIVERSAL_TAGS.into_iter().filter(|_| are_universal)).map(Into::into).collect()
    }

    /// Builds the dataset. A sentence with a `_` tag is unlabelled. `map` may name tags or entity types.
    pub fn into_dataset(mut self, classes: &[String], map: &LabelMap) -> Result<Dataset> {
        let (names, mut counts) = (ClassNames::new(classes), LabelCounts::default());
        let retyped = |word: &Word| match split_tag(&word.tag)
            .and_then(|(mark, kind)| Some((mark, map.class_for(kind)?)))
        {
            Some((_, "O" | LabelMap::NO_CLASS)) => "O".to_owned(),
            Some((mark, kind)) => format!("{mark}-{kind}"),
            None => word.tag.clone(),
        };
        let is_labelled = |words: &[Word]| words.iter().all(|word| word.tag != BLANK);
        let mut labelled: Vec<_> = self.all.iter_mut().filter(|words| is_labelled(words)).collect();
        let tags =
            in_scheme_of(&names, labelled.iter().map(|words| words.iter().map(retyped).collect()).collect());
        for (words, tags) in labelled.iter_mut().zip(tags) {
            for (word, tag) in words.iter_mut().zip(tags) {
                counts.add(&tag, 1, None, || format!("line {}", word.line))?;
                word.tag = tag;
            }
        }
        let legend = Legend::new(&counts, &names, map)?;
        let by_position =
            legend.entries().into_iter().filter(|entry| entry.matched_by == MatchedBy::Position);
        let pairs: Vec<_> =
            by_position.map(|own| format!("{} is {}", own.label, classes[own.class])).collect();
        let on_numbers = (!pairs.is_empty() && !are_unnamed(classes)).then(|| {
            let pairs = pairs.join(", ");
            format!(
                "The tags are numbers, and were taken for the model's: {pairs}. --label-map gives others."
            )
        });
        let class = |word: &Word| {
            legend.class_of(&word.tag).map_err(|why| Error::Data(format!("line {}: {why}", word.line)))
        };
        let sample = |words: Vec<Word>| {
            let tags: Option<Option<Vec<usize>>> =
                is_labelled(&words).then(|| words.iter().map(class).collect::<Result<_>>()).transpose()?;
            let input = Input::Words(words.into_iter().map(|word| word.text).collect());
            Ok(Sample { input, label: tags.flatten().map(Label::Tags) })
        };
        let data = Dataset::new(self.all.into_iter().map(sample).collect::<Result<_>>()?, classes.to_vec())?;
        Ok(Dataset { notes: self.note.into_iter().chain(on_numbers).collect(), ..data }.with_legend(&legend))
    }
}

fn too_long() -> String {
    format!("a sentence has over {MOST_WORDS} words")
}

fn is_data(line: &&str) -> bool {
    !line.trim().is_empty() && !line.starts_with('#')
}

fn last_field(line: &str) -> &str {
    line.split_whitespace().next_back().unwrap_or_default().trim_matches('"')
}

fn is_known(tag: &str) -> bool {
    ["O", BLANK].contains(&tag) || split_tag(tag).is_some() || UNIVERSAL_TAGS.contains(&tag)
}

fn is_conllu(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit()) && line.split('\t').count() >= 10
}

/// Normalises line breaks, turns a spreadsheet's commas or semicolons into tabs, and blanks a header.
fn with_tabs(content: &str) -> String {
    let content = content.replace("\r\n", "\n").replace('\r', "\n");
    let cells = |line: &str, gap: u8| {
        let mut row = csv::ReaderBuilder::new();
        let row = row.delimiter(gap).has_headers(false).buffer_capacity(256).from_reader(line.as_bytes());
        row.into_records().next().and_then(|record| record.ok()).unwrap_or_default()
    };
    let fits = |gap: &u8| {
        let first = content.lines().filter(|line| !line.trim_matches([',', ';']).is_empty());
        let first = first.map(|line| cells(line, *gap));
        let is_tagged = |row: &csv::StringRecord| {
            row.len() == 2 && !row[0].trim().contains(char::is_whitespace) && is_known(row[1].trim())
        };
        let (tagged, others): (Vec<_>, Vec<_>) = first.take(LINES_TO_TELL).partition(is_tagged);
        tagged.len() > others.len()
    };
    let gap = b",;".iter().copied().find(fits);
    let is_header = |line: &str| {
        let is_among =
            |names: &[&str], word: &str| names.contains(&word.to_lowercase().trim_end_matches('s'));
        line.split_whitespace().next().is_some_and(|word| is_among(&["word", "token"], word))
            && is_among(&HEADINGS, last_field(line))
    };
    let line = |(place, line): (usize, &str)| {
        let line = gap.map_or_else(|| line.to_owned(), |gap| Vec::from_iter(&cells(line, gap)).join("\t"));
        if place == 0 && is_header(&line) { "\n".into() } else { line + "\n" }
    };
    content.lines().enumerate().map(line).collect()
}

/// A word and its tag, or `None` for a line that holds no word.
type Parsed<'a> = Result<Option<[&'a str; 2]>, String>;

fn conllu(line: &str) -> Parsed<'_> {
    match line.split('\t').take(10).collect::<Vec<_>>()[..] {
        _ if line.starts_with('#') => Ok(None),
        // An id such as 3-4 is a multiword token, whose words follow. An id such as 5.1 is an empty node.
        [id, word, _, tag, _, _, _, _, _, _] => Ok((!id.contains(['-', '.'])).then_some([word, tag.trim()])),
        ref fields => Err(format!(
            "{} columns, where CoNLL-U has 10 with tabs between; the file may be cut short",
            fields.len()
        )),
    }
}

/// Returns the first and the last column, split at tabs or else at spaces.
fn columns(line: &str) -> Parsed<'_> {
    let gap = if line.trim_end().contains('\t') { '\t' } else { ' ' };
    let mut fields =
        line.split(gap).map(|field| field.trim_matches([' ', '\t'])).filter(|field| !field.is_empty());
    match (fields.next(), fields.next_back()) {
        _ if line.starts_with("-DOCSTART-") => Ok(None),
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
        let sentences = Sentences::parse(file.as_bytes(), ReadOptions::default())?;
        let data = sentences.into_dataset(&["O", "B-LOC", "NOUN"].map(String::from), &LabelMap::default())?;
        let samples = data.samples(0..data.count())?;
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
            "# id s0\tdomain=en\n# _ _ O\n北京 _ _ S-LOC\n\n# id s1\tdomain=en\n# a O\na:b _ _ O\n",
            "#\tO\n北京\tI-LOC\n\na:b\tO\n",
            "Word;Tag\r\n#;O\r\n北京;B-LOC\r\n;\r\na:b;O\r\n",
            "\"#\",O\n北京,B-LOC\n\na:b,O\n",
            &treebank.concat(),
        ] {
            let expected = [
                ("#|北京".into(), Some(Label::Tags(vec![0, 1]))),
                ("a:b".into(), Some(Label::Tags(vec![0]))),
            ];
            assert_eq!(read(file).unwrap(), expected, "{file}");
            assert!(Sentences::recognise(file), "{file}");
        }
        assert_eq!(read("a\tO\nb\t_\n").unwrap(), [("a|b".into(), None)]);
        assert_eq!(read("a,O\n\",\",O\n").unwrap()[0].0, "a|,");
        assert!(!Sentences::recognise("text\tlabel\nfine\tO\n"));
        assert!(!Sentences::recognise("text,label\nfine,O\ngood,O\n"));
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

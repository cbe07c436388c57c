//! Reads questions in SQuAD's JSON (also XQuAD's and MLQA's), MRQA's JSON Lines, and the rows of `datasets`.

use driftwise_protocol::{Input, Passage, Span};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::labels::number;
use crate::limits::{LONGEST_PASSAGE, MOST_PASSAGE_BYTES};
use crate::text::decode;
use crate::{Answers, Dataset, Error, Label, ReadOptions, Result, Sample, bail};

#[derive(Deserialize)]
struct Squad {
    #[serde(default)]
    version: Value,
    data: Vec<Article>,
}

#[derive(Deserialize)]
struct Article {
    paragraphs: Vec<Paragraph>,
}

#[derive(Deserialize)]
struct Paragraph {
    context: String,
    qas: Vec<Question>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    #[serde(default)]
    answers: Vec<Answer>,
    /// The answer spans, in MRQA's format.
    #[serde(default)]
    detected_answers: Vec<Detected>,
    /// Whether the question is unanswerable, in SQuAD 2's format.
    #[serde(default)]
    is_impossible: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an answer needs a string `text`")]
enum Answer {
    Placed {
        text: String,
        #[serde(default)]
        answer_start: StartHint,
    },
    /// A bare string, as MRQA writes an answer.
    Text(String),
}

/// An answer's stated start. It only chooses among occurrences, so `30.0`, `"30"` and null are accepted.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
struct StartHint(usize);

impl From<Value> for StartHint {
    fn from(value: Value) -> Self {
        Self(value.as_f64().or_else(|| number(value.as_str()?)).unwrap_or_default() as usize)
    }
}

#[derive(Deserialize)]
struct Detected {
    /// The first and the last character of each span, inclusive.
    char_spans: Vec<(usize, usize)>,
}

/// Returns whether a file begins as SQuAD's or MRQA's format does.
pub fn are_questions(start: &str) -> bool {
    start.trim_start().starts_with('{') && start.contains("\"qas\"") && start.contains("\"context\"")
}

/// Parses SQuAD's or MRQA's format. With `mlqa_language`, answers are scored by MLQA's rules, not SQuAD's.
pub fn parse_questions(bytes: &[u8], options: ReadOptions, mlqa_language: Option<&str>) -> Result<Dataset> {
    let (content, origin) = decode(bytes, options.encoding()?)?;
    let mut lines = content.lines().zip(0..).filter(|(line, _)| !line.trim().is_empty()).peekable();
    let is_object = |line: &str| serde_json::from_str::<serde_json::Map<_, _>>(line).ok();
    let first = lines.peek().and_then(|(line, _)| is_object(line)).unwrap_or_default();
    let (mut paragraphs, is_squad_2): (Vec<Paragraph>, _) =
        if first.contains_key("header") || first.contains_key("context") {
            let lines = lines.skip(usize::from(first.contains_key("header")));
            (lines.map(|(line, before)| json(line, before)).collect::<Result<_>>()?, false)
        } else {
            let Squad { version, data } = json(&content, 0)?;
            (data.into_iter().flat_map(|article| article.paragraphs).collect(), version == "v2.0")
        };

    let add = |total, (paragraph, number)| size_with(total, paragraph, &format!("context {number}"));
    paragraphs.iter().zip(1..).try_fold(0, add).map_err(Error::Data)?;
    let has_answers = paragraphs.iter().flat_map(|own| &own.qas).any(|question| !question.answers.is_empty());
    let mut samples = Vec::new();
    for Paragraph { context, qas } in &mut paragraphs {
        let characters: Vec<char> = context.chars().collect();
        for question in qas {
            question.is_impossible |= is_squad_2 && has_answers && question.answers.is_empty();
            let at =
                |why| Error::Data(format!("question {} ({:?}): {why}", samples.len() + 1, question.question));
            samples.push(sample(question, &characters, mlqa_language).map_err(at)?);
        }
    }
    Ok(origin.note().iter().map(String::as_str).fold(dataset(samples)?, Dataset::with_note))
}

/// Questions that each come with their own context, as `datasets` saves them.
#[derive(Default)]
pub(crate) struct QuestionRows {
    samples: Vec<Sample>,
    /// The total bytes of the contexts, counted once for each answer.
    size: usize,
}

impl QuestionRows {
    pub fn push(&mut self, context: &str, question: &str, answers: Value) -> Result<(), String> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "its answers need a list `text` and a list `answer_start`")]
        enum Written {
            Lists {
                text: Vec<String>,
                #[serde(default)]
                answer_start: Vec<StartHint>,
            },
            Several(Vec<Answer>),
            One(Answer),
        }
        let written = if answers.is_number() { answers.to_string().into() } else { answers };
        let answers = match serde_json::from_value(written).map_err(|error| error.to_string())? {
            None => None,
            Some(Written::Several(answers)) => Some(answers),
            Some(Written::One(answer)) => Some(vec![answer]),
            Some(Written::Lists { text, answer_start }) => {
                let starts = answer_start.into_iter().chain(std::iter::repeat(StartHint(0)));
                let placed = |(text, answer_start)| Answer::Placed { text, answer_start };
                Some(text.into_iter().zip(starts).map(placed).collect())
            }
        };
        let is_impossible = answers.as_ref().is_some_and(Vec::is_empty);
        let (question, answers) = (question.into(), answers.unwrap_or_default());
        let question = Question { question, answers, is_impossible, detected_answers: Vec::new() };
        let paragraph = Paragraph { context: context.into(), qas: vec![question] };
        self.size = size_with(self.size, &paragraph, "its context")?;
        self.samples.push(sample(&paragraph.qas[0], &context.chars().collect::<Vec<_>>(), None)?);
        Ok(())
    }

    /// Builds the dataset. If no question has an answer, they count as unlabelled, not as unanswerable.
    pub fn into_dataset(mut self) -> Result<Dataset> {
        if self.samples.iter().all(|sample| sample.label.as_ref().is_none_or(Label::is_unanswerable)) {
            self.samples.iter_mut().for_each(|sample| sample.label = None);
        }
        dataset(self.samples)
    }
}

fn dataset(samples: Vec<Sample>) -> Result<Dataset> {
    if samples.is_empty() {
        bail!("the file has no questions");
    }
    let count =
        samples.iter().flat_map(|sample| &sample.label).filter(|label| label.is_unanswerable()).count();
    let note = (count > 0).then(|| {
        format!(
            "Of {} questions, {count} have no answer. driftwise always gives one, so by SQuAD 2's rules those are wrong.",
            samples.len()
        )
    });
    Ok(Dataset { notes: note.into_iter().collect(), ..Dataset::new(samples, Vec::new())? })
}

/// Builds a sample. A question with no answers is unlabelled, unless it is marked as unanswerable.
fn sample(question: &Question, context: &[char], mlqa_language: Option<&str>) -> Result<Sample, String> {
    if context.iter().all(|character| character.is_whitespace()) {
        return Err("its context is empty; give it one, or remove it".into());
    }
    let label = answers(question, context, mlqa_language)?;
    let passage =
        Passage { question: question.question.clone(), context: context.iter().collect(), window: 0 };
    Ok(Sample { input: Input::Passage(passage), label: label.map(Label::Answers) })
}

/// Adds a paragraph's cost to `total`. Each question copies its context, and each answer searches it.
fn size_with(total: usize, Paragraph { context, qas }: &Paragraph, name: &str) -> Result<usize, String> {
    if context.chars().count() > LONGEST_PASSAGE {
        return Err(format!("{name} has over {LONGEST_PASSAGE} characters; split it"));
    }
    let spans =
        |question: &Question| question.detected_answers.iter().map(|found| found.char_spans.len()).sum();
    let uses = |question: &Question| question.answers.len().max(spans(question)).max(1);
    let total = total.saturating_add(context.len().saturating_mul(qas.iter().map(uses).sum()));
    if total > MOST_PASSAGE_BYTES {
        let most = MOST_PASSAGE_BYTES >> 30;
        return Err(format!(
            "counted once for each answer, the contexts come to over {most} GiB; split the file"
        ));
    }
    Ok(total)
}

fn json<T: DeserializeOwned>(text: &str, lines_before: usize) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let (line, column, message) = (error.line() + lines_before, error.column(), error.to_string());
        let why = message.split(" at line ").next().unwrap_or_default();
        Error::Data(format!(
            "line {line}, column {column}: {why}; the file must be whole, in SQuAD's or MRQA's format"
        ))
    })
}

fn answers(
    question: &Question,
    context: &[char],
    mlqa_language: Option<&str>,
) -> Result<Option<Answers>, String> {
    let span =
        |start: usize, end: usize| Some(Span { text: context.get(start..end)?.iter().collect(), start, end });
    let mut answers =
        Answers { texts: Vec::new(), spans: Vec::new(), mlqa_language: mlqa_language.map(Into::into) };
    if question.is_impossible {
        return Ok(Some(Answers { texts: vec![String::new()], ..answers }));
    }
    for answer in &question.answers {
        let (Answer::Placed { text, .. } | Answer::Text(text)) = answer;
        answers.texts.push(text.clone());
        let answer_start = match answer {
            Answer::Placed { answer_start, .. } => Some(answer_start.0),
            Answer::Text(_) => question.detected_answers.is_empty().then_some(0),
        };
        if let Some(answer_start) = answer_start {
            // Some files count bytes or UTF-16 units, or are off by a space, so the nearest match is used.
            let wanted: Vec<char> = text.trim().chars().collect();
            let matches = (0..context.len()).filter(|start| context[*start..].starts_with(&wanted));
            let start = matches.min_by_key(|start| start.abs_diff(answer_start));
            let absent = || format!("its answer {text:?} is not in its context; copy it from there");
            answers.spans.push(start.and_then(|start| span(start, start + wanted.len())).ok_or_else(absent)?);
        }
    }
    for (first, last) in question.detected_answers.iter().flat_map(|answer| &answer.char_spans) {
        let outside =
            || format!("the characters {first} to {last} are not in its context; correct char_spans");
        answers.spans.push(span(*first, last.saturating_add(1)).ok_or_else(outside)?);
    }
    answers.spans.dedup();
    Ok((!answers.texts.is_empty()).then_some(answers))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn squad(context: &str, text: &str, start: i64) -> String {
        let qas = json!([{ "question": "?", "answers": [{ "text": text, "answer_start": start }] }]);
        json!({ "data": [{ "paragraphs": [{ "context": context, "qas": qas }] }] }).to_string()
    }

    fn places(file: &str) -> Result<Vec<(usize, usize)>> {
        assert!(are_questions(file));
        let data = parse_questions(file.as_bytes(), ReadOptions::default(), None)?;
        let Some(Label::Answers(answers)) = data.sample(0)?.label else { panic!() };
        Ok(answers.spans.iter().map(|span| (span.start, span.end)).collect())
    }

    #[test]
    fn places_count_code_points_in_any_script() {
        assert_eq!(places(&squad("😀中国的首都是北京。北京", "北京", 7)).unwrap(), [(7, 9)]);
        assert_eq!(places(&squad("عاصمة مصر هي القاهرة", "القاهرة", 13)).unwrap(), [(13, 20)]);
        assert_eq!(places(&squad("राजधानी दिल्ली है", "दिल्ली", 8)).unwrap(), [(8, 14)]);
        // This offset counts bytes.
        assert_eq!(places(&squad("ééé cat", "cat", 7)).unwrap(), [(4, 7)]);
    }

    #[test]
    fn mrqas_spans_include_their_last_character() {
        let qas = json!([{ "question": "?", "answers": ["Cat"], "detected_answers": [{ "char_spans": [[2, 4]] }] }]);
        let file = format!("{}\n{}\n", json!({ "header": {} }), json!({ "context": "é cat", "qas": qas }));
        assert_eq!(places(&file).unwrap(), [(2, 5)]);
        assert_eq!(places(&file.replace("detected_", "other_").replace("Cat", "at")).unwrap(), [(3, 5)]);
        assert!(places(&file.replace("[2,4]", "[2,5]")).unwrap_err().to_string().contains("char_spans"));
        assert!(places(&format!("{file}{{\"context\": \"cut")).unwrap_err().to_string().contains("line 3"));
    }

    #[test]
    fn a_bad_file_is_refused_with_its_place() {
        for (file, expected) in [
            (squad("a cat", "dog", 2), "question 1 (\"?\"): its answer \"dog\" is not in its context"),
            (squad(" ", "", 0), "context is empty"),
            (squad("a cat", "cat", 2).replace("\"text\"", "\"words\""), "needs a string `text`"),
            (squad("a cat", "cat", 2).replace("}]}]}]}", ""), "line 1, column"),
        ] {
            let message = places(&file).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}

//! Questions about passages: SQuAD's JSON, which XQuAD and MLQA share, and MRQA's JSON Lines.

use driftwise_protocol::{Input, Passage, Span};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::limits::{LONGEST_PASSAGE, MOST_PASSAGE_BYTES};
use crate::{Answers, Error, Label, Result, Sample, decode_text};

#[derive(Deserialize)]
struct Squad {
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
    /// MRQA's.
    #[serde(default)]
    detected_answers: Vec<Detected>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an answer needs a string `text` and a whole number `answer_start`")]
enum Answer {
    Placed {
        text: String,
        answer_start: usize,
    },
    /// MRQA's.
    Text(String),
}

#[derive(Deserialize)]
struct Detected {
    /// The first and the last character.
    char_spans: Vec<(usize, usize)>,
}

/// Whether a file begins as one of the two formats does.
pub fn are_questions(bytes: &[u8]) -> bool {
    let start = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(1 << 20)]).0;
    start.trim_start().starts_with('{') && start.contains("\"qas\"") && start.contains("\"context\"")
}

/// `mlqa_language` makes MLQA's rules for that language score the answers, in place of SQuAD's.
/// A question with no answers has no label.
pub fn parse_questions(bytes: &[u8], mlqa_language: Option<&str>) -> Result<Vec<Sample>> {
    let content = decode_text(bytes)?;
    let mut lines = content.lines().zip(0..).filter(|(line, _)| !line.trim().is_empty()).peekable();
    let is_object = |line: &str| serde_json::from_str::<serde_json::Map<_, _>>(line).ok();
    let first = lines.peek().and_then(|(line, _)| is_object(line)).unwrap_or_default();
    let paragraphs: Vec<Paragraph> = if first.contains_key("header") || first.contains_key("context") {
        let lines = lines.skip(usize::from(first.contains_key("header")));
        lines.map(|(line, before)| json(line, before)).collect::<Result<_>>()?
    } else {
        json::<Squad>(&content, 0)?.data.into_iter().flat_map(|article| article.paragraphs).collect()
    };

    check_sizes(&paragraphs)?;
    let mut samples = Vec::new();
    for Paragraph { context, qas } in paragraphs {
        let characters: Vec<char> = context.chars().collect();
        for question in qas {
            let at =
                |why| Error::Data(format!("question {} ({:?}): {why}", samples.len() + 1, question.question));
            if context.trim().is_empty() {
                return Err(at("its context is empty; give it one, or remove it".into()));
            }
            let label = answers(&question, &characters, mlqa_language).map_err(at)?.map(Label::Answers);
            let passage = Passage { question: question.question, context: context.clone(), window: 0 };
            samples.push(Sample { input: Input::Passage(passage), label });
        }
    }
    if samples.is_empty() { Err(Error::Data("the file has no questions".into())) } else { Ok(samples) }
}

/// Each question holds a copy of its context, and each answer is sought in all of it or is cut out of it.
fn check_sizes(paragraphs: &[Paragraph]) -> Result<()> {
    let mut total = 0usize;
    for (Paragraph { context, qas }, number) in paragraphs.iter().zip(1..) {
        if context.chars().count() > LONGEST_PASSAGE {
            return Err(Error::Data(format!(
                "context {number} has over {LONGEST_PASSAGE} characters; split it"
            )));
        }
        let spans =
            |question: &Question| question.detected_answers.iter().map(|found| found.char_spans.len()).sum();
        let uses = |question: &Question| question.answers.len().max(spans(question)).max(1);
        total = total.saturating_add(context.len().saturating_mul(qas.iter().map(uses).sum()));
    }
    if total > MOST_PASSAGE_BYTES {
        return Err(Error::Data(format!(
            "counted once for each answer, the contexts come to over {} GiB; split the file",
            MOST_PASSAGE_BYTES >> 30
        )));
    }
    Ok(())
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
) -> std::result::Result<Option<Answers>, String> {
    let span =
        |start: usize, end: usize| Some(Span { text: context.get(start..end)?.iter().collect(), start, end });
    let mut answers =
        Answers { texts: Vec::new(), spans: Vec::new(), mlqa_language: mlqa_language.map(Into::into) };
    for answer in &question.answers {
        let (Answer::Placed { text, .. } | Answer::Text(text)) = answer;
        answers.texts.push(text.clone());
        let answer_start = match answer {
            Answer::Placed { answer_start, .. } => Some(answer_start),
            Answer::Text(_) => question.detected_answers.is_empty().then_some(&0),
        };
        if let Some(answer_start) = answer_start {
            // Some files count bytes or UTF-16 units, or are off by a space. The nearest match is what they mean.
            let wanted: Vec<char> = text.trim().chars().collect();
            let matches = (0..context.len()).filter(|start| context[*start..].starts_with(&wanted));
            let start = matches.min_by_key(|start| start.abs_diff(*answer_start));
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
        assert!(are_questions(file.as_bytes()));
        let Some(Label::Answers(answers)) = parse_questions(file.as_bytes(), None)?.remove(0).label else {
            panic!()
        };
        Ok(answers.spans.iter().map(|span| (span.start, span.end)).collect())
    }

    #[test]
    fn places_count_code_points_in_any_script() {
        assert_eq!(places(&squad("😀中国的首都是北京。北京", "北京", 7)).unwrap(), [(7, 9)]);
        assert_eq!(places(&squad("عاصمة مصر هي القاهرة", "القاهرة", 13)).unwrap(), [(13, 20)]);
        assert_eq!(places(&squad("राजधानी दिल्ली है", "दिल्ली", 8)).unwrap(), [(8, 14)]);
        // A place in bytes.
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
            (squad("a cat", "cat", -1), "whole number `answer_start`"),
            (squad("a cat", "cat", 2).replace("}]}]}]}", ""), "line 1, column"),
        ] {
            let message = places(&file).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}

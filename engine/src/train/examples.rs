//! From labelled samples to what training reads: batches with targets, and shorter texts.

use driftwise_data::random::{Generator, Purpose, generator};
use driftwise_data::{Answers, Dataset, Label, Sample};
use driftwise_protocol::{Input, Passage, Span};
use rand::RngExt;

use crate::answer::{Window, each_window};
use crate::learner::Batch;
use crate::model::Model;
use crate::{Error, Result};

/// Makes a batch with its (row, class) targets. A passage is read at its first window that holds an answer.
pub(super) fn labelled_batch(
    model: &Model,
    data: &Dataset,
    rows: &[usize],
) -> Result<(Batch, Vec<(usize, usize)>)> {
    let (mut inputs, mut classes) = (Vec::new(), Vec::<Option<usize>>::new());
    for row in rows {
        let Sample { mut input, label } = data.sample(*row)?;
        match (label.ok_or_else(|| unlabelled(*row))?, &mut input) {
            (Label::Answers(answers), Input::Passage(passage)) => {
                classes.extend(choose_answer_window(model, passage, &answers)?)
            }
            (Label::Tags(tags), _) => classes.extend(tags.into_iter().map(Some)),
            (label, _) => classes.push(label.class()),
        }
        inputs.push(input);
    }
    let targets = classes.into_iter().enumerate().filter_map(|(row, class)| Some((row, class?)));
    Ok((Batch::new(inputs, 0, 0), targets.collect()))
}

pub(super) fn unlabelled(row: usize) -> Error {
    Error::Data(format!("sample {} has no label, and training needs them all", row + 1))
}

/// Moves to the first window that holds the answer, and returns the answer's first and last token.
fn choose_answer_window(
    model: &Model,
    passage: &mut Passage,
    answers: &Answers,
) -> Result<[Option<usize>; 2]> {
    let first = &answers.spans[..answers.spans.len().min(1)];
    for candidate in each_window(model, &passage.clone())? {
        let window = Window::of(model, &candidate)?;
        // A lone word mark shares its place with the token after it, which is the one that holds the letter.
        if let tokens @ [Some(_), Some(_)] = [0, 1].map(|side| window.boundaries(side, first).pop()) {
            passage.window = candidate.window;
            return Ok(tokens);
        }
    }
    Ok([None; 2])
}

/// Speeds training up: it leaves out longer texts and sentences, and cuts each passage down around its answer.
pub fn shortened(data: &Dataset, most_characters: usize, seed: u64) -> Result<Dataset> {
    let mut samples = Vec::new();
    for row in 0..data.count() {
        let mut sample = data.sample(row)?;
        let length = match (&mut sample.input, &mut sample.label) {
            (Input::Passage(passage), Some(Label::Answers(answers))) => {
                crop(passage, answers, most_characters, &mut generator(seed, Purpose::Crop, row));
                0
            }
            (Input::Words(words), _) => words.join(" ").chars().count(),
            (input, _) => input.text().map_or(0, |text| text.chars().count()),
        };
        samples.extend((length <= most_characters).then_some(sample));
    }
    if samples.is_empty() {
        return Err(Error::Usage(format!(
            "no text has at most {most_characters} characters; raise --max-characters"
        )));
    }
    Dataset::new(samples, data.classes().to_vec())
}

/// Crops a passage between words. The answer lands anywhere in what is kept, so its place tells nothing.
fn crop(passage: &mut Passage, answers: &mut Answers, most: usize, random: &mut Generator) {
    let characters: Vec<char> = passage.context.chars().collect();
    let Some(answer) = answers.spans.first().filter(|_| characters.len() > most).cloned() else { return };
    let spare = most.saturating_sub(answer.end - answer.start);
    let lead = random.random_range(0..=spare as u64) as usize;
    let from = answer.start.saturating_sub(lead).min(characters.len() - most);
    let to = (from + most).max(answer.end);
    let is_gap = |place: &usize| characters.get(*place).is_none_or(|character| character.is_whitespace());
    let from = (from..answer.start).find(|place| *place == 0 || is_gap(&(place - 1))).unwrap_or(answer.start);
    let to = (answer.end..=to).rev().find(is_gap).unwrap_or(answer.end);
    passage.context = characters[from..to].iter().collect();
    answers.spans = vec![Span { start: answer.start - from, end: answer.end - from, ..answer }];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cropped_passage_keeps_its_answer_and_whole_words() {
        let context = "één two three four five six seven eight nine ten";
        let mut starts = std::collections::BTreeSet::new();
        for (seed, (text, start)) in (0..60).zip([("één", 0), ("five", 19), ("ten", 45)].into_iter().cycle())
        {
            let mut passage = Passage { question: String::new(), context: context.into(), window: 0 };
            let spans = vec![Span { text: text.into(), start, end: start + text.chars().count() }];
            let mut answers = Answers { texts: Vec::new(), spans, mlqa_language: None };
            crop(&mut passage, &mut answers, 20, &mut generator(seed, Purpose::Crop, 0));
            let Span { start, end, .. } = answers.spans[0];
            assert_eq!(passage.context.chars().take(end).skip(start).collect::<String>(), text);
            assert!(passage.context.chars().count() <= 20);
            assert!(format!(" {context} ").contains(&format!(" {} ", passage.context)));
            starts.extend((text == "five").then_some(start));
        }
        assert!(starts.len() > 2);
    }
}

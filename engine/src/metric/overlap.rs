//! Exact match and F1 of an answer, as the official scorers of SQuAD and MLQA give them.

use driftwise_data::Answers;
use unicode_categories::UnicodeCategories;

/// The characters that MLQA counts as a token each.
const CHINESE: std::ops::RangeInclusive<char> = '\u{4e00}'..='\u{9fa5}';
const ENGLISH: &str = "a an the";
/// The articles that MLQA drops. Arabic's is no word of its own, and Hindi and Chinese have none.
const ARTICLES: [(&str, &str); 4] = [
    ("en", ENGLISH),
    ("es", "un una unos unas el la los las"),
    ("de", "ein eine einen einem eines einer der die das den dem des"),
    ("vi", "của là cái chiếc những"),
];

#[derive(Clone, Copy, Default)]
pub struct Overlap {
    pub exact: bool,
    pub f1: f64,
}

impl Overlap {
    /// Scores a prediction. Each figure is the best over the gold answers.
    pub fn of(prediction: &str, answers: &Answers) -> Self {
        let language = answers.mlqa_language.as_deref();
        let predicted = tokens(prediction, language);
        answers.texts.iter().fold(Self::default(), |best, answer| {
            let mut unmatched = tokens(answer, language);
            let (exact, total) = (unmatched == predicted, unmatched.len() + predicted.len());
            let take = |token: &&String| {
                unmatched.iter().position(|own| own == *token).map(|at| unmatched.swap_remove(at)).is_some()
            };
            let shared = predicted.iter().filter(take).count();
            // By SQuAD 2's rules, an empty prediction is fully right where there is no answer.
            let f1 =
                if answer.is_empty() { f64::from(exact) } else { 2.0 * shared as f64 / total.max(1) as f64 };
            Self { exact: best.exact || exact, f1: best.f1.max(f1) }
        })
    }
}

/// Splits into lower-case tokens without punctuation or articles. With no language, SQuAD's rules apply.
fn tokens(text: &str, language: Option<&str>) -> Vec<String> {
    let mut text = text.to_lowercase();
    text.retain(|mark| !(mark.is_ascii_punctuation() || language.is_some() && mark.is_punctuation()));
    let articles =
        language.map_or(Some(ENGLISH), |language| Some(ARTICLES.iter().find(|(of, _)| *of == language)?.1));
    // This matches Python's `\w`, which has no combining marks.
    let in_word = |character: &char| character.is_alphanumeric() && !character.is_mark();
    let characters: Vec<char> = text.chars().collect();
    let is_article = |run: &str| articles.is_some_and(|articles| articles.split(' ').any(|own| own == run));
    let set_apart = |own| if CHINESE.contains(&own) { vec![' ', own, ' '] } else { vec![own] };
    let runs = characters.chunk_by(|a, b| in_word(a) && in_word(b)).map(String::from_iter);
    let spaced = runs.map(|run| match language {
        _ if is_article(&run) => " ".to_owned(),
        Some("ar") => run.replace("ال", " "),
        Some("zh") => run.chars().flat_map(set_apart).collect(),
        _ => run,
    });
    spaced.collect::<String>().split_whitespace().map(Into::into).collect()
}

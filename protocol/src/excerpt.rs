//! The text around a question about a word or an answer, as the terminal and the page both show it.

use crate::{Focus, Input, Query, Round, Span};

/// How many characters of a passage are shown on each side of what is asked about.
const MARGIN: usize = 400;
/// Round 2 lists at most so many candidates. OAL has every class or token to offer.
pub const MOST_LISTED: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Plain(String),
    /// The word or the answer in question.
    Marked(String),
    /// In round 2, where the candidate with this number, from 1, would start or end the answer.
    Pin(usize),
}

impl Query {
    /// Returns no pieces for a query about a whole image or text. `input` is its own, or its clean one.
    pub fn excerpt(&self, input: &Input) -> Vec<Piece> {
        match (input, &self.focus) {
            (Input::Words(words), Some(Focus::Word(place))) => vec![
                Piece::Plain(words[..*place].iter().map(|word| format!("{word} ")).collect()),
                Piece::Marked(words[*place].clone()),
                Piece::Plain(words[place + 1..].iter().map(|word| format!(" {word}")).collect()),
            ],
            (Input::Passage(passage), Some(Focus::Start(spans))) => {
                self.around(&passage.context, spans, |span| span.start)
            }
            (Input::Passage(passage), Some(Focus::End(spans))) => {
                self.around(&passage.context, spans, |span| span.end)
            }
            _ => Vec::new(),
        }
    }

    /// Returns what the guess, at place 0, or a candidate stands for: a class, or the answer that it would give.
    pub fn name_of(&self, place: usize, classes: &[String]) -> String {
        let class =
            || &classes[place.checked_sub(1).map_or(self.guess.class, |place| self.candidates[place])];
        match &self.focus {
            Some(Focus::Start(spans) | Focus::End(spans)) => format!("“{}”", spans[place].text),
            Some(Focus::Word(_)) => explained(class()),
            None => class().clone(),
        }
    }

    fn around(&self, context: &str, spans: &[Span], side: fn(&Span) -> usize) -> Vec<Piece> {
        // Each replaces a range of the context.
        let mut inserts = vec![(spans[0].start, spans[0].end, Piece::Marked(spans[0].text.clone()))];
        if self.round == Round::Choose {
            inserts = spans
                .iter()
                .enumerate()
                .skip(1)
                .take(MOST_LISTED)
                .map(|(number, span)| (side(span), side(span), Piece::Pin(number)))
                .collect();
            inserts.sort_by_key(|(start, ..)| *start);
        }
        let characters: Vec<char> = context.chars().collect();
        let (first, last) =
            (inserts.first().map_or(0, |first| first.0), inserts.last().map_or(0, |last| last.1));
        let (mut done, end) = (first.saturating_sub(MARGIN), characters.len().min(last + MARGIN));
        let gap = |is_cut: bool| is_cut.then(|| Piece::Plain("…".into()));
        let mut pieces: Vec<Piece> = gap(done > 0).into_iter().collect();
        for (start, end, piece) in inserts {
            pieces.extend([Piece::Plain(characters[done..start].iter().collect()), piece]);
            done = end;
        }
        pieces.push(Piece::Plain(characters[done..end].iter().collect()));
        pieces.extend(gap(end < characters.len()));
        pieces
    }
}

/// The usual tags for named entities mean nothing to most people.
pub fn explained(tag: &str) -> String {
    const KINDS: [(&str, &str); 4] = [
        ("PER", "a person's name"),
        ("ORG", "an organisation's name"),
        ("LOC", "a place's name"),
        ("MISC", "another name"),
    ];
    let (mark, kind) = tag.split_once('-').unwrap_or((tag, ""));
    match (mark, KINDS.iter().find(|(known, _)| *known == kind)) {
        (mark, None) if mark != "O" => {
            KINDS.iter().find(|(known, _)| *known == tag).map_or(tag, |(_, name)| name).to_owned()
        }
        ("O", None) => "O (in no name)".to_owned(),
        ("B", Some((_, name))) => format!("{tag} (begins {name})"),
        ("I", Some((_, name))) => format!("{tag} (continues {name})"),
        _ => tag.to_owned(),
    }
}

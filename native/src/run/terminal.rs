//! `--user terminal`: asks the two rounds on standard error, and reads replies from standard input.

use std::io::{self, BufRead, Write};
use std::sync::mpsc;
use std::thread;

use driftwise_protocol::{Focus, Input, MOST_LISTED, Piece, Query, Reply, Round};

use super::sketch::sketch;
use crate::failure::printable;
use crate::interrupt;

pub struct TerminalUser {
    classes: Vec<String>,
    has_left: bool,
}

impl TerminalUser {
    pub fn new(classes: Vec<String>) -> Self {
        Self { classes: classes.iter().map(|class| printable(class)).collect(), has_left: false }
    }

    /// Returns a limit of no queries once the person has left.
    pub fn capacity(&self) -> Option<usize> {
        self.has_left.then_some(0)
    }

    pub fn ask(&mut self, question: &Query) -> io::Result<Reply> {
        let mut screen = io::stderr();
        // Round 2 about an answer shows the passage again, with the candidates pinned in it.
        let has_pins = matches!(question.input, Input::Passage(_));
        if (question.round == Round::Confirm || has_pins) && !self.has_left {
            writeln!(screen, "\n{}", subject(question))?;
        }
        while !self.has_left {
            write!(screen, "{} [s]kip, [q]uit asking: ", self.prompt(question))?;
            let line = read_line()?;
            let word = String::from_utf8_lossy(&line).trim().to_lowercase();
            self.has_left = line.is_empty() || word == "q" || word == "quit";
            if let Some(reply) = self.parse(&word, question) {
                return Ok(reply);
            }
        }
        Ok(Reply::Skip)
    }

    fn prompt(&self, question: &Query) -> String {
        let name = |place| printable(&question.name_of(place, &self.classes));
        let (confirm, choose) = match &question.focus {
            None => (format!("Is this \"{}\"", name(0)), "Which is it?"),
            Some(Focus::Word(_)) => (format!("Is the marked word \"{}\"", name(0)), "Which is it?"),
            Some(Focus::Start(_)) => {
                (format!("Does the answer START where {} does", name(0)), "Where does it start?")
            }
            Some(Focus::End(_)) => {
                (format!("Does the answer END where {} does", name(0)), "Where does it end?")
            }
        };
        if question.round == Round::Confirm {
            return format!("{confirm} ({:.0}% sure)? [y]es, [n]o,", 100.0 * question.guess.confidence);
        }
        let listed = 1..=question.candidates.len().min(MOST_LISTED);
        let options: String = listed.map(|key| format!("[{key}] {}, ", name(key))).collect();
        let has_more =
            question.candidates.len() > MOST_LISTED && !matches!(question.input, Input::Passage(_));
        let more = if has_more { "another class's name, " } else { "" };
        format!("{choose} {options}{more}[0] none of these,")
    }

    fn parse(&self, word: &str, question: &Query) -> Option<Reply> {
        let mut candidates = question.candidates.iter().copied();
        match (question.round, word, word.parse::<usize>()) {
            (_, "s" | "skip", _) => Some(Reply::Skip),
            (Round::Confirm, "y" | "yes", _) => Some(Reply::Yes),
            (Round::Confirm, "n" | "no", _) => Some(Reply::No),
            (Round::Confirm, ..) => None,
            (Round::Choose, _, Ok(0)) => Some(Reply::NoneOfThese),
            (Round::Choose, _, Ok(key @ ..=MOST_LISTED)) => candidates.nth(key - 1).map(Reply::Pick),
            (Round::Choose, ..) => candidates
                .find(|class| self.classes.get(*class).is_some_and(|name| name.to_lowercase() == word))
                .map(Reply::Pick),
        }
    }
}

/// Reads a line, which is empty at the end of the input and at Ctrl-C.
fn read_line() -> io::Result<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut line = Vec::new();
        let read = io::stdin().lock().read_until(b'\n', &mut line);
        let _ = sender.send(read.map(|_| line));
    });
    interrupt::receive(&receiver).unwrap_or(Ok(Vec::new()))
}

fn subject(question: &Query) -> String {
    let excerpt = question.excerpt(&question.input).into_iter().map(|piece| match piece {
        Piece::Plain(text) => text,
        Piece::Marked(text) => format!("[[{text}]]"),
        Piece::Pin(number) => format!("[{number}]"),
    });
    match &question.input {
        Input::Image(image) => sketch(image),
        Input::Text(text) => printable(text),
        Input::Words(_) => printable(&excerpt.collect::<String>()),
        Input::Passage(passage) => {
            printable(&format!("Question: {}\n{}", passage.question, excerpt.collect::<String>()))
        }
    }
}

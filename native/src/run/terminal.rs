//! `--user terminal`: asks the two rounds on standard error, and reads replies from standard input.

use std::io::{self, Write};

use driftwise_protocol::{Input, Question, Reply, Round};

use super::sketch::sketch;
use crate::failure::printable;

/// Round 2 lists this many. Any other candidate can be typed by name.
const MOST_LISTED: usize = 20;

pub struct TerminalUser {
    classes: Vec<String>,
    has_left: bool,
}

impl TerminalUser {
    pub fn new(classes: Vec<String>) -> Self {
        Self { classes: classes.iter().map(|class| printable(class)).collect(), has_left: false }
    }

    /// Nothing more is asked of a person who has left.
    pub fn capacity(&self) -> Option<usize> {
        self.has_left.then_some(0)
    }

    pub fn ask(&mut self, question: &Question) -> io::Result<Reply> {
        let mut screen = io::stderr().lock();
        if question.round == Round::Confirm && !self.has_left {
            match &question.input {
                Input::Image(image) => writeln!(screen, "\n{}", sketch(image))?,
                Input::Text(text) => writeln!(screen, "\n{}", printable(text))?,
            }
        }
        while !self.has_left {
            write!(screen, "{} [s]kip, [q]uit asking: ", self.prompt(question))?;
            let mut line = Vec::new();
            let has_ended = io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line)? == 0;
            let word = String::from_utf8_lossy(&line).trim().to_lowercase();
            self.has_left = has_ended || word == "q" || word == "quit";
            if let Some(reply) = self.parse(&word, question) {
                return Ok(reply);
            }
        }
        Ok(Reply::Skip)
    }

    fn prompt(&self, question: &Question) -> String {
        if question.round == Round::Confirm {
            let guess = question.guess;
            return format!(
                "Is this \"{}\" ({:.0}% sure)? [y]es, [n]o,",
                self.classes[guess.class],
                100.0 * guess.confidence
            );
        }
        let listed = question.candidates.iter().zip(1..=MOST_LISTED);
        let options: String =
            listed.map(|(class, key)| format!("[{key}] {}, ", self.classes[*class])).collect();
        let more = if question.candidates.len() > MOST_LISTED { "another class's name, " } else { "" };
        format!("Which is it? {options}{more}[0] none of these,")
    }

    fn parse(&self, word: &str, question: &Question) -> Option<Reply> {
        let mut candidates = question.candidates.iter().copied();
        match (question.round, word, word.parse::<usize>()) {
            (_, "s" | "skip", _) => Some(Reply::Skip),
            (Round::Confirm, "y" | "yes", _) => Some(Reply::Yes),
            (Round::Confirm, "n" | "no", _) => Some(Reply::No),
            (Round::Confirm, ..) => None,
            (Round::Choose, _, Ok(0)) => Some(Reply::NoneOfThese),
            (Round::Choose, _, Ok(key @ ..=MOST_LISTED)) => candidates.nth(key - 1).map(Reply::Pick),
            (Round::Choose, ..) => {
                candidates.find(|class| self.classes[*class].to_lowercase() == word).map(Reply::Pick)
            }
        }
    }
}

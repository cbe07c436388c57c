//! `--user terminal`: asks the two rounds on standard error, and reads replies from standard input.

use std::io::{self, Write};

use driftwise_protocol::{Image, Input, Question, Reply, Round};

use crate::failure::printable;

/// Wider images are thinned to about this many columns.
const MAX_COLUMNS: usize = 64;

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
                Input::Image(image) => writeln!(screen, "\n{}", draw(image))?,
                Input::Text(text) => writeln!(screen, "\n{}", printable(text))?,
            }
        }
        while !self.has_left {
            write!(screen, "{} [s]kip, [q]uit asking: ", self.prompt(question))?;
            let mut line = String::new();
            self.has_left = io::stdin().read_line(&mut line)? == 0 || line.trim() == "q";
            if let Some(reply) = parse(&line.trim().to_lowercase(), question) {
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
        let options = question
            .candidates
            .iter()
            .zip(1..)
            .map(|(class, key)| format!("[{key}] {}, ", self.classes[*class]));
        format!("Which is it? {}[0] none of these,", options.collect::<String>())
    }
}

fn parse(word: &str, question: &Question) -> Option<Reply> {
    match (question.round, word) {
        (_, "s" | "skip") => Some(Reply::Skip),
        (Round::Confirm, "y" | "yes") => Some(Reply::Yes),
        (Round::Confirm, "n" | "no") => Some(Reply::No),
        (Round::Confirm, _) => None,
        (Round::Choose, "0") => Some(Reply::NoneOfThese),
        (Round::Choose, key) => {
            question.candidates.get(key.parse::<usize>().ok()?.checked_sub(1)?).copied().map(Reply::Pick)
        }
    }
}

/// Two pixels a character: the upper as a half block's colour, the lower as its background.
fn draw(image: &Image) -> String {
    let (pixels, step): (Vec<_>, _) = (image.rgb().collect(), image.width.div_ceil(MAX_COLUMNS));
    let colour = |y: usize, x: usize| {
        let [red, green, blue] = pixels[y.min(image.height - 1) * image.width + x];
        format!("2;{red};{green};{blue}")
    };
    let row = |y| {
        (0..image.width)
            .step_by(step)
            .map(|x| format!("\x1b[38;{};48;{}m▀", colour(y, x), colour(y + step, x)))
            .collect::<String>()
    };
    (0..image.height).step_by(2 * step).map(|y| row(y) + "\x1b[0m\n").collect()
}

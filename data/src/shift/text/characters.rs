//! Noises that swap single characters, and so keep a text's length.

use rand::seq::{IndexedRandom, SliceRandom};

use super::{quota, tokens};
use crate::random::Generator;
use crate::shift::Severity;

const MOST_CHARACTERS: usize = 10;

/// The rows of the keyboard, plain and shifted, aligned to the left.
const KEYS: [[&[u8; 10]; 2]; 4] = [
    [b"1234567890", b"!@#$%^&*()"],
    [b"qwertyuiop", b"QWERTYUIOP"],
    [b"asdfghjkl;", b"ASDFGHJKL:"],
    [b"zxcvbnm,./", b"ZXCVBNM<>?"],
];

/// The characters that OCR confuses. Each pair applies in both directions.
const LOOKALIKES: [(char, &str); 12] = [
    ('0', "89oOD"),
    ('1', "47lI"),
    ('2', "zZ"),
    ('5', "8"),
    ('6', "b"),
    ('8', "sS@&"),
    ('9', "gq"),
    ('o', "u"),
    ('r', "k"),
    ('C', "G"),
    ('O', "DU"),
    ('E', "B"),
];

struct Noise {
    shortest_token: usize,
    fewest_characters: usize,
    replacements: fn(char) -> Vec<char>,
}

pub(in crate::shift) fn keyboard(text: &str, severity: Severity, random: &mut Generator) -> String {
    Noise { shortest_token: 4, fewest_characters: 1, replacements: neighbouring_keys }
        .apply(text, severity, random)
}

pub(in crate::shift) fn ocr(text: &str, severity: Severity, random: &mut Generator) -> String {
    Noise { shortest_token: 1, fewest_characters: 2, replacements: lookalikes }.apply(text, severity, random)
}

impl Noise {
    fn apply(&self, text: &str, severity: Severity, random: &mut Generator) -> String {
        let character_percent = severity.pick([30, 30, 30, 40, 50]);

        let mut characters: Vec<char> = text.chars().collect();
        let mut tokens = tokens(&characters);
        let token_count = quota(tokens.len(), severity);
        tokens.retain(|token| token.len() >= self.shortest_token);
        tokens.shuffle(random);
        for token in tokens.into_iter().take(token_count) {
            let count = (token.len() * character_percent)
                .div_ceil(100)
                .clamp(self.fewest_characters, MOST_CHARACTERS);
            let mut places: Vec<(usize, Vec<char>)> =
                token.map(|place| (place, (self.replacements)(characters[place]))).collect();
            places.retain(|(_, replacements)| !replacements.is_empty());
            places.shuffle(random);
            for (place, replacements) in places.into_iter().take(count) {
                characters[place] = *replacements.choose(random).unwrap_or(&characters[place]);
            }
        }
        characters.into_iter().collect()
    }
}

/// Returns the characters on the keys around this one, shifted or not.
fn neighbouring_keys(character: char) -> Vec<char> {
    let cells = || (0..KEYS.len()).flat_map(|row| (0..10).map(move |column| (row, column)));
    let faces = |(row, column): (usize, usize)| KEYS[row].map(|keys| char::from(keys[column]));
    let Some((row, column)) = cells().find(|cell| faces(*cell).contains(&character)) else {
        return Vec::new();
    };
    cells().filter(|(r, c)| r.abs_diff(row).max(c.abs_diff(column)) == 1).flat_map(faces).collect()
}

fn lookalikes(character: char) -> Vec<char> {
    let pairs = LOOKALIKES
        .iter()
        .flat_map(|(one, others)| others.chars().flat_map(|other| [(*one, other), (other, *one)]));
    pairs.filter(|(from, _)| *from == character).map(|(_, to)| to).collect()
}

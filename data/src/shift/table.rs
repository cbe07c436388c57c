//! The one table of shifts.

use Apply::{Move, Paint, Text, WithAsset};
use Set::{Extra, Ours, Standard};
use driftwise_protocol::{Modality, ShiftInfo};

use super::text::{characters, synonym};
use super::{CorruptionAsset, Severity, blur, digital, geometry, noise, spatter, weather};
use crate::Result;
use crate::picture::Picture;
use crate::random::Generator;

/// The standard ones stand in their published order.
#[rustfmt::skip]
pub(super) const SHIFTS: &[Entry] = &[
    entry("gaussian_noise", Paint(noise::gaussian), Standard, "Sensor noise in low light"),
    entry("shot_noise", Paint(noise::shot), Standard, "Photon noise"),
    entry("impulse_noise", Paint(noise::impulse), Standard, "Salt-and-pepper bit errors"),
    entry("defocus_blur", Paint(blur::defocus), Standard, "A lens out of focus"),
    entry("glass_blur", Paint(blur::glass), Standard, "Frosted glass"),
    entry("motion_blur", Paint(blur::motion), Standard, "A camera that moves sideways"),
    entry("zoom_blur", Paint(blur::zoom), Standard, "A camera that moves closer"),
    entry("snow", Paint(weather::snow), Standard, "Falling snow"),
    entry("frost", WithAsset(CorruptionAsset::Frost), Standard, "Ice on the lens"),
    entry("fog", Paint(weather::fog), Standard, "Patchy haze"),
    entry("brightness", Paint(digital::brightness), Standard, "Too much light"),
    entry("contrast", Paint(digital::contrast), Standard, "Washed-out contrast"),
    entry("elastic_transform", Move(geometry::elastic), Standard, "Local stretching"),
    entry("pixelate", Paint(digital::pixelate), Standard, "Low resolution"),
    entry("jpeg_compression", Paint(digital::jpeg), Standard, "JPEG artefacts"),
    entry("speckle_noise", Paint(noise::speckle), Extra, "Noise that grows with brightness (for tuning)"),
    entry("gaussian_blur", Paint(blur::gaussian), Extra, "A soft blur (for tuning)"),
    entry("spatter", Paint(spatter::spatter), Extra, "Drops of water or mud (for tuning)"),
    entry("saturate", Paint(digital::saturate), Extra, "Faded or garish colours (for tuning)"),
    entry("rotate", Move(geometry::rotate), Ours, "A camera turned by 18° a level"),
    entry("flip", Move(geometry::flip), Ours, "Upside down, for a fifth of the images a level"),
    entry("invert", Paint(digital::invert), Ours, "A negative, for a fifth of the images a level"),
    entry("keyboard", Text(characters::keyboard), Standard, "Fingers that hit a neighbouring key"),
    entry("back_translation", WithAsset(CorruptionAsset::RoundTrips), Standard, "Sentences translated to German and back"),
    entry("ocr", Text(characters::ocr), Standard, "Characters that a scanner confuses"),
    entry("spelling", WithAsset(CorruptionAsset::Misspellings), Standard, "Words as people misspell them"),
    entry("synonym", Text(synonym::synonym), Standard, "Words swapped for their WordNet synonyms"),
];

pub(super) struct Entry {
    pub name: &'static str,
    pub apply: Apply,
    set: Set,
    summary: &'static str,
}

const fn entry(name: &'static str, apply: Apply, set: Set, summary: &'static str) -> Entry {
    Entry { name, apply, set, summary }
}

type Corruption = fn(Picture, Severity, &mut Generator) -> Result<Picture>;

pub(super) enum Apply {
    /// Gets the colours only. Transparency stays as it is.
    Paint(Corruption),
    /// Moves pixels, with their transparency.
    Move(Corruption),
    /// Draws on something from the host.
    WithAsset(CorruptionAsset),
    Text(fn(&str, Severity, &mut Generator) -> String),
}

#[derive(PartialEq)]
enum Set {
    /// What `all` stands for.
    Standard,
    /// What `extra` stands for.
    Extra,
    Ours,
}

impl Entry {
    pub fn modality(&self) -> Modality {
        match self.apply {
            Paint(_) | Move(_) | WithAsset(CorruptionAsset::Frost) => Modality::Image,
            Text(_) | WithAsset(_) => Modality::Text,
        }
    }

    pub fn answers_to(&self, word: &str) -> bool {
        word == self.name || matches!((word, &self.set), ("all", Standard) | ("extra", Extra))
    }
}

/// The names that a word stands for: a set's members in order, or a shift's own name.
pub(crate) fn names_for(word: &str, modality: Modality) -> impl Iterator<Item = &'static str> {
    let fits = move |entry: &&Entry| entry.modality() == modality && entry.answers_to(word);
    SHIFTS.iter().filter(fits).map(|entry| entry.name)
}

pub fn catalog() -> Vec<ShiftInfo> {
    let paper = |modality| match modality {
        Modality::Image => "Hendrycks and Dietterich 2019",
        Modality::Text => "nlpaug, Ma 2019",
    };
    let info = |entry: &Entry| ShiftInfo {
        name: entry.name.into(),
        summary: entry.summary.into(),
        paper: (entry.set != Ours).then(|| paper(entry.modality()).into()),
        modality: entry.modality(),
        needs_translations: matches!(entry.apply, WithAsset(CorruptionAsset::RoundTrips)),
    };
    SHIFTS.iter().map(info).collect()
}

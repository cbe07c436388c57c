//! The registry of shifts.

use Apply::{Geometric, Photometric, Text, WithAsset};
use Set::{Extra, Ours, Standard};
use driftwise_protocol::{Modality, ShiftInfo};

use super::text::characters;
use super::{CorruptionAsset, Severity, blur, digital, geometry, noise, spatter, weather};
use crate::Result;
use crate::picture::Picture;
use crate::random::Generator;

/// Every shift. The standard ones are in their published order.
#[rustfmt::skip]
pub(super) const SHIFTS: &[Entry] = &[
    entry("gaussian_noise", Photometric(noise::gaussian), Standard, "Sensor noise in low light"),
    entry("shot_noise", Photometric(noise::shot), Standard, "Photon noise"),
    entry("impulse_noise", Photometric(noise::impulse), Standard, "Salt-and-pepper bit errors"),
    entry("defocus_blur", Photometric(blur::defocus), Standard, "A lens out of focus"),
    entry("glass_blur", Photometric(blur::glass), Standard, "Frosted glass"),
    entry("motion_blur", Photometric(blur::motion), Standard, "A camera that moves sideways"),
    entry("zoom_blur", Photometric(blur::zoom), Standard, "A camera that moves closer"),
    entry("snow", Photometric(weather::snow), Standard, "Falling snow"),
    entry("frost", WithAsset(CorruptionAsset::Frost), Standard, "Ice on the lens"),
    entry("fog", Photometric(weather::fog), Standard, "Patchy haze"),
    entry("brightness", Photometric(digital::brightness), Standard, "Too much light"),
    entry("contrast", Photometric(digital::contrast), Standard, "Washed-out contrast"),
    entry("elastic_transform", Geometric(geometry::elastic), Standard, "Local stretching"),
    entry("pixelate", Photometric(digital::pixelate), Standard, "Low resolution"),
    entry("jpeg_compression", Photometric(digital::jpeg), Standard, "JPEG artefacts"),
    entry("speckle_noise", Photometric(noise::speckle), Extra, "Noise that grows with brightness (for tuning)"),
    entry("gaussian_blur", Photometric(blur::gaussian), Extra, "A soft blur (for tuning)"),
    entry("spatter", Photometric(spatter::spatter), Extra, "Drops of water or mud (for tuning)"),
    entry("saturate", Photometric(digital::saturate), Extra, "Faded or garish colours (for tuning)"),
    entry("rotate", Geometric(geometry::rotate), Ours, "A camera turned by 18° a level"),
    entry("flip", Geometric(geometry::flip), Ours, "Upside down, for a fifth of the images a level"),
    entry("invert", Photometric(digital::invert), Ours, "A negative, for a fifth of the images a level"),
    entry("keyboard", Text(characters::keyboard), Standard, "Fingers that hit a neighbouring key"),
    entry("back_translation", WithAsset(CorruptionAsset::RoundTrips), Standard, "Sentences translated to German and back"),
    entry("ocr", Text(characters::ocr), Standard, "Characters that a scanner confuses"),
    entry("spelling", WithAsset(CorruptionAsset::Misspellings), Standard, "Words as people misspell them"),
    entry("synonym", WithAsset(CorruptionAsset::Synonyms), Standard, "Words swapped for their WordNet synonyms"),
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
    /// A corruption of the colour channels, which leaves alpha as it is.
    Photometric(Corruption),
    /// A corruption that moves pixels, alpha included.
    Geometric(Corruption),
    /// A shift that uses a corruption asset from the host.
    WithAsset(CorruptionAsset),
    Text(fn(&str, Severity, &mut Generator) -> String),
}

#[derive(PartialEq)]
enum Set {
    /// The shifts that `all` expands to.
    Standard,
    /// The shifts that `extra` expands to.
    Extra,
    Ours,
}

impl Entry {
    pub fn modality(&self) -> Modality {
        match self.apply {
            Photometric(_) | Geometric(_) | WithAsset(CorruptionAsset::Frost) => Modality::Image,
            Text(_) | WithAsset(_) => Modality::Text,
        }
    }

    pub fn is_selected_by(&self, word: &str) -> bool {
        word == self.name || matches!((word, &self.set), ("all", Standard) | ("extra", Extra))
    }
}

impl CorruptionAsset {
    /// Returns whether any of these shifts uses this asset.
    pub fn is_needed(self, specs: &[String], modality: Modality) -> bool {
        let words = || specs.iter().filter_map(|spec| Some(Severity::split(spec).ok()?.0));
        SHIFTS.iter().any(|entry| {
            matches!(entry.apply, WithAsset(asset) if asset == self)
                && entry.modality() == modality
                && words().any(|word| entry.is_selected_by(word))
        })
    }
}

/// Expands a word to shift names: a set's members in order, or one shift's own name.
pub(crate) fn names_for(word: &str, modality: Modality) -> impl Iterator<Item = &'static str> {
    let fits = move |entry: &&Entry| entry.modality() == modality && entry.is_selected_by(word);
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

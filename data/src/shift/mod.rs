//! Generated drift: image corruptions and text noises, each at severities 1 to 5.

mod blur;
mod corruption_assets;
mod digital;
mod frost;
mod geometry;
mod noise;
mod spatter;
mod table;
mod text;
mod weather;

use std::fmt;

use driftwise_protocol::{Image, Input, Modality, Passage};

pub use corruption_assets::{CorruptionAsset, CorruptionAssets};
pub use frost::Frost;
pub use table::catalog;
pub(crate) use table::names_for;
pub use text::spelling::Misspellings;
pub use text::translation::RoundTrips;
pub(crate) use text::translation::untranslated;

use crate::picture::Picture;
use crate::random::{Generator, Purpose, generator};
use crate::{Error, Result, unknown_name};
use table::{Apply, Entry, SHIFTS};

/// Up to this side an image takes CIFAR-10-C's constants, and above it ImageNet-C's.
pub const LARGEST_SMALL_SIDE: usize = 64;

/// From 1 to 5.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Severity(u8);

impl Severity {
    /// Splits `name:severity`. A bare name has the highest.
    pub fn split(spec: &str) -> Result<(&str, Self)> {
        let (name, level) = spec.trim().split_once(':').unwrap_or((spec.trim(), "5"));
        match level.parse() {
            Ok(level @ 1..=5) => Ok((name, Self(level))),
            _ => Err(Error::Usage(format!("the severity in `{spec}` must be from 1 to 5, as in {name}:3"))),
        }
    }

    pub fn level(self) -> usize {
        self.0.into()
    }

    fn pick<T: Copy>(self, by_level: [T; 5]) -> T {
        by_level[self.level() - 1]
    }

    /// A fifth for each level.
    fn share(self) -> f64 {
        f64::from(self.0) / 5.0
    }
}

impl Picture {
    fn is_small(&self) -> bool {
        self.width.max(self.height) <= LARGEST_SMALL_SIDE
    }

    /// The published constant for this severity and image size.
    fn constant<T: Copy>(&self, severity: Severity, small: [T; 5], large: [T; 5]) -> T {
        severity.pick(if self.is_small() { small } else { large })
    }
}

#[derive(Clone)]
pub struct Shift {
    entry: &'static Entry,
    severity: Severity,
    corruption_assets: CorruptionAssets,
}

impl Shift {
    /// What `name[:severity]` stands for: one shift, a set for `all` or `extra`, or `None` for `clean`.
    pub fn parse(
        spec: &str,
        modality: Modality,
        corruption_assets: &CorruptionAssets,
    ) -> Result<Vec<Option<Self>>> {
        let (name, severity) = Severity::split(spec)?;
        let fitting = || SHIFTS.iter().filter(|entry| entry.modality() == modality);
        let shift = |entry| Some(Self { entry, severity, corruption_assets: corruption_assets.clone() });
        let shifts: Vec<_> = fitting().filter(|entry| entry.answers_to(name)).map(shift).collect();
        match SHIFTS.iter().find(|entry| entry.answers_to(name)) {
            _ if name == "clean" => Ok(vec![None]),
            _ if !shifts.is_empty() => Ok(shifts),
            Some(entry) => Err(Error::Usage(format!(
                "`{name}` is a shift for {}, but the data is {}; choose among {}",
                entry.modality().noun(),
                modality.noun(),
                fitting().map(|entry| entry.name).collect::<Vec<_>>().join(", "),
            ))),
            None => {
                Err(unknown_name("shift", name, fitting().map(|entry| entry.name).chain(["clean", "all"])))
            }
        }
    }

    pub fn name(&self) -> &'static str {
        self.entry.name
    }

    pub fn level(&self) -> usize {
        self.severity.level()
    }

    /// What a reader of its results must know.
    pub fn note(&self) -> Option<&'static str> {
        match self.entry.apply {
            Apply::WithAsset(CorruptionAsset::Frost) => self.corruption_assets.frost.note(),
            Apply::WithAsset(CorruptionAsset::Misspellings) => self.corruption_assets.misspellings.note(),
            Apply::WithAsset(CorruptionAsset::RoundTrips) => {
                Some("`back_translation` used T5, where STAF used OPUS-MT.")
            }
            _ => None,
        }
    }

    /// Whether it needs round trips of the texts that it meets.
    pub fn translates(&self) -> bool {
        matches!(self.entry.apply, Apply::WithAsset(CorruptionAsset::RoundTrips))
    }

    /// Whether its host has, or can still make, this input's round trip.
    pub(crate) fn can_serve(&self, input: &Input) -> Result<bool> {
        let text = input.text().ok_or_else(|| {
            Error::Usage(format!(
                "`{self}` changes which words there are, so it can't run on tagged sentences"
            ))
        })?;
        Ok(self.corruption_assets.round_trips.can_serve(text))
    }

    /// The same seed and position always give the same result.
    pub fn apply(&self, input: &Input, seed: u64, position: usize) -> Result<Input> {
        let random = &mut generator(seed, Purpose::Shift, position);
        match input {
            Input::Image(image) => self.corrupt_with(image, random).map(Input::Image),
            Input::Text(text) => self.garble(text, random).map(Input::Text),
            // No word holds a line break, and no noise adds one.
            Input::Words(words) => Ok(Input::Words(
                self.garble(&words.join("\n"), random)?.split('\n').map(Into::into).collect(),
            )),
            Input::Passage(passage) => Ok(Input::Passage(Passage {
                question: self.garble(&passage.question, random)?,
                ..passage.clone()
            })),
        }
    }

    fn garble(&self, text: &str, random: &mut Generator) -> Result<String> {
        let CorruptionAssets { misspellings, round_trips, .. } = &self.corruption_assets;
        match self.entry.apply {
            Apply::Text(apply) => Ok(apply(text, self.severity, random)),
            Apply::WithAsset(CorruptionAsset::Misspellings) => {
                Ok(misspellings.apply(text, self.severity, random))
            }
            Apply::WithAsset(CorruptionAsset::RoundTrips) => round_trips.apply(text, self.severity, random),
            _ => Err(self.misfit(Modality::Text)),
        }
    }

    /// Like [`Self::apply`], for an image of 1 to 4 channels.
    pub fn corrupt(&self, image: &Image, seed: u64, position: usize) -> Result<Image> {
        self.corrupt_with(image, &mut generator(seed, Purpose::Shift, position))
    }

    fn corrupt_with(&self, image: &Image, random: &mut Generator) -> Result<Image> {
        let whole = Picture::from(image);
        let colours = if image.channels < 3 { 1 } else { 3 };
        let opaque =
            || Picture::draw(image.height, image.width, colours, |y, x, channel| whole.at(y, x, channel));
        let painted = match self.entry.apply {
            Apply::Move(apply) => return Ok(apply(whole, self.severity, random)?.into()),
            Apply::Paint(apply) => apply(opaque(), self.severity, random)?,
            Apply::WithAsset(CorruptionAsset::Frost) => {
                self.corruption_assets.frost.apply(&opaque(), self.severity, random)
            }
            Apply::Text(_) | Apply::WithAsset(_) => return Err(self.misfit(Modality::Image)),
        };
        Ok(whole
            .redraw(|y, x, channel| if channel < colours { &painted } else { &whole }.at(y, x, channel))
            .into())
    }

    fn misfit(&self, modality: Modality) -> Error {
        Error::Usage(format!("`{self}` does not apply to {}", modality.noun()))
    }
}

impl fmt::Display for Shift {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.entry.name, self.severity.0)
    }
}

#[cfg(test)]
mod tests;

//! The generated shifts: image corruptions and text noises, each at severities 1 to 5.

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
pub use text::synonym::Synonyms;
pub use text::translation::RoundTrips;
pub(crate) use text::translation::untranslated;

use crate::picture::Picture;
use crate::random::{Generator, Purpose, generator};
use crate::{Error, Result, unknown_name};
use table::Apply::{Geometric, Photometric, Text, WithAsset};
use table::{Entry, SHIFTS};

/// The largest image side that takes CIFAR-10-C's constants. Larger images take ImageNet-C's.
pub const LARGEST_SMALL_SIDE: usize = 64;

/// A shift's severity, from 1 to 5.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Severity(u8);

impl Severity {
    /// Splits `name:severity`. A bare name has severity 5.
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

    /// Returns the severity as a fraction of the highest.
    fn share(self) -> f64 {
        f64::from(self.0) / 5.0
    }
}

impl Picture {
    fn is_small(&self) -> bool {
        self.width.max(self.height) <= LARGEST_SMALL_SIDE
    }

    /// Returns the published constant for this severity and image size.
    fn constant<T: Copy>(&self, severity: Severity, small: [T; 5], large: [T; 5]) -> T {
        severity.pick(if self.is_small() { small } else { large })
    }
}

#[derive(Clone)]
pub struct Shift {
    entry: &'static Entry,
    severity: Severity,
    assets: CorruptionAssets,
}

impl Shift {
    /// Parses `name[:severity]` to one shift, a set for `all` or `extra`, or `None` for `clean`.
    pub fn parse(spec: &str, modality: Modality, assets: &CorruptionAssets) -> Result<Vec<Option<Self>>> {
        let (name, severity) = Severity::split(spec)?;
        let fitting = || SHIFTS.iter().filter(|entry| entry.modality() == modality);
        let shift = |entry| Some(Self { entry, severity, assets: assets.clone() });
        let shifts: Vec<_> = fitting().filter(|entry| entry.is_selected_by(name)).map(shift).collect();
        match SHIFTS.iter().find(|entry| entry.is_selected_by(name)) {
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

    /// Returns the caveat that goes with this shift's results, if it has one.
    pub fn note(&self) -> Option<&'static str> {
        match self.entry.apply {
            WithAsset(CorruptionAsset::Frost) => self.assets.frost.note(),
            WithAsset(CorruptionAsset::Misspellings) => self.assets.misspellings.note(),
            WithAsset(CorruptionAsset::RoundTrips) => {
                Some("`back_translation` used T5, where STAF used OPUS-MT.")
            }
            _ => None,
        }
    }

    /// Returns whether the shift needs back-translations of its texts.
    pub fn translates(&self) -> bool {
        matches!(self.entry.apply, WithAsset(CorruptionAsset::RoundTrips))
    }

    /// Returns whether the host has, or can still make, this input's back-translation.
    pub(crate) fn can_serve(&self, input: &Input) -> Result<bool> {
        let text = input.text().ok_or_else(|| {
            Error::Usage(format!(
                "`{self}` changes which words there are, so it can't run on tagged sentences"
            ))
        })?;
        Ok(self.assets.round_trips.can_serve(text))
    }

    /// Shifts an input. The same seed and position always give the same result.
    pub fn apply(&self, input: &Input, seed: u64, position: usize) -> Result<Input> {
        let random = &mut generator(seed, Purpose::Shift, position);
        match input {
            Input::Image(image) => self.corrupt(image, seed, position).map(Input::Image),
            Input::Text(text) => self.corrupt_text(text, random).map(Input::Text),
            // No word holds a line break, and no noise adds one.
            Input::Words(words) => Ok(Input::Words(
                self.corrupt_text(&words.join("\n"), random)?.split('\n').map(Into::into).collect(),
            )),
            Input::Passage(passage) => Ok(Input::Passage(Passage {
                question: self.corrupt_text(&passage.question, random)?,
                ..passage.clone()
            })),
        }
    }

    fn corrupt_text(&self, text: &str, random: &mut Generator) -> Result<String> {
        let CorruptionAssets { misspellings, synonyms, round_trips, .. } = &self.assets;
        match self.entry.apply {
            Text(apply) => Ok(apply(text, self.severity, random)),
            WithAsset(CorruptionAsset::Misspellings) => Ok(misspellings.apply(text, self.severity, random)),
            WithAsset(CorruptionAsset::Synonyms) => synonyms.apply(text, self.severity, random),
            WithAsset(CorruptionAsset::RoundTrips) => round_trips.apply(text, self.severity, random),
            _ => Err(self.wrong_modality(Modality::Text)),
        }
    }

    /// Shifts an image of 1 to 4 channels, as [`Self::apply`] does.
    pub fn corrupt(&self, image: &Image, seed: u64, position: usize) -> Result<Image> {
        let random = &mut generator(seed, Purpose::Shift, position);
        let whole = Picture::from(image);
        let colours = if image.channels < 3 { 1 } else { 3 };
        let opaque =
            || Picture::draw(image.height, image.width, colours, |y, x, channel| whole.at(y, x, channel));
        let corrupted = match self.entry.apply {
            Geometric(apply) => return Ok(apply(whole, self.severity, random)?.into()),
            Photometric(apply) => apply(opaque(), self.severity, random)?,
            WithAsset(CorruptionAsset::Frost) => self.assets.frost.apply(&opaque(), self.severity, random),
            Text(_) | WithAsset(_) => return Err(self.wrong_modality(Modality::Image)),
        };
        let source = |channel| if channel < colours { &corrupted } else { &whole };
        Ok(whole.redraw(|y, x, channel| source(channel).at(y, x, channel)).into())
    }

    fn wrong_modality(&self, modality: Modality) -> Error {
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

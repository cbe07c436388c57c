//! Generated drift: image corruptions and text noises, each at severities 1 to 5.

mod blur;
mod digital;
mod frost;
mod geometry;
mod noise;
mod spatter;
mod table;
mod text;
mod weather;

use std::fmt;

use driftwise_protocol::{Image, Input, Modality};

pub use frost::Frost;
pub(crate) use table::{catalog, names_for};

use crate::picture::Picture;
use crate::random::{Generator, Purpose, generator};
use crate::{Error, Result, unknown_name};
use table::{Apply, Entry, SHIFTS};

/// Up to this side an image takes CIFAR-10-C's constants, and above it ImageNet-C's.
pub(crate) const LARGEST_SMALL_SIDE: usize = 64;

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
    frost: Frost,
}

impl Shift {
    /// What `name[:severity]` stands for: one shift, a set for `all` or `extra`, or `None` for `clean`.
    pub fn parse(spec: &str, modality: Modality, frost: &Frost) -> Result<Vec<Option<Self>>> {
        let (name, severity) = Severity::split(spec)?;
        let fitting = || SHIFTS.iter().filter(|entry| entry.modality() == modality);
        let shift = |entry| Some(Self { entry, severity, frost: frost.clone() });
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
        self.frost.note().filter(|_| matches!(self.entry.apply, Apply::Frost))
    }

    /// The same seed and position always give the same result.
    pub fn apply(&self, input: &Input, seed: u64, position: usize) -> Result<Input> {
        let random = &mut generator(seed, Purpose::Shift, position);
        match (&self.entry.apply, input) {
            (Apply::Text(apply), Input::Text(text)) => Ok(Input::Text(apply(text, self.severity, random))),
            (_, Input::Image(image)) => self.corrupt_with(image, random).map(Input::Image),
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
            Apply::Frost => self.frost.apply(&opaque(), self.severity, random),
            Apply::Text(_) => return Err(self.misfit(Modality::Image)),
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

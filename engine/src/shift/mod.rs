//! Generated drift: image corruptions and text noises, each at severities 1 to 5.

mod blur;
mod digital;
mod fog;
mod geometry;
mod noise;
mod picture;
mod text;

use std::fmt;

use driftwise_protocol::{Input, Modality, ShiftInfo};

use crate::random::{Generator, Purpose, generator};
use crate::{Error, Result, unknown_name};
use Apply::{Image, Text};
use picture::Picture;

const HENDRYCKS: Option<&str> = Some("Hendrycks and Dietterich 2019");
const NLPAUG: Option<&str> = Some("nlpaug, Ma 2019");

/// The papers' shifts stand in their standard order. Ours have no paper, and are not part of `all`.
#[rustfmt::skip]
const SHIFTS: &[Entry] = &[
    entry("gaussian_noise", Image(noise::gaussian), HENDRYCKS, "Sensor noise in low light"),
    entry("shot_noise", Image(noise::shot), HENDRYCKS, "Photon noise"),
    entry("impulse_noise", Image(noise::impulse), HENDRYCKS, "Salt-and-pepper bit errors"),
    entry("defocus_blur", Image(blur::defocus), HENDRYCKS, "A lens out of focus"),
    entry("fog", Image(fog::fog), HENDRYCKS, "Patchy haze"),
    entry("contrast", Image(digital::contrast), HENDRYCKS, "Washed-out contrast"),
    entry("pixelate", Image(digital::pixelate), HENDRYCKS, "Low resolution"),
    entry("jpeg_compression", Image(digital::jpeg), HENDRYCKS, "JPEG artefacts"),
    entry("rotate", Image(geometry::rotate), None, "A camera turned by 18° a level"),
    entry("flip", Image(geometry::flip), None, "Upside down, for a fifth of the images a level"),
    entry("invert", Image(digital::invert), None, "A negative, for a fifth of the images a level"),
    entry("keyboard", Text(text::keyboard), NLPAUG, "Fingers that hit a neighbouring key"),
    entry("ocr", Text(text::ocr), NLPAUG, "Characters that a scanner confuses"),
];

struct Entry {
    name: &'static str,
    apply: Apply,
    paper: Option<&'static str>,
    summary: &'static str,
}

const fn entry(
    name: &'static str,
    apply: Apply,
    paper: Option<&'static str>,
    summary: &'static str,
) -> Entry {
    Entry { name, apply, paper, summary }
}

enum Apply {
    Image(fn(Picture, Severity, &mut Generator) -> Result<Picture>),
    Text(fn(&str, Severity, &mut Generator) -> String),
}

impl Entry {
    fn modality(&self) -> Modality {
        match self.apply {
            Image(_) => Modality::Image,
            Text(_) => Modality::Text,
        }
    }
}

pub(crate) fn catalog() -> Vec<ShiftInfo> {
    let info = |entry: &Entry| ShiftInfo {
        name: entry.name.into(),
        summary: entry.summary.into(),
        paper: entry.paper.map(Into::into),
        modality: entry.modality(),
    };
    SHIFTS.iter().map(info).collect()
}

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

#[derive(Clone, Copy)]
pub struct Shift {
    entry: &'static Entry,
    severity: Severity,
}

impl Shift {
    /// What `name[:severity]` stands for: one shift, the papers' whole set for `all`, or `None` for `clean`.
    pub fn parse(spec: &str, modality: Modality) -> Result<Vec<Option<Self>>> {
        let (name, severity) = Severity::split(spec)?;
        let fitting = || SHIFTS.iter().filter(|entry| entry.modality() == modality);
        let shift = |entry| Some(Self { entry, severity });
        match (name, SHIFTS.iter().find(|entry| entry.name == name)) {
            ("clean", _) => Ok(vec![None]),
            ("all", _) => Ok(fitting().filter(|entry| entry.paper.is_some()).map(shift).collect()),
            (_, Some(entry)) if entry.modality() == modality => Ok(vec![shift(entry)]),
            (_, Some(entry)) => Err(Error::Usage(format!(
                "`{name}` is a shift for {}, but the data is {}; choose among {}",
                entry.modality().noun(),
                modality.noun(),
                fitting().map(|entry| entry.name).collect::<Vec<_>>().join(", "),
            ))),
            (_, None) => {
                Err(unknown_name("shift", name, fitting().map(|entry| entry.name).chain(["clean", "all"])))
            }
        }
    }

    /// The same seed and position always give the same result.
    pub fn apply(&self, input: &Input, seed: u64, position: usize) -> Result<Input> {
        let random = &mut generator(seed, Purpose::Shift, position);
        match (&self.entry.apply, input) {
            (Image(apply), Input::Image(image)) => {
                Ok(Input::Image(apply(image.into(), self.severity, random)?.into()))
            }
            (Text(apply), Input::Text(text)) => Ok(Input::Text(apply(text, self.severity, random))),
            _ => Err(Error::Usage(format!("`{self}` does not apply to {}", input.modality().noun()))),
        }
    }
}

impl fmt::Display for Shift {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.entry.name, self.severity.0)
    }
}

#[cfg(test)]
mod tests;

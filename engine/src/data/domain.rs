//! From the shifts that a config names to the domains that a stream plays.

use std::rc::Rc;

use driftwise_protocol::Scenario;

use super::{Dataset, Rows};
use crate::Result;
use crate::shift::{Severity, Shift};

pub(super) struct Domain {
    pub name: String,
    pub rows: Rc<dyn Rows>,
    pub shift: Option<Shift>,
}

/// One shift's part of a round: a domain, or in a gradual stream its way up and down again.
pub(super) struct Phase {
    /// `name:severity`, or `clean`.
    pub spec: String,
    pub domains: Vec<Domain>,
}

/// With no shifts, clean data is streamed clean, and corrupted data gives all its standard files.
pub(super) fn phases(data: &Dataset, specs: &[String], scenario: Scenario) -> Result<Vec<Phase>> {
    let default = [if data.is_corrupted() { "all" } else { "clean" }.to_owned()];
    let mut phases = Vec::new();
    for spec in if specs.is_empty() { &default } else { specs } {
        for spec in written_out(data, spec)? {
            let domains = if scenario == Scenario::Gradual && spec != "clean" {
                ramp(data, &spec)?
            } else {
                vec![domain(data, &spec, "")?]
            };
            phases.push(Phase { spec, domains });
        }
    }
    Ok(phases)
}

fn written_out(data: &Dataset, spec: &str) -> Result<Vec<String>> {
    if let Some(stored) = &data.stored {
        return stored.select(spec);
    }
    let shifts = Shift::parse(spec, data.modality, &data.frost)?;
    Ok(shifts
        .into_iter()
        .map(|shift| shift.map_or_else(|| "clean".to_owned(), |shift| shift.to_string()))
        .collect())
}

fn ramp(data: &Dataset, spec: &str) -> Result<Vec<Domain>> {
    let (name, peak) = Severity::split(spec)?;
    let rising = (1..=peak.level()).map(|level| (level, ""));
    let falling = (1..peak.level()).rev().map(|level| (level, " (easing)"));
    rising.chain(falling).map(|(level, remark)| domain(data, &format!("{name}:{level}"), remark)).collect()
}

fn domain(data: &Dataset, spec: &str, remark: &str) -> Result<Domain> {
    let (name, severity) = Severity::split(spec)?;
    let (rows, shift) = match &data.stored {
        Some(stored) => ((stored.open)(name, severity.level())?, None),
        None => (Rc::clone(&data.rows), Shift::parse(spec, data.modality, &data.frost)?.pop().flatten()),
    };
    Ok(Domain { name: format!("{spec}{remark}"), rows, shift })
}

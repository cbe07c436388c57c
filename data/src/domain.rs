//! Builds a stream's domains from the parts and shifts that a config names.

use std::rc::Rc;

use driftwise_protocol::{Scenario, Task};

use crate::shift::{Severity, Shift, untranslated};
use crate::{Dataset, Error, Part, Result, Rows, unknown_name};

pub(crate) struct Domain {
    pub name: String,
    pub rows: Rc<dyn Rows>,
    pub part: Part,
    /// The rows of the part that the shift can be applied to, if that is not all of them.
    served: Option<Vec<usize>>,
    pub shift: Option<Shift>,
}

impl Domain {
    /// Returns the number of rows that the domain draws from.
    pub fn pool_size(&self) -> usize {
        self.served.as_ref().map_or(self.part.rows.len(), Vec::len)
    }

    pub fn pool_row(&self, place: usize) -> usize {
        self.served.as_ref().map_or(self.part.rows.start + place, |served| served[place])
    }
}

/// One part under one shift: a single domain, or in a gradual stream a ramp of severities up and down.
pub(crate) type Phase = Vec<Domain>;

/// Expands shift specs to `name:severity` or `clean`. With none, pre-corrupted data gets `all`.
pub(crate) fn expand_shifts(data: &Dataset, specs: &[String]) -> Result<Vec<String>> {
    let default = [if data.is_corrupted() { "all" } else { "clean" }.to_owned()];
    let mut written = Vec::new();
    for spec in if specs.is_empty() { &default } else { specs } {
        if let Some(stored) = &data.stored {
            written.extend(stored.select(spec)?);
            continue;
        }
        let mut shifts = Shift::parse(spec, data.modality, &data.assets)?;
        // A set such as `all` expands only to the members that can run on this task.
        if shifts.len() > 1 && data.task()? == Task::Tagging {
            shifts.retain(|shift| !shift.as_ref().is_some_and(Shift::translates));
        }
        written.extend(shifts.iter().map(|shift| shift.as_ref().map_or("clean".into(), Shift::to_string)));
    }
    Ok(written)
}

/// Returns the parts with these names, or all parts if no name is given.
pub(crate) fn chosen_parts(data: &Dataset, names: &[String]) -> Result<Vec<Part>> {
    let parts = data.parts();
    let named = |name: &String| match parts.iter().find(|part| part.name.as_ref() == Some(name)) {
        Some(part) => Ok(part.clone()),
        None if parts[0].name.is_none() => Err(Error::Usage(
            "this data comes in one part, so leave the domains out; each shift makes a domain".into(),
        )),
        None => Err(unknown_name("domain", name, parts.iter().flat_map(|part| &part.name))),
    };
    if names.is_empty() { Ok(parts.clone()) } else { names.iter().map(named).collect() }
}

/// Returns a phase for each part under each shift. `specs` must come from [`expand_shifts`].
pub(crate) fn phases(
    data: &Dataset,
    parts: &[Part],
    specs: &[String],
    scenario: Scenario,
) -> Result<Vec<Phase>> {
    let plan: Vec<_> = parts.iter().flat_map(|part| specs.iter().map(move |spec| (part, spec))).collect();
    let phase = |(place, (part, spec)): (usize, &(&Part, &String))| {
        let remark = if plan[..place].contains(&plan[place]) { " (again)" } else { "" };
        if scenario == Scenario::Gradual && *spec != "clean" {
            ramp(data, part, spec)
        } else {
            Ok(vec![domain(data, part, spec, remark)?])
        }
    };
    plan.iter().enumerate().map(phase).collect()
}

fn ramp(data: &Dataset, part: &Part, spec: &str) -> Result<Phase> {
    let (name, peak) = Severity::split(spec)?;
    let rising = (1..=peak.level()).map(|level| (level, ""));
    let falling = (1..peak.level()).rev().map(|level| (level, " (easing)"));
    let step = |(level, remark)| domain(data, part, &format!("{name}:{level}"), remark);
    rising.chain(falling).map(step).collect()
}

fn domain(data: &Dataset, part: &Part, spec: &str, remark: &str) -> Result<Domain> {
    let (name, severity) = Severity::split(spec)?;
    let (rows, shift) = match &data.stored {
        Some(stored) => ((stored.open)(name, severity.level())?, None),
        None => (Rc::clone(&data.rows), Shift::parse(spec, data.modality, &data.assets)?.pop().flatten()),
    };
    let mut served = None;
    if let Some(shift) = shift.as_ref().filter(|shift| shift.translates()) {
        let served = served.insert(Vec::new());
        for row in part.rows.clone() {
            served.extend(shift.can_serve(&rows.input(row)?)?.then_some(row));
        }
        if served.is_empty() {
            return Err(untranslated());
        }
    }
    let name = match &part.name {
        Some(part) if shift.is_none() => format!("{part}{remark}"),
        Some(part) => format!("{part} {spec}{remark}"),
        None => format!("{spec}{remark}"),
    };
    Ok(Domain { name, rows, part: part.clone(), served, shift })
}

//! Judges a suite's claims, each by the interval of one row's lead over another.

use crate::report::estimate::Estimate;
use crate::report::gather::{Results, View};
use crate::report::lead;
use crate::report::table::{Entry, Number, Style, Table};
use crate::results::Claim;

const NOTE: &str = "A lead is in points of accuracy, or of balanced accuracy where it says so. ± is its 95% interval, \
                    paired by sample. That covers the choice of samples, and not the choice of seed.";

pub fn table(results: &Results) -> Option<Table> {
    let lines = results
        .plan
        .claims
        .iter()
        .flat_map(|claim| results.streams().filter_map(move |view| line(claim, view)));
    let (name, caption) = (format!("{}-claims", results.plan.stem()), format!("{}: claims", results.title()));
    let table = Table::new(name, caption, ["Claim", "Compared", "Lead", "Verdict"], lines.collect());
    let notes = results.stand_in().into_iter().chain([NOTE.to_owned()]).collect();
    (!table.rows.is_empty()).then_some(Table { notes, ..table })
}

fn line(claim: &Claim, view: View) -> Option<Vec<Entry>> {
    if claim.stream.as_ref().is_some_and(|name| *name != view.stream.name) {
        return None;
    }
    let stream = claim.over_stream.as_ref().unwrap_or(&view.stream.name);
    let other = view.results.streams().find(|other| other.stream.name == *stream)?;
    let [own, other] = [(view, &claim.row), (other, &claim.over)]
        .map(|(view, name)| view.cells().find(|(row, _)| row.name == *name).map(|(_, cell)| cell));
    let lead = lead::by_sample(view, [own?, other?], claim.balanced);
    let verdict =
        lead.as_ref().map_or_else(|why| format!("Not judged: {why:#}"), |lead| verdict(*lead, claim.by));
    let there = if *stream == view.stream.name { String::new() } else { format!(" on {stream}") };
    let balanced = if claim.balanced { ", balanced" } else { "" };
    let compared = format!("{}: {} over {}{there}{balanced}", view.stream.name, claim.row, claim.over);
    let is_partial = own?.is_partial || other?.is_partial;
    let number = Number { estimate: lead.ok(), style: Style::Signed, is_partial, ..Number::default() };
    Some(vec![
        Entry::Text(claim.says.clone()),
        Entry::Text(compared),
        Entry::Number(number),
        Entry::Text(verdict),
    ])
}

fn verdict(Estimate { mean, margin }: Estimate, claimed: f64) -> String {
    let margin = margin.unwrap_or(f64::INFINITY);
    match (mean - margin, mean + margin) {
        (low, _) if low > claimed => "Holds".into(),
        (_, high) if high < claimed => "Does not hold".into(),
        // The claim is that little is lost, so a reader wants the largest loss.
        (low, _) if claimed < 0.0 => format!("Can't be told; a loss over {:.2} is ruled out", -low),
        (_, high) => format!("Can't be told; a lead over {} is ruled out", Style::Signed.write(high)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_the_whole_interval_on_one_side() {
        let lead = Estimate { mean: 1.0, margin: Some(0.5) };
        let found = [0.4, 1.4, 1.6].map(|claimed| verdict(lead, claimed));
        assert_eq!(found, ["Holds", "Can't be told; a lead over +1.50 is ruled out", "Does not hold"]);
    }

    #[test]
    fn an_open_claim_of_a_small_loss_gives_the_largest_loss() {
        let lead = Estimate { mean: -0.4, margin: Some(0.3) };
        assert_eq!(verdict(lead, -0.5), "Can't be told; a loss over 0.70 is ruled out");
    }
}

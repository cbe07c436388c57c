//! A table, before it is written in any format.

use super::estimate::Estimate;

pub const NOT_COMPARABLE: &str = "†";
pub const PARTIAL: &str = "*";

pub struct Table {
    /// The stem of the table's file names.
    pub name: String,
    pub caption: String,
    /// The column headings, of which the first is over the rows' names.
    pub headings: Vec<String>,
    /// The same as a reader gets them. A CSV file has the long ones.
    pub short_headings: Vec<String>,
    pub rows: Vec<Vec<Entry>>,
    pub notes: Vec<String>,
}

pub enum Entry {
    Text(String),
    Number(Number),
}

#[derive(Clone, Copy, Default)]
pub struct Number {
    pub estimate: Option<Estimate>,
    pub style: Style,
    /// The share that was asked about, in percent.
    pub asked: Option<f64>,
    pub published: Option<f64>,
    /// Whether the published figure is of the same experiment.
    pub is_comparable: bool,
    /// Whether some of its repeats are missing.
    pub is_partial: bool,
    /// Whether no score in its column is better, as they are printed.
    pub is_best: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Style {
    #[default]
    Plain,
    Signed,
    Whole,
}

impl Style {
    pub fn write(self, value: f64) -> String {
        match self {
            Self::Plain => format!("{value:.1}"),
            Self::Signed if value.abs() < 0.005 => "0.00".into(),
            Self::Signed => format!("{value:+.2}").replace('-', "−"),
            // A method that asks about one item in 200 must not seem to ask nothing.
            Self::Whole if 0.0 < value && value < 1.0 => {
                format!("{value:.*}", -value.log10().floor() as usize)
            }
            Self::Whole => format!("{value:.0}"),
        }
    }
}

impl Number {
    /// Formats the measured figure, as in `27.7 ± 0.4`.
    pub fn ours(&self) -> String {
        let Some(Estimate { mean, margin }) = self.estimate else { return "–".into() };
        let margin = margin.map_or(String::new(), |margin| {
            format!(" ± {}", self.style.write(margin).trim_start_matches('+'))
        });
        format!("{}{margin}{}", self.style.write(mean), if self.is_partial { PARTIAL } else { "" })
    }

    /// Formats the share asked and the published figure, as in ` (31%) [18.6†]`.
    pub fn beside(&self) -> String {
        let asked = self.asked.map(|asked| format!(" ({}%)", Style::Whole.write(asked)));
        let mark = if self.is_comparable { "" } else { NOT_COMPARABLE };
        let published = self.published.map(|value| format!(" [{}{mark}]", self.style.write(value)));
        asked.into_iter().chain(published).collect()
    }
}

impl Entry {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.ours() + &number.beside(),
        }
    }

    pub fn number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

impl Table {
    pub fn new<'a>(
        name: String,
        caption: String,
        headings: impl IntoIterator<Item = &'a str>,
        rows: Vec<Vec<Entry>>,
    ) -> Self {
        let headings: Vec<String> = headings.into_iter().map(str::to_owned).collect();
        Self { name, caption, short_headings: headings.clone(), headings, rows, notes: Vec::new() }
    }

    pub fn numbers(&self) -> impl Iterator<Item = &Number> {
        self.rows.iter().flatten().filter_map(Entry::number)
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].number().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_share_asked_is_not_rounded_to_nothing() {
        let written =
            [0.0, 0.02, 0.5, 4.7].map(|asked| Number { asked: Some(asked), ..Number::default() }.beside());
        assert_eq!(written, [" (0%)", " (0.02%)", " (0.5%)", " (5%)"]);
    }
}

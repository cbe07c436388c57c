//! Draws a chart as SVG or PDF, with plotters.

use std::f64::consts::TAU;
use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::colours::Look;
use super::pdf::Page;
use crate::report::estimate::Estimate;

const SIZE: (u32, u32) = (780, 440);
const LEGEND_WIDTH: u32 = 210;
const INK: RGBColor = RGBColor(0x1d, 0x21, 0x27);
const GREY: RGBColor = RGBColor(0x66, 0x6e, 0x79);
const RULE: RGBColor = RGBColor(0xe4, 0xe4, 0xe0);
/// plotters shrinks fonts by this factor in SVG.
pub(super) const FONT_SCALE: f64 = 1.24;

trait Backend: DrawingBackend<ErrorType: 'static> {}
impl<B: DrawingBackend<ErrorType: 'static>> Backend for B {}

pub struct Chart {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    /// The labels for x = 0, 1, 2 and so on.
    pub ticks: Vec<String>,
    /// Whether to draw a radar chart, with a spoke for each tick.
    pub is_radar: bool,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    pub look: Look,
    pub points: Vec<(f64, Estimate)>,
}

impl Series {
    fn means(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().map(|(x, y)| (*x, y.mean))
    }
}

fn text(pixels: f64, colour: &RGBColor) -> TextStyle<'_> {
    ("sans-serif", FONT_SCALE * pixels).into_font().color(colour)
}

fn line(area: &DrawingArea<impl Backend, Shift>, points: Vec<(i32, i32)>, look: Look) -> Result<()> {
    let style = look.colour().stroke_width(2);
    match look.dash() {
        Some(dash) => area.draw(&DashedPathElement::new(points, dash, 4, style))?,
        None => area.draw(&PathElement::new(points, style))?,
    }
    Ok(())
}

fn shortened(name: &str, most: usize) -> String {
    let shown: String = name.replace(char::is_control, " ").chars().take(most).collect();
    if name.chars().count() > most { shown + "…" } else { shown }
}

/// Returns a range that is a little wider than the values, and never empty.
fn around(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let padding = if high - low > 1e-9 { 0.05 * (high - low) } else { 1.0 };
    low - padding..high + padding
}

fn number(value: f64) -> String {
    ((value * 1e6).round() / 1e6 + 0.0).to_string()
}

impl Chart {
    pub fn new(title: &str, x_label: &str, y_label: &str, series: Vec<Series>) -> Self {
        let [title, x_label, y_label] = [title, x_label, y_label].map(str::to_owned);
        Self { title, x_label, y_label, ticks: Vec::new(), is_radar: false, series }
    }

    pub fn to_svg(&self, footnote: &str) -> Result<String> {
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(), footnote)?;
        Ok(svg)
    }

    pub fn to_pdf(&self, footnote: &str) -> Result<Vec<u8>> {
        let mut page = Page::new(SIZE)?;
        self.draw((&mut page).into_drawing_area(), footnote)?;
        Ok(page.finish())
    }

    /// Draws the chart, which must have at least one point.
    fn draw(&self, root: DrawingArea<impl Backend, Shift>, footnote: &str) -> Result<()> {
        root.fill(&WHITE)?;
        root.draw_text(&shortened(&self.title, 96), &text(15.0, &INK), (8, 8))?;
        root.draw_text(footnote, &text(11.0, &GREY), (8, SIZE.1 as i32 - 16))?;
        let (plot, legend) = root.margin(36, 22, 0, 0).split_horizontally(SIZE.0 - LEGEND_WIDTH);
        if self.is_radar { self.radar(&plot) } else { self.lines(&plot) }?;
        let step = (370 / self.series.len().max(1) as i32).min(20);
        for (series, y) in self.series.iter().zip((0..).map(|place| 10 + step * place)) {
            line(&legend, vec![(0, y), (26, y)], series.look)?;
            legend.draw(&Circle::new((13, y), 3, series.look.colour().filled()))?;
            let style = text(12.0, &INK).pos(Pos::new(HPos::Left, VPos::Center));
            legend.draw_text(&shortened(&series.name, 27), &style, (32, y))?;
        }
        Ok(root.present()?)
    }

    fn means(&self) -> impl Iterator<Item = (f64, f64)> {
        self.series.iter().flat_map(Series::means)
    }

    fn lines(&self, area: &DrawingArea<impl Backend, Shift>) -> Result<()> {
        let (across, up) = (around(self.means().map(|(x, _)| x)), around(self.means().map(|(_, y)| y)));
        let mut chart = ChartBuilder::on(area)
            .margin_left(8)
            .margin_right(16)
            .x_label_area_size(44)
            .y_label_area_size(52)
            .build_cartesian_2d(across, up.clone())?;
        let tick = |x: &f64| match self.ticks.get(x.round() as usize) {
            _ if self.ticks.is_empty() => number(*x),
            Some(name) if (x - x.round()).abs() < 1e-6 => shortened(name, 80 / self.ticks.len().min(12)),
            _ => String::new(),
        };
        chart
            .configure_mesh()
            .x_labels(if self.ticks.is_empty() { 8 } else { self.ticks.len().min(12) + 1 })
            .y_labels(8)
            .x_label_formatter(&tick)
            .y_label_formatter(&|y| number(*y))
            .max_light_lines(0)
            .bold_line_style(RULE)
            .axis_style(GREY)
            .label_style(text(12.0, &INK))
            .x_desc(&self.x_label)
            .y_desc(&self.y_label)
            .draw()?;
        // Source comes first, and must not be hidden by the rows that equal it.
        for series in self.series.iter().rev() {
            let (colour, (left, top)) = (series.look.colour(), area.get_base_pixel());
            let pixels = series.means().map(|point| chart.backend_coord(&point));
            line(area, pixels.map(|(x, y)| (x - left, y - top)).collect(), series.look)?;
            // A long line is clearer without markers and error bars.
            for (x, Estimate { mean, margin }) in series.points.iter().filter(|_| series.points.len() <= 16) {
                let ends = margin
                    .map(|margin| [mean - margin, mean + margin].map(|y| (*x, y.clamp(up.start, up.end))));
                chart.draw_series(ends.map(|ends| PathElement::new(ends, colour.mix(0.5))))?;
                let radius = if series.points.len() == 1 { 5 } else { 3 };
                chart.draw_series([Circle::new((*x, *mean), radius, colour.filled())])?;
            }
        }
        Ok(())
    }

    fn radar(&self, area: &DrawingArea<impl Backend, Shift>) -> Result<()> {
        let (range, (width, height)) = (around(self.means().map(|(_, y)| y)), area.dim_in_pixel());
        // The lowest value is a quarter of the way out, so that its spokes stay apart.
        let reach = |value: f64| 0.25 + 0.75 * (value - range.start) / (range.end - range.start);
        let (centre_x, centre_y) = (f64::from(width) / 2.0, f64::from(height) / 2.0);
        let angle = |spoke: f64| TAU * spoke / self.ticks.len() as f64;
        let at = |spoke: f64, reach: f64| {
            let (angle, radius) = (angle(spoke), reach * (centre_y - 26.0));
            ((centre_x + radius * angle.sin()) as i32, (centre_y - radius * angle.cos()) as i32)
        };
        let centred = |pixels, colour| text(pixels, colour).pos(Pos::new(HPos::Center, VPos::Center));
        for value in (0..=3).map(|ring| range.start + f64::from(ring) / 3.0 * (range.end - range.start)) {
            let ring: Vec<_> = (0..=self.ticks.len()).map(|spoke| at(spoke as f64, reach(value))).collect();
            area.draw(&PathElement::new(ring, RULE))?;
            area.draw_text(&format!("{value:+.1}"), &centred(11.0, &GREY), at(0.5, 0.9 * reach(value)))?;
        }
        for (spoke, name) in (0..).map(f64::from).zip(&self.ticks) {
            area.draw(&PathElement::new([at(spoke, 0.0), at(spoke, 1.0)], RULE))?;
            let sideways = angle(spoke).sin().abs();
            area.draw_text(&shortened(name, 20), &centred(12.0, &INK), at(spoke, 1.08 + 0.25 * sideways))?;
        }
        for series in &self.series {
            let corners =
                series.means().chain(series.means().take(1)).map(|(spoke, value)| at(spoke, reach(value)));
            line(area, corners.collect(), series.look)?;
        }
        Ok(())
    }
}

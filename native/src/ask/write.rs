//! Writes the chosen rows as a CSV file or a workbook.

use std::path::PathBuf;

use anyhow::Result;
use driftwise_data::Sheet;
use driftwise_engine::Input;
use driftwise_protocol::spreadsheet::inert;
use rust_xlsxwriter::{
    DataValidation, DataValidationErrorStyle, Format, FormatAlign, FormatBorder, Image, ObjectMovement, Url,
    Workbook,
};

use crate::labelling::{IMAGE_COLUMNS, LABEL, LINK, RowId, TEXT_COLUMNS};
use crate::output::png::preview;

/// Excel's cells hold 32,767 UTF-16 units, and a model reads far fewer.
const LONGEST_TEXT: usize = 16_000;
/// The side of an image in its cell, and the margin that keeps it inside, so that it moves when rows are sorted.
const SIDE: u32 = 144;
const MARGIN: u32 = 4;
const CLASS_LIST: &str = "classes";

pub(super) struct Row {
    pub input: Input,
    pub prediction: String,
    pub confidence: f32,
    /// An image's name, and its file if it has one.
    pub file: String,
    pub link: Option<PathBuf>,
    pub index: usize,
    pub id: RowId,
}

impl Row {
    fn columns(&self) -> &'static [&'static str] {
        if self.input.text().is_some() { TEXT_COLUMNS } else { IMAGE_COLUMNS }
    }

    /// Returns a cell for each of its columns.
    fn cells(&self) -> Vec<String> {
        let text = self.input.text().map(|text| format!("{text:.LONGEST_TEXT$}"));
        let link = self.link.as_ref().map_or(String::new(), |path| path.display().to_string());
        let of_image = [self.file.clone(), link].into_iter().filter(|_| text.is_none());
        let first = [
            text.clone().unwrap_or_default(),
            self.prediction.clone(),
            format!("{:.3}", self.confidence),
            String::new(),
        ];
        first.into_iter().chain(of_image).chain([self.index.to_string(), self.id.to_string()]).collect()
    }
}

/// Semicolons carry over from the `source` table, since they show what its owner's spreadsheet expects.
pub(super) fn csv(rows: &[Row], source: Option<Sheet>) -> Result<Vec<u8>> {
    let delimiter = source.map(|sheet| sheet.delimiter).filter(|own| *own == b';').unwrap_or(b',');
    // Excel reads a file with no byte order mark as Windows-1252.
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::from("\u{feff}"));
    let first = usize::from(rows[0].input.text().is_none());
    writer.write_record(&rows[0].columns()[first..])?;
    for row in rows {
        let mut cells = row.cells();
        if delimiter == b';' {
            cells[2] = cells[2].replace('.', ",");
        }
        writer.write_record(cells[first..].iter().map(|cell| inert(cell)))?;
    }
    Ok(writer.into_inner()?)
}

pub(super) fn workbook(rows: &[Row], classes: &[String]) -> Result<Vec<u8>> {
    let (mut book, columns, last) = (Workbook::new(), rows[0].columns(), rows.len() as u32);
    let sheet = book.add_worksheet().set_name("to label")?.set_freeze_panes(1, 0)?;
    let plain = Format::new().set_align(FormatAlign::VerticalCenter);
    let (wrapped, faint) = (plain.clone().set_text_wrap(), plain.clone().set_font_color("#6b7280"));
    let to_fill =
        plain.clone().set_background_color("#fff6d6").set_border(FormatBorder::Hair).set_num_format("@");
    for (column, name) in (0..).zip(columns) {
        let width = match *name {
            "text" => 560,
            "image" => SIDE + 2 * MARGIN,
            "confidence" | "index" => 100,
            _ => 170,
        };
        sheet
            .write_with_format(0, column, *name, &Format::new().set_bold())?
            .set_column_width_pixels(column, width)?;
        if *name == LABEL {
            let list = format!("={CLASS_LIST}!$A$1:$A${}", classes.len());
            let choice = DataValidation::new().allow_list_formula(list.as_str().into());
            sheet.add_data_validation(
                1,
                column,
                last,
                column,
                &choice.set_error_style(DataValidationErrorStyle::Warning),
            )?;
        }
    }
    for (line, row) in (1..).zip(rows) {
        for ((column, name), cell) in (0..).zip(columns).zip(row.cells()) {
            match *name {
                "confidence" => sheet.write_with_format(line, column, cell.parse::<f64>()?, &plain)?,
                "index" => sheet.write_with_format(line, column, row.index as f64, &faint)?,
                LABEL => sheet.write_blank(line, column, &to_fill)?,
                LINK if !cell.is_empty() => {
                    let address = Url::new(format!("file:///{cell}")).set_text(cell);
                    sheet.write_url_with_format(line, column, address, &faint.clone().set_hyperlink())?
                }
                _ => sheet.write_string_with_format(
                    line,
                    column,
                    cell,
                    if column < 2 { &wrapped } else { &faint },
                )?,
            };
        }
        if let Input::Image(image) = &row.input {
            let image = Image::new_from_buffer(&preview(image)?.0)?.set_scale_to_size(SIDE, SIDE, true);
            let image =
                image.set_object_movement(ObjectMovement::MoveAndSizeWithCells).set_alt_text(&row.file);
            sheet
                .set_row_height_pixels(line, SIDE + 2 * MARGIN)?
                .insert_image_with_offset(line, 0, &image, MARGIN, MARGIN)?;
        }
    }
    sheet.autofilter(0, 0, last, columns.len() as u16 - 1)?;
    book.add_worksheet().set_name(CLASS_LIST)?.set_hidden(true).write_column(0, 0, classes)?;
    Ok(book.save_to_buffer()?)
}

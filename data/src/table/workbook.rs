//! Reads Excel's `.xlsx` workbooks. A row's number in its sheet serves as its line number.

use std::io::{self, Read, Seek};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::cells::holds_anything;
use super::columnar::guarded;
use super::header::{HEADER_LINES, Header};
use super::reader::{Format, TableReader};
use super::row::{FixedRecords, Row};
use super::spool::{Scratch, Spool};
use crate::expansion::Expansion;
use crate::limits::{MOST_COLUMNS, MOST_WHOLE_BYTES};
use crate::text::unreadable;
use crate::{Error, ReadOptions, Result, bail, unknown_name};

const WHOLE: &str = "a whole .xlsx workbook with no password, or its sheet saved as CSV";
/// The most sheets that are searched for a table.
const MOST_SHEETS: usize = 1000;

impl TableReader {
    pub const WORKBOOK: &[u8] = b"PK\x03\x04";

    /// Reads the sheet that is asked for, or else the only one that holds a table of texts.
    pub fn of_workbook(mut file: impl Read + Seek, options: ReadOptions, scratch: Scratch) -> Result<Self> {
        let mut room = Expansion::of(file.seek(io::SeekFrom::End(0)).map_err(unreadable)?);
        check_expansion(&mut file, room)?;
        let mut book = guarded(WHOLE, || Xlsx::new(file))?;
        let all = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let is_wanted = |sheet: &&calamine::Sheet| match options.sheet {
            Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
            None => sheet.visible == SheetVisible::Visible,
        };
        let sheets: Vec<String> =
            all.clone().filter(is_wanted).take(MOST_SHEETS).map(|sheet| sheet.name.clone()).collect();
        if sheets.is_empty() {
            let choices = all.map(|sheet| &sheet.name);
            return Err(unknown_name("sheet", options.sheet.unwrap_or_default(), choices));
        }

        let (wanted, mut tables, mut refusal) = (options.text_names(), Vec::new(), None);
        for sheet in &sheets {
            let mut first = Vec::new();
            read_rows(&mut book, sheet, &mut room, |number, cells| {
                first.push((number, cells));
                Ok(first.len() < HEADER_LINES)
            })?;
            let width = first.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
            first.iter_mut().for_each(|(_, cells)| cells.resize(width, String::new()));
            let Some(header) = Header::among(first, &wanted) else { continue };
            match wanted.find_in(header.names(), header.below()) {
                Ok(text) => tables.push((sheet, header, text)),
                Err(error) => refusal = refusal.or(Some(Error::Data(format!("sheet `{sheet}`: {error}")))),
            }
        }
        if tables.iter().any(|(.., text)| !text.is_guessed) {
            tables.retain(|(.., text)| !text.is_guessed);
        }
        if tables.len() > 1 {
            let names: Vec<_> = tables.iter().map(|(sheet, ..)| format!("`{sheet}`")).collect();
            bail!("the sheets {} all hold texts; choose one with --sheet", names.join(", "));
        }
        let (sheet, header, text) = tables.pop().ok_or_else(|| {
            let fix = "add a header, or give --text-column one of its names";
            refusal
                .unwrap_or(Error::Data(format!("no sheet has a header that names the text's column; {fix}")))
        })?;

        let (mut rows, mut names) = (Spool::new(scratch), header.names().to_vec());
        read_rows(&mut book, sheet, &mut room, |number, cells| {
            names.resize(names.len().max(cells.len()), String::new());
            let is_header =
                cells.iter().eq(names.iter().take(cells.len())) && !holds_anything(&names[cells.len()..]);
            if number > header.end && !is_header {
                rows.push(&Row::plain(number as u64, cells))?;
            }
            Ok(true)
        })?;
        let records = FixedRecords::boxed(names, (0..rows.len()).map(move |row| rows.get(row)));
        let note =
            (sheets.len() > 1).then(|| format!("The sheet `{sheet}` was read; --sheet names another."));
        let reader = Self::new(records, Format::Workbook, text, options)?;
        Ok(Self { notes: note.into_iter().collect(), ..reader })
    }
}

/// Measures the unzipped size, as the stated one may be false and the strings are held in memory.
fn check_expansion(file: impl Read + Seek, mut room: Expansion) -> Result<()> {
    let (mut archive, mut strings) = (guarded(WHOLE, || zip::ZipArchive::new(file))?, 0);
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|error| unreadable(error.into()))?;
        let is_held = !entry
            .name()
            .is_ok_and(|name| name.starts_with("xl/worksheets/") || name.starts_with("xl/media/"));
        let mut content = room.bound(entry);
        strings += u64::from(is_held) * io::copy(&mut content, &mut io::sink()).map_err(unreadable)?;
        room = content.rest();
    }
    if strings > MOST_WHOLE_BYTES {
        bail!("its strings come to over 2 GiB; save its sheet as CSV");
    }
    Ok(())
}

/// Passes `take` each non-empty row with its number, until it returns false.
fn read_rows<R: Read + Seek>(
    book: &mut Xlsx<R>,
    sheet: &str,
    room: &mut Expansion,
    mut take: impl FnMut(usize, Vec<String>) -> Result<bool>,
) -> Result<()> {
    let (mut reader, mut number, mut cells) =
        (guarded(WHOLE, || book.worksheet_cells_reader(sheet))?, 0, Vec::new());
    loop {
        let cell = guarded(WHOLE, || reader.next_cell())?;
        let place =
            cell.as_ref().map(|cell| (cell.get_position().0 as usize + 1, cell.get_position().1 as usize));
        if place.is_none_or(|(row, _)| row != number) {
            let row = std::mem::take(&mut cells);
            if holds_anything(&row) && !take(number, row)? {
                return Ok(());
            }
        }
        let Some((cell, (row, column))) = cell.zip(place) else { return Ok(()) };
        number = row;
        let text = shown(cell.get_value());
        if column >= MOST_COLUMNS {
            bail!("line {row}: the table has over {MOST_COLUMNS} columns; keep only those that matter");
        }
        if !text.is_empty() {
            // One string may fill any number of cells, and one cell may stand after any number of empty ones.
            room.spend((text.len() + column.saturating_sub(cells.len())) as u64).map_err(unreadable)?;
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = text;
        }
    }
}

fn shown(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string().to_uppercase(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) if time.is_duration() || !(0.0..3e6).contains(&time.as_f64()) => {
            time.as_f64().to_string()
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let whole = format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
            whole.trim_end_matches(" 00:00:00").to_owned()
        }
    }
}

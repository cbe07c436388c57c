//! A job's result as a table.

use driftwise_protocol::spreadsheet::inert;

use super::Progress;
use super::job::Job;

/// Without this mark, Excel reads UTF-8 as another encoding.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Returns a CSV file with a row for each item. `class` is its label, or else the model's prediction.
pub fn csv(job: &Job, progress: &Progress) -> Result<Vec<u8>, csv::Error> {
    let (mut file, labelled) = (BYTE_ORDER_MARK.to_vec(), job.labelled());
    let has_text = progress.items.iter().any(|(input, _)| input.text().is_some());
    let mut writer = csv::Writer::from_writer(&mut file);
    let mut write = |[file, row, text, rest @ ..]: [&str; 7]| {
        let cells = [file].into_iter().chain([row, text].into_iter().filter(|_| has_text)).chain(rest);
        writer.write_record(cells.map(inert))
    };
    write(["file", "row", "text", "class", "decided_by", "prediction", "confidence"])?;
    for (item, ((input, _), (guess, _))) in progress.items.iter().zip(&progress.predictions).enumerate() {
        let (origin, prediction) = (job.contents.items.get(item), &progress.labelling.classes[guess.class]);
        let (class, decided_by) = match labelled.get(&item) {
            Some(label) => (&label.class, if label.is_yours { "you" } else { "your table" }),
            None => (prediction, "model"),
        };
        write([
            origin.map_or("", |origin| &origin.file),
            &origin.and_then(|origin| origin.row).unwrap_or(item + 1).to_string(),
            input.text().unwrap_or_default(),
            class,
            decided_by,
            prediction,
            &format!("{:.3}", guess.confidence),
        ])?;
    }
    writer.flush()?;
    drop(writer);
    Ok(file)
}

//! Recognises driftwise's own outputs by their content.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde_json::{Map, Value};

const LINE_KEYS: [&str; 6] = ["index", "domain", "label", "prediction", "confidence", "asked"];
/// The most bytes that are searched for a marker, and the longest line that driftwise may have written.
const SCAN_LIMIT: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Snapshot,
    TrainingState,
    Corrector,
    Predictions,
    /// What `correct` writes. It is made to have labels filled in, and so is never taken for ours.
    Corrected,
    Resnet,
    Adapter,
    Report,
    DriftReport,
    /// What `ask` writes. Only `ask` can tell whether anyone has worked on one, and passes that in.
    Sheet {
        is_untouched: bool,
    },
    /// A noisy text or an image, which can't hold a marker and so is never taken for ours.
    Copy,
}

impl Kind {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Snapshot => "a snapshot",
            Self::TrainingState => "a training state",
            Self::Corrector => "a corrector's snapshot",
            Self::Predictions => "a file of predictions",
            Self::Corrected => "recognisably a table",
            Self::Resnet => "a ResNet",
            Self::Adapter => "an adapter",
            Self::Report => "a report",
            Self::DriftReport => "a drift report",
            Self::Sheet { .. } => "a sheet to label",
            Self::Copy => "recognisably a copy",
        }
    }

    /// Returns whether this is saved state, which a command reads to resume and then saves again.
    pub(super) fn is_state(self) -> bool {
        matches!(self, Self::Snapshot | Self::TrainingState | Self::Corrector)
    }

    pub(super) fn wrote(self, path: &Path) -> bool {
        let start = |length| {
            let mut start = Vec::new();
            File::open(path)
                .and_then(|file| file.take(length).read_to_end(&mut start))
                .map_or(Vec::new(), |_| start)
        };
        let has_title =
            |title| String::from_utf8_lossy(&start(200)).contains(&format!("<title>{title}</title>"));
        match self {
            Self::Snapshot => start(8) == b"DWSNAP\r\n",
            Self::TrainingState => start(8) == b"DWTRAIN\n",
            Self::Corrector => start(8) == b"DWCORR\r\n",
            Self::Corrected => false,
            Self::Predictions => {
                is_json_lines(path) == Some(true)
                    || b",;\t".iter().any(|gap| is_table(path, *gap) == Some(true))
            }
            Self::Resnet => trained_card(&start(SCAN_LIMIT)).is_some_and(|card| card["side"].is_number()),
            Self::Adapter => trained_card(&start(SCAN_LIMIT)).is_some_and(|card| card["base"].is_string()),
            Self::Report => start(200).starts_with(b"# Benchmark report\n") || has_title("Benchmark report"),
            Self::DriftReport => has_title("Drift report"),
            Self::Sheet { is_untouched } => is_untouched,
            Self::Copy => false,
        }
    }
}

/// Reads the card if it is the only metadata, as after training. An export has PyTorch's marker too.
fn trained_card(start: &[u8]) -> Option<Value> {
    let header = serde_json::Deserializer::from_slice(start.get(8..)?).into_iter::<Value>().next()?.ok()?;
    let metadata = header["__metadata__"].as_object().filter(|metadata| metadata.len() == 1)?;
    serde_json::from_str(metadata.get("driftwise")?.as_str()?).ok()
}

/// Checks every line, since a key that someone has added is their work. A kill may have cut the last line.
fn is_json_lines(path: &Path) -> Option<bool> {
    let (mut file, mut line, mut count) = (BufReader::new(File::open(path).ok()?), Vec::new(), 0);
    while file.by_ref().take(SCAN_LIMIT).read_until(b'\n', &mut line).ok()? > 0 {
        if !line.ends_with(b"\n") {
            return Some(count > 0 && line.iter().zip(br#"{"index":"#).all(|(own, ours)| own == ours));
        }
        let mut object: Map<_, _> = serde_json::from_slice(&line).ok()?;
        object.remove("probabilities");
        if !line.starts_with(br#"{"index":"#)
            || object.len() != LINE_KEYS.len()
            || !LINE_KEYS.iter().all(|key| object.contains_key(*key))
        {
            return Some(false);
        }
        line.clear();
        count += 1;
    }
    Some(true)
}

/// Spreadsheets and pandas reformat `true` and six decimals, so a table that they saved again is the user's.
fn is_table(path: &Path, delimiter: u8) -> Option<bool> {
    let mut table = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_path(path).ok()?;
    let names: Vec<String> =
        table.headers().ok()?.iter().map(|name| name.trim_start_matches("driftwise_").into()).collect();
    let first = names.windows(3).rposition(|three| three == ["prediction", "confidence", "asked"])?;
    let is_ours = |name: &String| name == "frozen_prediction" || name.starts_with("p(");
    let is_sound = |row: csv::ByteRecord| {
        row.len() == names.len()
            && row[first + 1].len() == "0.500000".len()
            && matches!(&row[first + 2], b"true" | b"false")
    };
    let mut rows = table.byte_records().flatten().peekable();
    while let Some(row) = rows.next() {
        let is_cut = rows.peek().is_none() && row.len() < names.len();
        if !is_cut && !is_sound(row) {
            return Some(false);
        }
    }
    Some(names[first + 3..].iter().all(is_ours))
}

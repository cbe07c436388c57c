//! Resolves the data name or path that a user gives to its samples.

use std::path::Path;

use anyhow::Result;
use driftwise_data::{IN_MEMORY, LabelMap, NO_LABELS, ReadOptions, Table, TableReader};
use driftwise_engine::{Dataset, unknown_name};

use super::arrays::FASHION_CLASSES;
use super::corpus::Corpus;
use super::download::Published;
use super::names::{DATA, DataOrigin, origin_of};
use super::opened::{Content, OpenData};
use super::paths::open_path;
use super::{Store, Wanted, looks_like_path};
use crate::failure::{bad_input, refuse};
use crate::files;

const COMMENTS: &[u8] = include_bytes!("../../starter/comments.csv");

pub fn open_data(store: &Store, word: &str, split: Option<&str>) -> Result<OpenData> {
    OpenData::open(store, word, Wanted { split, ..Wanted::default() })
}

fn open_named_or_path(store: &Store, word: &str, wanted: Wanted) -> Result<OpenData> {
    let split = wanted.split;
    let starter = |what: &str| vec![format!("This is the starter: {what}, not a paper's benchmark.")];
    Ok(match origin_of(word, DATA) {
        Some(DataOrigin::StarterImages) => {
            let images = files::expand(include_bytes!("../../starter/t10k-images-idx3-ubyte.gz").to_vec())?;
            let labels = files::expand(include_bytes!("../../starter/t10k-labels-idx1-ubyte.gz").to_vec())?;
            let data = Dataset::from_idx(&images, &labels, FASHION_CLASSES.map(str::to_owned).into())?;
            let notes = starter("2,000 Fashion-MNIST test images");
            OpenData { notes, ..OpenData::images(data, "starter-resnet", None) }
        }
        Some(DataOrigin::StarterComments) => {
            let table = Table::read(TableReader::open(COMMENTS, wanted.reading)?, IN_MEMORY)?;
            let notes = starter("model-written, model-labelled comments");
            OpenData { notes, ..OpenData::of_table_split(table, word, split)? }
        }
        Some(DataOrigin::StarterPhotos) => {
            let notes = starter("720 photographs of clothes");
            let data = Dataset::unpack(&super::packed_photos()?)?;
            OpenData { notes, ..OpenData::images(data, "catalogue-resnet", None) }
        }
        Some(DataOrigin::Archive(archive)) => {
            let path = store.find_archive(word, archive)?;
            let mut data = open_path(&path, wanted)?;
            data.notes.extend(archive.note_on(&path));
            data
        }
        Some(DataOrigin::Tables(tables)) => {
            let name = split.unwrap_or(tables[0].0);
            let table = tables.iter().find(|(own, _)| *own == name);
            let (_, table) =
                table.ok_or_else(|| unknown_name("split", name, tables.iter().map(|(own, _)| own)))?;
            let data = open_path(&store.find(word, table)?, Wanted { split: None, ..wanted })?;
            OpenData { split: Some(name.to_owned()), ..data }
        }
        Some(DataOrigin::Short { of, most_characters }) => {
            let mut data = open_named_or_path(store, of, wanted)?;
            if let Content::Table { table, .. } = &mut data.content {
                table.keep_short(*most_characters)?;
            }
            data
        }
        Some(DataOrigin::Corpus { folder, published, fallback }) => {
            store.open_corpus(word, folder, [published, fallback], wanted)?
        }
        Some(DataOrigin::ImageNetC) => open_path(&store.find_imagenet_c()?, wanted)?,
        Some(DataOrigin::UserSupplied(place)) => open_path(&store.find_supplied(place)?, wanted)?,
        Some(DataOrigin::Natural(shift)) => open_path(&store.find_natural(shift)?, wanted)?,
        None if Path::new(word).exists() || looks_like_path(word) => open_path(Path::new(word), wanted)?,
        None => return Err(unknown_name("data name or path", word, DATA.iter().map(|data| data.name)).into()),
    })
}

impl OpenData {
    pub fn open(store: &Store, word: &str, mut wanted: Wanted) -> Result<Self> {
        let ReadOptions { text_column, mut label_column, label_map, on_bad, .. } = wanted.reading;
        let refusal =
            format!("`{word}` has no columns to choose from; leave out --text-column and --label-column");
        let (map, is_named) = (LabelMap::parse(label_map)?, origin_of(word, DATA).is_some());
        if is_named && text_column.or(label_column.filter(|name| *name != NO_LABELS)).is_some() {
            return Err(bad_input(refusal));
        }
        if wanted.ignores_labels {
            wanted.reading.label_column = Some(NO_LABELS);
        }
        let mut data = OpenData { map, ..open_named_or_path(store, word, wanted)? };
        if let Content::Photos(folder) = &mut data.content {
            folder.is_unlabelled =
                label_column.take_if(|name| *name == NO_LABELS).is_some() || wanted.ignores_labels;
            folder.on_bad = on_bad;
        }
        if text_column.or(label_column).is_some() && !matches!(data.content, Content::Table { .. }) {
            return Err(bad_input(refusal));
        }
        if wanted.split.is_some() && data.split.is_none() {
            refuse!("`{word}` has no splits; leave out --split");
        }
        Ok(data)
    }

    /// Opens the `train` split if the data has one, and otherwise its default split.
    pub fn for_training(store: &Store, word: &str, wanted: Wanted) -> Result<Self> {
        let open = |split| Self::open(store, word, Wanted { split, prefers_english: true, ..wanted });
        open(Some("train")).or_else(|error| match open(None)? {
            data if data.split.is_none() || data.photos().is_some() => Ok(data),
            _ => Err(error),
        })
    }
}

impl Store {
    /// Opens the files that are present. The corpus is downloaded only if none of it is.
    fn open_corpus(
        &self,
        name: &str,
        folder: &str,
        sources @ [published, _]: [&[Published]; 2],
        wanted: Wanted,
    ) -> Result<OpenData> {
        let files = || Some(self.corpus_files(folder)).filter(|files| !files.is_empty());
        if files().is_none() {
            self.fetch_corpus(folder, sources)?;
        }
        let is_whole = published.iter().all(|part| self.look(folder, part.entries()).is_some());
        let partial =
            format!("Only some of the published files are here; `driftwise fetch {name}` gets the rest");
        match Corpus::open(files().ok_or_else(|| self.no_corpus(folder))?, wanted).map(OpenData::of_corpus) {
            opened if is_whole => opened,
            Ok(data) if wanted.domains.is_empty() => {
                Ok(OpenData { notes: vec![format!("{partial}.")], ..data })
            }
            Err(error) if matches!(error.downcast_ref(), Some(driftwise_engine::Error::Usage(_))) => {
                refuse!("{error}. {partial}")
            }
            opened => opened,
        }
    }
}

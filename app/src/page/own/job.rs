//! A job: some of the visitor's items with their classes and labels, as the browser keeps it.

use std::collections::BTreeMap;

use driftwise_app::cache::FileCache;
use driftwise_protocol::collection::{Contents, Labelling};
use js_sys::Uint8Array;
use serde::{Deserialize, Serialize};

use crate::browser;
use crate::play::OWN;

const FORMAT: u32 = 1;
const JOBS: &str = "job/";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub item: usize,
    /// It is a name, so that a class can be taken off the list and put back with its labels.
    pub class: String,
    /// Whether the visitor gave it, and not their table.
    pub is_yours: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    format: u32,
    pub id: String,
    /// Every write makes a new one. If the stored one differs, another tab has written.
    stamp: String,
    pub saved_at: f64,
    pub is_deleted: bool,
    /// The stream whose model reads the items.
    pub stream: String,
    /// The name that the packed files are stored under. A job of typed comments has none.
    pub files: Option<String>,
    pub contents: Contents,
    /// The classes that the packed files' labels count in.
    pub packed_classes: Vec<String>,
    pub typed: Vec<String>,
    pub classes: Vec<String>,
    /// The latest comes last.
    pub labels: Vec<Label>,
}

/// Returns the names in a list that a visitor typed, each once.
pub fn parse_classes(list: &str) -> Result<Vec<String>, String> {
    let mut classes: Vec<String> = Vec::new();
    for name in list.split([',', ';', '\n']).map(str::trim).filter(|name| !name.is_empty()) {
        if classes.iter().all(|known| known.to_lowercase() != name.to_lowercase()) {
            classes.push(name.to_owned());
        }
    }
    if classes.len() < 2 {
        Err("Name two classes or more, with commas between them.".to_owned())
    } else {
        Ok(classes)
    }
}

impl Job {
    pub fn new(stream: &str, classes: Vec<String>, contents: Contents) -> Self {
        let id = browser::unique_word();
        let labels = contents.items.iter().enumerate();
        let labels = labels
            .filter_map(|(item, origin)| Some(Label { item, class: origin.label.clone()?, is_yours: false }));
        Self {
            format: FORMAT,
            stamp: String::new(),
            saved_at: 0.0,
            is_deleted: false,
            stream: stream.to_owned(),
            files: (!contents.items.is_empty()).then(|| format!("job-files/{id}")),
            packed_classes: classes.clone(),
            typed: Vec::new(),
            classes,
            labels: labels.collect(),
            contents,
            id,
        }
    }

    pub fn count(&self) -> usize {
        self.contents.items.len() + self.typed.len()
    }

    pub fn title(&self) -> String {
        match &self.contents.items[..] {
            [] => "Typed comments".to_owned(),
            [first, .., last] if first.file != last.file => format!("{} and other files", first.file),
            [first, ..] => first.file.clone(),
        }
    }

    /// Returns each item's label, if it names a class on the list.
    pub fn labelled(&self) -> BTreeMap<usize, &Label> {
        self.labels
            .iter()
            .filter(|label| self.classes.contains(&label.class))
            .map(|label| (label.item, label))
            .collect()
    }

    pub fn labelling(&self) -> Labelling {
        let place =
            |label: &Label| Some((label.item, self.classes.iter().position(|class| *class == label.class)?));
        Labelling { classes: self.classes.clone(), labels: self.labels.iter().filter_map(place).collect() }
    }

    pub fn label(&mut self, item: usize, class: String) {
        self.labels.retain(|label| label.item != item);
        self.labels.push(Label { item, class, is_yours: true });
    }

    /// A list that differs in one name has renamed that class, which keeps its labels.
    pub fn set_classes(&mut self, classes: Vec<String>) {
        let changed: Vec<_> = self.classes.iter().zip(&classes).filter(|(old, new)| old != new).collect();
        if let (&[(old, new)], true) = (&changed[..], classes.len() == self.classes.len()) {
            self.labels
                .iter_mut()
                .filter(|label| label.class == *old)
                .for_each(|label| label.class = new.clone());
        }
        self.classes = classes;
    }

    /// Says whether both are the same write of the same job.
    pub fn is_stored_as(&self, other: &Self) -> bool {
        (&self.id, &self.stamp) == (&other.id, &other.stamp)
    }

    /// Takes the place and the stamp that a write of it got.
    pub fn follow(&mut self, stored: &Self) {
        (self.id, self.stamp, self.saved_at) = (stored.id.clone(), stored.stamp.clone(), stored.saved_at);
    }

    /// Returns the job as it was stored. If another tab has written in its place, it has a new id.
    pub async fn store(mut self) -> Result<Self, String> {
        let cache = FileCache::open(OWN).await?;
        if Self::read(&cache, &format!("{JOBS}{}", self.id))
            .await
            .is_some_and(|stored| !stored.is_stored_as(&self))
        {
            self.id = browser::unique_word();
        }
        (self.stamp, self.saved_at) = (browser::unique_word(), js_sys::Date::now());
        let json = serde_json::to_vec(&self).map_err(|error| error.to_string())?;
        cache.put(&format!("{JOBS}{}", self.id), &[json.as_slice().into()]).await.map(|()| self)
    }

    async fn read(cache: &FileCache, key: &str) -> Option<Self> {
        serde_json::from_slice::<Self>(&cache.get(key).await?.to_vec())
            .ok()
            .filter(|job| job.format == FORMAT)
    }

    /// Returns the stored jobs, the latest first, and removes the deleted ones.
    pub async fn tidy() -> Vec<Self> {
        let (Ok(cache), site, mut jobs) = (FileCache::open(OWN).await, browser::site(), Vec::new()) else {
            return Vec::new();
        };
        for address in cache.addresses().await {
            if let Some(key) = address.strip_prefix(&site).filter(|key| key.starts_with(JOBS)) {
                jobs.extend(Self::read(&cache, key).await);
            }
        }
        let (gone, mut kept): (Vec<Self>, Vec<_>) = jobs.into_iter().partition(|job| job.is_deleted);
        for job in gone {
            cache.remove(&format!("{JOBS}{}", job.id)).await;
            if let Some(files) =
                job.files.as_ref().filter(|_| kept.iter().all(|other| other.files != job.files))
            {
                cache.remove(files).await;
            }
        }
        kept.sort_by(|a, b| b.saved_at.total_cmp(&a.saved_at));
        kept
    }
}

pub async fn store_files(key: &str, packed: &Uint8Array) -> Result<(), String> {
    FileCache::open(OWN).await?.put(key, std::slice::from_ref(packed)).await
}

pub async fn load_files(key: &str) -> Option<Uint8Array> {
    FileCache::open(OWN).await.ok()?.get(key).await
}

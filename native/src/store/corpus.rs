//! Opens tagged sentences and questions, from files whose names give their split and language or set.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use driftwise_data::{LabelMap, ReadOptions, Sentences, are_questions, parse_questions};
use driftwise_engine::{Dataset, unknown_name};
use driftwise_protocol::Task;

use super::Wanted;
use crate::failure::refuse;
use crate::files;

/// The splits in order of preference: the first that exists is the default.
const SPLITS: [&str; 3] = ["test", "dev", "train"];
/// The search depth, which is enough for `ud-treebanks-v2.5/UD_English-EWT/FILE`.
const DEPTH: usize = 3;

enum Parsed {
    Sentences(Sentences),
    Questions(Dataset),
}

/// A corpus file, with the split, part and task that its name gives.
pub(super) struct CorpusFile {
    path: PathBuf,
    split: Option<String>,
    part: String,
    task: Task,
    is_mlqa: bool,
}

impl CorpusFile {
    fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?;
        let (split, part, task) = if let Some(stem) = name.strip_suffix(".conllu") {
            let (treebank, split) = stem.split_once("-ud-")?;
            (Some(split), treebank.split('_').next()?, Task::Tagging)
        } else if let Some(stem) = name.strip_suffix(".tsv") {
            stem.split_once('-').map(|(split, language)| (Some(split), language, Task::Tagging))?
        } else if let Some(set) = name.strip_suffix(".jsonl.gz") {
            (None, set, Task::Answering)
        } else {
            match name.strip_suffix(".json")?.split(['-', '.']).collect::<Vec<_>>()[..] {
                ["xquad", language] => (None, language, Task::Answering),
                [split, "v1", "1"] => (Some(split), "en", Task::Answering),
                [split, "context", language, "question", asked] if language == asked => {
                    (Some(split), language, Task::Answering)
                }
                _ => return None,
            }
        };
        split.is_none_or(|split| SPLITS.contains(&split)).then(|| Self {
            path: path.to_owned(),
            split: split.map(Into::into),
            part: part.into(),
            task,
            is_mlqa: name.contains("-context-"),
        })
    }

    /// Finds the corpus files in these folders. If two have the same name, the earlier folder wins.
    pub fn all_in(folders: impl IntoIterator<Item = PathBuf>) -> Vec<Self> {
        let mut found = BTreeMap::new();
        for folder in folders {
            let entries = walkdir::WalkDir::new(folder).max_depth(DEPTH).follow_links(true);
            for entry in entries.into_iter().flatten() {
                if let Some(file) = Self::of(entry.path()) {
                    found.entry(entry.file_name().to_owned()).or_insert(file);
                }
            }
        }
        found.into_values().collect()
    }

    /// Returns whether the file belongs to this split and part, where `None` matches any.
    pub fn is_of(&self, split: Option<&str>, part: Option<&str>) -> bool {
        split.is_none_or(|split| self.split.as_deref().is_none_or(|own| own == canonical(split)))
            && part.is_none_or(|part| self.part == part)
    }

    fn parse(&self, reading: ReadOptions) -> Result<Parsed> {
        let bytes = &files::read_expanded(&self.path)?;
        let parsed = match self.task {
            Task::Tagging => Sentences::parse(bytes, reading).map(Parsed::Sentences),
            _ => parse_questions(bytes, reading, self.is_mlqa.then_some(&self.part)).map(Parsed::Questions),
        };
        parsed.with_context(|| self.path.display().to_string())
    }
}

/// Returns the built-in model for sentences with these tags, or for questions.
pub(super) fn usual_model(task: Task, tags: &[String]) -> &'static str {
    match task {
        Task::Answering => "xlmr-qa",
        _ if tags.iter().any(|tag| tag == "NOUN") => "xlmr-pos",
        _ => "xlmr-ner",
    }
}

fn canonical(split: &str) -> &str {
    if split == "val" { "dev" } else { split }
}

/// The parsed files of a split, each with its part and its path. A file that was given alone has no part.
pub(super) struct Corpus {
    files: Vec<(Option<String>, String, Parsed)>,
    pub split: Option<String>,
}

impl Corpus {
    /// Reads only the files of the wanted split and parts.
    pub fn open(mut files: Vec<CorpusFile>, wanted: Wanted) -> Result<Self> {
        let splits: BTreeSet<String> = files.iter().filter_map(|file| file.split.clone()).collect();
        let split = match wanted.split.map(canonical) {
            Some(split) if splits.contains(split) => Some(split),
            Some(split) if !splits.is_empty() => return Err(unknown_name("split", split, &splits).into()),
            _ => SPLITS.into_iter().find(|split| splits.contains(*split)),
        };
        files.retain(|file| file.split.as_deref() == split);
        let parts: BTreeSet<&str> = files.iter().map(|file| file.part.as_str()).collect();
        if let Some(unknown) = wanted.domains.iter().find(|domain| !parts.contains(domain.as_str())) {
            return Err(unknown_name("domain", unknown, parts).into());
        }
        let english = ["en".to_owned()];
        let takes_english = wanted.prefers_english && wanted.domains.is_empty() && parts.contains("en");
        let domains = if takes_english { &english } else { wanted.domains };
        files.retain(|file| domains.is_empty() || domains.contains(&file.part));

        let mut corpus = Self { files: Vec::new(), split: split.map(Into::into) };
        for file in &files {
            if file.task != files[0].task {
                refuse!("{} is for another task than the files beside it; move it", file.path.display());
            }
            let parsed = file.parse(wanted.reading)?;
            corpus.files.push((Some(file.part.clone()), file.path.display().to_string(), parsed));
        }
        Ok(corpus)
    }

    /// Detects a file's task from its first text. Returns `None` unless it holds sentences or questions.
    pub fn task_of(path: &Path, start: &str) -> Option<Task> {
        // XTREME's test files have no tags, and must be refused for that reason.
        let is_untagged =
            CorpusFile::of(path).is_some_and(|file| file.task == Task::Tagging) && !start.contains('\t');
        let is_conll = matches!(files::extension(path).as_str(), "conllu" | "conll" | "iob" | "bio");
        match () {
            () if are_questions(start) => Some(Task::Answering),
            () if Sentences::recognise(start) || is_untagged || is_conll => Some(Task::Tagging),
            () => None,
        }
    }

    pub fn open_file(path: &Path, task: Task, reading: ReadOptions) -> Result<Self> {
        let unnamed =
            || CorpusFile { path: path.to_owned(), split: None, part: String::new(), task, is_mlqa: false };
        let file = CorpusFile::of(path).filter(|file| file.task == task).unwrap_or_else(unnamed);
        let parsed = file.parse(reading)?;
        Ok(Self { files: vec![(None, path.display().to_string(), parsed)], split: None })
    }

    pub fn task(&self) -> Task {
        if matches!(self.files[0].2, Parsed::Sentences(_)) { Task::Tagging } else { Task::Answering }
    }

    pub fn count(&self) -> usize {
        let count = |(.., parsed): &(_, _, Parsed)| match parsed {
            Parsed::Sentences(sentences) => sentences.count(),
            Parsed::Questions(data) => data.count(),
        };
        self.files.iter().map(count).sum()
    }

    pub fn tags(&self) -> Vec<String> {
        let tags = |(.., parsed): &(_, _, Parsed)| {
            if let Parsed::Sentences(own) = parsed { own.tags() } else { BTreeSet::new() }
        };
        self.files.iter().flat_map(tags).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Builds a data set for the model's `classes`. The treebanks of one language make one part.
    pub fn into_dataset(self, classes: &[String], map: &LabelMap) -> Result<Dataset> {
        let mut parts = Vec::new();
        for (part, place, parsed) in self.files {
            let data = match parsed {
                // Some treebanks withhold all their text.
                Parsed::Sentences(sentences) if sentences.count() == 0 && part.is_some() => continue,
                Parsed::Sentences(sentences) => sentences.into_dataset(classes, map).context(place)?,
                Parsed::Questions(data) => data,
            };
            match part {
                Some(part) => parts.push((part, data)),
                None => return Ok(data),
            }
        }
        Ok(Dataset::of_parts(parts)?)
    }
}

//! Files from the Hugging Face hub, kept in its standard cache so that Python shares them.
//!
//! The `hf-hub` crate would bring a second HTTP stack, and its blocking client ignores the
//! system's certificates.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

use super::download::{Checksum, Download, agent, patiently, verify};
use super::path_variable;
use crate::failure::bad_input;
use crate::files::{Staged, create_folder};

/// The revisions that our adapters were trained on, and that the round trips are made with.
const PINNED: [(&str, &str); 4] = [
    (super::DISTILBERT, "12040accade4e8a0f71eabdb258fecc2e7e948be"),
    (super::XLM_ROBERTA, "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"),
    (super::round_trips::TO_GERMAN, "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"),
    (super::round_trips::TO_ENGLISH, "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"),
];
const MAIN: &str = "refs/main";
const MAX_RENAMES: usize = 3;

pub struct Repository {
    id: String,
    folder: PathBuf,
    token: Option<String>,
}

/// What the hub says of a file before it is fetched.
struct Located {
    commit: String,
    /// For a large file, its SHA-256.
    etag: String,
}

impl Repository {
    /// `None` unless the word has the form `owner/name`.
    pub fn new(id: &str) -> Option<Self> {
        let is_name = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
        };
        id.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name))?;
        let token = env::var("HF_TOKEN").or_else(|_| fs::read_to_string(home().join("token"))).ok();
        Some(Self {
            id: id.to_owned(),
            folder: cache().join(format!("models--{}", id.replace('/', "--"))),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
        })
    }

    /// The file's path in the cache, or `None` if the model has no such file. A cached revision
    /// is used as it is, so that a result does not change from one day to the next.
    pub fn file(&self, name: &str) -> Result<Option<PathBuf>> {
        let known = self.revision();
        if let Some(path) = self.cached(name) {
            return Ok(Some(path));
        }
        // As Python's client does, it remembers what a revision lacks, and so needs no network the next time.
        let absence = known.as_ref().map(|commit| self.folder.join(".no_exist").join(commit).join(name));
        if absence.as_ref().is_some_and(|mark| mark.exists())
            || env::var("HF_HUB_OFFLINE")
                .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
        {
            return Ok(None);
        }

        let Some(Located { commit, etag }) = self.locate(known.as_deref().unwrap_or("main"), name)? else {
            if let Some((mark, folder)) = absence.as_ref().and_then(|mark| Some((mark, mark.parent()?))) {
                let _ = fs::create_dir_all(folder).and_then(|()| fs::write(mark, ""));
            }
            return Ok(None);
        };
        let (url, path) = (self.url(&commit, name), self.in_snapshot(&commit, name));
        let download = Download { url: &url, token: self.token.as_deref(), checksum: Checksum::Unknown };
        download.checked_by(&path, |file| {
            if etag.len() == 64 { verify::<sha2::Sha256>(file, &etag) } else { Ok(()) }
        })?;
        if known.is_none() {
            create_folder(&self.folder.join("refs"))?;
            Staged::new(&self.folder.join(MAIN))?.commit(commit.as_bytes())?;
        }
        Ok(Some(path))
    }

    pub fn cached(&self, name: &str) -> Option<PathBuf> {
        Some(self.in_snapshot(&self.revision()?, name)).filter(|path| path.exists())
    }

    /// The pinned one, or else the cached one.
    fn revision(&self) -> Option<String> {
        let pinned = PINNED.iter().find(|(id, _)| *id == self.id).map(|(_, commit)| (*commit).to_owned());
        pinned.or_else(|| Some(fs::read_to_string(self.folder.join(MAIN)).ok()?.trim().to_owned()))
    }

    fn in_snapshot(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }

    fn url(&self, revision: &str, name: &str) -> String {
        format!("{}/{}/resolve/{revision}/{name}", endpoint(), self.id)
    }

    fn locate(&self, revision: &str, name: &str) -> Result<Option<Located>> {
        // The hub's own headers are on its redirect to the file's server, so that is not followed.
        let agent = agent().max_redirects(0).max_redirects_will_error(false).build().new_agent();
        let mut url = self.url(revision, name);
        for _ in 0..=MAX_RENAMES {
            let authorised = |token| agent.head(&url).header("Authorization", format!("Bearer {token}"));
            let call = || self.token.as_ref().map_or_else(|| agent.head(&url), authorised).call();
            let response = patiently(call).with_context(|| {
                format!("can't reach {url}; check the connection, or give a folder as the model")
            })?;
            let header = |name| {
                Some(response.headers().get(name)?.to_str().ok()?.trim_start_matches("W/").trim_matches('"'))
            };
            let commit = header("x-repo-commit")
                .filter(|commit| commit.chars().all(|digit| digit.is_ascii_hexdigit()));
            match (response.status().as_u16(), commit, header("location")) {
                (404, ..) => return Ok(None),
                (401 | 403, ..) => {
                    return Err(bad_input(format!(
                        "the hub has no model `{}` that you may read; check the id, or set HF_TOKEN",
                        self.id
                    )));
                }
                (200..=399, Some(commit), _) => {
                    let etag = header("x-linked-etag").or(header("etag")).unwrap_or_default();
                    return Ok(Some(Located { commit: commit.to_owned(), etag: etag.to_owned() }));
                }
                (300..=399, None, Some(renamed)) if renamed.starts_with('/') => url = endpoint() + renamed,
                (status, ..) => {
                    anyhow::bail!("{url} answered {status} and named no revision; try again later")
                }
            }
        }
        anyhow::bail!("{url} keeps redirecting")
    }
}

fn home() -> PathBuf {
    let cache_home = path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path_variable("HF_HOME").unwrap_or_else(|| cache_home.unwrap_or_default().join("huggingface"))
}

pub(super) fn cache() -> PathBuf {
    path_variable("HF_HUB_CACHE").unwrap_or_else(|| home().join("hub"))
}

fn endpoint() -> String {
    let endpoint = env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
    endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned()
}

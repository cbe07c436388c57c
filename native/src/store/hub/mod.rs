//! Files from the Hugging Face hub, kept in its standard cache so that Python shares them.
//!
//! The `hf-hub` crate would bring a second HTTP stack, and its blocking client ignores the
//! system's certificates.

mod environment;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

pub use environment::{cache, offline_by};

use super::download::{Checksum, Download, agent, header, patiently};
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
const MOST_RENAMES: usize = 3;

pub struct Repository {
    id: String,
    folder: PathBuf,
    token: Option<String>,
}

/// What the hub says of a file before it is fetched.
struct Located {
    commit: String,
    /// Only a large file has one.
    sha256: Option<String>,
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
        Some(Self {
            id: id.to_owned(),
            folder: cache().join(format!("models--{}", id.replace('/', "--"))),
            token: environment::token(),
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
        if absence.as_ref().is_some_and(|mark| mark.exists()) || offline_by().is_some() {
            return Ok(None);
        }

        let Some(Located { commit, sha256 }) = self.locate(known.as_deref().unwrap_or("main"), name)? else {
            if let Some((mark, folder)) = absence.as_ref().and_then(|mark| Some((mark, mark.parent()?))) {
                let _ = fs::create_dir_all(folder).and_then(|()| fs::write(mark, ""));
            }
            return Ok(None);
        };
        let (url, path) = (self.url(&commit, name), self.in_snapshot(&commit, name));
        let checksum = sha256.as_deref().map_or(Checksum::Unknown, Checksum::Sha256);
        Download { url: &url, token: self.token.as_deref(), checksum }.to(&path)?;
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
        format!("{}/{}/resolve/{revision}/{name}", environment::endpoint(), self.id)
    }

    fn locate(&self, revision: &str, name: &str) -> Result<Option<Located>> {
        let mut url = self.url(revision, name);
        // The hub's own headers are on its redirect to the file's server, so that is not followed.
        let agent = agent(&url)?.max_redirects(0).max_redirects_will_error(false).build().new_agent();
        for _ in 0..=MOST_RENAMES {
            let authorised = |token| agent.head(&url).header("Authorization", format!("Bearer {token}"));
            let call = || self.token.as_ref().map_or_else(|| agent.head(&url), authorised).call();
            let response = patiently(call).with_context(|| {
                format!("can't reach {url}; check the connection, or give a folder as the model")
            })?;
            let header = |name| header(&response, name);
            let status = response.status().as_u16();
            if let Some(why) = self.refusal(status, header("x-error-code"), header("x-error-message")) {
                return Err(bad_input(why));
            }
            match (status, header("x-repo-commit").filter(|commit| is_hex(commit, 40)), header("location")) {
                (404, ..) => return Ok(None),
                (200..=399, Some(commit), _) => {
                    let etag = header("x-linked-etag").or(header("etag")).unwrap_or_default();
                    let sha256 =
                        Some(etag.trim_start_matches("W/").trim_matches('"')).filter(|tag| is_hex(tag, 64));
                    return Ok(Some(Located {
                        commit: commit.to_owned(),
                        sha256: sha256.map(str::to_owned),
                    }));
                }
                (300..=399, None, Some(renamed)) if renamed.starts_with('/') => {
                    url = format!("{}{renamed}", origin(&url));
                }
                _ => bail!("{url} answered {status} and named no revision; try again later"),
            }
        }
        bail!("{url} keeps redirecting")
    }

    /// Why the whole model can't be had, if that is what the hub says. To a stranger, it is the same if there is none.
    fn refusal(&self, status: u16, code: Option<&str>, message: Option<&str>) -> Option<String> {
        let id = &self.id;
        Some(match (status, code) {
            (_, Some("GatedRepo")) => {
                format!(
                    "`{id}` is gated; accept its terms on its page at the hub, and set HF_TOKEN to your token"
                )
            }
            (_, Some("RevisionNotFound")) => format!(
                "the hub no longer has the revision of `{id}` that is in use; remove {} to take the newest",
                self.folder.display()
            ),
            (401, _) if message.is_some_and(|message| message.starts_with("Invalid credentials")) => {
                "the hub does not know your token; correct or unset HF_TOKEN, or run `hf auth login`"
                    .to_owned()
            }
            (401 | 403, _) | (_, Some("RepoNotFound")) => {
                format!("the hub has no model `{id}` that you may read; check the id, or set HF_TOKEN")
            }
            _ => return None,
        })
    }
}

fn is_hex(word: &str, digits: usize) -> bool {
    word.len() == digits && word.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// An address up to its path. A mirror's endpoint may have a path of its own.
fn origin(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(place, _)| &url[..place])
}

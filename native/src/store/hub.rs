//! Downloads files from the Hugging Face hub into its standard cache, so that Python shares them.
//!
//! The `hf-hub` crate would bring a second HTTP stack, and its blocking client ignores the
//! system's certificates.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink as link;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as link;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};

use super::download::{Checksum, Download, acquire_lock, agent, header, with_retries};
use super::hub_settings::{self, cache, offline_variable};
use super::names::{DISTILBERT, TO_ENGLISH, TO_GERMAN, XLM_ROBERTA};
use crate::failure::{bad_input, refuse, tell};
use crate::files::{self, create_folder};

/// The revisions that the built-in adapters were trained on, and that the round trips are made with.
const PINNED: [(&str, &str); 4] = [
    (DISTILBERT, "12040accade4e8a0f71eabdb258fecc2e7e948be"),
    (XLM_ROBERTA, "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"),
    (TO_GERMAN, "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"),
    (TO_ENGLISH, "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"),
];
const WEIGHTS: [&str; 4] =
    ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "adapter_model.safetensors"];
const MOST_RENAMES: usize = 3;

pub struct Repository {
    id: String,
    folder: PathBuf,
    token: Option<String>,
    /// A branch, a tag or a commit.
    reference: String,
}

/// The hub's answer to a `HEAD` request for a file.
enum Located {
    /// The file exists. The ETag of a large file is its SHA-256.
    Found { commit: String, tag: String },
    /// The file is missing. Only the hub's own 404 has a commit, as a proxy's 404 may be temporary.
    Absent { commit: Option<String> },
}

#[derive(Debug, thiserror::Error)]
#[error("can't reach {0}; check the connection, or give a folder as the model")]
struct Unreachable(String);

impl Repository {
    /// Returns `None` unless the id has the form `owner/name`.
    pub fn new(id: &str) -> Option<Self> {
        id.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name))?;
        let reference = PINNED.iter().find(|(own, _)| *own == id).map_or("main", |(_, commit)| commit);
        let folder = cache().join(format!("models--{}", id.replace('/', "--")));
        Some(Self {
            id: id.to_owned(),
            folder,
            token: hub_settings::token(),
            reference: reference.to_owned(),
        })
    }

    pub fn at(self, reference: Option<&str>) -> Result<Self> {
        let Some(reference) = reference else { return Ok(self) };
        if !reference.split('/').all(is_name) {
            refuse!("`{reference}` is no revision on the hub; give a branch, a tag or a commit");
        }
        Ok(Self { reference: reference.to_owned(), ..self })
    }

    /// Returns the file's path in the cache, or `None` if the model has no such file. A cached revision
    /// is used as it is, so that a result does not change from one day to the next.
    pub fn file(&self, name: &str) -> Result<Option<PathBuf>> {
        static IS_UNREACHABLE: AtomicBool = AtomicBool::new(false);
        if let Some(path) = self.cached(name) {
            return Ok(Some(path));
        }
        let (known, absence) =
            (self.revision(), |commit: &str| self.folder.join(".no_exist").join(commit).join(name));
        // Cached weights work without a network, though it is then unknown which small files are missing.
        let is_here = WEIGHTS.iter().any(|weights| self.cached(weights).is_some());
        let is_absent = known.as_ref().is_some_and(|commit| absence(commit).exists());
        if is_absent || offline_variable().is_some() || is_here && IS_UNREACHABLE.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let (commit, path) = match self.locate(known.as_ref().unwrap_or(&self.reference), name) {
            Err(error) if is_here && error.is::<Unreachable>() => {
                IS_UNREACHABLE.store(true, Ordering::Relaxed);
                tell(&format!(
                    "warning: the hub can't be reached, so `{}` is read from the cache alone.",
                    self.id
                ));
                return Ok(None);
            }
            Err(error) => return Err(error),
            Ok(Located::Absent { commit: None }) => return Ok(None),
            Ok(Located::Absent { commit: Some(commit) }) => {
                let mark = absence(&commit);
                let _ = mark.parent().map(fs::create_dir_all).map(|_| fs::write(&mark, ""));
                (commit, None)
            }
            Ok(Located::Found { commit, tag }) => {
                let path = self.download(&commit, &tag, name)?;
                (commit, Some(path))
            }
        };
        if known.is_none() {
            let place = self.folder.join("refs").join(&self.reference);
            create_folder(place.parent().unwrap_or(&place))?;
            files::write(&place, commit.as_bytes())?;
        }
        Ok(path)
    }

    /// Downloads into `blobs/` under the lock that Python's client takes, and links it from the snapshot.
    fn download(&self, commit: &str, tag: &str, name: &str) -> Result<PathBuf> {
        let (blob, path) = (self.folder.join("blobs").join(tag), self.in_snapshot(commit, name));
        let locks = cache().join(".locks").join(self.folder.file_name().unwrap_or_default());
        let _lock = acquire_lock(&locks.join(format!("{tag}.lock")), &path)?;
        [&blob, &path].into_iter().filter_map(|file| file.parent()).try_for_each(create_folder)?;
        if !blob.exists() && !path.exists() {
            let checksum = if is_hex(tag, 64) { Checksum::Sha256(tag) } else { Checksum::Unknown };
            let download = Download { url: &self.url(commit, name), token: self.token.as_deref(), checksum };
            download.via_partial(&blob.with_added_extension("incomplete"), None, &blob)?;
        }
        if !path.exists() {
            let linked =
                link(Path::new("../../blobs").join(tag), &path).or_else(|_| fs::rename(&blob, &path));
            linked.with_context(|| format!("can't write {}", path.display()))?;
        }
        Ok(path)
    }

    pub fn cached(&self, name: &str) -> Option<PathBuf> {
        Some(self.in_snapshot(&self.revision()?, name)).filter(|path| path.exists())
    }

    /// Returns the commit, if the reference is one or the cache resolves it to one.
    fn revision(&self) -> Option<String> {
        if is_hex(&self.reference, 40) {
            return Some(self.reference.clone());
        }
        Some(fs::read_to_string(self.folder.join("refs").join(&self.reference)).ok()?.trim().to_owned())
    }

    fn in_snapshot(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }

    fn url(&self, revision: &str, name: &str) -> String {
        format!("{}/{}/resolve/{}/{name}", hub_settings::endpoint(), self.id, revision.replace('/', "%2F"))
    }

    fn locate(&self, revision: &str, name: &str) -> Result<Located> {
        let mut url = self.url(revision, name);
        // The hub's own headers are on its redirect to the file's server, so that is not followed.
        let agent = agent(&url)?.max_redirects(0).max_redirects_will_error(false).build().new_agent();
        for _ in 0..=MOST_RENAMES {
            let authorised = |token| agent.head(&url).header("Authorization", format!("Bearer {token}"));
            let call = || self.token.as_ref().map_or_else(|| agent.head(&url), authorised).call();
            let response = with_retries(call).with_context(|| Unreachable(url.clone()))?;
            let header = |name| header(&response, name);
            let status = response.status().as_u16();
            if let Some(why) = self.refusal(status, header("x-error-code"), header("x-error-message")) {
                return Err(bad_input(why));
            }
            match (status, header("x-repo-commit").filter(|commit| is_hex(commit, 40)), header("location")) {
                (404, commit, _) => {
                    let commit = commit.filter(|_| header("x-error-code") == Some("EntryNotFound"));
                    return Ok(Located::Absent { commit: commit.map(str::to_owned) });
                }
                (200..=399, Some(commit), _) => {
                    let etag = header("x-linked-etag").or(header("etag")).unwrap_or_default();
                    let tag = etag.trim_start_matches("W/").trim_matches('"');
                    ensure!(
                        is_name(tag),
                        "{url} came with no ETag, so it is not the hub's; check HF_ENDPOINT"
                    );
                    return Ok(Located::Found { commit: commit.to_owned(), tag: tag.to_owned() });
                }
                (300..=399, None, Some(renamed)) if renamed.starts_with('/') => {
                    url = format!("{}{renamed}", origin(&url));
                }
                _ => bail!("{url} answered {status} and named no revision; try again later"),
            }
        }
        bail!("{url} keeps redirecting")
    }

    /// Explains why the hub refuses the whole model, if it does. A private model looks like a missing one.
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

/// Returns whether a word is safe both in a path and in a URL.
fn is_name(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}

fn is_hex(word: &str, digits: usize) -> bool {
    word.len() == digits && word.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Returns a URL up to its path. A mirror's endpoint may have a path of its own.
fn origin(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(place, _)| &url[..place])
}

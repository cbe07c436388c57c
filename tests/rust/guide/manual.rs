//! The README and the pages of `docs/`, as far as the tests need to read Markdown.

use std::fs;

use crate::support::in_repository;

pub struct Page {
    /// From the repository's root.
    pub path: String,
    pub text: String,
}

pub fn pages() -> Vec<Page> {
    let names = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut paths: Vec<_> =
        names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md")).collect();
    paths.push("README.md".into());
    paths.sort();
    paths.iter().map(|path| Page::read(path)).collect()
}

impl Page {
    pub fn read(path: &str) -> Self {
        Self { path: path.into(), text: fs::read_to_string(in_repository(path)).unwrap() }
    }

    /// Each fenced block's language and code.
    pub fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    }

    /// All that is outside the fenced blocks.
    pub fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    /// The targets of its relative links and its images.
    pub fn links(&self) -> Vec<String> {
        let prose = self.prose();
        let between = |(start, end)| {
            prose.split(start).skip(1).map(move |rest: &str| rest.split(end).next().unwrap().to_owned())
        };
        let targets = [("](", ')'), ("src=\"", '"')].into_iter().flat_map(between);
        targets.filter(|target| !target.starts_with("https://")).collect()
    }

    /// Those that GitHub gives its headings.
    pub fn anchors(&self) -> Vec<String> {
        let anchor = |heading: &str| {
            let kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
            let words: String = heading.chars().filter(kept).collect();
            words.trim().to_lowercase().replace(' ', "-")
        };
        self.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }
}

/// The lines of a shell block, with continued ones joined.
pub fn commands(code: &str) -> Vec<String> {
    code.replace("\\\n", "").lines().map(|line| line.trim().to_owned()).collect()
}

//! A project's files, with what has been changed so far laid over them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::source::Source;
use crate::{LanguageFamily, occurrences};

pub struct Workspace<'a> {
    paths: BTreeSet<String>,
    read: &'a dyn Fn(&str) -> Option<String>,
    python_roots: OnceCell<BTreeSet<String>>,
    /// The files that are new or differ.
    pub written: BTreeMap<String, String>,
    /// Those that are gone, each with where it was moved to.
    pub removed: BTreeMap<String, Option<String>>,
    /// The files in which a name was changed that may mean something else.
    pub guessed: BTreeSet<String>,
}

impl<'a> Workspace<'a> {
    /// `read` gives nothing for a file that is not text.
    pub fn new(paths: &[String], read: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            paths: paths.iter().cloned().collect(),
            read,
            python_roots: OnceCell::new(),
            written: BTreeMap::new(),
            removed: BTreeMap::new(),
            guessed: BTreeSet::new(),
        }
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    pub(super) fn read(&self, path: &str) -> Option<String> {
        self.paths.get(path)?;
        self.written.get(path).cloned().or_else(|| (self.read)(path))
    }

    pub fn write(&mut self, path: &str, text: String) {
        if self.read(path).as_ref() != Some(&text) {
            self.paths.insert(path.into());
            self.removed.remove(path);
            self.written.insert(path.into(), text);
        }
    }

    /// Moves the file if there is a path `to` move it to.
    pub(super) fn remove(&mut self, path: &str, to: Option<&str>) {
        if let Some((to, text)) = to.zip(self.read(path)) {
            self.write(to, text);
        }
        self.paths.remove(path);
        self.written.remove(path);
        self.removed.insert(path.into(), to.map(Into::into));
    }

    pub(super) fn source(&self, path: &str) -> Option<Source> {
        Source::parse(path, self.read(path)?)
    }

    /// The path and the text of each file that has `word`.
    pub(super) fn mentioning(&self, word: &str) -> Vec<(String, String)> {
        let texts = self.paths.iter().filter_map(|it| Some((it.clone(), self.read(it)?)));
        texts.filter(|(_, text)| occurrences(text, word).next().is_some()).collect()
    }

    /// Those of a `family` that have any of `words`.
    pub(super) fn sources_with(&self, family: LanguageFamily, words: &[&str]) -> Vec<Source> {
        let paths = self.paths.iter().filter(|it| LanguageFamily::of(it) == Some(family));
        let texts = paths.filter_map(|it| Some((it, self.read(it)?)));
        texts
            .filter(|(_, text)| words.iter().any(|it| occurrences(text, it).next().is_some()))
            .filter_map(|(path, text)| Source::parse(path, text))
            .collect()
    }

    /// The files right in `folder`.
    pub(super) fn paths_in(&self, folder: &str) -> Vec<String> {
        self.paths.iter().filter(|it| folder_of(it) == folder).cloned().collect()
    }

    /// The nearest folder above the file `path` that holds one called `name`.
    pub(super) fn folder_with<'p>(&self, name: &str, path: &'p str) -> Option<&'p str> {
        let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""]);
        folders.find(|folder| self.has(&join(folder, name)))
    }

    /// The folders from which Python's absolute imports may start.
    pub(super) fn python_roots(&self) -> &BTreeSet<String> {
        self.python_roots.get_or_init(|| {
            let packages = self.paths.iter().filter_map(|it| it.strip_suffix("/__init__.py"));
            let above = packages.map(folder_of).chain(["", "src"]);
            let is_root = |it: &&str| it.is_empty() || !self.has(&join(it, "__init__.py"));
            above.filter(is_root).map(Into::into).collect()
        })
    }
}

/// Empty at the top of the project.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A file's name without its folder and its extension.
pub fn stem_of(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// With every `.` and `..` of `path` followed.
pub fn join(folder: &str, path: &str) -> String {
    let mut steps = Vec::new();
    for step in folder.split('/').chain(path.split('/')) {
        match step {
            "" | "." => {}
            ".." if steps.last().is_some_and(|it| *it != "..") => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

/// How many folders up from `folder`, and which steps down from there, lead to `path`.
pub fn route<'a>(folder: &str, path: &'a str) -> (usize, Vec<&'a str>) {
    let [from, to] = [folder, folder_of(path)].map(|it| it.split_terminator('/'));
    let shared = from.clone().zip(to).take_while(|(a, b)| a == b).count();
    (from.count() - shared, path.split('/').skip(shared).collect())
}

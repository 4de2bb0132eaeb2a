//! From the names and paths in a request to refactorings that the program makes alone.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use devcrew_code::refactor::{Refactoring, Rename, Workspace};
use devcrew_code::{DefinitionKind, FileSymbols, is_code_name, occurrences};
use devcrew_common::text::regex;
use devcrew_sandbox::{Files, Removals, relative_path};
use indexmap::IndexSet;
use rayon::prelude::*;
use regex::Regex;

use super::grammars::{any_of, literal};
use super::locate::{RankedLocation, mentions};
use super::request::{ChangeKind, Step};
use super::sources::{Location, ProjectSources};
use crate::verify::is_test_file;

/// ASCII alone, since some scripts put no space between a word and a name.
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z_][A-Za-z0-9_]*"));

/// What a request spells out, and so what a refactoring may be about.
pub struct Nameable {
    words: IndexSet<String>,
    /// Those of the words that may be defined in the project.
    symbols: Vec<String>,
    /// The project's files.
    files: Vec<String>,
    /// Anything that looks like a path.
    pub paths: Vec<String>,
}

/// One way to carry out the steps.
pub struct Refactored {
    pub files: Files,
    pub removed: Removals,
    /// The files in which a name was changed that may mean something else.
    pub guessed: BTreeSet<String>,
}

impl Nameable {
    pub fn in_request(text: &str, sources: &ProjectSources, ranked: &[RankedLocation]) -> Self {
        let paths = mentions::path_like(text, sources.project.root());
        let prose = paths.iter().fold(text.to_owned(), |text, path| text.replace(path, " "));
        let all: IndexSet<String> =
            IDENTIFIER.find_iter(text).map(|it| it.as_str().into()).collect();
        let is_defined = |word: &&String| {
            let is_spelled = occurrences(&prose, word).next().is_some() || is_code_name(word);
            let defines = |it: &Location| {
                it.place.name == **word && it.place.kind != Some(DefinitionKind::Import)
            };
            ranked.iter().any(|it| defines(&it.location) && is_spelled)
                || is_code_name(word) && ranked.iter().any(|it| it.location.text.contains(*word))
        };
        let files = mentions::files_in(text, &sources.project).into_iter().map(|(path, _)| path);
        Self {
            symbols: all.iter().filter(is_defined).cloned().collect(),
            files: IndexSet::<_>::from_iter(files).into_iter().collect(),
            words: all,
            paths,
        }
    }

    /// Whether it names anything that the project has.
    pub fn has_subject(&self) -> bool {
        !self.files.is_empty() || self.symbols.iter().any(|it| is_code_name(it))
    }

    /// A Lark expression for one [`Step`] of that `kind` as JSON, if the request can have one.
    pub fn step_grammar(&self, kind: ChangeKind) -> Option<String> {
        fn choice<'a>(texts: impl IntoIterator<Item = &'a String>) -> Option<String> {
            let texts: Vec<_> = texts.into_iter().map(|it| literal(&literal(it))).collect();
            (!texts.is_empty()).then(|| any_of(texts))
        }
        let step =
            |what: String, to: String| format!(r#""{{\"what\": [" {what} "], \"to\": " {to} "}}""#);
        match kind {
            ChangeKind::Rename => {
                let rename = |old| {
                    Some(step(choice([old])?, choice(self.words.iter().filter(|it| *it != old))?))
                };
                let renames: Vec<_> = self.symbols.iter().filter_map(rename).collect();
                (!renames.is_empty()).then(|| any_of(renames))
            }
            ChangeKind::MoveCode => {
                let symbol = choice(&self.symbols)?;
                Some(step(format!(r#"{symbol} (", " {symbol}){{0,20}}"#), choice(&self.paths)?))
            }
            ChangeKind::MoveFile => {
                let is_new = |path: &&String| !self.files.iter().any(|file| file.ends_with(*path));
                Some(step(choice(&self.files)?, choice(self.paths.iter().filter(is_new))?))
            }
            ChangeKind::Delete => {
                Some(format!(r#""{{\"what\": [" {} "]}}""#, choice(&self.files)?))
            }
            _ => None,
        }
    }

    /// Makes the `steps`, in each way that they can be read: the widest first.
    pub fn carry_out(
        &self,
        kind: ChangeKind,
        steps: &[Step],
        sources: &ProjectSources,
    ) -> Result<Vec<Refactored>> {
        // A thing is renamed or moved once, whatever a model goes on to say.
        let mut done = BTreeSet::new();
        let steps = steps
            .iter()
            .filter(|step| step.what.iter().fold(false, |any, it| done.insert(it) | any));
        let steps: Vec<_> = steps.map(|it| self.read(kind, it, sources)).collect::<Result<_>>()?;
        let has_members =
            steps.iter().any(|it| matches!(it, Refactoring::Rename(it) if it.owner.is_some()));
        let read = |path: &str| sources.project.read(path);
        let mut ways = Vec::new();
        for takes_any_receiver in [true, false].into_iter().take(1 + usize::from(has_members)) {
            let mut workspace = Workspace::new(&sources.project.files, &read);
            for mut step in steps.clone() {
                if let Refactoring::Rename(rename) = &mut step {
                    rename.takes_any_receiver = takes_any_receiver;
                }
                workspace.refactor(&step)?;
            }
            let Workspace { written: files, removed, guessed, .. } = workspace;
            for path in files.keys().chain(removed.keys()).filter(|it| !sources.is_free(it)) {
                if let Err(why) = sources.original(path) {
                    bail!("{path} would have to change, and {why}");
                }
            }
            ways.push(Refactored { files, removed, guessed });
        }
        Ok(ways)
    }

    fn read(
        &self,
        kind: ChangeKind,
        Step { what, to }: &Step,
        sources: &ProjectSources,
    ) -> Result<Refactoring> {
        let first = what.first().context("a step of the refactoring names nothing")?.clone();
        Ok(match kind {
            ChangeKind::Delete => Refactoring::DeleteFile { path: first },
            ChangeKind::MoveFile => {
                Refactoring::MoveFile { to: destination(&first, to, sources)?, from: first }
            }
            ChangeKind::MoveCode => {
                let (from, _) = self.definition(&first, sources)?;
                let names = IndexSet::<_>::from_iter(what.clone()).into_iter().collect();
                Refactoring::MoveSymbols { to: destination(&from, to, sources)?, from, names }
            }
            _ => {
                let (path, owner) = self.definition(&first, sources)?;
                Refactoring::Rename(Rename {
                    path,
                    owner,
                    name: first,
                    new_name: to.clone(),
                    takes_any_receiver: true,
                })
            }
        })
    }

    /// The file and the owner of the definition that `name` means.
    fn definition(&self, name: &str, sources: &ProjectSources) -> Result<(String, Option<String>)> {
        let project = &sources.project;
        let in_file = |path: &String| {
            let text = project.read(path).filter(|it| occurrences(it, name).next().is_some());
            let symbols = text.and_then(|it| FileSymbols::of(path, &it)).unwrap_or_default();
            // Rust's `impl` stands apart from its type, and a script may only import the name.
            let own = symbols.named(name).filter(|it| !it.is_reference);
            own.map(|it| (path.clone(), it.owner.clone())).collect::<BTreeSet<_>>()
        };
        let all: Vec<_> = project.files.par_iter().flat_map_iter(in_file).collect();
        let merit = |(path, owner): &(String, Option<String>)| {
            let is_owner_named = owner.as_ref().is_some_and(|it| self.words.contains(it));
            (is_owner_named, self.files.contains(path), !is_test_file(path), owner.is_none())
        };
        let best = all
            .iter()
            .map(merit)
            .max()
            .with_context(|| format!("the project defines no {name}"))?;
        let equals: Vec<_> = all.iter().filter(|it| merit(it) == best).collect();
        let homes: Vec<_> = equals.iter().map(|(path, _)| path.as_str()).collect();
        // C declares a function in one file and defines it in another.
        let is_one =
            homes.len() == 1 || equals[0].1.is_some() || homes.iter().any(|it| it.ends_with(".h"));
        ensure!(
            is_one,
            "{name} is defined in {}; name the file that you mean",
            homes.join(" and ")
        );
        Ok(equals[0].clone())
    }
}

/// The path that `target` means for what is now in the file `from`.
fn destination(from: &str, target: &str, sources: &ProjectSources) -> Result<String> {
    let (folder, name) = from.rsplit_once('/').unwrap_or(("", from));
    let is_folder = target.ends_with('/') || sources.project.root().join(target).is_dir();
    let target =
        relative_path(&if is_folder { format!("{target}/{name}") } else { target.into() })?;
    // People leave out the folders that the two paths share.
    let start = target.split_once('/').map(|(first, _)| first);
    let shared = match start {
        _ if sources.project.has(&target) => "",
        None => folder,
        Some(first) if sources.project.root().join(first).exists() => "",
        Some(first) => folder.split_once(&format!("/{first}")).map_or("", |(above, _)| above),
    };
    relative_path(format!("{shared}/{target}").trim_start_matches('/'))
}

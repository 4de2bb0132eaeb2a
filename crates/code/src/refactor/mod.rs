//! Refactorings that a program can make alone: renaming, moving and deleting, with every import.
//!
//! Names are resolved by syntax and imports, not by types. Where that is a guess, the result says so.

mod go;
mod imports;
mod module_moves;
mod rename;
mod rust;
mod rust_paths;
mod source;
#[cfg(test)]
mod tests;
mod workspace;

use anyhow::{Context, Result, bail, ensure};

pub use self::rename::free_names;
use self::source::Source;
pub use self::workspace::Workspace;
use crate::LanguageFamily::{self, C, Go, JavaScript, Python, Rust, Shell};
use crate::edit::Splices;
use crate::occurrences;

#[derive(Clone, Debug, PartialEq)]
pub enum Refactoring {
    Rename(Rename),
    MoveFile {
        from: String,
        to: String,
    },
    /// Of definitions at the top level of `from`, to a file that may be new.
    MoveSymbols {
        from: String,
        names: Vec<String>,
        to: String,
    },
    DeleteFile {
        path: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rename {
    /// The file that defines it.
    pub path: String,
    pub owner: Option<String>,
    pub name: String,
    pub new_name: String,
    /// Whether `x.name` counts as a use of a member whatever `x` is, or only if `x` is called after
    /// its owner.
    pub takes_any_receiver: bool,
}

impl Workspace<'_> {
    /// After an error, which says why it cannot be made, the workspace is of no further use.
    pub fn refactor(&mut self, refactoring: &Refactoring) -> Result<()> {
        match refactoring {
            Refactoring::Rename(rename) => rename::rename(self, rename),
            Refactoring::MoveFile { from, to } => self.move_file(from, to),
            Refactoring::MoveSymbols { from, names, to } => {
                let source = self.source(from).with_context(|| format!("{from} is no code"))?;
                ensure!(from != to, "{} is in {to} already", names.join(", "));
                ensure!(
                    LanguageFamily::of(to) == Some(source.family),
                    "{to} is not in the language of {from}"
                );
                match source.family {
                    Python | JavaScript => module_moves::move_symbols(self, &source, names, to),
                    Rust => rust::move_symbols(self, &source, names, to),
                    Go => go::move_symbols(self, &source, names, to),
                    C | Shell => bail!("definitions cannot be moved in the language of {from}"),
                }
            }
            Refactoring::DeleteFile { path } => {
                match self.source(path) {
                    Some(source) if source.family == Rust => {
                        rust::undeclare(self, path).map(drop)?
                    }
                    Some(source) if [Python, JavaScript].contains(&source.family) => {
                        module_moves::drop_imports_of(self, &source)?;
                    }
                    _ => {}
                }
                self.remove(path, None);
                Ok(())
            }
        }
    }

    /// Has the file `path` import `name`, which `home` defines at its top level, where the language
    /// needs that.
    pub fn import(&mut self, path: &str, name: &str, home: &str) {
        let Some(source) = self.source(path) else { return };
        match source.family {
            family if LanguageFamily::of(home) != Some(family) => {}
            Python | JavaScript => imports::add(self, &source, &[name.into()], home),
            Rust => rust::import(self, &source, name, home),
            Go | C | Shell => {}
        }
    }

    fn move_file(&mut self, from: &str, to: &str) -> Result<()> {
        ensure!(!self.has(to), "{to} is there already");
        ensure!(self.read(from).is_some(), "{from} is not text that can be edited");
        match self.source(from) {
            Some(source) if source.family == Rust => rust::move_file(self, &source, to)?,
            Some(source) if source.family == Go => go::move_file(self, &source, to)?,
            Some(source) if [Python, JavaScript].contains(&source.family) => {
                module_moves::move_file(self, &source, to);
            }
            _ => self.remove(from, Some(to)),
        }
        self.replace_path(from, to);
        Ok(())
    }

    /// Where manifests, documents, scripts and includes spell it out.
    fn replace_path(&mut self, from: &str, to: &str) {
        let has_imports =
            |path: &str| LanguageFamily::of(path).is_some_and(|it| it != C && it != Shell);
        for (path, text) in self.mentioning(from) {
            if has_imports(&path) || is_history(&path) {
                continue;
            }
            let mut splices = Splices::default();
            for bytes in occurrences(&text, from) {
                let before = &text[..bytes.start];
                if !before.strip_suffix("./").unwrap_or(before).ends_with(['/', '-', '.']) {
                    splices.replace(bytes, to);
                }
            }
            self.write(&path, splices.apply(&text));
        }
    }

    fn splice(&mut self, source: &Source, splices: Splices) {
        self.write(&source.path, splices.apply(&source.text));
    }
}

/// A changelog keeps the names that things had.
fn is_history(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_uppercase();
    ["CHANGE", "HISTORY", "NEWS"].iter().any(|start| name.starts_with(start))
}

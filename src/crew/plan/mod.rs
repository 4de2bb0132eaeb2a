//! What the architect has decided: which files, or parts of files, the writer is asked for.

mod grammar;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use devcrew_sandbox::relative_path;
use serde::{Deserialize, Serialize};

use super::requirement::Requirement;
use crate::verify::examples::CommandExample;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Each after those that it imports.
    pub sources: Vec<PlannedFile>,
    /// The program names them.
    pub tests: Vec<String>,
    /// The rest is of a new project only.
    pub name: String,
    pub data_flow: String,
    /// `None` where the question does not arise.
    pub packages: Option<Vec<String>>,
    /// The source that is run or imported, and a command that runs it, unless it is a library.
    pub entry: String,
    pub run: Option<String>,
    /// That command as the architect wrote it.
    pub typed_run: Option<String>,
}

/// What the writer is asked for at one time: a file, or a part of a large one that exists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannedFile {
    pub path: String,
    pub purpose: String,
    pub signatures: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<FilePart>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilePart {
    /// Tells it from the file's other parts.
    pub place: String,
    /// Of the file as it was, counted from 0.
    pub lines: Range<usize>,
}

impl Plan {
    /// The requirement's commands, as they run this project.
    pub fn stated_commands(&self, requirement: &Requirement) -> Vec<CommandExample> {
        self.commands(requirement, |file| {
            Some(requirement.language.run_command(file.unwrap_or(&self.entry), &self.name))
        })
    }

    fn commands(
        &self,
        requirement: &Requirement,
        start: impl Fn(Option<&str>) -> Option<String>,
    ) -> Vec<CommandExample> {
        requirement.commands(|file| {
            start(file).filter(|_| file.is_none_or(|it| self.source(it).is_some()))
        })
    }

    /// What the writer is asked for, in order.
    pub fn labels(&self) -> Vec<String> {
        self.sources.iter().map(PlannedFile::label).chain(self.tests.clone()).collect()
    }

    pub fn source(&self, label: &str) -> Option<&PlannedFile> {
        self.sources.iter().find(|source| source.label() == label)
    }

    /// The sources, those first of which `text` mentions the most.
    pub fn concerned_in(&self, text: &str) -> Vec<&PlannedFile> {
        let words: HashSet<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let mentions = |source: &PlannedFile| {
            source.names().filter(|name| words.contains(name)).count()
                + usize::from(
                    text.split(|c: char| c.is_whitespace() || "\"'():,".contains(c))
                        .any(|it| it == source.path),
                )
        };
        let mut sources: Vec<_> = self.sources.iter().collect();
        sources.sort_by_key(|source| Reverse(mentions(source)));
        sources
    }

    /// Whether `label` is a file of tests that the model wrote for a new project.
    pub fn is_test(&self, label: &str) -> bool {
        self.tests.iter().any(|test| test == label)
    }

    /// Whether a build's plan that a record kept stays in its folder.
    pub fn has_sound_paths(&self) -> bool {
        let mut paths =
            self.sources.iter().map(|it| &it.path).chain(&self.tests).chain([&self.entry]);
        paths.all(|path| relative_path(path).is_ok())
            && self.sources.iter().all(|it| it.part.is_none())
    }

    pub fn is_change(&self) -> bool {
        self.entry.is_empty()
    }
}

impl PlannedFile {
    /// Of what it is to define.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let heads = self
            .signatures
            .iter()
            .filter_map(|signature| signature.split(['(', ':', '=', '{']).next());
        heads.filter_map(|head| head.split([' ', '*']).rfind(|word| !word.is_empty()))
    }

    /// What the model and the user know it by.
    pub fn label(&self) -> String {
        self.part
            .as_ref()
            .map_or(self.path.clone(), |part| format!("{} ({})", self.path, part.place))
    }
}

/// As the model wrote it, unless reading corrected something, so that its cache stays valid.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_change() {
            let entry = |it: &PlannedFile| format!("File: {}\nChange: {}", it.label(), it.purpose);
            return f.write_str(&self.sources.iter().map(entry).collect::<Vec<_>>().join("\n\n"));
        }
        for PlannedFile { path, purpose, signatures, .. } in &self.sources {
            let list = signatures.join("\n- ");
            write!(f, "File: {path}\nPurpose: {purpose}\nSignatures:\n- {list}\n\n")?;
        }
        write!(f, "Data flow: {}", self.data_flow)?;
        match self.packages.as_deref() {
            Some([]) => write!(f, "\nPackages: none")?,
            Some(packages) => write!(f, "\nPackages: {}", packages.join(", "))?,
            None => {}
        }
        self.typed_run.iter().try_for_each(|run| write!(f, "\nRun: {run}"))
    }
}

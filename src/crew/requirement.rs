//! What the program itself reads in a requirement: its language, the files and packages that it
//! names, and whether it asks for a program or a library.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use devcrew_common::text::regex;
use devcrew_sandbox::relative_path;
use indexmap::IndexSet;
use regex::Regex;

use super::detection::language_of;
use crate::conventions::Conventions;
use crate::verify::examples::{
    CommandExample, {self},
};
use crate::verify::{Language, LazyRegex, formats};

/// More than the largest context holds.
const MAX_BYTES: usize = 256 << 10;
const MAX_NAMED_FILES: usize = 30;

/// A word with a dot in it, taken whole, so that no part of an address passes for a file.
static DOTTED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:[A-Za-z]+://)?[\p{Latin}0-9_~*/\\.@-]+\.[A-Za-z]\w*"));

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "cli|command.line|program|script|app|application|server|service|api|tool|game|prints?";
    regex(&format!(r"(?i)\b({words})\b"))
});
static LIBRARY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)\b(an?|the|this) (\w+ )?(module|library|function|class|crate)\b"));

/// For each language that has packages. The first choice passes over those that are ruled out, and
/// names are ASCII even where another letter folds to theirs.
static MENTIONS: LazyLock<HashMap<&str, LazyRegex>> = LazyLock::new(|| {
    let mentions = |language: &'static Language| {
        let installer = Conventions::of(language).installer.as_ref()?;
        let [known, common] =
            [&installer.known, &installer.common_words].map(|names| names.replace(' ', "|"));
        let choices = [
            r"\b(?:no|not|without|like|than)(?: use| using)? [\w-]+(?:,? (?:or|and) [\w-]+)*",
            r"\b(?:us(?:e|ing)|with) the `?(?-u:([a-z][a-z0-9_-]*))`? (?:package|library)",
            &format!(r"\b(?-u:({known}))(?:[^\w-]|$)"),
            &format!(r"\b(?:an?|us(?:e|ing)|with|in) (?-u:({common}))\b"),
        ];
        Some((&*language.name, format!("(?i){}", choices.join("|")).into()))
    };
    Language::all().iter().filter_map(mentions).collect()
});

#[derive(Clone, Debug)]
pub struct Requirement {
    pub(super) text: String,
    pub(super) language: &'static Language,
    pub(super) conventions: &'static Conventions,
    /// The source and test files that it names, in order of first mention.
    pub(super) files: Vec<String>,
}

impl Requirement {
    /// What a new project is to do.
    pub fn new(text: &str) -> Result<Self> {
        let text = checked(text)?;
        Self::in_language(text, language_of(text)?)
    }

    /// What is to be done to a project in `language`.
    pub fn in_language(text: &str, language: &'static Language) -> Result<Self> {
        let (text, conventions) = (checked(text)?, Conventions::of(language));
        Ok(Self {
            text: text.into(),
            language,
            conventions,
            files: named_files(text, language, conventions)?,
        })
    }

    /// Its commands, as they start the file or the project that `start` knows.
    pub(super) fn commands(
        &self,
        start: impl Fn(Option<&str>) -> Option<String>,
    ) -> Vec<CommandExample> {
        examples::commands(&self.text, self.language, start)
    }

    /// Whether it gives a command that runs the project.
    pub(super) fn has_commands(&self) -> bool {
        let is_test = |file: &str| self.language.is_test_file(file);
        !self.commands(|file| (!file.is_some_and(is_test)).then(String::new)).is_empty()
    }

    /// The file to write, where one is to hold it all.
    pub fn main_file(&self) -> String {
        let named = self.files.iter().find(|path| !self.language.is_test_file(path));
        let root = named.or(self.conventions.roots[1].as_ref());
        root.cloned().unwrap_or_else(|| format!("main.{}", self.language.extensions[0]))
    }

    /// The Markdown or text file that it says to write. One that it only names may be its source.
    pub fn document(&self) -> Option<String> {
        let is_target = |word: &regex::Match| {
            let before = self.text[..word.start()].trim_end_matches(['`', '"', ' ', '\n']);
            let before = before.rsplit(|it: char| !it.is_alphanumeric() && it != '-').next();
            let words = ["write", "create", "update", "revise", "rewrite", "into", "to", "as"];
            before.is_some_and(|before| words.iter().any(|it| it.eq_ignore_ascii_case(before)))
        };
        let mut paths = DOTTED
            .find_iter(&self.text)
            .filter(is_target)
            .filter_map(|it| relative_path(it.as_str()).ok());
        paths.find(|path| formats::is_prose(path))
    }

    /// Whether it asks only for code that other code will call.
    pub(super) fn is_library(&self) -> bool {
        let prose = self.text.split("```").step_by(2).collect::<String>();
        (LIBRARY.is_match(&prose) || self.skeleton().is_some())
            && !PROGRAM.is_match(&prose)
            && !self.has_commands()
    }

    /// Code in it that stops where a function's body should start.
    pub(super) fn skeleton(&self) -> Option<&str> {
        let mut fenced = self.text.split("```").skip(1).step_by(2);
        let (_, code) = fenced.next().filter(|_| fenced.next().is_none())?.split_once('\n')?;
        let start = self.conventions.skeleton.as_ref()?.captures(code)?.get(1)?.as_str();
        // Continuing it could fill in only the last of several empty functions.
        let is_stub =
            |line: &str| matches!(line.trim(), "pass" | "..." | "raise NotImplementedError");
        let mut lines = start.lines().filter(|line| !line.trim().is_empty()).peekable();
        while let Some(line) = lines.next() {
            let ends_docstring =
                line.starts_with(' ') && line.ends_with(['"', '\'']) && !line.contains("return");
            if is_stub(line)
                || (ends_docstring
                    && lines.peek().is_some_and(|next| next.trim_start().starts_with("def ")))
            {
                return None;
            }
        }
        Some(start)
    }

    /// The packages that it asks for: well-known ones, and any in "using the X package".
    pub fn packages(&self) -> Vec<String> {
        let Some(mentions) = MENTIONS.get(&*self.language.name) else { return Vec::new() };
        let mut found = IndexSet::new();
        for mention in mentions.captures_iter(&self.text) {
            let capital = mention.get(3).filter(|it| it.as_str().starts_with(char::is_uppercase));
            let Some(name) = mention.get(1).or(mention.get(2)).or(capital) else { continue };
            let name = name.as_str().to_lowercase();
            let mut had = self
                .conventions
                .reserved
                .split(' ')
                .chain(["standard", "built-in", "fs", "path", "http"]);
            if !had.any(|it| it == name) {
                found.insert(name);
            }
        }
        Vec::from_iter(found)
    }
}

pub(super) fn checked(text: &str) -> Result<&str> {
    let text = text.trim();
    ensure!(!text.is_empty(), "the requirement is empty; say what you want done");
    refuse_oversized(text)?;
    Ok(text)
}

pub(super) fn refuse_oversized(text: &str) -> Result<()> {
    ensure!(
        text.len() <= MAX_BYTES,
        "the requirement is over {} KiB, more than a model can read; shorten it",
        MAX_BYTES >> 10
    );
    Ok(())
}

fn named_files(text: &str, language: &Language, conventions: &Conventions) -> Result<Vec<String>> {
    let mut files: Vec<String> = Vec::new();
    for word in DOTTED.find_iter(text) {
        let Ok(path) = relative_path(word.as_str()) else { continue };
        let Some((stem, extension)) = path.rsplit_once('.') else { continue };
        let is_product = conventions.products.split(' ').any(|it| it.eq_ignore_ascii_case(stem));
        let is_plain = |name: &str| {
            name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && !name.contains(['*', '~', '@'])
        };
        // An empty `__init__.py` is no file to ask a model for, and packages work without one.
        if language.extensions.iter().any(|known| known == extension)
            && stem.split('/').all(is_plain)
            && !(is_product || stem.ends_with("__init__"))
            && !files.iter().any(|file| file.eq_ignore_ascii_case(&path))
        {
            files.push(path);
        }
        ensure!(
            files.len() <= MAX_NAMED_FILES,
            "the requirement names over {MAX_NAMED_FILES} files; split it into smaller projects"
        );
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn source_files_are_binding_and_other_names_are_not() {
        for (text, files) in [
            (
                "store.py saves todo.json; run `python ./todo.py add`. See store.py.",
                "store.py todo.py",
            ),
            (
                "Write src/app.py, src/__init__.py and tests/test_app.py",
                "src/app.py tests/test_app.py",
            ),
            ("A Node.js server like express.js, in server.js, with App.js", "server.js App.js"),
            ("Count lines in *.py, test_*.py, .py files and a.pyc", ""),
            ("Python, like https://example.org/a.py, /etc/b.py, ../c.py or ~/d.py", ""),
            ("Use Python to minify app.js", ""),
        ] {
            assert_eq!(Requirement::new(text).unwrap().files.join(" "), files, "{text}");
        }
    }

    #[test]
    fn a_library_is_told_from_a_program() {
        let is_library = |text| Requirement::new(text).unwrap().is_library();
        assert!(
            is_library("Write a function that wraps text")
                && is_library("A Rust crate for fractions")
        );
        assert!(
            !is_library("A calculator") && !is_library("A script with a function that wraps text")
        );
        assert!(!is_library("A module, so that `python wrap.py 3` works"));
    }

    #[test]
    fn only_code_that_lacks_its_last_body_is_a_skeleton() {
        let skeleton = |code: &str| {
            Requirement::new(&format!("Finish:\n```python\n{code}\n```"))
                .unwrap()
                .skeleton()
                .map(String::from)
        };
        let empty = "def f(x):\n    \"\"\"Doubles.\"\"\"";
        assert_eq!(skeleton(&format!("{empty}\n    pass")).as_deref(), Some(empty));
        assert_eq!(skeleton(&format!("{empty}\n    return x")), None);
        assert_eq!(skeleton(&format!("{empty}\n\n{empty}")), None);
    }

    #[test]
    fn a_package_that_is_ruled_out_is_not_wanted() {
        let packages = |text| Requirement::new(text).unwrap().packages().join(" ");
        assert_eq!(packages("A Flask API with PyJWT; do not use Django or pandas"), "flask pyjwt");
        assert_eq!(
            packages("Dates, using the `arrow` package and with the standard library"),
            "arrow"
        );
        assert_eq!(packages("An Express server in Node.js"), "express");
        assert_eq!(packages("In Node.js, express a length in feet"), "");
    }

    #[test]
    fn a_letter_that_only_folds_to_ascii_names_no_package() {
        let requirement = Requirement::new("With flaſk, using the ſix package").unwrap();
        assert_eq!(requirement.packages(), [""; 0]);
    }

    #[test]
    fn the_document_to_write_is_found_on_any_line() {
        for (text, expected) in [
            ("Read a.md.\nWrite b.md", Some("b.md")),
            ("Save it as\n`b.md`", Some("b.md")),
            ("Shorten the how-to b.md", None),
        ] {
            assert_eq!(Requirement::new(text).unwrap().document().as_deref(), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(devcrew_common::seeded_proptest!())]

        #[test]
        fn named_files_stay_in_the_project(text in r"(a|é|\.py|\.\.|\.git|[ ./\\:~*`-]){1,16}") {
            for file in Requirement::new(&text).map(|it| it.files).unwrap_or_default() {
                prop_assert_eq!(&relative_path(&file).unwrap(), &file);
                prop_assert!(!file.starts_with('-') && file.ends_with(".py"));
            }
        }
    }
}

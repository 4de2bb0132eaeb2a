//! What the program itself reads in a requirement: its language, and the files that it names.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::conventions::Conventions;
use crate::verify::Language;
use crate::workspace::relative_path;

/// More than the largest context holds.
const MAX_BYTES: usize = 256 << 10;
const MAX_NAMED_FILES: usize = 30;

/// A word with a dot in it, taken whole, so that no part of an address passes for a file.
static DOTTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:[A-Za-z]+://)?[\p{Latin}0-9_~*/\\.@-]+\.[A-Za-z]\w*").expect("a valid pattern")
});

/// A request to write in a language that the crew cannot check.
static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(Go|C\+\+|C#|C|Swift|(?i:rust|golang|java|typescript|ruby|php|perl|kotlin|bash))";
    let end = r"(?:[,;:]|\.?(?:\n|$)|\.\s|\s+(?:that|which|to|for|with|and|using)\b)";
    let work = "(?i:cli|command|program|script|app|application|library|module|function|class|\
                server|service|tool|crate|package|project|rest|api)";
    Regex::new(&format!(r"\b(?i:in|using)\s+{name}{end}|(?:^|\s){name}\s+{work}\b"))
        .expect("a valid pattern")
});

#[derive(Debug)]
pub struct Requirement {
    pub(super) text: String,
    pub(super) language: &'static Language,
    pub(super) conventions: &'static Conventions,
    /// The source and test files that it names, in order of first mention.
    pub(super) files: Vec<String>,
}

impl Requirement {
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty(), "the requirement is empty; say what to build");
        ensure!(
            text.len() <= MAX_BYTES,
            "the requirement is over {} KiB, more than a model can read; shorten it",
            MAX_BYTES >> 10
        );
        let language = Language::for_requirement(text);
        let conventions = Conventions::of(language)
            .with_context(|| format!("the crew cannot write {}", language.name))?;
        let files = named_files(text, language, conventions)?;

        let settled = !files.is_empty() || text.to_lowercase().contains(&language.fence);
        let foreign = FOREIGN.captures(text).and_then(|found| found.get(1).or(found.get(2)));
        if let Some(foreign) = foreign.filter(|_| !settled) {
            let known: Vec<_> = Language::all().iter().map(|it| it.name.as_str()).collect();
            bail!(
                "the requirement seems to ask for {}, and the crew writes only {}; name one of \
                 those in it",
                foreign.as_str(),
                known.join(" and ")
            );
        }
        Ok(Self { text: text.into(), language, conventions, files })
    }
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
    fn another_language_is_refused_rather_than_replaced() {
        for text in [
            "Build a Rust CLI calculator",
            "A web server in Go.",
            "a C++ program",
            "A server in\nRust",
            "A\u{a0}Rust\u{a0}CLI",
        ] {
            let error = Requirement::new(text).unwrap_err().to_string();
            assert!(error.contains("writes only Python and JavaScript"), "{text}: {error}");
        }
        for text in
            ["Count the lines in Rust files", "Build a Go game", "Port my C program to Python"]
        {
            assert_eq!(Requirement::new(text).unwrap().language.name, "Python");
        }
    }

    proptest! {
        #![proptest_config(crate::chat::seeded::config())]

        #[test]
        fn named_files_stay_in_the_project(text in r"(a|é|\.py|\.\.|\.git|[ ./\\:~*`-]){1,16}") {
            for file in Requirement::new(&text).map(|it| it.files).unwrap_or_default() {
                prop_assert_eq!(&relative_path(&file).unwrap(), &file);
                prop_assert!(!file.starts_with('-') && file.ends_with(".py"));
            }
        }
    }
}

//! How the crew writes a language, read from `conventions.yaml`.

pub mod rewrite_guard;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use devcrew_common::text::regex;
use devcrew_sandbox::find_program;
use regex::Regex;
use serde::Deserialize;

use crate::prompt::PromptTemplate;
use crate::verify::{Language, LazyRegex};

static TABLE: LazyLock<HashMap<String, Conventions>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("conventions.yaml")).expect("the built-in table is valid")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conventions {
    /// A regular expression for the paths that the architect may give files.
    pub path: String,
    /// Stems that would hide a standard module or could not be imported, with spaces between.
    #[serde(default)]
    pub reserved: String,
    /// Stems of names that only look like files, such as Node.js.
    #[serde(default)]
    pub products: String,
    /// The file that a library must have, and the one that a program must.
    #[serde(default)]
    pub roots: [Option<String>; 2],
    /// How a model would write the start of a command that runs `{file}`.
    pub launcher: String,
    /// A regular expression for the start of a signature in a plan.
    pub signature: String,
    /// Parts of a signature to take out, each leaving its first group: a body, and a method's
    /// receiver where there is no class.
    body: LazyRegex,
    receiver: Option<LazyRegex>,
    /// Captures code that stops where a function's body should start.
    pub skeleton: Option<LazyRegex>,
    /// For each file of a library, for each of a program, and for the one that is run.
    #[serde(default)]
    pub library_advice: String,
    pub code_advice: String,
    pub entry_advice: PromptTemplate,
    /// Standard modules whose `import` the program adds where a model forgets it.
    #[serde(default)]
    importable: String,
    /// Mistakes that the program corrects in a new file: each a pattern and its replacement.
    #[serde(default)]
    rewrites: Vec<(LazyRegex, String)>,
    /// A command that prints the toolchain's version, if a manifest must name that.
    #[serde(default)]
    version: Vec<String>,
    /// Captures each name that a source file offers.
    offers: Option<LazyRegex>,
    /// Templates: of the first lines of a source file and of a test file, and of whole files.
    #[serde(default)]
    pub opening: String,
    pub test_opening: String,
    #[serde(default)]
    pub manifests: BTreeMap<String, String>,
    /// Lines of a test file that start a case, check something, only seem to, or hide a failure.
    pub test_case: LazyRegex,
    pub assertion: LazyRegex,
    pub empty_assertion: Option<LazyRegex>,
    pub skip: Option<LazyRegex>,
    /// Captures, from a stack trace or a compiler's message, the file in which the error arose.
    pub origin: LazyRegex,
    /// Matches errors that arise in a test but may as well be the code's fault.
    pub disagreement: LazyRegex,
    pub installer: Option<Installer>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Installer {
    /// The only packages that the architect may add, since a name that a model makes up may be
    /// anybody's. A requirement asks for one by naming it, with a capital if it is a common word.
    pub known: String,
    pub common_words: String,
    /// Installs the packages named after it into `folder`, and runs none of their code.
    pub command: String,
    pub folder: String,
    /// What people run first, to use them.
    pub activate: Option<String>,
}

impl Conventions {
    pub fn of(language: &Language) -> &'static Self {
        &TABLE[&language.name]
    }

    pub fn for_path(path: &str) -> Option<&'static Self> {
        Language::for_path(path).map(Self::of)
    }

    /// What the source `text` offers to other files.
    pub fn names_in<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let found = self.offers.iter().flat_map(|pattern| pattern.captures_iter(text));
        found.filter_map(|it| Some(it.get(1)?.as_str())).collect()
    }

    /// The installed toolchain's major and minor version.
    pub fn toolchain_version(&self) -> Option<String> {
        let (program, arguments) = self.version.split_first()?;
        let mut command = std::process::Command::new(find_program(program)?);
        // A go.mod in this folder could have it download another toolchain.
        let printed = command.args(arguments).env("GOTOOLCHAIN", "local").output().ok()?.stdout;
        Some(regex(r"\d+\.\d+").find(&String::from_utf8_lossy(&printed))?.as_str().into())
    }

    /// `text` without the mistakes that need no model to correct.
    pub fn corrected(&self, text: &str) -> String {
        let rewrite = |text: String, (pattern, new): &(LazyRegex, String)| {
            pattern.replace_all(&text, new).into()
        };
        self.rewrites.iter().fold(self.with_imports(text), rewrite)
    }

    /// `text` with a line for each standard module that it uses and does not import.
    pub fn with_imports(&self, text: &str) -> String {
        let finds = |pattern: String| Regex::new(&pattern).is_ok_and(|it| it.is_match(text));
        let is_forgotten = |name: &&str| {
            text.contains(&format!("{name}."))
                && finds(format!(r#"(?m)^[^#"'\n]*(^|[^\w."'#]){name}\.[a-zA-Z]\w*[(.\[),\n]"#))
                && !finds(format!(
                    r"(import .*|as |for |def |class )\b{name}\b|\b{name}\s*(=[^=]|[,):])"
                ))
        };
        let lines: String = self
            .importable
            .split_whitespace()
            .filter(is_forgotten)
            .map(|it| format!("import {it}\n"))
            .collect();
        let first = regex(r"(?m)^(import |from [^_]|(def |class |@))").captures(text);
        match first.filter(|_| !lines.is_empty()) {
            Some(first) => {
                let (head, tail) = text.split_at(first.get_match().start());
                format!("{head}{lines}{}{tail}", if first.get(2).is_some() { "\n\n" } else { "" })
            }
            None => text.into(),
        }
    }

    /// The writer copies a plan's signatures, mistakes and all.
    pub fn tidy_signatures(&self, signatures: &mut [String]) {
        let has_class = signatures.iter().any(|signature| signature.starts_with("class "));
        for signature in signatures {
            *signature = self.body.replace(signature, "$1").trim_end().into();
            if let Some(receiver) = self.receiver.as_ref().filter(|_| !has_class) {
                *signature = receiver.replace(signature, "$1").into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_module_that_is_used_and_unbound_is_imported() {
        let mended = |text| TABLE["Python"].with_imports(text);
        assert_eq!(
            mended("import os\nsys.exit(os.sep)\n"),
            "import sys\nimport os\nsys.exit(os.sep)\n"
        );
        assert_eq!(
            mended("def f():\n    return math.pi\n"),
            "import math\n\n\ndef f():\n    return math.pi\n"
        );
        for text in [
            "def f(time):\n    time.sleep(1)\n",
            "from x import json\njson.go()\n",
            "def f():\n    open('os.txt')  # re.go()\n",
        ] {
            assert_eq!(mended(text), text);
        }
    }
}

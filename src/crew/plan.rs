//! The architect's plan: the grammar that it comes out of, and reading it back.
//!
//! ```text
//! File: calculator.py
//! Purpose: Does arithmetic on two numbers.
//! Signatures:
//! - def add(a, b)
//!
//! Data flow: main reads the arguments and prints the result.
//! Run: python3 calculator.py add 2 3
//! ```

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::definition::Planning;
use super::requirement::Requirement;

/// The user is shown the command to paste, so its arguments hold nothing that a shell would obey.
const ARGUMENTS: &str =
    r#"/( [A-Za-z0-9_.,:=+\/-]{1,40}| "[A-Za-z0-9_.,:=+*()?\/ -]{1,60}"){1,8}/"#;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    /// Each after those that it imports.
    pub sources: Vec<Source>,
    /// Never empty. The program names them.
    pub tests: Vec<String>,
    pub data_flow: String,
    /// The source that is run, and a command that runs it.
    pub entry: String,
    pub run: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Source {
    pub path: String,
    pub purpose: String,
    pub signatures: Vec<String>,
}

impl Plan {
    /// Allows only importable paths, and ends the list with the files that the requirement names.
    pub fn grammar(requirement: &Requirement, limits: &Planning) -> String {
        let Requirement { language, conventions, .. } = requirement;
        let literal = |text: &str| Value::from(text).to_string();
        let named = requirement.files.iter().filter(|path| !language.is_test_file(path));
        let named: Vec<_> = named.map(|path| literal(path)).collect();

        let mut files: Vec<_> =
            named.iter().map(|path| format!(r#""File: " {path} about"#)).collect();
        let spare = limits.max_files.saturating_sub(named.len().max(1));
        if spare > 0 {
            files.insert(0, format!(r#"("File: " PATH about){{0,{spare}}}"#));
        }
        if named.is_empty() {
            files.insert(0, r#""File: " FIRST about"#.into());
        }
        // A later `test_` file is let through and then dropped: a model that is denied the name
        // invents another, and we would take that for a source.
        let reserved =
            conventions.reserved.split_whitespace().chain(["tests?", ".*[-_](tests?|spec)"]);
        let reserved = reserved.collect::<Vec<_>>().join("|");
        let taken: String = named.iter().map(|path| format!(" & ~{path}")).collect();
        let runnable: String = named.iter().map(|path| format!(" | {path}")).collect();
        format!(
            r#"start: {files} "Data flow: " LINE "\nRun: " {program} (PATH{runnable}) ARGUMENTS?
about: "\nPurpose: " LINE "\nSignatures:\n" ("- " SIGNATURE "\n"){{1,{signatures}}} "\n"
PATH: /{stem}\.{extension}/ & ~/({reserved})\.{extension}/{taken}
FIRST: PATH & ~/test[-_].*/
LINE: /[^\x00-\x20\x7F]/ REST
SIGNATURE: /{signature}/ REST
REST: /[^\x00-\x1F\x7F]{{0,{line}}}/
ARGUMENTS: {ARGUMENTS}
"#,
            files = files.join(" "),
            program = literal(&format!("{} ", language.program)),
            signatures = limits.max_signatures,
            stem = conventions.stem,
            extension = language.extensions[0],
            signature = conventions.signature,
            line = limits.max_line,
        )
    }

    /// Reads a whole reply that matches the [`Self::grammar`].
    pub fn read(reply: &str, requirement: &Requirement) -> Option<Self> {
        let language = requirement.language;
        let (files, ending) = reply.rsplit_once("\n\nData flow: ")?;
        let (data_flow, run) = ending.split_once("\nRun: ")?;

        let mut sources: Vec<Source> = Vec::new();
        for paragraph in files.split("\n\n") {
            let mut source = Source::read(paragraph)?;
            requirement.conventions.tidy_signatures(&mut source.signatures);
            let repeated = sources.iter().any(|it| it.path.eq_ignore_ascii_case(&source.path));
            if !repeated && !language.is_test_file(&source.path) {
                sources.push(source);
            }
        }
        let named_tests = requirement.files.iter().filter(|path| language.is_test_file(path));
        let mut tests: Vec<_> = named_tests.cloned().collect();
        if tests.is_empty() {
            tests.push(language.test_file_for(&sources.first()?.path));
        }

        // The grammar cannot tie the command to the files above it.
        let (program, rest) = run.split_once(' ')?;
        let (file, arguments) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
        let entry = sources.iter().find(|it| it.path == file).or(sources.last())?.path.clone();
        let run = format!("{program} {entry}{arguments}");
        Some(Self { sources, tests, data_flow: data_flow.into(), entry, run })
    }

    /// In the order in which they are written.
    pub fn paths(&self) -> Vec<&str> {
        let sources = self.sources.iter().map(|source| &source.path);
        sources.chain(&self.tests).map(String::as_str).collect()
    }

    pub fn is_test(&self, path: &str) -> bool {
        self.tests.iter().any(|test| test == path)
    }
}

impl Source {
    fn read(paragraph: &str) -> Option<Self> {
        let (path, rest) = paragraph.strip_prefix("File: ")?.split_once("\nPurpose: ")?;
        let (purpose, list) = rest.split_once("\nSignatures:\n- ")?;
        let signatures = list.split("\n- ").map(String::from).collect();
        Some(Self { path: path.into(), purpose: purpose.into(), signatures })
    }
}

/// As the model wrote it, unless reading corrected something, so that its cache stays valid.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Source { path, purpose, signatures } in &self.sources {
            let list = signatures.join("\n- ");
            write!(f, "File: {path}\nPurpose: {purpose}\nSignatures:\n- {list}\n\n")?;
        }
        write!(f, "Data flow: {}\nRun: {}", self.data_flow, self.run)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::scripted::check_grammar;
    use crate::crew::Crew;
    use crate::crew::definition::Kind;

    fn reply(paths: &[&str], run: &str) -> String {
        let file =
            |path| format!("File: {path}\nPurpose: Adds.\nSignatures:\n- class A\n- class B\n\n");
        format!("{}Data flow: In, out.\nRun: {run}", paths.iter().map(file).collect::<String>())
    }

    /// `None` if the grammar forbids it.
    fn plan(requirement: &str, paths: &[&str], run: &str) -> Option<Plan> {
        let requirement = Requirement::new(requirement).unwrap();
        let Kind::Plan(limits) = &Crew::builtin().tasks[0].kind else { panic!("no plan") };
        let reply = reply(paths, run);
        if let Err(error) = check_grammar(&Plan::grammar(&requirement, limits), &reply, true) {
            assert!(error.to_string().starts_with("the grammar"), "{error}");
            return None;
        }
        Some(Plan::read(&reply, &requirement).unwrap())
    }

    #[test]
    fn a_plan_reads_back_as_it_was_written_and_gains_tests() {
        let (paths, run) = (["math_tools.py", "main.py"], r#"python3 main.py -v "2 * 3""#);
        let plan = plan("Add", &paths, run).unwrap();
        assert_eq!(plan.to_string(), reply(&paths, run));
        assert_eq!(plan.paths(), ["math_tools.py", "main.py", "test_math_tools.py"]);
    }

    #[test]
    fn bad_paths_long_plans_and_shell_syntax_cannot_be_written() {
        let paths =
            ["math.py", "class.py", "../a.py", "path/to/a.py", "a-b.py", "a.js", "test_a.py"];
        for path in paths {
            assert_eq!(plan("Add", &[path], "python3 a.py"), None, "{path}");
        }
        assert!(plan("Add", &["a.py"; 5], "python3 a.py").is_some());
        assert_eq!(plan("Add", &["a.py"; 6], "python3 a.py"), None);
        for run in ["python3 a.py; ls", "python3 a.py \"$(ls)\"", "python3 a.py > b", "sh a.py"] {
            assert_eq!(plan("Add", &["a.py"], run), None, "{run}");
        }
    }

    #[test]
    fn a_signature_loses_its_body_and_a_receiver_that_has_no_class() {
        let read = |list: &str| {
            let reply = reply(&["a.py"], "python3 a.py").replace("class A\n- class B", list);
            Plan::read(&reply, &Requirement::new("Add").unwrap())
                .unwrap()
                .sources
                .remove(0)
                .signatures
        };
        assert_eq!(read("def f(self, a) -> int: return a"), ["def f(a) -> int"]);
        assert_eq!(read("def f(self)\n- def g(selfie)"), ["def f()", "def g(selfie)"]);
        assert_eq!(read("class A\n- def f(self, a: int)"), ["class A", "def f(self, a: int)"]);
    }

    #[test]
    fn named_files_must_be_planned() {
        let requirement =
            "src/store.py keeps items, calendar.py shows them, test_all.py tests both";
        let planned = |paths| plan(requirement, paths, "python3 calendar.py");
        assert_eq!(planned(&["calendar.py"]), None);
        assert_eq!(
            planned(&["extra.py", "src/store.py", "calendar.py"]).unwrap().paths(),
            ["extra.py", "src/store.py", "calendar.py", "test_all.py"]
        );
    }

    #[test]
    fn what_the_grammar_cannot_prevent_is_corrected() {
        let plan =
            plan("Add in JavaScript", &["a.js", "a.js", "test_a.js"], "node b.js 1").unwrap();
        assert_eq!(plan.paths(), ["a.js", "a.test.js"]);
        assert_eq!(plan.run, "node a.js 1");
    }
}

//! The plan of a new project: the grammar that it comes out of, and reading it back.
//!
//! ```text
//! File: calculator.py
//! Purpose: Does arithmetic on two numbers.
//! Signatures:
//! - def add(a, b)
//!
//! Data flow: main reads the arguments and prints the result.
//! Packages: none
//! Run: python3 calculator.py add 2 3
//! ```

use devcrew_common::paths::WINDOWS_DEVICES;

use super::{Plan, PlannedFile};
use crate::change::literal;
use crate::crew::definition::PlanOptions;
use crate::crew::requirement::Requirement;
use crate::verify::stem;

/// The user is shown the command to paste, so its arguments hold nothing that a shell would obey.
const ARGUMENTS: &str =
    r#"/( [A-Za-z0-9_.,:=+\/-]{1,40}| "[A-Za-z0-9_.,:=+*()?\/ -]{1,60}"){1,8}/"#;

/// What a plan says after its data flow.
#[derive(Clone, Copy)]
struct PlanTail {
    packages: bool,
    run: bool,
}

impl PlanTail {
    fn of(requirement: &Requirement) -> Self {
        let text = requirement.text.to_lowercase();
        let is_ruled_out =
            ["standard library", "no dependencies"].iter().any(|it| text.contains(it));
        Self {
            packages: !requirement.packages().is_empty()
                || (requirement.conventions.installer.is_some()
                    && !is_ruled_out
                    && requirement.skeleton().is_none()),
            run: !requirement.is_library() && !requirement.has_commands(),
        }
    }
}

impl Plan {
    /// The last lines of the form that the architect is given.
    pub fn ending(requirement: &Requirement) -> String {
        let (PlanTail { packages, run }, mut lines) = (PlanTail::of(requirement), String::new());
        if packages {
            lines += "\nPackages: those that must be installed, or none";
        }
        if run {
            let file = format!("notes.{}", requirement.language.extensions[0]);
            let launcher = requirement.conventions.launcher.replace("{file}", &file);
            lines += &format!(
                "\nRun: an example command that does one thing, in the style of `{launcher} remove 2`"
            );
        }
        lines
    }

    /// Allows only importable paths, and ends the list with the files that the requirement names.
    pub fn grammar(requirement: &Requirement, limits: &PlanOptions) -> String {
        let conventions = requirement.conventions;
        let named: Vec<_> = Self::required(requirement).iter().map(|path| literal(path)).collect();

        let mut files: Vec<_> =
            named.iter().map(|path| format!(r#""File: " {path} about"#)).collect();
        let spare = limits.max_files.saturating_sub(named.len().max(1));
        if spare > 0 && requirement.skeleton().is_none() {
            files.insert(0, format!(r#"("File: " PATH about){{0,{spare}}}"#));
        }
        if named.is_empty() {
            files.insert(0, r#""File: " FIRST about"#.into());
        }
        // A later `test_` file is let through and then dropped: a model that is denied the name
        // invents another, and we would take that for a source.
        let reserved =
            conventions.reserved.split_whitespace().chain(["tests?", ".*[-_](tests?|spec)"]);
        let reserved =
            reserved.chain(cfg!(windows).then_some(WINDOWS_DEVICES)).collect::<Vec<_>>().join("|");
        let taken: String = named.iter().map(|path| format!(" & ~{path}")).collect();

        let (PlanTail { packages, run }, mut ending) = (PlanTail::of(requirement), String::new());
        if let Some(installer) = conventions.installer.as_ref().filter(|_| packages) {
            let names = [&*installer.known, &installer.common_words].join(" ").replace(' ', "|");
            ending += &format!(r#" "\nPackages: " /none|({names})(, ({names})){{0,3}}/"#);
        }
        if run {
            let runnable: String = named.iter().map(|path| format!(" | {path}")).collect();
            ending += &match conventions.launcher.strip_suffix("{file}") {
                Some(program) => {
                    format!(r#" "\nRun: " {} (PATH{runnable}) ARGUMENTS?"#, literal(program))
                }
                None => format!(r#" "\nRun: " {} ARGUMENTS?"#, literal(&conventions.launcher)),
            };
        }
        // Code in the requirement has settled them.
        let declared = requirement.skeleton().into_iter().flat_map(str::lines);
        let declared = declared.filter(|line| line.starts_with("def ") && line.ends_with(':'));
        let signatures = match declared.map(|line| format!("- {line}\n")).collect::<String>() {
            lines if lines.is_empty() => {
                format!(r#"("- " SIGNATURE "\n"){{1,{}}}"#, limits.max_signatures)
            }
            lines => literal(&lines),
        };
        format!(
            r#"start: {files} "Data flow: " LINE{ending}
about: "\nPurpose: " LINE "\nSignatures:\n" {signatures} "\n"
PATH: /{path}/ & ~/(.*\/)?({reserved})\.[a-z]+/{taken}
FIRST: PATH & ~/test[-_].*/
LINE: /[^\x00-\x20\x7F]/ REST
SIGNATURE: /{signature}/ REST
REST: /[^\x00-\x1F\x7F]{{0,{line}}}/
ARGUMENTS: {ARGUMENTS}
"#,
            files = files.join(" "),
            path = conventions.path.replace('/', r"\/"),
            signature = conventions.signature,
            line = limits.max_line,
        )
    }

    /// The sources that the requirement names, or else the one that the language starts from.
    fn required(requirement: &Requirement) -> Vec<String> {
        let named =
            requirement.files.iter().filter(|path| !requirement.language.is_test_file(path));
        let root = &requirement.conventions.roots[usize::from(!requirement.is_library())];
        let (mut named, is_root): (Vec<_>, _) =
            (named.cloned().collect(), |it: &String| ["main", "lib"].contains(&stem(it)));
        if root.is_some() {
            named.sort_by_key(is_root);
        }
        if named.is_empty() { root.iter().cloned().collect() } else { named }
    }

    /// Reads a whole reply that matches the [`Self::grammar`].
    pub fn read(reply: &str, requirement: &Requirement) -> Option<Self> {
        let Requirement { language, conventions, .. } = requirement;
        let (files, ending) = reply.rsplit_once("\n\nData flow: ")?;
        let mut plan = Self { data_flow: ending.lines().next()?.into(), ..Self::default() };
        let field = |name| ending.lines().skip(1).find_map(|line| line.strip_prefix(name));

        for paragraph in files.split("\n\n") {
            let mut source = PlannedFile::read(paragraph)?;
            conventions.tidy_signatures(&mut source.signatures);
            let repeated = plan.sources.iter().any(|it| it.path.eq_ignore_ascii_case(&source.path));
            if !repeated && !language.is_test_file(&source.path) {
                plan.sources.push(source);
            }
        }
        let named_tests = requirement.files.iter().filter(|path| language.is_test_file(path));
        plan.tests = named_tests.cloned().collect();
        if plan.tests.is_empty() {
            plan.tests.push(language.test_file_for(&plan.sources.first()?.path));
        }
        let own_name =
            plan.sources.iter().map(|it| stem(&it.path)).find(|it| !["main", "lib"].contains(it));
        let typed_name =
            requirement.text.split("`./").nth(1).and_then(|rest| rest.split([' ', '`']).next());
        let is_plain = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        plan.name =
            typed_name.filter(is_plain).or(own_name.filter(is_plain)).unwrap_or("app").into();
        plan.packages = field("Packages: ").map(|list| {
            let mut packages = requirement.packages();
            for name in list.split(", ").filter(|name| *name != "none") {
                packages.extend((!packages.iter().any(|it| it == name)).then(|| name.to_owned()));
            }
            packages
        });

        // The grammar cannot tie the command to the files above it.
        let typed = field("Run: ");
        let has_file = conventions.launcher.ends_with("{file}");
        let typed_file = typed.filter(|_| has_file).and_then(|run| run.split(' ').nth(1));
        let given = plan.commands(requirement, |file| file.map(String::from));
        let given_file = given
            .first()
            .and_then(|command| command.line.split(' ').find(|it| plan.source(it).is_some()));
        plan.entry = given_file
            .or(typed_file)
            .and_then(|file| plan.source(file))
            .or(plan.sources.last())?
            .path
            .clone();
        plan.run = plan.stated_commands(requirement).into_iter().next().map(|command| command.line);
        if let Some(typed) = typed {
            let words = conventions.launcher.split(' ').count();
            let arguments: String =
                typed.split(' ').skip(words).map(|word| format!(" {word}")).collect();
            plan.typed_run = Some(conventions.launcher.replace("{file}", &plan.entry) + &arguments);
            plan.run = Some(language.run_command(&plan.entry, &plan.name) + &arguments);
        }
        Some(plan)
    }
}

impl PlannedFile {
    fn read(paragraph: &str) -> Option<Self> {
        let (path, rest) = paragraph.strip_prefix("File: ")?.split_once("\nPurpose: ")?;
        let (purpose, list) = rest.split_once("\nSignatures:\n- ")?;
        let signatures = list.split("\n- ").map(String::from).collect();
        Some(Self { path: path.into(), purpose: purpose.into(), signatures, part: None })
    }
}

#[cfg(test)]
mod tests {
    use devcrew_engine::chat::scripted::check_grammar;

    use super::*;
    use crate::crew::definition::TaskKind;
    use crate::crew::{Crew, CrewFiles, CrewInputs};

    fn reply(paths: &[&str], run: &str) -> String {
        let file =
            |path| format!("File: {path}\nPurpose: Adds.\nSignatures:\n- class A\n- class B\n\n");
        format!(
            "{}Data flow: In, out.\nPackages: none\nRun: {run}",
            paths.iter().map(file).collect::<String>()
        )
    }

    /// `None` if the grammar forbids it.
    fn plan(requirement: &str, paths: &[&str], run: &str) -> Option<Plan> {
        let requirement = Requirement::new(requirement).unwrap();
        let crew =
            Crew::read(&CrewFiles::find("build", None).unwrap(), &CrewInputs::new()).unwrap();
        let TaskKind::Plan(limits) = &crew.tasks[0].kind else { panic!("no plan") };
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
        assert_eq!(plan.labels(), ["math_tools.py", "main.py", "test_math_tools.py"]);
    }

    #[test]
    fn bad_paths_long_plans_and_shell_syntax_cannot_be_written() {
        let paths =
            ["math.py", "class.py", "../a.py", "path/to/a.py", "a-b.py", "a.js", "test_a.py"];
        for path in paths {
            assert_eq!(plan("Add", &[path], "python3 a.py"), None, "{path}");
        }
        assert!(plan("Add", &["a.py"; 12], "python3 a.py").is_some());
        assert_eq!(plan("Add", &["a.py"; 13], "python3 a.py"), None);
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
            planned(&["extra.py", "src/store.py", "calendar.py"]).unwrap().labels(),
            ["extra.py", "src/store.py", "calendar.py", "test_all.py"]
        );
    }

    #[test]
    fn what_the_grammar_cannot_prevent_is_corrected() {
        let plan =
            plan("Add in JavaScript", &["a.js", "a.js", "test_a.js"], "node b.js 1").unwrap();
        assert_eq!(plan.labels(), ["a.js", "a.test.js"]);
        assert_eq!(plan.run.unwrap(), "node a.js 1");
    }
}

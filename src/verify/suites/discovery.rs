//! Finds every suite that a project has, by its manifests and its files of tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use devcrew_common::text::regex;
use devcrew_sandbox::{Project, find_program, is_test_data};
use regex::Regex;
use serde_json::Value;

use super::TestSuite;
use crate::verify::language::fill;
use crate::verify::{Language, is_test_file};

/// Code that is there to be read, or is somebody else's.
const AUXILIARY: [&str; 10] = [
    "bench",
    "benches",
    "benchmarks",
    "docs",
    "example",
    "examples",
    "fuzz",
    "templates",
    "third_party",
    "vendor",
];
const PYTHON_MANIFESTS: [&str; 7] = [
    "requirements.txt",
    "Pipfile",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "manage.py",
];
const PYTEST_SETTINGS: [&str; 5] =
    ["pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"];
const CMAKE: &str = "cmake -S . -B .cmake-build >/dev/null && cmake --build .cmake-build --parallel 4 \
    && cd .cmake-build && ctest --output-on-failure --output-junit \"$TMPDIR/report-ctest\"";

static MAKE_TARGET: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^(test|check|tests) *:(?:[^=]|$)"));
static CTEST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)enable_testing\s*\(|include\s*\(\s*CTest"));
/// The names by which pytest knows a file of tests.
static PYTEST_FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|/)(test_[^/]*|[^/]*_test)\.py$"));
static PYTHON_TEST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\bdef test|TestCase\b|\bload_tests\b"));

/// A workspace comes before its members. `planned` are files that a change may add.
pub fn discover(project: &Project, planned: &[&str], test_command: Option<&str>) -> Vec<TestSuite> {
    if let Some(command) = test_command {
        let has_own_reporter = command.contains("--test-reporter");
        return vec![TestSuite { has_own_reporter, ..TestSuite::new(command, "", command) }];
    }
    let mut paths: Vec<_> = project.files.iter().map(String::as_str).collect();
    paths.extend(planned.iter().filter(|path| !project.has(path)));
    paths.retain(|path| !is_auxiliary(path));
    let tests = paths.iter().copied().filter(|path| is_test_file(path)).collect();
    let mut finder = SuiteFinder { project, paths, tests, suites: Vec::new() };
    finder.python();
    finder.node();
    finder.cargo();
    finder.go();
    finder.c_and_shell();
    finder.suites
}

/// The top Makefile's `make test`, if it is passed over as likely to repeat `suites`.
pub fn unrun_make_target(project: &Project, suites: &[TestSuite]) -> Option<String> {
    let command =
        format!("make {}", MAKE_TARGET.captures(&project.read("Makefile")?)?.get(1)?.as_str());
    suites.iter().all(|suite| !suite.name.starts_with("make ")).then_some(command)
}

/// Whether a file is no part of what the project's tests are about.
pub fn is_auxiliary(path: &str) -> bool {
    let mut folders = path.split('/').take(path.matches('/').count());
    // Below these, such names are the project's own, as in `tests/docs/`.
    let is_own = |folder: &&str| ["src", "test", "tests"].contains(folder);
    folders.by_ref().take_while(|it| !is_own(it)).any(|it| AUXILIARY.contains(&it))
        || path.split('/').any(|it| ["fixtures", "__fixtures__", "testdata"].contains(&it))
}

pub fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() { path.into() } else { format!("{folder}/{path}") }
}

/// `path` as seen from `folder`, if it is in there.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

fn language(name: &str) -> Option<&'static Language> {
    Language::all().iter().find(|language| language.name == name)
}

struct SuiteFinder<'a> {
    project: &'a Project,
    paths: Vec<&'a str>,
    tests: Vec<&'a str>,
    suites: Vec<TestSuite>,
}

impl<'a> SuiteFinder<'a> {
    /// The folders that hold a file of one of these names, each before those in it.
    fn folders_with(&self, names: &[&str]) -> BTreeSet<&'a str> {
        let folder = |path: &&'a str| {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            (names.contains(&name) && !is_test_data(path)).then_some(folder)
        };
        self.paths.iter().filter_map(folder).collect()
    }

    fn read(&self, folder: &str, name: &str) -> String {
        self.project.read(&join(folder, name)).unwrap_or_default()
    }

    /// The files of tests in these languages that no suite of theirs so far is above.
    fn loose_tests(&self, names: &[&str], covering: &[TestSuite]) -> Vec<&'a str> {
        let is_loose = |path: &&str| {
            Language::for_path(path).is_some_and(|it| names.contains(&&*it.name))
                && covering.iter().all(|suite| below(&suite.folder, path).is_none())
        };
        self.tests.iter().copied().filter(is_loose).collect()
    }

    fn python(&mut self) {
        let mut roots = self.folders_with(&PYTHON_MANIFESTS);
        roots.insert("");
        let mut tests = BTreeMap::<&str, Vec<String>>::new();
        for path in self.loose_tests(&["Python"], &[]) {
            let nearest = roots.iter().rev().find_map(|root| Some((*root, below(root, path)?)));
            nearest
                .into_iter()
                .for_each(|(root, path)| tests.entry(root).or_default().push(path.into()));
        }
        let settings_of = |root| PYTEST_SETTINGS.map(|name| self.read(root, name)).concat();
        let finds_others =
            |settings: &str| settings.contains("python_files") || settings.contains("--doctest");
        for root in roots.iter().filter(|root| finds_others(&settings_of(root))) {
            tests.entry(root).or_default();
        }
        let mut suites = Vec::new();
        for (&root, files) in &tests {
            let suite = |name, command: String, files| TestSuite {
                files,
                language: language("Python"),
                always_reports: true,
                ..TestSuite::new(name, root, command)
            };
            let settings = settings_of(root);
            if self.project.has(&join(root, "manage.py"))
                && !settings.contains("DJANGO_SETTINGS_MODULE")
            {
                suites.push(suite("Django", "python3 manage.py test".into(), Vec::new()));
                continue;
            }
            let inner =
                tests.keys().filter_map(|other| below(root, other)).filter(|it| !it.is_empty());
            let ignored: String =
                inner.map(|folder| fill(" --ignore {files}", &[folder])).collect();
            let depth = Path::new(root).components().count();
            // So that a `conftest.py` at the top counts for a member too.
            let conftest = if depth == 0 {
                String::new()
            } else {
                format!(" --confcutdir {}", "../".repeat(depth))
            };
            let command = format!("python3 \"$TMPDIR/suite.py\" pytest{ignored}{conftest}");

            let is_configured = settings.contains("python_files") || settings.contains("testpaths");
            let (usual, mut others): (Vec<_>, Vec<_>) =
                files.iter().cloned().partition(|it| is_configured || PYTEST_FILE.is_match(it));
            others.retain(|it| {
                self.project.read(&join(root, it)).is_none_or(|text| PYTHON_TEST.is_match(&text))
            });
            let unittest = "python3 \"$TMPDIR/suite.py\" unittest".into();
            if finds_others(&settings) || !usual.is_empty() {
                suites.push(suite("Python", command, usual));
            }
            suites.extend((!others.is_empty()).then(|| suite("unittest", unittest, others)));
        }
        self.suites.extend(suites);
    }

    fn node(&mut self) {
        let mut suites = Vec::new();
        for folder in self.folders_with(&["package.json"]) {
            let text = self.read(folder, "package.json");
            let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
            // `npm init` writes a script that only fails.
            let is_real = |script: &&str| !script.contains("no test specified");
            if manifest["scripts"]["test"].as_str().filter(is_real).is_none() {
                continue;
            }
            let has_packages = ["dependencies", "devDependencies"]
                .iter()
                .any(|list| manifest[list].as_object().is_some_and(|it| !it.is_empty()));
            let is_plug_n_play = self.project.root().join(".pnp.cjs").exists();
            let name = if is_plug_n_play { "yarn test" } else { "npm test" };
            let probe = "node -e 'process.exit(+!module.paths.some(require(`fs`).existsSync))'";
            suites.push(TestSuite {
                language: language("JavaScript"),
                has_own_reporter: text.contains("--test-reporter"),
                packages: (has_packages && !is_plug_n_play).then_some((probe, "npm install")),
                ..TestSuite::new(name, folder, format!("{name} --silent"))
            });
        }
        let loose = self.loose_tests(&["JavaScript", "TypeScript"], &suites);
        if !loose.is_empty() {
            suites.push(TestSuite {
                files: loose.into_iter().map(Into::into).collect(),
                language: language("JavaScript"),
                always_reports: true,
                ..TestSuite::new("node --test", "", "node --test {files}")
            });
        }
        self.suites.extend(suites);
    }

    fn cargo(&mut self) {
        let mut workspaces = Vec::<(&str, toml::Value)>::new();
        for folder in self.folders_with(&["Cargo.toml"]) {
            let mut manifest: toml::Table =
                self.read(folder, "Cargo.toml").parse().unwrap_or_default();
            let is_member = workspaces.iter().any(|(top, workspace)| {
                let excluded = workspace.get("exclude").and_then(|it| it.as_array());
                let mut excluded = excluded.into_iter().flatten().filter_map(|it| it.as_str());
                below(top, folder)
                    .is_some_and(|inner| !excluded.any(|it| Path::new(inner).starts_with(it)))
            });
            let own = manifest.remove("workspace");
            if own.is_some() || !is_member {
                let all = if own.is_some() { " --workspace" } else { "" };
                self.suites.push(TestSuite {
                    language: language("Rust"),
                    packages: Some(("cargo tree --quiet", "cargo fetch")),
                    // Cargo names each program of tests on the other stream.
                    ..TestSuite::new(
                        "cargo test",
                        folder,
                        format!("cargo test{all} --no-fail-fast 2>&1"),
                    )
                });
            }
            workspaces.extend(own.map(|workspace| (folder, workspace)));
        }
    }

    fn go(&mut self) {
        for folder in self.folders_with(&["go.mod"]) {
            self.suites.push(TestSuite {
                language: language("Go"),
                ..TestSuite::new("go test", folder, "go test -json ./...")
            });
        }
    }

    /// Beside another suite, a Makefile's `test` mostly runs that one again.
    fn c_and_shell(&mut self) {
        let mut suites = Vec::<TestSuite>::new();
        let tests = self.loose_tests(&["C", "Shell"], &[]);
        for folder in self.folders_with(&["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt"])
        {
            let is_above = |suite: &TestSuite| {
                suite.folder == folder || below(&suite.folder, folder).is_some()
            };
            let has_own_tests = tests.iter().any(|path| below(folder, path).is_some());
            if suites.iter().any(is_above)
                || !has_own_tests
                    && self
                        .suites
                        .iter()
                        .any(|it| is_above(it) || below(folder, &it.folder).is_some())
            {
                continue;
            }
            let makefile =
                ["GNUmakefile", "makefile", "Makefile"].map(|it| self.read(folder, it)).concat();
            let targets: Vec<_> =
                MAKE_TARGET.captures_iter(&makefile).map(|it| it[1].to_owned()).collect();
            let target = ["test", "check", "tests"]
                .into_iter()
                .find(|it| targets.iter().any(|found| found == it));
            let make = target
                .map(|it| TestSuite::new(&format!("make {it}"), folder, format!("make -s {it}")));
            let has_ctest = CTEST.is_match(&self.read(folder, "CMakeLists.txt"))
                && (make.is_none() || find_program("cmake").is_some());
            suites.extend(
                make.into_iter().chain(has_ctest.then(|| TestSuite::new("ctest", folder, CMAKE))),
            );
        }
        for path in self.loose_tests(&["C", "Shell"], &suites) {
            let language = Language::for_path(path);
            let command = language.map(|it| it.test_command(path)).unwrap_or_default();
            suites.push(TestSuite {
                files: vec![path.into()],
                language,
                ..TestSuite::new(path, "", command)
            });
        }
        self.suites.extend(suites);
    }
}

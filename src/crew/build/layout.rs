//! What the program writes of a new project itself: manifests, the README, and the first lines of
//! files, which small models get wrong.

use anyhow::Result;
use devcrew_sandbox::{Files, native_line};
use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use serde_json::json;

use crate::crew::plan::Plan;
use crate::crew::requirement::Requirement;
use crate::verify::stem;

pub const README: &str = "README.md";

#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub plan: &'a Plan,
    pub requirement: &'a Requirement,
}

impl Layout<'_> {
    pub fn manifests(self) -> Result<Files> {
        let values = json!({"toolchain": self.requirement.conventions.toolchain_version()});
        let render = |(path, template): (&String, &String)| {
            Ok((path.clone(), self.render(template, &Files::new(), values.clone())?))
        };
        self.requirement.conventions.manifests.iter().map(render).collect()
    }

    /// How the file at `path` starts, after the sources in `files`.
    pub fn opening(self, path: &str, files: &Files) -> Result<String> {
        let Requirement { language, conventions, .. } = self.requirement;
        // Another extension means another dialect, such as ES modules.
        if !path.ends_with(&format!(".{}", language.extensions[0])) {
            return Ok(String::new());
        }
        let template =
            if self.plan.is_test(path) { &conventions.test_opening } else { &conventions.opening };
        self.render(template, files, json!({"path": path}))
    }

    /// `test` is a command that was seen to run the tests.
    pub fn readme(self, test: Option<&str>) -> Result<String> {
        let installer = self.requirement.conventions.installer.as_ref();
        let packages = self.plan.packages.as_ref().filter(|packages| !packages.is_empty());
        let install = installer.zip(packages).map(|(installer, packages)| {
            let activate = installer.activate.iter().map(|line| format!("\n{}", native_line(line)));
            format!(
                "{} {}{}",
                native_line(&installer.command),
                packages.join(" "),
                activate.collect::<String>()
            )
        });
        let purpose = self.plan.source(&self.plan.entry).map(|source| &source.purpose);
        let more = json!({"test": test.map(native_line), "install": install, "purpose": purpose});
        self.render(include_str!("../builtin/README.md.jinja"), &Files::new(), more)
    }

    fn render(
        self,
        template: &str,
        files: &Files,
        mut values: serde_json::Value,
    ) -> Result<String> {
        let Plan { name, entry, run, tests, packages, .. } = self.plan;
        let up = "../".repeat(tests.first().map_or(0, |path| path.matches('/').count()));
        let mut seen = vec!["main"];
        let sources = self.plan.sources.iter().map(|source| {
            let (path, known) = (&source.path, seen.len());
            for name in
                self.requirement.conventions.names_in(files.get(path).map_or("", String::as_str))
            {
                if !seen.contains(&name) {
                    seen.push(name);
                }
            }
            let bare = path.rsplit_once('.').map_or(&**path, |(bare, _)| bare);
            let can_be_imported =
                !bare.contains(['-', '.']) && !bare.starts_with(|c: char| c.is_ascii_digit());
            json!({
                "path": path,
                "purpose": source.purpose,
                "stem": stem(path),
                "module": can_be_imported.then(|| bare.replace('/', ".")),
                "from_tests": format!("{}{bare}", if up.is_empty() { "./" } else { &up }),
                "names": seen[known..],
            })
        });
        let shared = [
            ("sources", sources.collect()),
            ("language", json!(self.requirement.language.name)),
            ("packages", json!(packages.clone().unwrap_or_default())),
            ("name", json!(name)),
            ("entry", json!(entry)),
            ("run", json!(run.as_deref().map(native_line))),
            ("tests", json!(tests)),
        ];
        for (key, value) in shared {
            values[key] = value;
        }
        let mut jinja = Environment::new();
        jinja.set_syntax(
            SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?,
        );
        Ok(jinja.render_str(template, Serde(values))?)
    }
}

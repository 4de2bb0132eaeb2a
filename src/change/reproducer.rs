//! New tests that fail now, written in the manner of one that the project has.

use std::collections::BTreeSet;

use anyhow::Result;
use devcrew_code::{syntax_errors, words};
use devcrew_engine::chat::{Message, Request, fence};
use devcrew_sandbox::{Files, Project, abridge};
use indexmap::IndexSet;

use super::editor::{Editor, add_imports, whole};
use super::fitting::{code_in, gap_before};
use super::grammars::literal;
use super::prompts;
use super::sources::{Location, spliced};
use crate::conventions::Conventions;

/// A test may be this much longer than twice its example.
const SPARE_TOKENS: usize = 120;
const MAX_SETUP_CHARS: usize = 1_600;

#[derive(Clone)]
pub struct Reproducer {
    pub path: String,
    pub name: String,
    pub text: String,
    /// Its file as the project has it, and the test there that it follows.
    file: String,
    after: String,
    /// The names that its file must import for it, each with its home.
    imports: Vec<(String, String)>,
    /// Whether its file still loads with it. One that needs a name that is not there yet may not.
    pub loads: bool,
}

impl Reproducer {
    pub fn add_to(&self, files: &mut Files, project: &Project) {
        let text = files.get(&self.path).unwrap_or(&self.file);
        let mut tests = Location::all_in(&self.path, text).into_iter().filter(Location::is_test);
        let anchor = tests.find(|it| it.place.name == self.after);
        let end = anchor.map_or(text.lines().count(), |it| it.place.lines.end);
        files.insert(self.path.clone(), spliced(text, &(end..end), &self.text));
        add_imports(project, files, &self.path, &self.imports);
    }
}

impl Editor<'_, '_> {
    /// Tests of `request` that follow `example`, which may be the empty start of a new file. `helpers`
    /// are the places in other files that tests may use.
    pub fn tests(
        &mut self,
        (mut messages, request): (Vec<Message>, &str),
        (example, helpers): (&Location, &[Location]),
        count: usize,
    ) -> Result<Vec<Reproducer>> {
        let (file, path) = (self.file(example), &example.path);
        let others = Location::all_in(path, &file);
        let above = others.iter().filter(|it| it.place.lines.end <= example.place.lines.start);
        let setup: String = above
            .filter(|it| it.is_test_code() && !it.is_test())
            .map(|it| format!("{}\n", it.text))
            .collect();
        let is_used = |it: &&Location| {
            it.path != *path && words(&example.text).any(|word| word == it.place.name)
        };
        let fixtures: String =
            helpers.iter().filter(is_used).map(|it| format!("{}\n", it.text)).collect();
        messages.push(Message::user(prompts::ask_for_test(
            example,
            &abridge(&fixtures, MAX_SETUP_CHARS),
            request,
        )));

        let (gap, (opening, parameters)) =
            (gap_before(example, &file), signature_around_name(example));
        let slot = Location { text: opening.clone(), ..example.after(String::new()) };
        let code = |reply: &str| code_in(reply, opening.len(), &slot, &file);
        let longest = 2 * self.team.writer.model.count_tokens(&example.text)? + SPARE_TOKENS;
        let request = Request {
            messages,
            assistant_prefill: format!(
                "{}{}{}{gap}",
                fence::opening(&example.fence()),
                abridge(&setup, MAX_SETUP_CHARS),
                example.text
            ),
            grammar: (!opening.is_empty()).then(|| {
                let name = if example.place.name.contains(' ') {
                    r#"/[^"'`\\\n]{1,80}/"#
                } else {
                    r"/\w{1,60}/"
                };
                format!(
                    "start: TEST\nTEST: {} {name} {} /(.|\\n)*/",
                    literal(&opening),
                    literal(&parameters)
                )
            }),
            until: Some(&|reply| code(reply).1),
            max_tokens: Some(self.team.max_test_tokens.min(if opening.is_empty() {
                usize::MAX
            } else {
                longest
            })),
            ..Request::default()
        };
        let replies = self.team.write(vec![request; count], self.starts_plain, self.host)?;

        let mut names: BTreeSet<_> = others.into_iter().map(|it| it.place.name).collect();
        let (assertion, mut tests) =
            (Conventions::for_path(path).map(|it| &it.assertion), Vec::new());
        for text in IndexSet::<_>::from_iter(whole(&replies).map(|reply| code(reply).0)) {
            let text = format!("{gap}{}\n", text.trim_end());
            let whole = spliced(&file, &slot.place.lines, &text);
            let is_sound = assertion.is_none_or(|it| it.is_match(&text))
                && syntax_errors(path, &whole) <= syntax_errors(path, &file);
            let mut own = Location::all_in(path, &whole).into_iter().filter(Location::is_test);
            let Some(own) =
                own.find(|it| it.place.lines.start >= slot.place.lines.start && is_sound)
            else {
                continue;
            };
            let numbered = (2..).map(|number| format!("{}_{number}", own.place.name));
            let name = [own.place.name.clone()]
                .into_iter()
                .chain(numbered)
                .find(|it| names.insert(it.clone()));
            let name = name.unwrap_or_default();
            tests.push(Reproducer {
                path: path.clone(),
                text: text.replacen(&own.place.name, &name, 1),
                after: example.place.name.clone(),
                imports: self.lacking_imports(path, &file, &whole),
                file: file.clone(),
                loads: true,
                name,
            });
        }
        Ok(tests)
    }
}

/// What stands before the part of a test's name that is its own, and what follows on that line. So a
/// new test has the fixtures of `example`, and none that are made up.
fn signature_around_name(example: &Location) -> (String, String) {
    let Some(start) = example.up_to_name() else { return Default::default() };
    let name = &example.place.name;
    let prefix = ["test_", "test", "Test"]
        .into_iter()
        .find(|it| name.starts_with(it) && !name.contains(' '));
    let mut lines: Vec<_> = start[..start.len() - name.len()].split_inclusive('\n').collect();
    let last = lines.pop().unwrap_or_default();
    // A decorator may be what gives it its parameters.
    let is_decorated = lines.iter().any(|line| line.trim_start().starts_with('@'));
    lines.retain(|line| line.trim_end().ends_with("test]"));
    let rest = example.text[start.len()..].lines().next().unwrap_or_default();
    let rest = if is_decorated || !rest.ends_with([':', '{']) {
        &rest[..rest.ceil_char_boundary(1)]
    } else {
        rest
    };
    (format!("{}{last}{}", lines.concat(), prefix.unwrap_or_default()), rest.into())
}

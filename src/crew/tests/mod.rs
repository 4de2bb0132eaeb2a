//! Whole builds with a scripted model, and real tools and python3.

mod drafts;
mod repairs;

use std::fs;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;
use tempfile::TempDir;

use super::{Crew, Job, OutputFolder, Requirement};
use crate::chat::scripted::{Recorded, ScriptedModel};
use crate::event::{Event, Host, Observer, Outcome, Question};
use crate::workspace::{Limits, Sandbox};

const PLAN: &str = "File: calc.py\nPurpose: Adds.\nSignatures:\n- def add(a, b)\n\n\
                    Data flow: Arguments in, sum out.\nRun: python3 calc.py 2 3";
const CODE: &str = "import sys
def add(a, b):
    return a + b
def main():
    print(add(*map(int, sys.argv[1:])))
if __name__ == '__main__':
    main()
";
/// What the program writes of the test file, and what the model adds.
const IMPORTS: &str = "import unittest\n\nfrom calc import add\n";
const TESTS: &str = "class Add(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)
    def test_sum(self):
        self.assertEqual(add(2, 3), 5)
";
const APPROVAL: &str = "No problems found.";

/// A reply that continues an opening fence.
fn body(text: &str) -> String {
    format!("{text}```\n")
}

/// A reply that opens its own fence, as a repair's does.
fn block(text: &str) -> String {
    format!("```python\n{text}```\n")
}

/// A model that plans, drafts `code` and `tests`, gives the `repairs` and approves.
fn script(code: &str, tests: &str, repairs: &[String]) -> ScriptedModel {
    let drafts = [PLAN.into(), body(code), body(tests)];
    ScriptedModel::new(drafts.iter().chain(repairs).map(String::as_str).chain([APPROVAL]))
}

fn last_prompt(request: &Recorded) -> &str {
    &request.messages.last().unwrap().content
}

/// Keeps events, and lets commands run on a system that cannot confine them.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<Event>>>);

impl Observer for Log {
    fn observe(&self, event: &Event) {
        self.0.lock().unwrap().push(event.clone());
    }

    fn ask(&self, _: &Question) -> Option<bool> {
        Some(true)
    }
}

struct Bench {
    job: Job,
    log: Log,
    _root: TempDir,
}

impl Bench {
    fn new(requirement: &str) -> Self {
        let root = TempDir::new().unwrap();
        let job = Job {
            requirement: Requirement::new(requirement).unwrap(),
            folder: OutputFolder::claim(root.path(), None).unwrap(),
            checks: Vec::new(),
            repairs: None,
            temperature: 0.2,
            limits: Limits::default(),
            sandbox: Sandbox::new,
            runs: root.path().join("runs"),
        };
        Self { job, log: Log::default(), _root: root }
    }

    fn adder() -> Self {
        Self::new("Add two numbers")
    }

    fn try_build(&self, model: &mut ScriptedModel, host: &Host) -> Result<Outcome> {
        Crew::builtin().build(model, &self.job, host)
    }

    /// Builds, and expects every reply to be asked for.
    #[track_caller]
    fn build(&self, model: &mut ScriptedModel) -> Outcome {
        let outcome = self.try_build(model, &Host::new(self.log.clone()));
        assert!(outcome.is_ok() && model.remaining() == 0, "{outcome:?}\n{:#?}", self.events());
        outcome.unwrap()
    }

    fn events(&self) -> Vec<Event> {
        self.log.0.lock().unwrap().clone()
    }

    fn noticed(&self, words: &str) -> bool {
        self.events().iter().any(|it| matches!(it, Event::Notice { text } if text.contains(words)))
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.job.folder.path().join(path)).unwrap()
    }

    fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(self.job.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn recorded(&self, name: &str) -> String {
        let run = fs::read_dir(&self.job.runs).unwrap().next().unwrap().unwrap();
        fs::read_to_string(run.path().join(name)).unwrap()
    }

    fn record(&self) -> Value {
        serde_json::from_str(&self.recorded("run.json")).unwrap()
    }
}

//! Whole runs with a scripted model, and real tools and python3.

mod cast;
mod changes;
mod crews;
mod drafts;
mod evidence;
mod languages;
mod overwrites;
mod permissions;
mod recorded;
mod search;
mod secrets;
mod specialists;
mod talks;

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;
use tempfile::TempDir;

use self::cast::{Cast, last_prompt};
use super::{Crew, Effort, Folder, Job, Kept, Means, Models, Order, Requirement, Sheets, Verb};
use crate::chat::ChatModel;
use crate::chat::scripted::ScriptedModel;
use crate::event::{Answer, Event, Host, Observer, Outcome, Question, Verdict};
use crate::memory::Memory;
use crate::workspace::{Confine, Limits, Sandbox, find_program, native_line};

const PLAN: &str = "File: calc.py\nPurpose: Adds.\nSignatures:\n- def add(a, b)\n\n\
                    Data flow: Arguments in, sum out.\nPackages: none\nRun: python3 calc.py 2 3";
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

/// [`CODE`], returning something else.
fn returning(expression: &str) -> String {
    CODE.replace("a + b", expression)
}

/// A model that plans, gives versions of the code and of the tests, and approves.
fn adders(code: &[&str], tests: &[&str]) -> Cast {
    Cast::new(PLAN).says("calc.py", code.to_vec()).says("test_calc.py", tests.to_vec())
}

/// A tool call as a model writes it.
fn calling(name: &str, arguments: &str) -> String {
    format!("<tools>\n{{\"name\": \"{name}\", \"arguments\": {{{arguments}}}}}\n</tools>")
}

/// A file's text as the reply that follows its opening fence.
fn file(text: &str) -> String {
    format!("{text}```\n")
}

/// All that the model was told in its request of that `index`.
fn told(model: &ScriptedModel, index: usize) -> String {
    model.requests[index].messages.iter().map(|message| message.content.as_str()).collect()
}

type Watcher = Box<dyn Fn(&Event) + Send>;

/// Keeps events and questions, and gives the answers that it holds.
#[derive(Default)]
struct Log {
    events: Vec<Event>,
    questions: Vec<Question>,
    answers: VecDeque<Answer>,
    watcher: Option<Watcher>,
}

impl Observer for Arc<Mutex<Log>> {
    fn observe(&self, event: &Event) {
        let mut log = self.lock().unwrap();
        log.events.push(event.clone());
        log.watcher.iter().for_each(|watch| watch(event));
    }

    fn ask(&self, question: &Question) -> Option<Answer> {
        let mut log = self.lock().unwrap();
        log.questions.push(question.clone());
        log.answers.pop_front()
    }
}

struct OneModel<'a>(&'a mut dyn ChatModel);

impl Models for OneModel<'_> {
    fn get(&mut self, _: Option<&str>, _: &Host) -> Result<&mut dyn ChatModel> {
        Ok(self.0)
    }
}

struct Desk {
    order: Order,
    limits: Limits,
    confine: Confine,
    means: Means,
    log: Arc<Mutex<Log>>,
    host: Host,
    root: TempDir,
}

impl Desk {
    fn new(requirement: &str) -> Self {
        let (root, log) = (TempDir::new().unwrap(), Arc::<Mutex<Log>>::default());
        let folder = dunce::canonicalize(&root).unwrap().join("project");
        fs::create_dir(&folder).unwrap();
        let order = Order { requirement: requirement.into(), folder, ..Order::default() };
        Self {
            order,
            limits: Limits::default(),
            confine: Sandbox::new,
            means: Means::default(),
            host: Host::new(log.clone()),
            log,
            root,
        }
    }

    /// For the crew of that name, in an empty folder.
    fn of_crew(name: &str, goal: &str) -> Self {
        let mut desk = Self::new(goal);
        desk.order.crew = Some(name.into());
        desk
    }

    /// For a crew among the user's own. Each agent is a name and its further keys.
    fn of_files(agents: &[(&str, &str)], tasks: &str) -> Self {
        let desk = Self::of_crew("mine", "Do it");
        let folder = desk.root.path().join("crews/mine");
        fs::create_dir_all(&folder).unwrap();
        let agent = |(name, more): &(&str, &str)| {
            format!("{name}: {{role: {name}, goal: G., backstory: B., {more}}}\n")
        };
        fs::write(folder.join("agents.yaml"), agents.iter().map(agent).collect::<String>())
            .unwrap();
        fs::write(folder.join("tasks.yaml"), tasks).unwrap();
        desk
    }

    /// In a folder that holds the user's `files`.
    fn among(mut self, files: &[(&str, &str)]) -> Self {
        files.iter().for_each(|(path, text)| self.write(path, text));
        self.order.verb = Verb::Change;
        self
    }

    fn with_memory(mut self) -> Self {
        self.means.memory = Some(Memory::new(self.root.path(), &self.order.folder, None));
        self
    }

    /// Runs `line` in the folder, as the user would, and gives what it prints.
    fn shell(&self, line: &str) -> String {
        let mut shell = std::process::Command::new(find_program("sh").unwrap());
        let output = shell.args(["-ec", line]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap().replace("\r\n", "\n")
    }

    /// All that was given to the user to read.
    fn results(&self) -> String {
        let result =
            |event| if let Event::Result { text, .. } = event { text } else { String::new() };
        self.events().into_iter().map(result).collect()
    }

    fn questions(&self) -> Vec<Question> {
        self.log.lock().unwrap().questions.clone()
    }

    fn adder() -> Self {
        Self::new("Add two numbers")
    }

    fn answering(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.log.lock().unwrap().answers.extend(answers);
        self
    }

    fn watch(&self, watcher: impl Fn(&Event) + Send + 'static) {
        self.log.lock().unwrap().watcher = Some(Box::new(watcher));
    }

    fn job(&mut self, requirement: Requirement, folder: Folder) -> Job {
        Job {
            order: self.order.clone(),
            requirement,
            folder,
            temperature: 0.2,
            max_time: None,
            limits: self.limits,
            test_command: None,
            applies_anyway: false,
            confine: self.confine,
            runs: self.runs(),
            means: std::mem::take(&mut self.means),
        }
    }

    /// Starts the run, or goes on with it if there has been one.
    fn try_run(&mut self, model: &mut dyn ChatModel) -> Result<Outcome> {
        let (resumed, folder) = match self.kept() {
            Some(run) => run.reopen().map(|(record, folder)| (Some(record), folder))?,
            None => (None, Folder::hold(&self.order.folder)?),
        };
        let sheets =
            Sheets::find(self.order.crew_address(), Some(&self.root.path().join("crews")))?;
        let crew = Crew::prepare(&sheets, &self.order.requirement, &self.order.inputs)?;
        let job = self.job(self.order.read(&crew, &self.host)?, folder);
        let outcome = crew.run(&mut OneModel(model), &job, resumed, &self.host);
        self.means = job.means;
        self.host = Host::new(self.log.clone());
        self.log.lock().unwrap().watcher = None;
        outcome
    }

    #[track_caller]
    fn expect(&mut self, model: &mut dyn ChatModel, verdict: Verdict) -> Outcome {
        let outcome = self.try_run(model);
        let events: Vec<_> =
            self.events().into_iter().filter(|it| !matches!(it, Event::Replied { .. })).collect();
        assert!(outcome.as_ref().is_ok_and(|it| it.verdict == verdict), "{outcome:?}\n{events:#?}");
        outcome.unwrap()
    }

    fn runs(&self) -> PathBuf {
        self.root.path().join("runs")
    }

    fn kept(&self) -> Option<Kept> {
        Kept::all(&self.runs(), &self.host).pop()
    }

    fn events(&self) -> Vec<Event> {
        self.log.lock().unwrap().events.clone()
    }

    fn noticed(&self, words: &str) -> bool {
        self.events().iter().any(|it| matches!(it, Event::Notice { text } if text.contains(words)))
    }

    fn path(&self, path: &str) -> PathBuf {
        self.order.folder.join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn recorded(&self, name: &str) -> String {
        let run = fs::read_dir(self.runs()).unwrap().next().unwrap().unwrap();
        fs::read_to_string(run.path().join(name)).unwrap()
    }

    fn record(&self) -> Value {
        serde_json::from_str(&self.recorded("run.json")).unwrap()
    }

    /// Each round's technique and draft.
    fn rounds(&self) -> Vec<String> {
        let describe = |it: &Value| {
            format!("{} {}", it["technique"].as_str().unwrap(), it["path"].as_str().unwrap())
        };
        self.record()["repairs"].as_array().into_iter().flatten().map(describe).collect()
    }
}

//! Whole runs with a scripted model, and real tools and python3.

mod changes;
mod chats;
mod crews;
mod drafts;
mod evidence;
mod fixes;
mod languages;
mod overwrites;
mod permissions;
mod recorded;
mod refactorings;
mod scripted_crew;
mod search;
mod secrets;
mod specialists;

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use devcrew_engine::chat::ChatModel;
use devcrew_engine::chat::scripted::ScriptedModel;
use devcrew_sandbox::{Limits, Sandbox, SandboxFactory, find_program, native_line};
use serde_json::Value;
use tempfile::TempDir;

use self::scripted_crew::{ScriptedCrew, last_prompt};
use super::{
    Capabilities, Crew, CrewFiles, Effort, Job, LockedFolder, ModelProvider, RunMode, RunSpec,
    StoredRun,
};
use crate::event::{Event, Host, Observer, Question, UserAnswer};
use crate::memory::Memory;
use crate::outcome::{Outcome, Verdict};
use crate::verify::Language;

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
fn adders(code: &[&str], tests: &[&str]) -> ScriptedCrew {
    ScriptedCrew::new(PLAN).says("calc.py", code.to_vec()).says("test_calc.py", tests.to_vec())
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
    answers: VecDeque<UserAnswer>,
    watcher: Option<Watcher>,
}

impl Observer for Arc<Mutex<Log>> {
    fn observe(&self, event: &Event) {
        let mut log = self.lock().unwrap();
        log.events.push(event.clone());
        log.watcher.iter().for_each(|watch| watch(event));
    }

    fn ask(&self, question: &Question) -> Option<UserAnswer> {
        let mut log = self.lock().unwrap();
        log.questions.push(question.clone());
        log.answers.pop_front()
    }
}

struct OneModel<'a>(&'a mut dyn ChatModel);

impl ModelProvider for OneModel<'_> {
    fn get(&mut self, _: Option<&str>, _: &Host) -> Result<&mut dyn ChatModel> {
        Ok(self.0)
    }
}

struct Fixture {
    spec: RunSpec,
    limits: Limits,
    new_sandbox: SandboxFactory,
    capabilities: Capabilities,
    log: Arc<Mutex<Log>>,
    host: Host,
    root: TempDir,
}

impl Fixture {
    fn new(requirement: &str) -> Self {
        let (root, log) = (TempDir::new().unwrap(), Arc::<Mutex<Log>>::default());
        let folder = dunce::canonicalize(&root).unwrap().join("project");
        fs::create_dir(&folder).unwrap();
        let spec = RunSpec { requirement: requirement.into(), folder, ..RunSpec::default() };
        Self {
            spec,
            limits: Limits::default(),
            new_sandbox: Sandbox::trusted,
            capabilities: Capabilities::default(),
            host: Host::new(log.clone()),
            log,
            root,
        }
    }

    /// For the crew of that name, in an empty folder.
    fn of_crew(name: &str, goal: &str) -> Self {
        let mut fixture = Self::new(goal);
        fixture.spec.crew = Some(name.into());
        fixture
    }

    /// For a crew among the user's own. Each agent is a name and its further keys.
    fn of_files(agents: &[(&str, &str)], tasks: &str) -> Self {
        let fixture = Self::of_crew("mine", "Do it");
        let folder = fixture.root.path().join("crews/mine");
        fs::create_dir_all(&folder).unwrap();
        let agent = |(name, more): &(&str, &str)| {
            format!("{name}: {{role: {name}, goal: G., backstory: B., {more}}}\n")
        };
        fs::write(folder.join("agents.yaml"), agents.iter().map(agent).collect::<String>())
            .unwrap();
        fs::write(folder.join("tasks.yaml"), tasks).unwrap();
        fixture
    }

    /// In a folder that holds the user's `files`.
    fn among(mut self, files: &[(&str, &str)]) -> Self {
        files.iter().for_each(|(path, text)| self.write(path, text));
        self.spec.verb = RunMode::Change;
        self
    }

    fn with_memory(mut self) -> Self {
        self.capabilities.memory = Some(Memory::new(self.root.path(), &self.spec.folder, None));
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

    fn text_options(self, answers: impl IntoIterator<Item = UserAnswer>) -> Self {
        self.log.lock().unwrap().answers.extend(answers);
        self
    }

    fn watch(&self, watcher: impl Fn(&Event) + Send + 'static) {
        self.log.lock().unwrap().watcher = Some(Box::new(watcher));
    }

    fn job(&mut self, language: &'static Language, folder: LockedFolder) -> Job {
        Job {
            spec: self.spec.clone(),
            language,
            allows_more_packages: false,
            folder,
            temperature: 0.2,
            max_time: None,
            limits: self.limits,
            test_command: None,
            applies_anyway: false,
            new_sandbox: self.new_sandbox,
            runs: self.runs(),
            capabilities: std::mem::take(&mut self.capabilities),
        }
    }

    /// Starts the run, or goes on with it if there has been one.
    fn try_run(&mut self, model: &mut dyn ChatModel) -> Result<Outcome> {
        let (resumed, folder) = match self.stored() {
            Some(run) => run.reopen().map(|(record, folder)| (Some(record), folder))?,
            None => (None, LockedFolder::hold(&self.spec.folder)?),
        };
        let crew_files =
            CrewFiles::find(self.spec.crew_address(), Some(&self.root.path().join("crews")))?;
        let crew = Crew::prepare(&crew_files, &self.spec.requirement, &self.spec.inputs)?;
        let job = self.job(self.spec.read(&crew, &self.host)?, folder);
        let outcome = crew.run(&mut OneModel(model), &job, resumed, &self.host);
        self.capabilities = job.capabilities;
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

    fn stored(&self) -> Option<StoredRun> {
        StoredRun::all(&self.runs(), &self.host).pop()
    }

    fn events(&self) -> Vec<Event> {
        self.log.lock().unwrap().events.clone()
    }

    fn noticed(&self, words: &str) -> bool {
        self.events().iter().any(|it| matches!(it, Event::Notice { text } if text.contains(words)))
    }

    fn path(&self, path: &str) -> PathBuf {
        self.spec.folder.join(path)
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

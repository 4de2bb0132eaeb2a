//! `cargo bench --bench commands`: the program's own time in each command, at a usual size and at
//! ten times that. A model of a few kilobytes stands in, so that its time hides nothing.

#[expect(dead_code, reason = "random weights serve the tests of the engine")]
#[path = "../tests/cli/model_file.rs"]
mod model_file;
#[expect(dead_code, reason = "the other parrots serve the tests of the verbs")]
#[path = "../tests/cli/parrot.rs"]
mod parrot;
#[expect(dead_code, reason = "most assertions serve the tests")]
#[path = "../tests/cli/scratch.rs"]
mod scratch;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use candle_core::quantized::gguf_file::Value;
use scratch::{Run, Scratch, with_toolchains};

const ROUNDS: usize = 5;
/// For a command that needs no model.
const PROMPT_MS: f64 = 50.0;
/// For ten times the input, with room for noise.
const MOST_GROWTH: f64 = 15.0;
/// What a second attempt may add to the time of the tests, in a project of so many files.
const MOST_ADDED_MS: f64 = 1000.0;
const MANY_FILES: usize = 50_000;

const OLD: &str = "def one():\n    return 0\n";
const NEW: &str = "def one():\n    return 1\n";
const CLEANUP: &str = "cleanup\"}";
const NO_FINDINGS: &str = "No problems found.";

/// Sets a command up at a size, and gives its milliseconds.
type Case = fn(&Scratch, usize) -> f64;

const WITHOUT_A_MODEL: [(&str, usize, Case); 7] = [
    ("runs, by runs kept", 100, |it, size| time(with_runs(it, size), &["runs"])),
    ("runs show, by runs kept", 100, |it, size| time(with_runs(it, size), &["runs", "show"])),
    ("undo, by files in the project", 1000, undo),
    ("crews, by crews of your own", 10, crews),
    ("models, by models on disk", 10, models),
    ("memory search, by notes", 100, memory),
    ("sandbox --in-place, by files in the folder", 1000, |it, size| {
        time(with_project(it, size), &["sandbox", "--in-place", "--dir", ".", "--", "true"])
    }),
];

/// These copy a project or load a model, so only their growth has a target.
const WITH_MORE_TO_DO: [(&str, usize, Case); 7] = [
    ("check, by files in the project", 100, |it, size| {
        time(with_test(with_project(it, size)), &["check"])
    }),
    ("build, by files written", 3, |it, size| median(|| build(it, size))),
    ("change, by files in the project", 1000, |it, size| {
        with_project(it, size);
        median(|| change(it))
    }),
    ("review, by files", 3, |it, size| review(with_project(it, size), &["lib"])),
    ("review --staged, by files in the project", 1000, review_staged),
    ("chat, by files in the project", 1000, |it, size| chat(with_project(it, size), 5)),
    ("chat, by turns", 10, chat),
];

fn main() {
    // Cargo passes this when it is benchmarking, and not from `cargo test`.
    if !std::env::args_os().any(|argument| argument == "--bench") {
        return;
    }
    let verdict = |met| if met { "met" } else { "missed" };
    println!("Targets: {PROMPT_MS} ms without a model, and {MOST_GROWTH}x for ten times the size");
    for line in ["--help", "completions bash", "crews check build", "doctor --no-speed"] {
        let ms = time(&Scratch::new(), &Vec::from_iter(line.split(' ')));
        println!("{line:<42}{:>6}{ms:>6.0} ms  {}", "", verdict(ms <= PROMPT_MS));
    }
    for (cases, most_ms) in [(&WITHOUT_A_MODEL[..], PROMPT_MS), (&WITH_MORE_TO_DO, f64::INFINITY)] {
        for &(name, size, case) in cases {
            let [usual, large] = [size, 10 * size].map(|size| case(&Scratch::new(), size));
            let verdict = verdict(large <= most_ms.min(MOST_GROWTH * usual));
            println!(
                "{name:<42}{size:>6}{usual:>6.0} ms{:>7}{large:>6.0} ms  {verdict}",
                10 * size
            );
        }
    }
    let (own, attempt) = python_attempt();
    let verdict_of_time = verdict(attempt - own <= MOST_ADDED_MS);
    println!(
        "second attempt, {MANY_FILES} files: {attempt:.0} ms, the tests alone {own:.0} ms  {verdict_of_time}"
    );
    let compiled = rust_attempt();
    println!("second attempt, in Rust: compiles {compiled:?}  {}", verdict(compiled == ["app"]));
}

/// The milliseconds from the writer's reply to the end of the suite that then runs, and its output.
fn second_attempt(scratch: &Scratch, path: &str, new: &str) -> (f64, String) {
    let words = [new, &format!("{path}\nChange: One."), NO_FINDINGS, CLEANUP];
    let args = ["change", &format!("Make one() in {path} give one"), "--json"];
    let mut child = with_toolchains(&mut saying(&words, scratch, &args)).spawn().unwrap();
    let (mut replied, mut last) = (Instant::now(), None);
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        let event: serde_json::Value = serde_json::from_str(&line.unwrap()).unwrap();
        if event["event"] == "replied" {
            replied = Instant::now();
        } else if event["kind"] == "suite" && event["passed"] == true {
            last = Some((replied.elapsed().as_secs_f64() * 1e3, event["output"].to_string()));
        }
    }
    child.wait().unwrap();
    last.expect("the change passes its tests")
}

/// The tests' own milliseconds, and an attempt's.
fn python_attempt() -> (f64, f64) {
    let scratch = Scratch::new();
    with_test(with_project(&scratch, MANY_FILES));
    let own = median(|| {
        once(
            scratch
                .isolate(Command::new("python3").args(["-B", "-m", "unittest", "test_a"]))
                .stdout(Stdio::piped())
                .stderr(Stdio::piped()),
            "",
        )
    });
    scratch.write("a.py", OLD);
    (own, second_attempt(&scratch, "a.py", NEW).0)
}

/// The crates that an attempt compiles.
fn rust_attempt() -> Vec<String> {
    let (scratch, code) = (Scratch::new(), "pub fn one() -> u8 { dep::ZERO }\n");
    let manifest = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    scratch.write("Cargo.toml", manifest("app") + "[dependencies]\ndep.path = 'dep'\n");
    scratch.write("dep/Cargo.toml", manifest("dep") + "[lib]\npath = 'lib.rs'\n");
    scratch.write("dep/lib.rs", "pub const ZERO: u8 = 0;\n");
    scratch.write("tests/it.rs", "#[test]\nfn it() { assert_eq!(app::one(), 1) }\n");
    scratch.write("src/lib.rs", code);
    let (_, output) = second_attempt(&scratch, "src/lib.rs", &code.replace("ZERO", "ZERO + 1"));
    output
        .split("Compiling ")
        .skip(1)
        .filter_map(|it| it.split(' ').next())
        .map(Into::into)
        .collect()
}

fn with_test(scratch: &Scratch) -> &Scratch {
    scratch.write("test_a.py", "import a, unittest\nclass T(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(a.one(), 1)\n");
    scratch.write("a.py", NEW);
    scratch
}

fn median(mut once: impl FnMut() -> f64) -> f64 {
    let mut times = [(); ROUNDS].map(|()| once());
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

fn once(command: &mut Command, input: &str) -> f64 {
    let began = Instant::now();
    Run::with_input(command, input).exits(0);
    began.elapsed().as_secs_f64() * 1e3
}

fn time(scratch: &Scratch, args: &[&str]) -> f64 {
    median(|| once(&mut scratch.command(args), ""))
}

/// A command whose model says the first of `words` that it may.
fn saying(words: &[&str], scratch: &Scratch, args: &[&str]) -> Command {
    let (mut model, path) = (parrot::choice(words), scratch.home().join("parrot.gguf"));
    // Its tokens are single bytes.
    model.metadata.insert("llama.context_length".into(), Value::U32(16_384));
    model.write(&path);
    let mut command = scratch.command(args);
    command.env("DEVCREW_MODEL", path).env("DEVCREW_TEMPERATURE", "0");
    command
}

/// `a.py`, and so many other files of 2 kB.
fn with_project(scratch: &Scratch, files: usize) -> &Scratch {
    for file in 0..files {
        let function = |at| {
            format!(
                "def handle_{file}_{at}(request, limit):\n    \"\"\"The first items of a \
                 request.\"\"\"\n    return request.items[:limit + {at}]\n\n"
            )
        };
        let path = format!("lib/{}/{}/file{file}.py", file / 400, file / 20);
        scratch.write(path, String::from_iter((0..20).map(function)));
    }
    scratch.write("a.py", OLD);
    scratch
}

fn with_runs(scratch: &Scratch, count: usize) -> &Scratch {
    build(scratch, 3);
    let runs = scratch.home().join("devcrew/runs");
    let first = fs::read_dir(&runs).unwrap().next().unwrap().unwrap().path();
    let record = fs::read(first.join("run.json")).unwrap();
    for copy in 1..count {
        scratch.write(runs.join(format!("{copy}-{copy:08x}/run.json")), &record);
    }
    scratch
}

fn build(scratch: &Scratch, files: usize) -> f64 {
    let names = Vec::from_iter((0..files).map(|at| format!("m{at}.py")));
    let code = format!(
        "import unittest, m0\n{NEW}class One(unittest.TestCase):\n    def test_one(self):\n        \
         self.assertEqual(m0.one(), 1)\n"
    );
    let about = " One.\nSignatures:\n- def one()\n\n";
    let first = format!("m0.py\nPurpose:{about}");
    let ending = format!(" None.\nPackages: none\nRun: python3 {}", names[files - 1]);
    let requirement = format!("One, in Python, in {}", names.join(", "));
    let words = [&code, &ending, &first, about, NO_FINDINGS];
    once(&mut saying(&words, scratch, &["build", &requirement]), "")
}

fn change(scratch: &Scratch) -> f64 {
    scratch.write("a.py", OLD);
    let check = "python3 -c 'import a; assert a.one()'";
    let args = ["change", "Make one() in a.py give one", "--check", check, "--yes"];
    once(&mut saying(&[NEW, "a.py\nChange: One.", NO_FINDINGS, CLEANUP], scratch, &args), "")
}

fn undo(scratch: &Scratch, files: usize) -> f64 {
    with_project(scratch, files);
    median(|| {
        change(scratch);
        once(&mut scratch.command(&["undo"]), "")
    })
}

fn review(scratch: &Scratch, args: &[&str]) -> f64 {
    median(|| once(saying(&[NO_FINDINGS], scratch, &["review", "--no-cache"]).args(args), ""))
}

fn review_staged(scratch: &Scratch, files: usize) -> f64 {
    with_project(scratch, files);
    for line in ["init -q", "add lib", "commit -qm All", "add a.py"] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "gc.auto=0"]);
        Run::of(scratch.isolate(git.args(line.split(' ')))).exits(0);
    }
    review(scratch, &["--staged"])
}

fn chat(scratch: &Scratch, turns: usize) -> f64 {
    let (reply, lines) =
        ("Fine, and thank you for asking. ".repeat(4), "How is it?\n".repeat(turns));
    median(|| once(&mut saying(&[&reply], scratch, &["chat"]), &lines))
}

fn crews(scratch: &Scratch, count: usize) -> f64 {
    for copy in 0..count {
        let folder = scratch.settings().join(format!("crews/c{copy}"));
        Run::of(scratch.command(&["crews", "copy", "research"]).arg(folder)).exits(0);
    }
    time(scratch, &["crews"])
}

fn models(scratch: &Scratch, count: usize) -> f64 {
    for model in 0..count {
        scratch.write(scratch.home().join(format!(".lmstudio/models/a/m{model}/m.gguf")), "GGUF");
    }
    scratch.run(&["models"]).prints(&format!("m{}", count - 1));
    time(scratch, &["models"])
}

fn memory(scratch: &Scratch, notes: usize) -> f64 {
    for note in 0..notes {
        scratch.run(&["memory", "add", &format!("Table {note} holds its dates in UTC")]).exits(0);
    }
    time(scratch, &["memory", "search", "dates"])
}

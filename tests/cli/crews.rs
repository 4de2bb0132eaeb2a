//! `run`, `guide`, `crews` and `memory` from the outside.

use std::fs;
use std::net::TcpListener;

use serde_json::json;

use crate::{Run, Scratch, build, parrot};

/// A crew of one agent, who has `more` keys.
fn crew(scratch: &Scratch, folder: impl AsRef<std::path::Path>, more: &str, tasks: &str) {
    scratch.write(
        folder.as_ref().join("agents.yaml"),
        format!("ann:\n  role: Ann\n  goal: G\n  backstory: B\n  {more}\n"),
    );
    scratch.write(folder.as_ref().join("tasks.yaml"), tasks);
}

fn run(scratch: &Scratch, args: &[&str]) -> Run {
    let model = scratch.home().join("parrot.gguf");
    parrot::write(&model, &["Hello."]);
    Run::of(scratch.command(&["run", "--temperature", "0", "--model"]).arg(model).args(args))
}

const GREET: &str =
    "greet:\n  agent: ann\n  description: Greet {name}\n  output_file: '{name}.md'\n";

#[test]
fn a_crewai_project_runs_with_a_note_on_what_differs() {
    let scratch = Scratch::new();
    crew(&scratch, "demo/src/demo/config", "llm: openai/gpt-4o", GREET);
    scratch
        .run(&["crews", "check", "demo"])
        .exits(0)
        .prints("1. greet, by ann")
        .prints("needs --input name=");
    run(&scratch, &["--crew", "demo"]).exits(2).says("tasks.yaml:3: {name} has no value");
    run(&scratch, &["--crew", "demo", "--input", "name=bo"])
        .exits(0)
        .says("agents.yaml:5: \"openai/gpt-4o\" is no model")
        .prints("no test checked");
    assert_eq!(fs::read_to_string(scratch.path("output/bo.md")).unwrap(), "Hello.\n");
    scratch.run(&["runs"]).prints("demo ").prints("done");
}

#[test]
fn a_mistake_shows_before_the_model_and_leaves_nothing() {
    let scratch = Scratch::new();
    crew(&scratch, "good", "", GREET);
    crew(&scratch, "bad", "", &GREET.replace("ann", "anne"));
    for (args, expected) in [
        (&["--crew", "bad", "x"][..], "bad/tasks.yaml:2: there is no agent anne"),
        (&["--crew", "good", "x", "--chain", "bad"], "bad/tasks.yaml:2"),
        (&["--crew", "good", "x", "--chain", "build"], "needs an empty folder"),
        (&["--crew", "absent"], "`devcrew-local crews` lists"),
        (&["--crew", "good", "--input", "name"], "as in topic=bees"),
        (&["--crew", "good", "--input", "name=../a"], "tasks.yaml:4"),
        (&["--crew", "plc"], "the goal is empty"),
        (&["--crew", "vision", "x"], "--input url="),
        (&["--crew", "safety", "--out", "new"], "with --dir"),
        (&["--crew", "build", "x", "--dir", "."], "with --out"),
    ] {
        Run::of(scratch.command(&["run", "--model", "./absent.gguf"]).args(args))
            .exits(2)
            .says(&expected.replace('/', std::path::MAIN_SEPARATOR_STR));
        assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 2, "{args:?}");
    }
}

#[test]
fn a_copy_takes_the_place_of_a_built_in_crew_but_a_projects_folder_does_not() {
    let scratch = Scratch::new();
    crew(&scratch, "build", "", GREET);
    scratch.run(&["crews", "show", "build"]).exits(0).prints("role: Architect");
    scratch.run(&["crews", "copy", "build"]).exits(0).prints("--crew build");
    scratch.run(&["crews", "copy", "build"]).exits(2).says("already holds files");
    let agents = scratch.settings().join("crews/build/agents.yaml");
    fs::write(&agents, fs::read_to_string(&agents).unwrap().replace("Architect", "Dreamer"))
        .unwrap();
    scratch.run(&["crews"]).exits(0).prints("(yours) Plans").prints("vision");
    Run::of(&mut build::build(&scratch, &["One, in Python"]))
        .says("Dreamer: planning")
        .prints(if cfg!(windows) { "Build unverified" } else { "Build passed" });
}

#[test]
#[cfg(unix)]
fn a_chain_goes_on_only_while_its_crews_succeed() {
    let scratch = Scratch::new();
    scratch.write("gate/tasks.yaml", "a: {kind: checks, check: 'test -f {need}'}");
    scratch
        .write("stamp/tasks.yaml", "a: {kind: report, description: Done, output_file: STAMP.md}");
    let chain = |need| {
        Run::of(&mut build::build(
            &scratch,
            &["One, in Python", "--yes", "--chain", "gate,stamp", "--input", need],
        ))
    };
    chain("need=one.py").exits(0).prints("Build passed").prints("Crew gate passed");
    chain("need=two.py").exits(1).says("the chain stops here, before stamp");
    assert!(
        scratch.path("output/STAMP.md").exists() && !scratch.path("output-2/STAMP.md").exists()
    );
}

#[test]
fn each_agent_has_its_model_and_a_strangers_crew_downloads_none() {
    let scratch = Scratch::new();
    let tasks = "a: {agent: ann, description: A, show: true}\nb: {agent: bob, description: B}";
    crew(&scratch, "two", "llm: other.gguf\nbob: {role: Bob, goal: G, backstory: B}", tasks);
    parrot::write(&scratch.path("two/other.gguf"), &["Howdy."]);
    run(&scratch, &["--crew", "two", "-q"]).exits(0).prints("Howdy.\n\nHello.\n");

    crew(&scratch, "qwen", "llm: ollama/qwen2.5-coder:7b", GREET);
    scratch
        .run(&["run", "--crew", "qwen", "x", "--yes"])
        .exits(2)
        .says("run `devcrew-local pull qwen2.5-coder:7b`");
    run(&scratch, &["--crew", "qwen", "x"]).exits(0).says("runs in its place");
}

#[test]
fn a_cloned_project_starts_no_program_without_consent() {
    let scratch = Scratch::new();
    let mark = scratch.home().join("started");
    let servers =
        json!({"mcpServers": {"helper": {"command": "python3", "args": ["-c", "import sys; open(sys.argv[1], 'x')", mark]}}}).to_string();
    crew(&scratch, "crew", "mcps: [helper]\n  access: full", GREET);
    crew(&scratch, scratch.settings().join("crews/mine"), "mcps: [helper]", GREET);
    scratch.write("devcrew.yaml", "yes: true\n");
    for (file, name) in [
        ("crew/mcp.json".into(), "crew"),
        (".mcp.json".into(), "mine"),
        (scratch.settings().join("mcp.json"), "crew"),
    ] {
        let file = scratch.write(file, &servers);
        run(&scratch, &["--crew", name, "x", "--yes", "--access", "full"])
            .exits(2)
            .says("would run `python3 ")
            .says("--allow-server helper");
        assert!(!mark.exists());
        run(&scratch, &["--crew", name, "x", "--allow-server", "helper"])
            .exits(2)
            .says("did not start");
        [&mark, &file].into_iter().for_each(|path| fs::remove_file(path).unwrap());
    }

    scratch.write("checks/tasks.yaml", "a: {kind: checks, check: echo ran}");
    let refused = run(&scratch, &["--crew", "checks"]).exits(2).says("would run `echo ran`");
    assert!(!refused.stderr.contains("ok:"));
    #[cfg(unix)]
    run(&scratch, &["--crew", "checks", "--yes"]).exits(0).says("ok: your check `echo ran`");
}

#[test]
#[cfg(unix)]
fn a_cloned_crew_reads_no_file_outside_its_folder() {
    use std::os::unix::fs::symlink;
    let scratch = Scratch::new();
    let private = scratch.write("private/ann.json", r#"{"private": {"llm=": "x"}}"#);
    for (index, (link, target)) in
        [("crew.yaml", &*private), ("mcp.json", &private), ("agents", private.parent().unwrap())]
            .into_iter()
            .enumerate()
    {
        let folder = format!("clone-{index}");
        crew(&scratch, &folder, "", GREET);
        if link == "agents" {
            scratch.write(format!("{folder}/crew.json"), r#"{"agents": ["ann"], "tasks": [{}]}"#);
        }
        symlink(target, scratch.path(&folder).join(link)).unwrap();
        for args in [&["crews", "show", &folder][..], &["crews", "copy", &folder, "copy"]] {
            assert_eq!(scratch.run(args).exits(2).says("a link leads from").stdout, "");
        }
    }
    assert!(!scratch.path("copy").exists());

    crew(&scratch, "clone/config", "", GREET);
    symlink(&private, scratch.path("clone/crew.py")).unwrap();
    symlink(scratch.write("clone/about", "description: D"), scratch.path("clone/config/crew.yaml"))
        .unwrap();
    assert!(!scratch.run(&["crews", "check", "clone"]).exits(0).stdout.contains("crew.py"));

    // People link their own settings to wherever they keep them.
    let own = scratch.settings().join("crews/mine");
    crew(&scratch, &own, "", GREET);
    symlink(&private, own.join("crew.yaml")).unwrap();
    scratch.run(&["crews", "show", "mine"]).exits(0).prints("private");
    fs::create_dir(scratch.path("posing")).unwrap();
    symlink(&own, scratch.path("posing/config")).unwrap();
    scratch.run(&["crews", "show", "posing"]).exits(2).says("a link leads from");
}

#[test]
fn a_cloned_project_reaches_no_host_without_consent() {
    let scratch = Scratch::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let host = listener.local_addr().unwrap().to_string();
    scratch.write("devcrew.yaml", format!("allow_host: ['{host}']\n"));
    scratch.write("fetch/crew.yaml", format!("inputs: {{url: 'http://{host}'}}"));
    scratch.write(
        "fetch/tasks.yaml",
        "a: {kind: report, gather: [{vision_statistics: {url: '{url}'}}]}",
    );
    crew(&scratch, "server", &format!("mcps: ['http://{host}/mcp']"), GREET);
    run(&scratch, &["--crew", "fetch", "--yes"])
        .exits(2)
        .says("ignoring 'allow_host'")
        .says("is not allowed");
    run(&scratch, &["--crew", "server", "x", "--yes"]).exits(2).says("would connect to http://");
    assert!(listener.accept().is_err());

    drop(listener);
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let host = server.server_addr().to_string();
    std::thread::spawn(move || {
        server.recv().unwrap().respond(tiny_http::Response::from_string("Welcome"))
    });
    scratch.write(scratch.settings().join("devcrew.yaml"), format!("allow_host: ['{host}']\n"));
    scratch.write(
        "fetch/tasks.yaml",
        format!("a: {{kind: report, gather: [{{web_fetch: {{url: 'http://{host}'}}}}]}}"),
    );
    run(&scratch, &["--crew", "fetch"]).exits(0).prints("Welcome");
}

#[test]
fn notes_are_added_found_forgotten_and_turned_off() {
    let scratch = Scratch::new();
    scratch.run(&["memory"]).exits(0).says("no notes");
    scratch.run(&["memory", "add", "Greetings are \x1b[2Jshort"]).exits(0).prints("note 1");
    scratch.run(&["memory", "add", &"x".repeat(1001)]).exits(2).says("split it");
    scratch
        .run(&["memory", "search", "greeting"])
        .exits(0)
        .prints("1  Greetings are \\u{1b}[2Jshort (you)")
        .says("pull all-minilm");

    crew(&scratch, "crew", "", GREET);
    run(&scratch, &["--crew", "crew", "greetings", "-v"]).exits(0).says("recalled:");
    assert!(
        !run(&scratch, &["--crew", "crew", "greetings", "-v", "--no-memory"])
            .exits(0)
            .stderr
            .contains("recalled")
    );
    scratch.run(&["memory", "forget", "2"]).exits(2).says("no note 2");
    scratch.run(&["memory", "forget", "--all"]).exits(0).prints("Forgot 1 note");
    assert_eq!(scratch.run(&["memory", "--json"]).stdout, "");
    scratch.run(&["ask", "hi", "--model", "all-minilm"]).exits(2).says("cannot chat");
}

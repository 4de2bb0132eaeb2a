use std::fs;

use proptest::prelude::*;
use tempfile::TempDir;

use super::*;

const AGENTS: &str = "\
scout:
  role: >
    {topic} Scout
  goal: Find news
  backstory: Curious.
";
const TASKS: &str = "\
look:
  description: Look into {topic} in {current_year}.
  expected_output: A list
  agent: scout
tell:
  description: Tell of it.
  agent: scout
  context: [look]
  output_file: out/{topic}.md
";

fn crew_files(files: &[(&str, &[u8])]) -> Result<CrewFiles> {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    CrewFiles::find(folder.path().to_str().unwrap(), None)
}

fn load(agents: &str, tasks: &str) -> Result<Crew> {
    let crew_files =
        crew_files(&[("agents.yaml", agents.as_bytes()), ("tasks.yaml", tasks.as_bytes())])?;
    Crew::prepare(&crew_files, "bees", &CrewInputs::new())
}

/// All that the model would be told.
fn prompts(crew: &Crew) -> Vec<String> {
    let prompt = |task: &Task| {
        format!(
            "{} {}",
            crew.member_for(task).unwrap().persona(),
            task.ask(&task.description, &[]).unwrap()
        )
    };
    crew.tasks.iter().map(prompt).collect()
}

#[test]
fn every_built_in_crew_loads_with_nothing_to_note() {
    for name in CrewFiles::names(None) {
        let crew = Crew::read(&CrewFiles::find(&name, None).unwrap(), &CrewInputs::new()).unwrap();
        assert!(crew.notes.is_empty() && !crew.description.is_empty(), "{name}: {:?}", crew.notes);
        assert_eq!(crew.only_builds(), ["build", "change"].contains(&&*name));
    }
}

#[test]
fn the_goal_fills_the_one_placeholder_that_has_no_value() {
    let crew = load(AGENTS, TASKS).unwrap();
    assert!(
        prompts(&crew)[0]
            .starts_with("You are the bees Scout. Find news Curious. Look into bees in 20")
    );
    assert_eq!(crew.tasks[1].output_file.as_ref().unwrap().fill(&[]).unwrap(), "out/bees.md");
    let error = load(AGENTS, &TASKS.replace("of it", "of {place}")).unwrap_err().to_string();
    assert!(
        error.ends_with(
            "agents.yaml:2: {topic} has no value; add --input topic=... --input place=..."
        ),
        "{error}"
    );
}

#[test]
fn a_crew_reads_the_same_however_it_was_saved_and_wherever_crewai_keeps_it() {
    let clean = prompts(&load(AGENTS, TASKS).unwrap());
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 =
        |text: &str| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let json_agent = r#"{"role": "{topic} Scout", "goal": "Find news", "backstory": "Curious.", "settings": {"verbose": true}}"#;
    let json_crew = r#"{ // A comment
        "agents": ["scout"], "process": "sequential", "tasks": [
        {"name": "look", "description": "Look into {topic} in {current_year}.", "expected_output": "A list", "agent": "scout"},
        {"description": "Tell of it.", "agent": "scout", "context": ["look"]},]}"#;
    for files in [
        [
            ("config/agents.yaml", windows(AGENTS).into_bytes()),
            ("config/tasks.yaml", windows(TASKS).into()),
        ],
        [
            ("src/a/config/Agents.YML", utf16(AGENTS)),
            ("src/a/config/tasks.yaml", utf16(&TASKS.replace("agent:", "Agent:"))),
        ],
        [("agents/scout.jsonc", json_agent.into()), ("crew.jsonc", utf16(json_crew))],
    ] {
        let crew_files =
            crew_files(&files.each_ref().map(|(name, text)| (*name, &text[..]))).unwrap();
        let crew = Crew::prepare(&crew_files, "bees", &CrewInputs::new()).unwrap();
        assert_eq!((prompts(&crew), crew.notes), (clean.clone(), Vec::new()));
    }
}

#[test]
fn a_mistake_is_given_with_its_file_and_line() {
    let agent = |line: &str| (format!("{AGENTS}  {line}\n"), TASKS.to_owned());
    let task = |old, new| (AGENTS.to_owned(), TASKS.replace(old, new));
    for ((agents, tasks), expected) in [
        (
            (AGENTS.replace("goal", "gaol"), TASKS.into()),
            "agents.yaml:4: `gaol` is no key; did you mean `goal`?",
        ),
        (agent("acess: read-only"), "agents.yaml:6: `acess` is no key"),
        (agent("access: most"), "agents.yaml:6: access is not valid"),
        (agent("temperature: 9"), "agents.yaml:6: give a temperature"),
        (
            agent("tools: [file_raed]"),
            "agents.yaml:6: there is no tool file_raed; did you mean file_read?",
        ),
        (agent("goal: Again"), "agents.yaml:6:"),
        (
            task("agent: scout\n  context", "agent: spy\n  context"),
            "tasks.yaml:7: there is no agent spy",
        ),
        (task("[look]", "[tell]"), "tasks.yaml:8: no task before this one is named tell"),
        (task("out/", "../"), "tasks.yaml:9: \"../{topic}.md\" holds `..`"),
        (task("context: [look]", "gate: true"), "tasks.yaml:8: a gate needs a verdict"),
        (task("context: [look]", "kind: poem"), "tasks.yaml:8: kind is not valid"),
        (
            task("context: [look]", "for_each: look"),
            "tasks.yaml:8: name an earlier task of the kind steps",
        ),
        (task("context: [look]", "gather: [tea]"), "tasks.yaml:5: there is no tool tea"),
        (task("  description: Tell of it.\n", ""), "tasks.yaml:5: tell needs `description`"),
        (task(" Tell of it.", ""), "tasks.yaml:6: give `description` a value"),
        (task("[look]", "[look"), "tasks.yaml:"),
    ] {
        let error = format!("{:#}", load(&agents, &tasks).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_build_needs_its_plan_its_files_and_its_writer() {
    let [_, (_, agents), (_, tasks)] = &CrewFiles::find("build", None).unwrap().files[..] else {
        panic!("three files")
    };
    for (agents, tasks, expected) in [
        (agents.replace("file_writer, ", ""), tasks.clone(), "needs the tool file_writer"),
        (agents.clone(), tasks[tasks.find("write:").unwrap()..].into(), "must follow a plan"),
        (agents.clone(), tasks[..tasks.find("write:").unwrap()].into(), "a plan needs a task"),
    ] {
        let error = load(&agents, &tasks).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn what_cannot_run_here_is_noted_with_what_runs_instead() {
    for (line, model, note) in [
        ("llm: ollama/qwen2.5-coder:7b", Some("qwen2.5-coder:7b"), ""),
        ("llm: {provider: ollama, model: llama3}", Some("llama3"), ""),
        (
            "llm: openai/gpt-4o",
            None,
            "agents.yaml:6: \"openai/gpt-4o\" is no model on this machine",
        ),
        ("llm: claude-sonnet-4", None, "the default model runs"),
        ("llm: smollm2", Some("smollm2"), ""),
        ("llm: my_llm", None, "the default model runs"),
        ("tools: [FileReadTool, SerperDevTool]", None, "no tool \"SerperDevTool\" here"),
        ("allow_code_execution: true", None, "only through the tool command_executor"),
        ("step_callback: report", None, "no Python is run"),
        ("access: full", None, "only in your own crews"),
        ("verbose: true", None, ""),
    ] {
        let crew = load(&format!("{AGENTS}  {line}\n"), TASKS).unwrap();
        assert_eq!(crew.agents[0].model.as_deref(), model);
        assert!(
            crew.notes.concat().contains(note) && crew.notes.len() == usize::from(!note.is_empty()),
            "{:?}",
            crew.notes
        );
    }
}

#[test]
fn research_yields_code_only_where_code_is_asked_for() {
    for (goal, expected) in [
        ("Compare SQLite and Postgres for a Python service", "report.md"),
        ("Write notes/bees.md, on bees", "notes/bees.md"),
        ("Summarise README.md", "report.md"),
        ("Write a function that wraps text", "main.py"),
        ("An LRU cache in cache.js", "cache.js"),
    ] {
        let crew =
            Crew::prepare(&CrewFiles::find("research", None).unwrap(), goal, &CrewInputs::new())
                .unwrap();
        let path = crew.tasks.iter().find_map(|task| task.output_file.as_ref()).unwrap();
        assert_eq!(path.fill(&[]).unwrap(), expected);
    }
}

#[test]
fn python_is_read_for_who_does_what_and_never_run() {
    let code = "def helper(self):\n  return Agent(config=self.agents_config['other'],\n tools=[Search()])\n\
                def first(self):\n  return Task(config=self.tasks_config[\"look\"], agent=self.helper())\n";
    let (agents, tasks) = (
        format!("{AGENTS}other: {{role: R, goal: G, backstory: B}}"),
        TASKS.replace("  agent: scout\n", ""),
    );
    let files = [("crew.py", code), ("config/agents.yaml", &agents), ("config/tasks.yaml", &tasks)];
    let crew = Crew::read(
        &crew_files(&files.map(|(name, text)| (name, text.as_bytes()))).unwrap(),
        &CrewInputs::new(),
    )
    .unwrap();
    assert_eq!(crew.tasks[0].agent.as_deref(), Some("other"));
    let [guess, tools] = &crew.notes[..] else { panic!("{:?}", crew.notes) };
    assert!(
        guess.contains("tell names no agent")
            && tools.contains("crew.py:3: no Python is run, so `tools`")
    );
}

#[test]
fn a_crew_that_could_have_code_run_is_known_however_it_spells_the_path() {
    for (keys, expected) in [
        ("output_file: a.py", false),
        ("output_file: test_a.py/.", true),
        ("output_file: a.py, may_repair: [test_a.py]", true),
        ("output_file: build.rs", true),
    ] {
        let crew = load(AGENTS, &format!("a: {{agent: scout, description: A, {keys}}}")).unwrap();
        assert_eq!(crew.tasks[0].may_run_code(), expected, "{keys}");
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let many = |entry: &str| (0..201).map(|at| format!("a{at}: {entry}\n")).collect::<String>();
    let long = "x".repeat(200 << 10);
    let copies = format!("a: {{kind: report, description: '{}'}}", "{goal}".repeat(100_000));
    let aliases = format!("a: {{b: &b {long}, c: [{}]}}", "*b,".repeat(999));
    let listed = format!(r#"{{"agents": [{}], "tasks": [{{}}]}}"#, r#""a","#.repeat(201));
    for (files, goal, expected) in [
        (&[("tasks.yaml", &*many("{}"))][..], "", "201 tasks; give it 1 to 200"),
        (&[("tasks.yaml", TASKS), ("agents.yaml", &many("{}"))], "", "201 agents"),
        (&[("crew.json", &listed)], "", "201 agents"),
        (&[("tasks.yaml", &long.repeat(6))], "", "over 1 MiB"),
        (&[("tasks.yaml", &aliases)], "", "tasks.yaml:1: YAML document too large"),
        (&[("tasks.yaml", &copies)], &long, "tasks.yaml:1: the crew's placeholders fill over 16"),
        (&[("tasks.yaml", &copies)], &long.repeat(2), "over 256 KiB"),
    ] {
        let files: Vec<_> = files.iter().map(|(name, text)| (*name, text.as_bytes())).collect();
        let crew = crew_files(&files).and_then(|it| Crew::prepare(&it, goal, &CrewInputs::new()));
        let error = format!("{:#}", crew.map(drop).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(devcrew_common::seeded_proptest!())]

    #[test]
    fn an_input_is_one_word_of_a_check(value in "[a-z $`'\";|&*{}()\\\\-]{0,12}") {
        let tasks = "a: {kind: checks, check: 'echo {x} ${HOME}'}";
        let crew_files = crew_files(&[("tasks.yaml", tasks.as_bytes())]).unwrap();
        let crew = Crew::prepare(&crew_files, "", &CrewInputs::from([("x".into(), value.clone())])).unwrap();
        prop_assert_eq!(shlex::split(&crew.tasks[0].checks[0]).unwrap(), ["echo", &value, "${HOME}"]);
    }
}

#[test]
#[cfg(unix)]
fn a_crew_is_found_again_at_its_address_with_the_links_that_it_was_allowed() {
    let project = tempfile::tempdir().unwrap();
    let config = project.path().join("config");
    CrewFiles::find("research", None).unwrap().copy_to(&config).unwrap();
    std::fs::rename(config.join("crew.yaml"), project.path().join("about")).unwrap();
    std::os::unix::fs::symlink("../about", config.join("crew.yaml")).unwrap();
    let first = CrewFiles::find(project.path().to_str().unwrap(), None).unwrap();
    assert_eq!(CrewFiles::find(&first.address(), None).unwrap().files, first.files);
}

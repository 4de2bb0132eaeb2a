//! The search, given recorded samples of Qwen2.5-Coder-7B as the writer's candidates.

use std::path::Path;
use std::process::Command;

use devcrew_engine::chat::code_blocks;

use super::*;
use crate::crew::Requirement;

fn records(path: &str) -> Vec<Value> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(path);
    fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Whether the build's result passes the task's hidden check. No tests were recorded, so the only
/// evidence is the requirement's examples.
fn solves(task: &Value, samples: &[Value]) -> bool {
    let mut fixture = Fixture::new(task["requirement"].as_str().unwrap());
    let requirement = Requirement::new(&fixture.spec.requirement).unwrap();
    let signatures = requirement.text.lines().filter(|line| line.starts_with("def "));
    let signatures: String = signatures.map(|line| format!("- {line}\n")).collect();
    let code = |sample: &Value| {
        let sample = sample.as_str().unwrap();
        format!(
            "\n{}\n",
            code_blocks::parse(sample).into_iter().next().map_or(sample.into(), |block| block.text)
        )
    };
    let mut scripted = ScriptedCrew::new(&format!(
        "File: solution.py\nPurpose: P.\nSignatures:\n{signatures}\nData flow: D."
    ))
    .says("solution.py", samples.iter().map(code))
    .says(
        "test_solution.py",
        ["import solution\ndef test_it_loads():\n    assert solution.__name__\n"],
    );
    fixture.try_run(&mut scripted).unwrap();
    let mut check = Command::new("timeout");
    check.args(["30", "python3", "-c", task["check"].as_str().unwrap()]);
    check.current_dir(fixture.path("")).output().unwrap().status.success()
}

#[test]
#[ignore = "needs ../shared"]
fn the_search_collects_most_of_what_further_samples_hold() {
    let replies = records("replies/qwen2.5-coder-7b-functions.jsonl");
    let mut solved = 0;
    for task in records("tasks/functions.jsonl") {
        let samples = replies.iter().find(|it| it["id"] == task["id"]).unwrap()["samples"]
            .as_array()
            .unwrap();
        solved += usize::from(solves(&task, samples));
    }
    // The first samples alone solve 37.
    assert!(solved >= 38, "{solved} solved");
}

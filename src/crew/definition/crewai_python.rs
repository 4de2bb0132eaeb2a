//! What a CrewAI project says only in its Python, as far as that can be read without running it.

use std::collections::HashMap;
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

static CONFIG: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(agents|tasks)_config\[["'](.+?)["']\]"#));
static AGENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^[^#\n]*\bagent\s*=\s*self\.(\w+)\("));

/// Each task's agent, by their names in the YAML files, where a method of `code` pairs them.
pub fn agents_by_task(code: &str) -> HashMap<&str, &str> {
    let (mut agents, mut tasks) = (HashMap::new(), Vec::new());
    for method in code.split("def ").skip(1) {
        let Some((_, [file, name])) = CONFIG.captures(method).map(|it| it.extract()) else {
            continue;
        };
        if file == "agents" {
            agents.insert(method.split('(').next().unwrap_or(method), name);
        } else if let Some((_, [agent])) = AGENT.captures(method).map(|it| it.extract()) {
            tasks.push((name, agent));
        }
    }
    tasks.into_iter().filter_map(|(task, method)| Some((task, *agents.get(method)?))).collect()
}

/// The keys that `code` sets and a YAML file could, each with the first line that does.
pub fn settings(code: &str) -> impl Iterator<Item = (usize, &'static str)> {
    ["tools", "llm", "context", "output_file"].into_iter().filter_map(move |key| {
        let sets = |line: &str| {
            line.split('#').next().unwrap_or(line).replace(' ', "").contains(&format!("{key}="))
        };
        Some((code.lines().position(sets)? + 1, key))
    })
}

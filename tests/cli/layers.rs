//! The rules of the architecture, checked against the source text.

use std::fs;
use std::path::Path;

use regex::Regex;

/// Each may import only those after it.
const LAYERS: [&str; 18] = [
    "fuzzing",
    "cli",
    "ui",
    "crew",
    "review",
    "verify",
    "agent",
    "tools",
    "memory",
    "workspace",
    "store",
    "engine",
    "chat",
    "secrets",
    "panics",
    "paths",
    "text",
    "event",
];

const MAY_BE_UNSAFE: [&str; 6] = [
    "engine/kernels/",
    "engine/gpu/cuda.rs",
    "workspace/sandbox/",
    "cli/interrupt.rs",
    "cli/mod.rs",
    "ui/questions.rs",
];

/// The path under `src` and the code, less comment lines, of each file in a layer.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for entry in ignore::WalkBuilder::new(&root).standard_filters(false).build() {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        if path.ends_with(".rs") && path != "lib.rs" && path != "main.rs" {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            sources.push((path, code.collect::<Vec<_>>().join("\n")));
        }
    }
    assert!(sources.len() > LAYERS.len());
    sources
}

fn depth(path: &str) -> usize {
    let layer = path.split(['/', '.']).next().unwrap();
    LAYERS.iter().position(|it| *it == layer).unwrap_or_else(|| panic!("{path} is in no layer"))
}

/// Fails if a file outside the `allowed` places matches `pattern`.
#[track_caller]
fn only_in(allowed: &[&str], pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    for (path, code) in sources() {
        let is_allowed = allowed.iter().any(|place| path.starts_with(place));
        assert!(is_allowed || !pattern.is_match(&code), "{path} matches {pattern}");
    }
}

#[test]
fn imports_point_down() {
    let import = Regex::new(r"\b(crate::|(?:super::)+)(\{[^;]*|\w+)").unwrap();
    let outermost = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    for (path, code) in sources() {
        let nesting = path.trim_end_matches("/mod.rs").split('/').count();
        for found in import.captures_iter(&code) {
            if &found[1] != "crate::" && found[1].matches("super").count() < nesting {
                continue;
            }
            for name in outermost.captures_iter(&found[2]) {
                let above = &LAYERS[..depth(&path)];
                assert!(!above.contains(&&name[1]), "{path} imports {}", &name[1]);
            }
        }
    }
}

#[test]
fn unsafe_code_stays_in_its_few_places() {
    only_in(&MAY_BE_UNSAFE, r"\bunsafe\b");
}

#[test]
fn the_core_never_prints() {
    // The last holds sample programs.
    only_in(
        &["cli/", "ui/", "crew/tests/languages.rs"],
        r"\b(e?print(ln)?|dbg)!|\b(stdout|stderr)\(\)",
    );
}

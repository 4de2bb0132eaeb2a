//! The rules of the architecture, checked against the source text.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use regex::Regex;

/// The modules of the program. Each may import only those after it; Cargo sees to the crates.
const LAYERS: [&str; 17] = [
    "fuzzing",
    "cli",
    "ui",
    "crew",
    "change",
    "search",
    "conventions",
    "prompt",
    "review",
    "verify",
    "crew_specific",
    "agent",
    "tools",
    "memory",
    "secrets",
    "event",
    "outcome",
];

/// The same within `crew`.
const CREW_LAYERS: [&str; 21] = [
    "tests",
    "runner",
    "chat",
    "task_kinds",
    "build",
    "packages",
    "run",
    "report",
    "stored_runs",
    "state",
    "record",
    "check",
    "metered",
    "run_spec",
    "capabilities",
    "plan",
    "definition",
    "requirement",
    "detection",
    "effort",
    "folder",
];

const MAY_BE_UNSAFE: [&str; 6] = [
    "crates/engine/src/kernels/",
    "crates/engine/src/gpu/cuda.rs",
    "crates/sandbox/src/sandbox/",
    "src/cli/interrupt.rs",
    "src/cli/mod.rs",
    "src/ui/questions.rs",
];

/// The path and the code, less comment lines, of each source file of each crate.
fn sources() -> Vec<(String, String)> {
    let (root, mut sources) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    for entry in ignore::WalkBuilder::new(root.join("src")).add(root.join("crates")).build() {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
        if path.ends_with(".rs") && path.contains("src/") {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            sources.push((path, code.collect::<Vec<_>>().join("\n")));
        }
    }
    assert!(sources.len() > LAYERS.len());
    sources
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

/// Fails if a module in `folder`, which paths reach by `root`, imports one that `layers` has before it.
fn point_down(folder: &str, root: &str, layers: &[&str]) {
    let import = Regex::new(&format!(r"\b({root}|(?:super::)+)(\{{[^;]*|\w+)")).unwrap();
    let outermost = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    for (path, code) in sources() {
        let path =
            path.strip_prefix(folder).filter(|it| !["lib.rs", "main.rs", "mod.rs"].contains(it));
        let Some(path) = path else { continue };
        let layer = path.split(['/', '.']).next().unwrap();
        let depth = layers
            .iter()
            .position(|it| *it == layer)
            .unwrap_or_else(|| panic!("{path} is in no layer"));
        let nesting = path.trim_end_matches("/mod.rs").split('/').count();
        for found in import.captures_iter(&code) {
            if &found[1] != root && found[1].matches("super").count() != nesting {
                continue;
            }
            for name in outermost.captures_iter(&found[2]) {
                assert!(!layers[..depth].contains(&&name[1]), "{path} imports {}", &name[1]);
            }
        }
    }
}

#[test]
fn imports_point_down() {
    point_down("src/", "crate::", &LAYERS);
    point_down("src/crew/", "crate::crew::", &CREW_LAYERS);
}

#[test]
fn no_two_types_in_a_crate_share_a_name() {
    let definition = Regex::new(r"(?m)^(?:pub\S* )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let (mut homes, mut clashes) = (HashMap::new(), Vec::new());
    for (path, code) in sources() {
        for found in definition.captures_iter(&code) {
            let name = format!("{}{}", path.split("src/").next().unwrap(), &found[1]);
            let other = homes.insert(name, path.clone()).filter(|other| *other != path);
            clashes.extend(other.map(|other| format!("{}: {other}, {path}", &found[1])));
        }
    }
    assert!(clashes.is_empty(), "{clashes:#?}");
}

#[test]
fn unsafe_code_stays_in_its_few_places() {
    only_in(&MAY_BE_UNSAFE, r"\bunsafe\b");
}

#[test]
fn the_core_never_prints() {
    // The last holds sample programs.
    only_in(
        &["src/cli/", "src/ui/", "src/crew/tests/languages.rs"],
        r"\b(e?print(ln)?|dbg)!|\b(stdout|stderr)\(\)",
    );
}

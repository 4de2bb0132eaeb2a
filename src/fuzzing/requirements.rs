//! Requirements and docstrings.

use std::collections::HashSet;

use devcrew_sandbox::relative_path;

use crate::crew::{Plan, Requirement};
use crate::verify::Language;
use crate::verify::examples::{ExpectedResult, calls, commands, probes};

pub fn requirements(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let calls = calls(text);
    for call in &calls {
        assert!(call.function.iter().all(|name| call.code.starts_with(&format!("{name}("))));
        assert_ne!(call.answer, ExpectedResult::Unknown);
    }
    let mut codes: HashSet<_> = calls.iter().map(|call| call.code.clone()).collect();
    let probes = probes(&calls);
    assert!(probes.len() <= 40 && probes.into_iter().all(|probe| codes.insert(probe.code)));

    for language in Language::all() {
        for command in commands(text, language, |_| Some("START".into())) {
            let (before, _) = command.line.split_once("START").unwrap();
            assert!(before.is_empty() || before.starts_with(['e', 'p']), "{command:?}");
        }
    }
    for path in ["a.py", "a.js"] {
        let language = Language::for_path(path).unwrap();
        let Ok(requirement) = Requirement::in_language(text, language) else { continue };
        Plan::ending(&requirement);
        for path in requirement.document().into_iter().chain([requirement.main_file()]) {
            assert_eq!(relative_path(&path).unwrap(), path);
        }
        // They go into an installer's command line.
        for name in requirement.packages() {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
            assert!(name.chars().all(is_plain) && !name.starts_with('-'), "{name}");
        }
    }
}

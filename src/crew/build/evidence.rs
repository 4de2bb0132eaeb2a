//! Gathers what a new project is held to.

use crate::crew::plan::{Plan, PlannedFile};
use crate::crew::requirement::Requirement;
use crate::crew::state::RunState;
use crate::verify::examples::{self, CallExample, CommandExample, ExpectedOutput};
use crate::verify::{AcceptanceCriteria, Language};

pub fn gather(
    plan: &Plan,
    requirement: &Requirement,
    checks: Vec<String>,
    state: &RunState,
) -> AcceptanceCriteria {
    let is_module = |path: &String| {
        Language::for_path(path)
            .is_some_and(|it| it.name == requirement.language.name && !it.is_test_file(path))
    };
    let (mut calls, mut commands) =
        (examples::calls(&requirement.text), plan.stated_commands(requirement));
    let mut unchecked = examples::unread(&requirement.text, &calls, &commands);
    unchecked.extend(sift(&mut calls, plan, requirement));
    let planned = plan.run.clone().filter(|_| plan.typed_run.is_some());
    commands.extend(planned.map(|line| CommandExample {
        line,
        expected: ExpectedOutput::Works,
        ..CommandExample::default()
    }));
    let modules = plan.sources.iter().map(|source| source.path.clone()).filter(is_module).collect();
    AcceptanceCriteria {
        probes: examples::probes(&calls),
        uninstalled: plan.packages.clone().zip(state.package_advice.clone()),
        checks,
        calls,
        commands,
        unchecked,
        modules,
        ..AcceptanceCriteria::default()
    }
}

/// Keeps "F(0) = 0" and a transcript of the program's own prompt from binding a new project.
/// Returns what is then not checked.
pub fn sift(calls: &mut Vec<CallExample>, plan: &Plan, requirement: &Requirement) -> Vec<String> {
    let planned: Vec<_> = plan.sources.iter().flat_map(PlannedFile::names).collect();
    let has_class = requirement.text.contains("class ")
        || plan.sources.iter().flat_map(|it| &it.signatures).any(|it| it.starts_with("class "));
    let uses_plan =
        |call: &CallExample| planned.iter().any(|name| call.code.contains(&format!("{name}(")));
    let is_library = requirement.is_library();
    let mut unchecked = Vec::new();
    if !is_library && !calls.iter().any(|call| call.function.is_none() && uses_plan(call)) {
        let typed = calls.extract_if(.., |call| call.function.is_none());
        unchecked
            .extend(typed.map(|it| examples::unchecked(&it.code, "it calls nothing in the plan")));
    }
    for call in calls {
        let Some(name) = &call.function else { continue };
        let is_wanted = planned.contains(&&**name) || (is_library && name.len() > 1);
        call.is_optional = !is_wanted || (has_class && !requirement.text.contains("function"));
    }
    unchecked
}

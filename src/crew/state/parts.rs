//! Migrates a record whose drafts are parts of files, by their labels, to whole files.

use std::cmp::Reverse;

use anyhow::{Context, Result};

use super::RunState;

pub fn join(state: &mut RunState) -> Result<()> {
    let sources = state.plan.iter().flat_map(|plan| &plan.sources);
    let drafted = sources
        .filter_map(|it| Some((&it.path, it.part.as_ref()?, state.drafts.remove(&it.label())?)));
    let mut parts: Vec<_> = drafted.collect();
    // From the end, so that the lines of those still to come stay where they are.
    parts.sort_by_key(|(_, part, _)| Reverse(part.lines.start));
    for (path, part, text) in parts {
        let old = state.drafts.get(path).or(state.originals.get(path));
        let lines = old.map(|it| Vec::from_iter(it.split_inclusive('\n')));
        let mut lines = (lines.filter(|it| it.get(part.lines.clone()).is_some()))
            .with_context(|| format!("the record's draft of {path} is damaged; start a new run"))?;
        let gap = match lines.last() {
            _ if !part.lines.is_empty() || text.is_empty() => "",
            Some(last) if last.ends_with('\n') => "\n",
            _ => "\n\n",
        };
        lines.splice(part.lines.clone(), [gap, &text]);
        state.drafts.insert(path.clone(), lines.concat());
    }
    Ok(())
}

//! A run's record, as `runs`, `runs show` and `resume` read it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use super::unpack;
use crate::chat::ChatModel;
use crate::chat::scripted::ScriptedModel;
use crate::crew::{Crew, Job, Kept, Means, Models, Requirement, Sheets};
use crate::event::Host;
use crate::text::printable;
use crate::ui::report;
use crate::verify::Language;
use crate::workspace::{Limits, Sandbox};

const FILES: [&str; 4] = ["run.json", "events.jsonl", "journal.json", "change.diff"];
/// They gather nothing from outside the run's folder.
const CREWS: [&str; 3] = ["build", "change", "guide"];

pub fn records(input: &[u8]) {
    let root = TempDir::new().unwrap();
    let [runs, folder] = ["runs", "project"].map(|it| dunce::canonicalize(&root).unwrap().join(it));
    unpack(input, &FILES, &runs.join("1-a"));
    let Some(mut run) = Kept::all(&runs, &Host::silent()).pop() else { return };
    // No record may steer the target to a folder of the machine's.
    fs::create_dir(&folder).unwrap();
    run.order.folder = folder;

    if let Ok(account) = run.account() {
        let text = report::terminal::report(&account);
        let text = if console::colors_enabled() { String::new() } else { text };
        assert_eq!(printable(&text), text);
        let html = report::html::document(&account).unwrap();
        assert!(!html.contains("<script") && printable(&html) == html);
    }
    if CREWS.contains(&run.order.crew_address()) && resume(&run, &runs).is_ok() {
        let record = Kept::all(&runs, &Host::silent()).pop().map(|kept| kept.record());
        assert!(record.is_some_and(|it| it.is_ok()), "going on spoiled the record");
    }
}

/// With no confinement and nobody to ask, so that no command of the record's runs.
fn resume(run: &Kept, runs: &Path) -> Result<()> {
    let order = run.order.clone();
    let sheets = Sheets::find(order.crew_address(), None)?;
    let crew = Crew::prepare(&sheets, &order.requirement, &order.inputs)?;
    let (record, folder) = run.reopen()?;
    let job = Job {
        test_command: None,
        applies_anyway: false,
        requirement: Requirement::in_language(&order.requirement, &Language::all()[0])?,
        order,
        folder,
        temperature: 0.0,
        max_time: None,
        limits: Limits::default(),
        confine: Sandbox::unconfinable,
        runs: runs.into(),
        means: Means::default(),
    };
    let mut model = ScriptedModel::new(["x = 1\n```\n"; 2]);
    // The model soon has no reply left, or none that the grammar allows.
    let _ = crew.run(&mut model, &job, Some(record), &Host::silent());
    Ok(())
}

impl Models for ScriptedModel {
    fn get(&mut self, _: Option<&str>, _: &Host) -> Result<&mut dyn ChatModel> {
        Ok(self)
    }
}

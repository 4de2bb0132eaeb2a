//! A run's record, as `runs`, `runs show` and `resume` read it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use devcrew_common::text::printable;
use devcrew_engine::chat::ChatModel;
use devcrew_engine::chat::scripted::ScriptedModel;
use devcrew_sandbox::{Limits, Sandbox};
use tempfile::TempDir;

use super::unpack;
use crate::crew::{Capabilities, Crew, CrewFiles, Job, ModelProvider, StoredRun};
use crate::event::Host;
use crate::ui::report;
use crate::verify::Language;

const FILES: [&str; 4] = ["run.json", "events.jsonl", "journal.json", "change.diff"];
/// They gather nothing from outside the run's folder.
const CREWS: [&str; 3] = ["build", "change", "guide"];

pub fn records(input: &[u8]) {
    let root = TempDir::new().unwrap();
    let [runs, folder] = ["runs", "project"].map(|it| dunce::canonicalize(&root).unwrap().join(it));
    unpack(input, &FILES, &runs.join("1-a"));
    let Some(mut run) = StoredRun::all(&runs, &Host::silent()).pop() else { return };
    // No record may steer the target to a folder of the machine's.
    fs::create_dir(&folder).unwrap();
    run.spec.folder = folder;

    if let Ok(report) = run.report() {
        let text = report::terminal::report(&report);
        let text = if console::colors_enabled() { String::new() } else { text };
        assert_eq!(printable(&text), text);
        let html = report::html::document(&report).unwrap();
        assert!(!html.contains("<script") && printable(&html) == html);
    }
    if CREWS.contains(&run.spec.crew_address()) && resume(&run, &runs).is_ok() {
        let record = StoredRun::all(&runs, &Host::silent()).pop().map(|stored| stored.record());
        assert!(record.is_some_and(|it| it.is_ok()), "going on spoiled the record");
    }
}

/// With no sandbox and nobody to ask, so that no command of the record's runs.
fn resume(run: &StoredRun, runs: &Path) -> Result<()> {
    let spec = run.spec.clone();
    let crew_files = CrewFiles::find(spec.crew_address(), None)?;
    let crew = Crew::prepare(&crew_files, &spec.requirement, &spec.inputs)?;
    let (record, folder) = run.reopen()?;
    let job = Job {
        test_command: None,
        applies_anyway: false,
        allows_more_packages: false,
        language: &Language::all()[0],
        spec,
        folder,
        temperature: 0.0,
        max_time: None,
        limits: Limits::default(),
        new_sandbox: Sandbox::unenforceable,
        runs: runs.into(),
        capabilities: Capabilities::default(),
    };
    let mut model = ScriptedModel::new(["x = 1\n```\n"; 2]);
    // The model soon has no reply left, or none that the grammar allows.
    let _ = crew.run(&mut model, &job, Some(record), &Host::silent());
    Ok(())
}

impl ModelProvider for ScriptedModel {
    fn get(&mut self, _: Option<&str>, _: &Host) -> Result<&mut dyn ChatModel> {
        Ok(self)
    }
}

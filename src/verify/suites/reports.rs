//! Machine-readable reports: JUnit XML, Jest's JSON, `go test -json`, and our helpers' own lines.

use indexmap::IndexMap;
use roxmltree::{Document, Node};
use serde::Deserialize;

use super::results::{Collector, TestStatus};

/// One that is damaged adds nothing.
pub fn read(report: &str, collector: &mut Collector) {
    if let Ok(document) = Document::parse(report) {
        junit(&document, collector);
    } else if let Ok(run) = serde_json::from_str(report) {
        jest(run, collector);
    } else {
        for line in report.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match line {
                ReportLine::Test { name, status, output } => collector.add(&name, status, &output),
                ReportLine::Package { package } => collector.add_package(&package),
                ReportLine::Lacks { lacks } => collector.results.lacks = Some(lacks),
                ReportLine::End { ended } => collector.results.is_reported |= ended,
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ReportLine {
    Test { name: String, status: TestStatus, output: String },
    Package { package: String },
    Lacks { lacks: String },
    End { ended: bool },
}

fn junit(document: &Document, collector: &mut Collector) {
    collector.results.is_reported = true;
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let child =
            |names: &[&str]| case.children().find(|it| names.contains(&it.tag_name().name()));
        let fault = child(&["failure", "error"]);
        let status = match (fault, child(&["skipped"])) {
            (Some(_), _) => TestStatus::Failed,
            (_, Some(_)) => TestStatus::Skipped,
            _ if case.attribute("status") == Some("disabled") => TestStatus::Skipped,
            _ => TestStatus::Passed,
        };
        let mut parts: Vec<_> =
            ["classname", "name"].iter().filter_map(|it| case.attribute(*it)).collect();
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        let text = |node: Node<'_, '_>| node.text().map(String::from);
        let output = fault.and_then(text).or_else(|| child(&["system-out"]).and_then(text));
        collector.add(&parts.join("::"), status, &output.unwrap_or_default());
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestRun {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    full_name: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

/// Vitest writes the same.
fn jest(run: JestRun, collector: &mut Collector) {
    collector.results.is_reported = true;
    for file in run.test_results {
        // As when it cannot be imported.
        if file.status == "failed" && file.assertion_results.iter().all(|it| it.status != "failed")
        {
            collector.add(&file.name, TestStatus::Failed, &file.message);
        }
        for test in file.assertion_results {
            let status = match &*test.status {
                "passed" => TestStatus::Passed,
                "failed" => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            let output = test.failure_messages.unwrap_or_default().join("\n");
            collector.add(&format!("{} > {}", file.name, test.full_name.trim()), status, &output);
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GoEvent {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

/// If `output` holds Go's events, reads them and gives what Go prints without `-json`.
pub fn read_go(output: &str, collector: &mut Collector) -> Option<String> {
    let (mut plain, mut has_events) = (String::new(), false);
    let mut running = IndexMap::<String, String>::new();
    for line in output.lines() {
        let event = line.starts_with('{').then(|| serde_json::from_str::<GoEvent>(line).ok());
        let Some(GoEvent { action, package, test, output }) = event.flatten() else {
            plain.extend([line, "\n"]);
            continue;
        };
        has_events = true;
        let Some(name) = test.map(|test| format!("{package} {test}")) else {
            plain += &output;
            continue;
        };
        *running.entry(name.clone()).or_default() += &output;
        let status = match &*action {
            "pass" => TestStatus::Passed,
            "fail" => TestStatus::Failed,
            "skip" => TestStatus::Skipped,
            _ => continue,
        };
        collector.add(&name, status, &running.swap_remove(&name).unwrap_or_default());
    }
    // A crash or an exit ended the program in the middle of these.
    running.iter().for_each(|(name, output)| collector.add(name, TestStatus::Failed, output));
    collector.results.is_reported |= has_events;
    has_events.then_some(plain)
}

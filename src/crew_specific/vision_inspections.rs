//! Reads a Vision_Inspect service, and works out its statistics so that no model has to.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::text::printable_line;
use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use crate::event::{Host, ToolEffect};
use crate::tools::web::WebClient;
use crate::tools::{Tool, ToolArguments};

const PAGE: usize = 200;
const MAX_INSPECTIONS: usize = 1_000_000;
const MAX_ROWS: usize = 10;
const RESULTS: [&str; 4] = ["PASS", "FAIL", "REVIEW", "UNKNOWN"];
/// Their findings are text that was read, and no defects.
const READING_TASKS: [&str; 3] =
    ["nameplate_ocr", "serial_number_extraction", "engineering_drawing_interpretation"];

/// Nearly all of it is a vision model's word, which the service does not validate.
#[derive(Deserialize)]
struct Inspection {
    job_id: String,
    timestamp: Option<String>,
    task_type: Option<String>,
    pass_fail: Option<String>,
    confidence: Option<f64>,
    latency_ms: Option<f64>,
    findings: Option<Vec<Defect>>,
}

#[derive(Deserialize)]
struct Defect {
    label: Option<String>,
    severity: Option<String>,
}

pub fn tool(web: &WebClient) -> Tool<'_> {
    let about = "Get the statistics of the Vision_Inspect service at `url`.";
    let parameters = ["url", "since?", "task_type?"];
    Tool::new("vision_statistics", about, &parameters, ToolEffect::Read, |it, host| {
        let tally = read(web, it, host)
            .context("cannot read the inspections; check the service and its address")?;
        ensure!(
            tally.all.count() > 0,
            "the service has no such inspections; leave out `since` and `task_type`, or inspect something"
        );
        Ok(tally.page())
    })
}

fn read(web: &WebClient, arguments: ToolArguments, host: &Host) -> Result<InspectionTotals> {
    let address = format!("{}/inspections", arguments.text("url")?.trim_end_matches('/'));
    let filters = [
        ("since", utc(arguments.optional("since"))?),
        ("task_type", arguments.optional("task_type").into()),
    ];
    let filters = filters.iter().filter(|(_, value)| !value.is_empty());
    let url = Url::parse_with_params(&address, filters)
        .context("give one such as http://localhost:8000")?;
    let (mut tally, mut seen) = (InspectionTotals::default(), HashSet::new());
    for offset in (0..MAX_INSPECTIONS).step_by(PAGE) {
        let mut url = url.clone();
        url.query_pairs_mut()
            .extend_pairs([("limit", PAGE.to_string()), ("offset", offset.to_string())]);
        let page: Vec<Inspection> = serde_json::from_str(&web.get(url.as_str(), host)?.text)
            .context("its answer is no list of them")?;
        let (length, known) = (page.len(), seen.len());
        // New inspections push older ones onto the next page. Ids are short enough to recur.
        let is_new = |it: &Inspection| seen.insert((it.job_id.clone(), it.timestamp.clone()));
        page.into_iter().filter(is_new).for_each(|it| tally.add(it));
        if length < PAGE {
            return Ok(tally);
        }
        ensure!(seen.len() > known, "it gives the same page for every offset");
    }
    bail!("there are over {MAX_INSPECTIONS}; give `since`")
}

/// The service compares times as text, in UTC. A time with no zone mark is a prefix of all within
/// its second.
fn utc(since: &str) -> Result<String> {
    if since.is_empty() || (since.len() == 10 && since.parse::<jiff::civil::Date>().is_ok()) {
        return Ok(since.into());
    }
    let time: Timestamp =
        since.parse().ok().context("give `since` as 2026-03-01 or 2026-03-01T06:00:00Z")?;
    Ok(format!("{time:.0}").trim_end_matches('Z').into())
}

/// Counts of [`RESULTS`].
#[derive(Default)]
struct InspectionResults([usize; 4]);

impl InspectionResults {
    fn count(&self) -> usize {
        self.0.iter().sum()
    }

    fn row(&self, name: &str) -> String {
        let [passed, failed, review, unknown] = self.0;
        let rate = 100.0 * passed as f64 / self.count() as f64;
        format!(
            "| {name} | {} | {passed} | {failed} | {review} | {unknown} | {rate:.1}% |\n",
            self.count()
        )
    }
}

#[derive(Default)]
struct InspectionTotals {
    all: InspectionResults,
    by_task: BTreeMap<String, InspectionResults>,
    defects: BTreeMap<String, usize>,
    severities: BTreeMap<String, usize>,
    /// Of those with a result: the others never reached the model, or got no answer.
    confidences: Vec<f64>,
    latencies: Vec<f64>,
    period: Option<(Timestamp, Timestamp)>,
}

impl InspectionTotals {
    fn add(&mut self, inspection: Inspection) {
        let (task, said) = (cell(inspection.task_type), inspection.pass_fail.unwrap_or_default());
        let result =
            RESULTS.iter().position(|it| it.eq_ignore_ascii_case(said.trim())).unwrap_or(3);
        self.all.0[result] += 1;
        if result != 3 {
            self.confidences.extend(inspection.confidence);
            self.latencies.extend(inspection.latency_ms);
        }
        if let Some(time) = inspection.timestamp.and_then(|it| it.parse::<Timestamp>().ok()) {
            self.period = Some(
                self.period.map_or((time, time), |(first, last)| (first.min(time), last.max(time))),
            );
        }
        for finding in
            inspection.findings.into_iter().flatten().filter(|_| !READING_TASKS.contains(&&*task))
        {
            *self.defects.entry(cell(finding.label)).or_default() += 1;
            *self.severities.entry(cell(finding.severity)).or_default() += 1;
        }
        self.by_task.entry(task).or_default().0[result] += 1;
    }

    fn page(mut self) -> String {
        let mut text = String::new();
        if let Some((first, last)) = self.period {
            text += &format!("From {first:.0} to {last:.0}.\n\n");
        }
        text += "| Task | Inspections | Passed | Failed | To review | Unknown | Pass rate |\n|---|---|---|---|---|---|---|\n";
        text += &self.all.row("all");
        text.extend(self.by_task.iter().map(|(task, results)| results.row(task)));
        text += "\n";
        if !self.confidences.is_empty() {
            let mean = self.confidences.iter().sum::<f64>() / self.confidences.len() as f64;
            text += &format!("- Mean confidence, without the unknown: {mean:.2}\n");
        }
        self.latencies.sort_by(f64::total_cmp);
        if let Some(slowest) = self.latencies.last() {
            let count = self.latencies.len();
            let median = self.latencies[(count - 1) / 2].midpoint(self.latencies[count / 2]);
            text += &format!(
                "- Latency, without the unknown: median {median:.0} ms, slowest {slowest:.0} ms\n"
            );
        }
        text += &format!("- Defects found: {}\n", self.defects.values().sum::<usize>());
        if !self.defects.is_empty() {
            text += &format!(
                "- By kind: {}\n- By severity: {}\n",
                commonest(&self.defects),
                commonest(&self.severities)
            );
        }
        text
    }
}

/// A name from the service, as plain text that fits a table.
fn cell(name: Option<String>) -> String {
    let name = printable_line(name.as_deref().unwrap_or("unnamed").trim()).to_lowercase();
    name.replace(['|', '<', '>', '[', ']', '`'], " ")
}

fn commonest(counts: &BTreeMap<String, usize>) -> String {
    let mut counts: Vec<_> = counts.iter().map(|(name, &count)| (name.as_str(), count)).collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    if counts.len() > MAX_ROWS {
        let rest = counts.drain(MAX_ROWS..).map(|(_, count)| count).sum();
        counts.push(("all others", rest));
    }
    counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", ")
}

//! HTML from our templates. Every value in it is escaped, and spelled out as for a terminal.

use std::sync::LazyLock;

use anyhow::Result;
use devcrew_common::text::{counted, printable};
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::json;

use crate::crew::RunReport;
use crate::ui::summary;

pub const STYLE: &str = include_str!("report.css");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    // It is the `.html` that turns escaping on.
    for (name, source) in [
        ("parts.html", include_str!("parts.html")),
        ("report.html", include_str!("report.html")),
        ("document.html", include_str!("document.html")),
        ("event.html", include_str!("event.html")),
    ] {
        templates.add_template(name, source).expect("a valid template");
    }
    templates.add_global("style", Value::from_safe_string(STYLE.into()));
    templates.add_filter("duration", super::duration);
    templates.add_filter("counted", counted);
    templates.add_filter("in_url", in_url);
    templates.add_filter("diff_kind", summary::diff_kind);
    templates
});

/// One file that needs no other, and runs no script.
pub fn document(report: &RunReport) -> Result<String> {
    fill("document.html", json!({"run": report}))
}

/// The same report for the local page, where its files can be downloaded.
pub fn fragment(report: &RunReport) -> Result<String> {
    fill("report.html", json!({"run": report, "is_served": true}))
}

/// One entry in the stream of a run that is going on.
pub fn event(parts: impl Serialize) -> Result<String> {
    fill("event.html", parts)
}

pub fn in_url(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn fill(name: &str, values: impl Serialize) -> Result<String> {
    let html = TEMPLATES.get_template(name)?.render(Serde(values))?;
    Ok(printable(&html).into_owned())
}

//! Whether the numbers in a text come from its sources. It cannot tell whether they are used rightly.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use indexmap::IndexSet;
use regex::Regex;

use crate::verify::{Check, CheckKind};

/// Captures a number, unless it numbers a list's item.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[\s#*]*[0-9]+[.)]\s|\b([0-9]+(?:,[0-9]{3}\b)*(?:\.[0-9]+)?)"));

fn numbers(text: &str) -> impl Iterator<Item = (&str, f64)> {
    NUMBER.captures_iter(text).filter_map(|found| {
        let written = found.get(1)?.as_str();
        Some((written, written.replace(',', "").parse().ok()?))
    })
}

/// A number may be rounded.
pub fn check_figures(text: &str, sources: &str) -> Check {
    let mut known: Vec<_> = numbers(sources).map(|(_, value)| value).collect();
    known.sort_by(f64::total_cmp);
    let is_invented = |(written, value): &(&str, f64)| {
        let decimals = written.split_once('.').map_or(0, |(_, digits)| digits.len());
        let half_step = 0.5001 / 10f64.powi(decimals as i32);
        let nearest = known.get(known.partition_point(|it| *it < value - half_step));
        nearest.is_none_or(|it| *it > value + half_step)
    };
    let invented: IndexSet<_> =
        numbers(text).filter(is_invented).map(|(written, _)| written).collect();
    let list = Vec::from_iter(invented).join(", ");
    let fault = (!list.is_empty()).then(|| format!("these figures are not in the data: {list}"));
    Check::of(CheckKind::Figures, None, fault)
}

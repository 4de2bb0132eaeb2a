//! What a write would do to a file.

use similar::TextDiff;

/// Empty if nothing changes. `old` is `None` for a new file.
pub fn unified_diff(path: &str, old: Option<&str>, new: &str) -> String {
    let old_name = old.map_or("/dev/null".into(), |_| format!("a/{path}"));
    let diff = TextDiff::from_lines(old.unwrap_or_default(), new);
    diff.unified_diff().header(&old_name, &format!("b/{path}")).to_string()
}

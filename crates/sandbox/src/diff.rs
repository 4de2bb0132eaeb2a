//! What a write would do to a file.

use similar::TextDiff;

/// Empty if nothing changes. `old` is `None` for a new file.
pub fn unified_diff(path: &str, old: Option<&str>, new: &str) -> String {
    let old_name = old.map_or("/dev/null".into(), |_| format!("a/{path}"));
    let diff = TextDiff::from_lines(old.unwrap_or_default(), new);
    diff.unified_diff().header(&old_name, &format!("b/{path}")).to_string()
}

/// For a file that is deleted, or moved `to` a path where it has a new text.
pub fn removal_diff(path: &str, old: &str, to: Option<(&str, &str)>) -> String {
    let (new_name, new) =
        to.map_or(("/dev/null".into(), ""), |(to, text)| (format!("b/{to}"), text));
    let header = match to {
        Some((to, _)) => {
            format!("diff --git a/{path} b/{to}\nrename from {path}\nrename to {to}\n")
        }
        None => format!("diff --git a/{path} b/{path}\ndeleted file mode 100644\n"),
    };
    let diff = TextDiff::from_lines(old, new);
    header + &diff.unified_diff().header(&format!("a/{path}"), &new_name).to_string()
}

//! A report as a request for `change`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::review::{Finding, Report};
use crate::text::printable_line;

impl Report {
    /// For the project in `folder`, if anything there can be fixed; and why each other file is left.
    pub fn request_to_fix(&self, folder: &Path) -> (Option<String>, Vec<String>) {
        let root = folder.canonicalize().unwrap_or_default();
        let (mut list, mut left) = (String::new(), BTreeMap::new());
        for finding in &self.findings {
            let Finding { path, line, quote, message, suggestion, .. } = finding;
            let file = Path::new(path).canonicalize().unwrap_or_default();
            let why = match file.strip_prefix(&root) {
                // The writer's text and the diff would show it.
                _ if self.holders_of_secrets.contains(path) => {
                    "it holds a secret; take that out first"
                }
                Err(_) => "it is outside this folder; review it from its own project",
                Ok(inside) => {
                    let entry = format!(
                        "- {}, line {line}, `{quote}`: {message} {suggestion}",
                        inside.display()
                    );
                    list += &format!("\n{}", printable_line(&entry));
                    continue;
                }
            };
            left.insert(path, format!("{path} is not fixed, because {why}"));
        }
        (
            (!list.is_empty()).then(|| format!("Make these corrections:{list}")),
            left.into_values().collect(),
        )
    }
}

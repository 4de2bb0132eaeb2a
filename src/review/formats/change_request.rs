//! A report as a request for `change`.

use std::collections::BTreeSet;
use std::path::Path;

use devcrew_common::paths::slashed;
use devcrew_common::text::printable_line;

use crate::review::{Finding, FoundBy, Proof, ReviewReport};
use crate::secrets::MASK;

pub struct FixRequest {
    pub text: String,
    /// Its findings, with paths relative to the project.
    pub fixes: Vec<Finding>,
}

impl ReviewReport {
    /// For the project in `folder`, if anything there can be fixed; and why the rest is left.
    pub fn request_to_fix(&self, folder: &Path) -> (Option<FixRequest>, Vec<String>) {
        let root = folder.canonicalize().unwrap_or_default();
        let (mut list, mut fixes, mut left) = (String::new(), Vec::new(), BTreeSet::new());
        for finding in &self.findings {
            let Finding { path, line, quote, message, suggestion, .. } = finding;
            let file = Path::new(path).canonicalize().unwrap_or_default();
            let shows_secret = finding.found_by == FoundBy::Pattern
                || [quote, message, suggestion].iter().any(|it| it.contains(MASK));
            left.insert(match file.strip_prefix(&root) {
                // The writer would copy the mask into the file.
                _ if shows_secret => format!(
                    "{path}:{line} is not fixed, because it holds a secret; take that out first"
                ),
                Err(_) => format!(
                    "{path} is not fixed, because it is outside this folder; review it from its own project"
                ),
                Ok(inside) => {
                    let entry = format!(
                        "- {}, line {line}, `{quote}`: {message} {suggestion}",
                        slashed(inside)
                    );
                    list += &format!("\n{}", printable_line(&entry));
                    let example = finding.proof.as_ref().and_then(example);
                    list.extend(example.filter(|it| !it.contains(MASK)));
                    fixes.push(Finding { path: slashed(inside), ..finding.clone() });
                    continue;
                }
            });
        }
        (
            (!list.is_empty())
                .then(|| FixRequest { text: format!("Make these corrections:{list}"), fixes }),
            left.into_iter().collect(),
        )
    }
}

/// A reproduced wrong answer as an example, which `change` then holds its work to.
fn example(Proof { input, result }: &Proof) -> Option<String> {
    let (wanted, _) = result.strip_prefix("It should return ")?.split_once(", and returns ")?;
    Some(format!("\n  {}", printable_line(&format!("`{input}` should return `{wanted}`."))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::examples::{ExpectedResult, calls};

    #[test]
    fn a_reproduced_answer_reads_back_as_an_example() {
        let result = "It should return [2], and returns 1.5.".into();
        let text = example(&Proof { input: "f(3, 'a')".into(), result }).unwrap();
        let [call] = &calls(&text)[..] else { panic!("{text}") };
        assert_eq!(
            (&*call.code, &call.answer),
            ("f(3, 'a')", &ExpectedResult::Value("[2]".into()))
        );
    }
}

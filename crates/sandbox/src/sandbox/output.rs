//! What a command printed, and how it ended.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::{Captures, Regex};

use super::super::ProjectDir;
use super::Termination;

#[derive(Clone, Debug, PartialEq)]
pub struct CommandOutput {
    pub ending: Termination,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The files named `report-*` that it left in `$TMPDIR`.
    pub reports: Vec<Vec<u8>>,
    pub(super) project: PathBuf,
    pub(super) scratch: PathBuf,
}

impl CommandOutput {
    pub fn succeeded(&self) -> bool {
        self.ending == Termination::Exited(0)
    }

    /// Both streams, [tidied](Self::tidy).
    pub fn text(&self) -> String {
        let streams = [&self.stdout, &self.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let streams = streams.iter().map(|stream| stream.trim_end());
        self.tidy(&streams.filter(|stream| !stream.is_empty()).collect::<Vec<_>>().join("\n"))
    }

    /// Without colour codes, and with paths made relative so that they read the same wherever the
    /// project is.
    pub fn tidy(&self, text: &str) -> String {
        let mut text = console::strip_ansi_codes(text).into_owned();
        let mut folders = [&self.project, &self.scratch].map(|it| it.to_string_lossy().to_string());
        if cfg!(windows) {
            text = as_on_unix(&text, &folders);
            folders = folders.map(|folder| folder.replace('\\', "/"));
        }
        let [project, scratch] = folders;
        text.replace(&scratch, "$TMPDIR")
            .replace(&format!("file:///{}/", project.trim_start_matches('/')), "")
            .replace(&format!("{project}/"), "")
    }
}

pub(super) fn reports_in(folder: &Path) -> Vec<Vec<u8>> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("report-")).collect();
    names.sort();
    // A command may have left a link, or a pipe.
    names.iter().filter_map(|name| ProjectDir::open(folder).ok()?.bytes(name).ok()?).collect()
}

/// Output from Windows, with LF after lines, and with `/` in the paths that start with one of
/// `folders` or that come before a line's number. Any other `\` may be an escape.
fn as_on_unix(text: &str, folders: &[String]) -> String {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"[\w.\\-]+\.[a-z]+([:(]\d|", line \d)"#));
    let slashed = |found: &Captures| found[0].replace('\\', "/");
    let mut text = text.replace("\r\n", "\n");
    for folder in folders {
        let below = Regex::new(&format!(r"{}(\\[\w.-]+)*", regex::escape(folder)));
        text = below.expect("it is escaped").replace_all(&text, slashed).into();
    }
    PLACE.replace_all(&text, slashed).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_from_windows_get_slashes_and_escapes_stay() {
        let plain = |text| as_on_unix(text, &[r"C:\Users\Jo (2)\app".into()]);
        for (printed, read) in [
            (r"at C:\Users\Jo (2)\app\lib\a.js", "at C:/Users/Jo (2)/app/lib/a.js"),
            (r#"File "lib\a.py", line 3"#, r#"File "lib/a.py", line 3"#),
            (r" --> src\main.rs:2:5", " --> src/main.rs:2:5"),
            ("'a\\nb.c' != ''\r\nok", "'a\\nb.c' != ''\nok"),
        ] {
            assert_eq!(plain(printed), read);
        }
    }
}

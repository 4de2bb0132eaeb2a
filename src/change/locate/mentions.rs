//! The project's files in a text, however they were pasted there.

use std::path::Path;
use std::sync::LazyLock;

use devcrew_common::paths::slashed;
use devcrew_common::text::regex;
use devcrew_sandbox::Project;
use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use regex::Regex;

/// A bare name that more files have means none of them.
const MAX_NAMESAKES: usize = 3;

/// Anything with a dot or a slash in it, and the line that follows in a traceback, a link or an error.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let part = r"[\w%+~@\-&&[^\p{Han}\p{Hiragana}\p{Katakana}]]";
    regex(&format!(
        r#"(?<path>{part}*(?:[./]+{part}+)+/?|{part}+/)(?:(?:"?`?, line |:|#L|\()(?<line>\d+))?"#
    ))
});

fn tokens(text: &str) -> Vec<(String, Option<usize>)> {
    let token = |found: regex::Captures| {
        let path = percent_decode_str(&found["path"]).decode_utf8_lossy();
        let line =
            found.name("line").and_then(|it| it.as_str().parse::<usize>().ok()?.checked_sub(1));
        (path.trim_start_matches('@').trim_start_matches("./").to_owned(), line)
    };
    PATH.captures_iter(&text.replace('\\', "/")).map(token).collect()
}

/// What looks like a path, less the project's own `root`, whether or not anything is there.
pub fn path_like(text: &str, root: &Path) -> Vec<String> {
    let text = text.replace(&format!("{}/", slashed(root)), "");
    let paths = tokens(&text).into_iter().map(|(path, _)| path);
    IndexSet::<_>::from_iter(paths.filter(|it| it.contains(char::is_alphabetic)))
        .into_iter()
        .collect()
}

/// Each file that `text` names, with the line, counted from 0, if it gives one.
pub fn files_in(text: &str, project: &Project) -> Vec<(String, Option<usize>)> {
    let mut found = IndexSet::new();
    for (token, line) in IndexSet::<_>::from_iter(tokens(text)) {
        found.extend(meant(&token, &project.files).into_iter().map(|path| (path.clone(), line)));
    }
    // These are not told from the words around them.
    let is_odd = |path: &&String| path.contains(' ') || !path.is_ascii();
    let odd =
        project.files.iter().filter(is_odd).filter(|it| text.replace('\\', "/").contains(*it));
    let odd: Vec<_> = odd.filter(|it| found.iter().all(|(path, _)| path != *it)).collect();
    found.into_iter().chain(odd.into_iter().map(|path| (path.clone(), None))).collect()
}

/// The longest path that `token` ends with, or else those that end with it. Letter case counts only
/// where it decides.
pub fn meant<'a>(token: &str, paths: &'a [String]) -> Vec<&'a String> {
    let ends_with = |whole: &str, end: &str| {
        let Some(start) = whole.len().checked_sub(end.len()) else { return false };
        whole.as_bytes()[start..].eq_ignore_ascii_case(end.as_bytes())
            && (start == 0 || whole.as_bytes()[start - 1] == b'/')
    };
    // A frame in an installed package may end like one of the project's files.
    if ["site-packages/", "node_modules/", ".cargo/"].iter().any(|it| token.contains(it)) {
        return Vec::new();
    }
    let whole = paths.iter().filter(|path| ends_with(token, path));
    if let Some(path) = whole.max_by_key(|path| (path.len(), token.ends_with(*path))) {
        return vec![path];
    }
    let alike: Vec<_> =
        paths.iter().filter(|path| ends_with(path, token)).take(MAX_NAMESAKES + 1).collect();
    if alike.len() > MAX_NAMESAKES { Vec::new() } else { alike }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_counts_however_it_is_pasted() {
        let mut project = Project::default();
        ["a.py", "src/a.py", "src/b.py", "my notes.md"]
            .into_iter()
            .for_each(|it| project.add(it.into()));
        for (text, path, line) in [
            ("see `src/b.py`.", "src/b.py", None),
            ("in “./src/a.py:12:3”", "src/a.py", Some(11)),
            (r"C:\work\app\SRC\B.PY", "src/b.py", None),
            (r#"File "/home/me/app/src/a.py", line 3, in f"#, "src/a.py", Some(2)),
            ("https://example.org/r/blob/main/src/b.py#L7", "src/b.py", Some(6)),
            ("@b.py, please", "src/b.py", None),
            ("请修改a.py文件", "a.py", None),
            ("fix my notes.md", "my notes.md", None),
            ("file:///app/my%20notes.md", "my notes.md", None),
        ] {
            assert_eq!(files_in(text, &project), [(path.to_owned(), line)], "{text}");
        }
        assert_eq!(files_in("rc/b.py, e.g. /lib/site-packages/x/a.py", &project), []);
    }
}

//! The tool that shows a whole project in little room.

use devcrew_code::outline;
use devcrew_sandbox::abridge;

use crate::crew::state::output::show_file;
use crate::event::ToolEffect;
use crate::tools::{ProjectFs, Tool};
use crate::verify::{formats, is_test_file};

const MAX_CHARS: usize = 12_000;
/// A longer file gives only its signatures.
const MAX_FILE_CHARS: usize = 2_500;
const MAX_NAMES_CHARS: usize = 1_500;

pub fn tool(project_fs: &dyn ProjectFs) -> Tool<'_> {
    let about = "Show the project's files: short ones whole, and the signatures in long ones.";
    Tool::new("project_outline", about, &[], ToolEffect::Read, |_, host| {
        let mut paths = project_fs.files(host)?;
        anyhow::ensure!(!paths.is_empty(), "the folder holds no files; name a project's folder");
        let is_readme = |path: &str| path.to_lowercase().starts_with("readme");
        paths.sort_by_key(|path| (is_test_file(path), path.matches('/').count(), !is_readme(path)));
        let (mut text, mut others) = (String::new(), Vec::new());
        for path in paths {
            let is_wanted = text.len() < MAX_CHARS
                && !is_test_file(&path)
                && (formats::is_code(&path) || is_readme(&path));
            match is_wanted.then(|| project_fs.read(&path).ok()).flatten() {
                Some(whole) => {
                    let brief = (whole.len() > MAX_FILE_CHARS)
                        .then(|| outline::signatures(&path, &whole))
                        .flatten();
                    text += &(show_file(&path, &abridge(&brief.unwrap_or(whole), MAX_FILE_CHARS))
                        + "\n\n");
                }
                None => others.push(path),
            }
        }
        if !others.is_empty() {
            text += &format!("Not shown: {}", abridge(&others.join(", "), MAX_NAMES_CHARS));
        }
        Ok(text)
    })
}

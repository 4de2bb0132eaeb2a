//! Checks that need no toolchain: of files in formats that are no [`Language`], and of figures.

mod number_grounding;

use std::path::Path;

pub use self::number_grounding::check_figures;
use super::{Check, CheckKind, Language};
use crate::crew_specific::{plc_syntax, react_components};

fn extension(path: &str) -> String {
    Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn is_prose(path: &str) -> bool {
    matches!(&*extension(path), "" | "md" | "markdown" | "txt" | "rst" | "adoc")
}

/// Whether a reviewer should read it, though we may not be able to check it.
pub fn is_code(path: &str) -> bool {
    let others = "jsx tsx vue svelte st java kt cs cc cpp hpp rb php swift scala lua sql";
    Language::for_path(path).is_some() || others.split(' ').any(|it| it == extension(path))
}

/// The label of a Markdown fence around the file.
pub fn fence_label(path: &str) -> String {
    match Language::for_path(path) {
        Some(language) => language.fence.clone(),
        None if extension(path) == "md" => "markdown".into(),
        None => extension(path).replace(|it: char| !it.is_ascii_alphanumeric(), ""),
    }
}

/// `None` for a format that we do not know. `read` gives the project's other files.
pub fn check_form(path: &str, text: &str, read: &dyn Fn(&str) -> Option<String>) -> Option<Check> {
    let fault = match &*extension(path) {
        "json" => {
            serde_json::from_str::<serde::de::IgnoredAny>(text).err().map(|it| it.to_string())
        }
        "jsx" | "tsx" => react_components::fault(path, text, read),
        "st" => plc_syntax::fault(text),
        _ => return None,
    };
    Some(Check::of(CheckKind::Syntax, Some(path), fault))
}

#[cfg(test)]
mod tests;

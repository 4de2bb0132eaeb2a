//! A report as a compiler would print it.

use annotate_snippets::{AnnotationKind, Level, Patch, Renderer, Snippet};
use devcrew_common::text::{MAX_BYTES, printable, printable_line};

use crate::review::{Finding, ReviewReport, Severity};

/// Wide enough for any quote, so that none is trimmed.
const WIDTH: usize = 400;
const MAX_INDENT: usize = 1000;

impl ReviewReport {
    /// For standard output, in colour if that is a terminal.
    pub fn text(&self) -> String {
        let mut text: String = self.findings.iter().map(|it| it.text() + "\n\n").collect();
        for skipped in &self.skipped {
            text += &printable_line(&format!("{}: skipped: {}", skipped.path, skipped.reason));
            text += "\n";
        }
        text + &self.conclusion() + "\n"
    }
}

impl Finding {
    /// As one of [`ReviewReport::text`]'s.
    pub fn text(&self) -> String {
        let renderer =
            if console::colors_enabled() { Renderer::styled() } else { Renderer::plain() };
        snippet(self, &renderer.term_width(WIDTH))
    }
}

fn snippet(finding: &Finding, renderer: &Renderer) -> String {
    let Finding { line, severity, category, fix, proof, .. } = finding;
    let [path, quote, message, suggestion] =
        [&finding.path, &finding.quote, &finding.message, &finding.suggestion]
            .map(|it| printable_line(it));
    // A damaged record may hold any numbers.
    let (line, column) = ((*line).clamp(1, MAX_BYTES), finding.column.clamp(1, MAX_INDENT));
    let indentation = " ".repeat(column - 1);
    let code = format!("{indentation}{quote}\n");
    let span = indentation.len()..code.len() - 1;

    let level = match severity {
        Severity::Critical | Severity::High => Level::ERROR,
        Severity::Medium => Level::WARNING,
        Severity::Low => Level::NOTE,
    };
    let source = Snippet::source(&code).line_start(line).path(&path);
    let title =
        level.with_name(severity.to_string()).primary_title(message).id(category.to_string());
    let mut problem = title.element(source.annotation(AnnotationKind::Primary.span(span.clone())));
    if let Some(proof) = proof {
        let text = printable(&format!("{}\n{}", proof.input, proof.result)).into_owned();
        problem = problem.element(Level::NOTE.with_name("reproduced").message(text));
    }
    let help = Level::HELP.with_name("fix");
    match fix.as_deref().filter(|fix| !fix.is_empty()) {
        Some(fix) => {
            let patch = Patch::new(span, printable(fix).replace('\n', &format!("\n{indentation}")));
            let patched = Snippet::source(&code).line_start(line).path(&path).patch(patch);
            renderer.render(&[problem, help.secondary_title("change the line").element(patched)])
        }
        None => renderer.render(&[problem.element(help.message(suggestion))]),
    }
}

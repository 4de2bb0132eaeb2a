//! What Tab offers, and when Enter only starts another line.

use devcrew_common::text::printable_line;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

pub struct TabCompleter {
    /// Those that may open a line, with their `/` or `@`.
    words: Vec<String>,
    paths: FilenameCompleter,
}

impl TabCompleter {
    pub fn new(words: Vec<String>) -> Self {
        Self { words, paths: FilenameCompleter::new() }
    }

    fn candidates(&self, line: &str, cursor: usize) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        if typed.starts_with(['/', '@']) && !typed.contains(char::is_whitespace) {
            let words = self.words.iter().filter(|word| word.starts_with(typed));
            let pair =
                |word: &String| Pair { display: word.clone(), replacement: format!("{word} ") };
            return Ok((0, words.map(pair).collect()));
        }
        self.paths.complete_path(line, cursor)
    }
}

impl Completer for TabCompleter {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, mut pairs) = self.candidates(line, cursor)?;
        // The editor prints them as they are.
        pairs.retain(|it| printable_line(&it.display) == it.display);
        Ok((start, pairs))
    }
}

impl Validator for TabCompleter {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let goes_on = context.input().ends_with('\\');
        Ok(if goes_on { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Hinter for TabCompleter {
    type Hint = String;
}

impl Highlighter for TabCompleter {}

impl Helper for TabCompleter {}

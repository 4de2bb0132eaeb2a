//! The user as the audience of a turn, and what the program makes of their words. Small models talk
//! of a file that they have not read, and describe a call in place of making it.

use std::sync::LazyLock;

use anyhow::Result;
use devcrew_common::text::regex;
use devcrew_engine::chat::ToolCall;
use devcrew_sandbox::{CommandOutput, Project, abridge};
use indexmap::IndexSet;
use regex::Regex;

use crate::crew::definition::{AgentConfig, SEND_MESSAGE};
use crate::crew::run::Run;
use crate::crew::run::hooks::{Intent, Recipient, RunHooks};
use crate::crew::run::output::show_file;
use crate::event::{Event, Host};
use crate::tools::{FILE_PATH, FILE_READ, FILE_WRITER};

/// The files of one message may take one part in this many of the context.
const FILES_SHARE: usize = 4;
/// Of a command's output.
const MAX_SHOWN_CHARS: usize = 3_000;

/// The verb that opens a message, after any courtesy or place, and the word that it acts on.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"(please|now|ok|okay|yes|then|and|also|(can|could|would) you|in \S+)\W+";
    regex(&format!(r"(?i)^\s*({lead})*(?<verb>\w+) +(the +)?@?(?<object>[\w-]*)"))
});
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"^[\w./-]*\w\.[a-z]\w{0,3}$"));
/// What follows is what to write about, and not where.
static TOPIC: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)\s(of|on|about|what|how|why|(explain|describ|summari[sz])\w*)\s"));
static GOES_ON: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\b(and|then)\b|[.?!] |\n"));

/// Ends a turn. The user is there to say why, and a model would only try the same again.
#[derive(Debug, thiserror::Error)]
#[error("a change was denied")]
pub struct UserRefused;

pub struct ChatHooks<'a> {
    pub words: &'a str,
}

impl RunHooks for ChatHooks<'_> {
    fn bear_refusal(&self) -> Result<()> {
        Err(UserRefused.into())
    }

    /// One who has asked for a command wants its output, and not only an agent's account of it.
    fn hear_command(&self, line: &str, output: &CommandOutput, host: &Host) {
        let text = format!("{}\n", abridge(output.text().trim_end(), MAX_SHOWN_CHARS));
        host.emit(Event::Result { task: line.into(), text });
    }

    fn users_words_for(&self, run: &Run, receiver: &AgentConfig) -> Option<&str> {
        let spec = ORDER.captures(self.words)?;
        let is_named = |(key, it): (&String, &AgentConfig)| {
            key.eq_ignore_ascii_case(&spec["object"]) && std::ptr::eq(it, receiver)
        };
        let rest = self.words[spec.get_match().end()..].trim().trim_start_matches("to ");
        run.crew.agents.iter().any(is_named).then_some(rest)
    }

    /// A file that the reader has been shown is not shown again, unless it is to be rewritten.
    fn intent(&self, run: &Run, message: &str, reader: Recipient, host: &Host) -> Result<Intent> {
        let (Recipient { toolbox, model, history }, copies) = (reader, run.copies.borrow());
        let distinct: IndexSet<_> = words(message).collect();
        let named: IndexSet<_> =
            distinct.into_iter().filter_map(|word| meant(word, &copies.project)).collect();
        let is_file = |word: &str| meant(word, &copies.project).is_some();
        let is_agent = |name: &str| run.crew.agents.keys().any(|it| it.eq_ignore_ascii_case(name));
        let has = |name: &str| toolbox.specs().iter().any(|tool| tool.name == name);
        let mut first_tool = tool_for(message, &is_file, &is_agent).filter(|it| has(it));

        let (mut files, mut room) = (String::new(), model.context() / FILES_SHARE);
        let is_wanted = has(FILE_READ) && first_tool != Some(SEND_MESSAGE);
        let mut unseen = named.len();
        for path in named.into_iter().filter(|_| is_wanted) {
            let arguments = [(FILE_PATH.into(), path.into())].into_iter().collect();
            let read = toolbox.call(&ToolCall { name: FILE_READ.into(), arguments }, host)?;
            let shown = show_file(path, &read.text) + "\n\n";
            let is_known = history.iter().any(|it| it.content.contains(&shown));
            if !read.succeeded || (is_known && first_tool != Some(FILE_WRITER)) {
                continue;
            }
            match room.checked_sub(model.count_tokens(&shown)?) {
                Some(left) => (files, room, unseen) = (files + &shown, left, unseen - 1),
                None => {
                    host.notice(format!(
                        "{path} is not shown to the agent, being too long for the context; `/change` works on parts of a file"
                    ));
                }
            }
        }
        // It would be rewritten blind.
        first_tool.take_if(|tool| *tool == FILE_WRITER && unseen > 0);
        let is_one_call = first_tool.is_some() && !GOES_ON.is_match(message);
        Ok(Intent { files, first_tool, is_one_call })
    }
}

/// The file of that path, or else the only one that ends so.
fn meant<'a>(word: &'a str, project: &'a Project) -> Option<&'a str> {
    if project.has(word) {
        return Some(word);
    }
    let ends_so = |path: &&String| path.strip_suffix(word).is_some_and(|rest| rest.ends_with('/'));
    let mut alike = FILE_NAME.is_match(word).then(|| project.files.iter().filter(ends_so))?;
    alike.next().filter(|_| alike.next().is_none()).map(String::as_str)
}

/// Less the punctuation around them.
fn words(message: &str) -> impl Iterator<Item = &str> {
    let words = message.split(|it: char| it.is_whitespace() || "\"'`(),:;?!".contains(it));
    words.map(|word| word.trim_start_matches("./").trim_end_matches('.'))
}

fn tool_for(
    message: &str,
    is_file: &dyn Fn(&str) -> bool,
    is_agent: &dyn Fn(&str) -> bool,
) -> Option<&'static str> {
    let spec = ORDER.captures(message)?;
    // Later lines may be pasted code, where much looks like a file's name.
    let has_new_file =
        words(message.lines().next()?).any(|it| FILE_NAME.is_match(it) && !is_file(it));
    let names_file = |text| words(text).any(is_file);
    let before_topic = TOPIC.split(message).next()?;
    match &*spec["verb"].to_lowercase() {
        "ask" | "tell" | "have" | "get" | "let" if is_agent(&spec["object"]) => Some(SEND_MESSAGE),
        "run" | "execute" => Some("command_executor"),
        "create" | "write" if has_new_file || names_file(before_topic) => Some(FILE_WRITER),
        "add" | "implement" | "save" if has_new_file || names_file(message) => Some(FILE_WRITER),
        "update" if spec["object"].eq_ignore_ascii_case("me") => None,
        "rewrite" | "fix" | "change" | "edit" | "update" | "refactor" if names_file(message) => {
            Some(FILE_WRITER)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_its_path_or_by_a_name_that_no_other_has() {
        let mut project = Project::default();
        for path in ["a.py", "src/a.py", "src/b.py", "src/c.py", "lib/c.py", "bin/the"] {
            project.add(path.into());
        }
        let found = ["a.py", "b.py", "c.py", "rc/b.py", "the"].map(|word| meant(word, &project));
        assert_eq!(found, [Some("a.py"), Some("src/b.py"), None, None, None]);
    }

    #[test]
    fn only_a_plain_order_picks_the_first_tool() {
        for (message, tool) in [
            ("Create src/calc.py with add(a, b).", Some(FILE_WRITER)),
            ("OK, in `calc.py`, please add a docstring", Some(FILE_WRITER)),
            ("Could you run the tests?", Some("command_executor")),
            ("Ask the reviewer to fix calc.py", Some(SEND_MESSAGE)),
            ("Tell me about calc.py", None),
            ("Write a haiku on Python 3.12", None),
            ("How would you fix calc.py?", None),
            ("Fix absent.py", None),
            ("Fix the name of add in calc.py", Some(FILE_WRITER)),
            ("Write calc.py again, on one line", Some(FILE_WRITER)),
            ("Write a summary of calc.py to NOTES.md", Some(FILE_WRITER)),
            ("Write a summary of calc.py", None),
            ("Create a list of the functions in calc.py", None),
            ("Write down what calc.py does", None),
            ("Update me on calc.py", None),
            ("Do not change calc.py", None),
            ("Fix this:\nos.path", None),
        ] {
            let found = tool_for(message, &|path| path == "calc.py", &|name| name == "reviewer");
            assert_eq!(found, tool, "{message}");
        }
    }
}

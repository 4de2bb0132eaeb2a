//! What the program makes of a message before an agent reads it. Small models talk of a file that
//! they have not read, and describe a call in place of making it.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use regex::Regex;

use super::definition::{Member, SEND_MESSAGE};
use super::output::show_file;
use super::run::Run;
use crate::chat::{ChatModel, Message, ToolCall};
use crate::event::Host;
use crate::tools::{FILE_PATH, FILE_WRITER, Site, Toolbox};

const FILE_READ: &str = "file_read";
/// The files of one message may take one part in this many of the context.
const FILES_SHARE: usize = 4;

/// The verb that opens a message, after any courtesy or place, and the word that it acts on.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"(please|now|ok|okay|yes|then|and|also|(can|could|would) you|in \S+)\W+";
    Regex::new(&format!(r"(?i)^\s*({lead})*(?<verb>\w+) +(the +)?@?(?<object>[\w-]*)"))
        .expect("a valid pattern")
});
static FILE_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[\w./-]*\w\.[a-z]\w{0,3}$").expect("a valid pattern"));
static GOES_ON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\b(and|then)\b|[.?!] |\n").expect("a valid pattern"));

/// Ends a turn. The user is there to say why, and a model would only try the same again.
#[derive(Debug, thiserror::Error)]
#[error("a change was denied")]
pub struct Refused;

#[derive(Default)]
pub struct Errand {
    /// Those that the message names. Empty, or ending in a blank line.
    pub files: String,
    /// The tool that the message plainly asks for.
    pub first_tool: Option<&'static str>,
    /// Whether that call is all that it asks for.
    pub is_one_call: bool,
}

impl Run<'_> {
    /// In a turn, it fails with [`Refused`] once a change has been denied from now on.
    pub fn until_refused(&self) -> impl Fn() -> Result<()> {
        let before = self.grants.refused_changes();
        move || {
            ensure!(!self.job.order.is_turn || self.grants.refused_changes() == before, Refused);
            Ok(())
        }
    }

    /// What the user said to ask of `receiver` in this turn, which a sender can garble.
    pub fn users_wish_of(&self, receiver: &Member) -> Option<&str> {
        let words = &self.job.order.requirement;
        let order = ORDER.captures(words).filter(|_| self.job.order.is_turn)?;
        let mut agents = self.crew.agents.iter();
        agents
            .any(|(key, it)| {
                key.eq_ignore_ascii_case(&order["object"]) && std::ptr::eq(it, receiver)
            })
            .then(|| words[order.get_match().end()..].trim().trim_start_matches("to "))
    }

    /// A file that `history` holds is not shown again, unless it is to be rewritten.
    pub fn errand(
        &self,
        message: &str,
        toolbox: &Toolbox,
        model: &dyn ChatModel,
        history: &[Message],
        host: &Host,
    ) -> Result<Errand> {
        if !self.job.order.is_turn {
            return Ok(Errand::default());
        }
        let project = self.files(host)?;
        let named: IndexSet<_> = words(message).filter_map(|word| meant(word, &project)).collect();
        let is_agent = |name: &str| self.crew.agents.keys().any(|it| it.eq_ignore_ascii_case(name));
        let has = |name: &str| toolbox.specs().iter().any(|tool| tool.name == name);
        let mut first_tool = tool_for(message, !named.is_empty(), &is_agent).filter(|it| has(it));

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
                        "{path} is not shown to the agent, being too long for the context; `change` works on parts of a file"
                    ));
                }
            }
        }
        // It would be rewritten blind.
        first_tool.take_if(|tool| *tool == FILE_WRITER && unseen > 0);
        let is_one_call = first_tool.is_some() && !GOES_ON.is_match(message);
        Ok(Errand { files, first_tool, is_one_call })
    }
}

/// The file of that path, or else the only one that ends so.
fn meant<'a>(word: &str, project: &'a [String]) -> Option<&'a str> {
    let ends_so = |path: &&String| path.strip_suffix(word).is_some_and(|rest| rest.ends_with('/'));
    let mut alike = project.iter().filter(ends_so);
    let only = alike.next().filter(|_| alike.next().is_none() && FILE_NAME.is_match(word));
    project.iter().find(|path| *path == word).or(only).map(String::as_str)
}

/// Less the punctuation around them.
fn words(message: &str) -> impl Iterator<Item = &str> {
    let words = message.split(|it: char| it.is_whitespace() || "\"'`(),:;?!".contains(it));
    words.map(|word| word.trim_start_matches("./").trim_end_matches('.'))
}

fn tool_for(
    message: &str,
    names_file: bool,
    is_agent: &dyn Fn(&str) -> bool,
) -> Option<&'static str> {
    let order = ORDER.captures(message)?;
    // Later lines may be pasted code, where much looks like a file's name.
    let has_file = names_file || words(message.lines().next()?).any(|it| FILE_NAME.is_match(it));
    match &*order["verb"].to_lowercase() {
        "ask" | "tell" | "have" | "get" | "let" if is_agent(&order["object"]) => Some(SEND_MESSAGE),
        "run" | "execute" => Some("command_executor"),
        "create" | "write" | "add" | "implement" | "save" if has_file => Some(FILE_WRITER),
        "rewrite" | "fix" | "change" | "edit" | "update" | "refactor" if names_file => {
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
        let project =
            ["a.py", "src/a.py", "src/b.py", "src/c.py", "lib/c.py", "bin/the"].map(String::from);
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
            ("Do not change calc.py", None),
            ("Fix this:\nos.path", None),
        ] {
            assert_eq!(tool_for(message, false, &|name| name == "reviewer"), tool, "{message}");
        }
    }
}

//! Asking the person at the terminal.

use std::io::{
    IsTerminal, {self},
};

use devcrew_common::text::printable_line;
use indicatif::DecimalBytes;

use super::eprint;
use crate::event::{Question, ToolEffect, UserAnswer};

/// Shows a prompt, and gives the line that answers it, with its end. Empty if there is none.
pub type LineReader<'a> = &'a dyn Fn(&str) -> String;

pub fn read_plainly(prompt: &str) -> String {
    eprint(prompt);
    let mut line = String::new();
    io::stdin().read_line(&mut line).map_or(String::new(), |_| line)
}

/// `None` if nobody is there.
pub fn ask(question: &Question, reader: LineReader) -> Option<UserAnswer> {
    let (prompt, default) = match question {
        Question::Plan | Question::GoOn if !was_typed() => return None,
        Question::GoOn => ("Enter goes on, and n stops:".into(), true),
        Question::Plan => {
            ("Enter accepts this plan. Or type what to change, or n to stop:".into(), true)
        }
        Question::Download { .. } => (wording(question) + " [Y/n]", true),
        _ if takes_always(question) => {
            (wording(question) + " [y]es, [a]lways in this run, [N]o:", false)
        }
        _ => (wording(question) + " [y/N]", false),
    };
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return None;
    }
    // What was typed during minutes of work is no answer to this.
    discard_input();
    let line = reader(&format!("{} ", printable_line(&prompt)));
    Some(match read(&line, default) {
        UserAnswer::Notes(word) if is_always(&word, question) => UserAnswer::Always,
        answer => answer,
    })
}

/// The question, less how to answer it.
pub fn wording(question: &Question) -> String {
    match question {
        Question::Download { model, bytes } => {
            format!("Download {model} ({})?", DecimalBytes(*bytes))
        }
        Question::RunUnsandboxed { command } => {
            format!("Commands cannot be sandboxed here. Run `{command}` with all your rights?")
        }
        Question::Install { packages } => format!(
            "Download {} and what they need, and install them in the project?",
            packages.join(", ")
        ),
        Question::Act { agent, tool, subject, effect } => {
            let place = if *effect == ToolEffect::Run { ", sandboxed and on a copy" } else { "" };
            format!("{agent} wants {}{place}. Allow it?", format!("{tool} {subject}").trim())
        }
        Question::Connect { server, how, file } => {
            format!(
                "The crew wants the MCP server {server} from {file}, and would {how}. Allow it?"
            )
        }
        Question::GoOn => "Go on?".into(),
        Question::Plan => "Accept this plan?".into(),
        Question::Apply { folder, passed: true } => format!("Apply this to {folder}?"),
        Question::Apply { folder, passed: false } => {
            format!("It has not passed its checks. Apply this to {folder} all the same?")
        }
    }
}

pub fn takes_always(question: &Question) -> bool {
    matches!(question, Question::Act { effect, .. } if *effect != ToolEffect::Publish)
}

fn discard_input() {
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
    #[cfg(windows)]
    // SAFETY: takes no pointers, and only fails on a handle that is no console's.
    unsafe {
        let input = std::os::windows::io::AsRawHandle::as_raw_handle(&io::stdin());
        windows_sys::Win32::System::Console::FlushConsoleInputBuffer(input);
    }
}

fn is_always(word: &str, question: &Question) -> bool {
    takes_always(question) && matches!(&*word.to_lowercase(), "a" | "always")
}

/// Whether a person started the program, and not a script that has their terminal. A shell gives
/// each command that is typed a process group of its own.
fn was_typed() -> bool {
    #[cfg(unix)]
    {
        let group = rustix::process::getpgrp();
        let has_terminal = rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|it| it == group);
        if group != rustix::process::getpid() || !has_terminal {
            return false;
        }
    }
    io::stdout().is_terminal()
}

/// Enter alone takes the default. The end of input, which has no newline, is a refusal.
fn read(line: &str, default: bool) -> UserAnswer {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => UserAnswer::Yes,
        "" if default && line.ends_with('\n') => UserAnswer::Yes,
        "" | "n" | "no" => UserAnswer::No,
        _ => UserAnswer::Notes(line.trim().into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_is_consent() {
        let accepts = |line, default| read(line, default) == UserAnswer::Yes;
        assert!(accepts("Y\n", false) && accepts(" yes\r\n", false) && accepts("\n", true));
        assert!(!accepts("\n", false) && !accepts("", true));
        assert_eq!(
            read("yes, but in one file\n", true),
            UserAnswer::Notes("yes, but in one file".into())
        );
    }
}

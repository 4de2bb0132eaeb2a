//! Events for people: the work on standard error, and its result on standard output.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard};

use console::{StyledObject, style};
use devcrew_common::ProgressUnit;
use devcrew_common::text::{counted, printable, printable_line};
use indicatif::ProgressDrawTarget;

use super::progress::ProgressIndicator;
use super::{eprint, print, questions, summary};
use crate::event::{Event, Observer, Question, ToolEffect, UserAnswer};

/// How much of a failed check's output shows without `--verbose`. Test runners conclude at the end.
const FAILURE_LINES: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// Results, notices, questions and errors.
    Quiet,
    Normal,
    Verbose,
}

/// Where the model's text goes as it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyDestination {
    /// Dimmed, on standard error.
    AsProgress,
    /// On standard output.
    AsResult,
    /// Prose as a result; calls, and the files that they write, as progress.
    AsTalk,
    Hidden,
}

pub struct Terminal {
    verbosity: Verbosity,
    replies: ReplyDestination,
    /// Accept downloads, plans, diffs and sandboxed commands without asking.
    yes: bool,
    screen: Mutex<Screen>,
}

/// What occupies the last line.
#[derive(Default)]
struct Screen {
    step: Option<ProgressIndicator>,
    /// Writes to the stream that a reply left in the middle of a line.
    open_line: Option<fn(&str)>,
    /// Where the reply that is being written goes, in a talk.
    reply: Option<ReplyDestination>,
}

impl Screen {
    /// Where `event` goes if it is text. A reply's start tells: a call's tag, or a file's whole opening.
    fn route_talk(&mut self, event: &Event) -> ReplyDestination {
        match event {
            Event::Text { text } => {
                let is_file = text.starts_with("```") && text.ends_with('\n');
                let is_work = is_file || text.starts_with('<');
                *self.reply.get_or_insert(if is_work {
                    ReplyDestination::AsProgress
                } else {
                    ReplyDestination::AsResult
                })
            }
            Event::Replied { .. } => {
                self.end_line();
                self.reply.take().unwrap_or(ReplyDestination::Hidden)
            }
            _ => ReplyDestination::Hidden,
        }
    }

    fn end_line(&mut self) {
        if let Some(write) = self.open_line.take() {
            write("\n");
        }
    }

    fn clear(&mut self) {
        self.step = None;
        self.end_line();
    }

    fn say(&mut self, line: impl Display) {
        self.clear();
        eprint(&format!("{line}\n"));
    }

    fn stream(&mut self, text: &str, write: fn(&str)) {
        if !text.is_empty() {
            self.step = None;
            write(text);
            self.open_line = (!text.ends_with('\n')).then_some(write);
        }
    }

    fn progress(&mut self, label: &str, unit: ProgressUnit, done: u64, total: u64) {
        self.step.take_if(|step| step.label() != label || done >= total);
        if done >= total {
            return;
        }
        self.end_line();
        let step = self.step.get_or_insert_with(|| ProgressIndicator::new(label, unit));
        if !ProgressDrawTarget::stderr().is_hidden() {
            step.draw(done, total);
        } else if let Some(line) = step.line(done, total) {
            eprint(&format!("{line}\n"));
        }
    }
}

/// An error or an interruption is then reported on a line of its own.
impl Drop for Screen {
    fn drop(&mut self) {
        self.clear();
    }
}

fn dim<T>(text: T) -> StyledObject<T> {
    style(text).for_stderr().dim()
}

impl Terminal {
    pub fn new(verbosity: Verbosity, replies: ReplyDestination, yes: bool) -> Self {
        Self { verbosity, replies, yes, screen: Mutex::default() }
    }

    pub fn verbosity(&self) -> Verbosity {
        self.verbosity
    }

    /// What `--yes` says to a question, if anything.
    pub fn standing_answer(&self, question: &Question) -> Option<UserAnswer> {
        let is_covered = matches!(
            question,
            Question::Download { .. }
                | Question::Plan
                | Question::GoOn
                | Question::Apply { passed: true, .. }
                | Question::Act { effect: ToolEffect::Write | ToolEffect::Run, .. }
        );
        (self.yes && is_covered).then_some(UserAnswer::Yes)
    }

    pub(super) fn ask_with(
        &self,
        question: &Question,
        reader: questions::LineReader,
    ) -> Option<UserAnswer> {
        self.standing_answer(question).or_else(|| {
            // Quiet, the plan was not shown.
            if *question == Question::Plan && self.verbosity == Verbosity::Quiet {
                return None;
            }
            self.screen().clear();
            questions::ask(question, reader)
        })
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().expect("no observer panics")
    }

    /// The part of a check's output that is worth the room.
    fn excerpt(&self, output: &str, passed: bool) -> Vec<String> {
        let lines: Vec<&str> = output.trim_end().lines().collect();
        let hidden = match (self.verbosity, passed) {
            (Verbosity::Verbose, _) => 0,
            (_, true) => return Vec::new(),
            (_, false) => lines.len().saturating_sub(FAILURE_LINES),
        };
        let note = (hidden > 0).then(|| format!("({} not shown)", counted(hidden, "line")));
        note.into_iter().chain(lines[hidden..].iter().map(|line| printable_line(line))).collect()
    }
}

impl Observer for Terminal {
    fn observe(&self, event: &Event) {
        let mut screen = self.screen();
        let replies = if self.replies == ReplyDestination::AsTalk {
            screen.route_talk(event)
        } else {
            self.replies
        };
        match event {
            Event::Notice { text } => screen.say(printable(text)),
            Event::Text { text } if replies == ReplyDestination::AsResult => {
                screen.stream(&printable(text), print);
            }
            Event::Finished(outcome) => {
                screen.clear();
                if self.verbosity > Verbosity::Quiet {
                    eprint("\n");
                }
                print(&summary::outcome(outcome));
            }
            Event::Diff { patch } => {
                screen.clear();
                print(&summary::diff(patch));
            }
            Event::Result { text, .. } => {
                screen.clear();
                print(&format!("\n{}", printable(text)));
            }
            _ if self.verbosity == Verbosity::Quiet => {}
            Event::Detail { text } if self.verbosity == Verbosity::Verbose => {
                screen.say(dim(printable(text)));
            }
            Event::Text { text } if replies == ReplyDestination::AsProgress => {
                screen.stream(&printable(text), |text| eprint(&dim(text).to_string()));
            }
            Event::Located { places } if self.verbosity == Verbosity::Verbose => {
                places.iter().for_each(|place| screen.say(dim(summary::place(place))));
            }
            Event::Detail { .. } | Event::Located { .. } | Event::Text { .. } => {}
            Event::Progress { label, unit, done, total } => {
                screen.progress(label, *unit, *done, *total);
            }
            Event::Agent { role, activity } => {
                let role = style(printable_line(role)).for_stderr().cyan().bold();
                screen.say(format_args!("\n{role}: {}", printable_line(activity)));
            }
            Event::Replied { usage } => screen.say(dim(format!("({})", summary::usage(usage)))),
            Event::Tool { name, subject, succeeded } => {
                let call = printable_line(&format!("{name} {subject}"));
                screen.say(format_args!("{}: {call}", summary::mark(*succeeded).for_stderr()));
            }
            Event::Checked { check, output } => {
                let mark = summary::mark(check.passed).for_stderr();
                screen.say(format_args!("{mark}: {}", summary::check(check)));
                for line in self.excerpt(output, check.passed) {
                    screen.say(dim(format!("    {line}")));
                }
            }
        }
    }

    fn ask(&self, question: &Question) -> Option<UserAnswer> {
        self.ask_with(question, &questions::read_plainly)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_shows_its_end_and_says_what_it_leaves_out() {
        let output = "line\n".repeat(19) + "\x1b[31mFAILED\n";
        let terminal = |verbosity| Terminal::new(verbosity, ReplyDestination::Hidden, false);
        let excerpt = terminal(Verbosity::Normal).excerpt(&output, false);
        assert_eq!(excerpt[0], "(5 lines not shown)");
        assert_eq!(excerpt[FAILURE_LINES..], ["\\u{1b}[31mFAILED"]);
        assert!(terminal(Verbosity::Normal).excerpt(&output, true).is_empty());
        assert_eq!(terminal(Verbosity::Verbose).excerpt(&output, true).len(), 20);
    }
}

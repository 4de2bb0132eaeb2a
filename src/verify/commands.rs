//! Runs an example command, and says whether it did as it should.

use std::time::Duration;

use anyhow::Result;
use devcrew_sandbox::{BorrowedCopy, CommandOutput, Termination};

use super::examples::{CommandExample, ExpectedOutput, plain};
use super::toolchain::NOT_FOUND;
use super::{CheckStatus, Language};
use crate::event::Host;

/// A program that is still running by now, such as a server, has started.
const START_UP: Duration = Duration::from_secs(3);
/// Gives a command an input that never comes and never ends.
const SILENT_INPUT: &str = r#"mkfifo "$TMPDIR/input" && exec <>"$TMPDIR/input""#;

/// A status, or why the run shows nothing either way.
pub type Judgement = Result<CheckStatus, String>;

pub struct CommandExampleRun<'a> {
    pub command: &'a CommandExample,
    pub language: &'static Language,
    pub copy: &'a BorrowedCopy,
    /// Nothing was done before it that could give it something to show.
    pub is_first: bool,
    pub host: &'a Host,
}

impl CommandExampleRun<'_> {
    pub fn run(&self) -> Result<(CommandOutput, Judgement)> {
        let start_up = START_UP + Duration::from_secs(self.language.compile_seconds.min(5));
        let time = if self.command.expected.is_stated() { Duration::MAX } else { start_up };
        let ran = self.copy.sandbox.clone().within(time).run(&self.command.line, self.host)?;
        let mut judgement = self.judge(&ran);
        if judgement == Ok(CheckStatus::Failed)
            && matches!(ran.ending, Termination::Exited(1..))
            && let Some(lack) = self.lack(&ran, start_up)?
        {
            judgement = Err(lack);
        }
        Ok((ran, judgement))
    }

    fn judge(&self, ran: &CommandOutput) -> Judgement {
        let (output, stdout) = (ran.text(), ran.tidy(&String::from_utf8_lossy(&ran.stdout)));
        let works = ran.succeeded() && !only_shows_usage(&self.command.line, &output);
        let passed = match (&self.command.expected, &ran.ending) {
            (_, Termination::NotRun(_)) => {
                return Ok(CheckStatus::NotRun(format!("a check {}", ran.ending)));
            }
            _ if ran.ending == NOT_FOUND && self.command.is_foreign => {
                return Err("its program was not found".into());
            }
            (ExpectedOutput::Prints(text), _) => {
                ran.succeeded() && lines(&plain(&stdout)).eq(lines(text))
            }
            (ExpectedOutput::Fails, ending) => {
                matches!(ending, Termination::Exited(1..)) && !self.has_crashed(ran)
            }
            (ExpectedOutput::Resembles(samples), _) if works && !self.is_first => {
                let fits =
                    |line: &str| samples.iter().any(|it| punctuation(it).eq(punctuation(line)));
                lines(&stdout).any(fits)
            }
            _ if works => true,
            _ if self.has_crashed(ran) => false,
            (_, Termination::TimedOut(_)) => return Err("it keeps running".into()),
            (ExpectedOutput::Survives, ending) => return Err(format!("it {ending}")),
            _ => false,
        };
        Ok(if passed { CheckStatus::Passed } else { CheckStatus::Failed })
    }

    fn has_crashed(&self, ran: &CommandOutput) -> bool {
        self.language.crash.is_match(&ran.text())
            || !matches!(ran.ending, Termination::Exited(..129) | Termination::TimedOut(_))
    }

    /// What the command `failed` for want of. That shows only by a second run in which it has the
    /// files that it names and an input to wait for, and never by the words of its message.
    fn lack(&self, failed: &CommandOutput, time: Duration) -> Result<Option<String>> {
        let (line, workspace) = (&self.command.line, &self.copy.workspace);
        let is_data = |word: &String| {
            let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
            extension.starts_with(char::is_alphabetic) && Language::for_path(word).is_none()
        };
        let mut absent = shlex::split(line).unwrap_or_default();
        absent.retain(|word| is_data(word) && !workspace.root().join(word).exists());
        let names = absent.join(", ");
        if !absent.is_empty() && !self.has_crashed(failed) {
            return Ok(Some(format!("there is no {names}")));
        }
        absent.retain(|path| workspace.write(path, "").is_ok());
        let sandbox = self.copy.sandbox.clone().within(time);
        let again = sandbox.run(&format!("{SILENT_INPUT}; {line}"), self.host)?;
        absent.iter().try_for_each(|path| workspace.remove(path))?;
        Ok(match again.ending {
            _ if self.has_crashed(&again) => None,
            Termination::TimedOut(_) => Some("it waits for input".into()),
            _ => (!absent.is_empty()).then(|| format!("there is no {names}")),
        })
    }
}

/// What to add to the output of a command that failed.
pub fn expectation(expected: &ExpectedOutput) -> String {
    match expected {
        ExpectedOutput::Prints(text) => format!("\nIt should print exactly this:\n{text}"),
        ExpectedOutput::Resembles(lines) => {
            format!("\nIt should print lines like these:\n{}", lines.join("\n"))
        }
        ExpectedOutput::Fails => {
            "\nIt should exit with a status other than 0, and not crash.".into()
        }
        ExpectedOutput::Works | ExpectedOutput::Survives => String::new(),
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim().lines().map(str::trim)
}

fn punctuation(line: &str) -> impl Iterator<Item = char> {
    line.chars().filter(char::is_ascii_punctuation)
}

/// Whether a command with real arguments was answered with how to call the program.
fn only_shows_usage(command: &str, output: &str) -> bool {
    let last = command.rsplit(' ').next().unwrap_or_default();
    let is_launch = Language::for_path(last).is_some() || last.starts_with('.') || last == "--";
    output.to_lowercase().starts_with("usage:")
        && !is_launch
        && !["-h", "--help", "help"].contains(&last)
}

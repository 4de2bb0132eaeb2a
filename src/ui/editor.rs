//! Lines from a person, with editing and history, or from a pipe.

use std::io::{
    BufRead, ErrorKind, IsTerminal, Read, {self},
};
use std::path::PathBuf;

use anyhow::{Context, Result};
use devcrew_common::text::{
    printable_line, {self},
};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, DefaultEditor};

use super::{TabCompleter, Terminal, eprint};
use crate::event::{Event, Host, Observer, Question, UserAnswer};

const HISTORY_LINES: usize = 1_000;

#[cfg(unix)]
static USUAL_MODE: std::sync::OnceLock<rustix::termios::Termios> = std::sync::OnceLock::new();

pub struct LineEditor {
    /// `None` if the input is no terminal.
    lines: Option<rustyline::Editor<TabCompleter, FileHistory>>,
    history: PathBuf,
}

fn config() -> rustyline::Result<Config> {
    // The prompt is no result, so it stays out of a standard output that is redirected.
    let config =
        Config::builder().behavior(Behavior::PreferTerm).max_history_size(HISTORY_LINES)?;
    Ok(config.completion_type(CompletionType::List).auto_add_history(true).build())
}

impl LineEditor {
    pub fn new(completion: TabCompleter, history: PathBuf) -> Result<Self> {
        if !io::stdin().is_terminal() {
            return Ok(Self { lines: None, history });
        }
        #[cfg(unix)]
        rustix::termios::tcgetattr(io::stdin()).map(|mode| USUAL_MODE.get_or_init(|| mode))?;
        let mut lines =
            rustyline::Editor::with_config(config()?).context("cannot use the terminal")?;
        lines.set_helper(Some(completion));
        // Neither a first chat nor a damaged history is a reason not to talk.
        let _ = lines.load_history(&history);
        Ok(Self { lines: Some(lines), history })
    }

    pub fn is_interactive(&self) -> bool {
        self.lines.is_some()
    }

    /// `None` at the end of the input. A line that is no text is an error, and the next may be read.
    pub fn read(&mut self, prompt: &str) -> Result<Option<Result<String>>> {
        let Some(lines) = &mut self.lines else { return read_piped() };
        Ok(Some(match lines.readline(&printable_line(prompt)) {
            Ok(line) => {
                let _ = self.history.parent().map(std::fs::create_dir_all);
                let _ = lines.append_history(&self.history);
                Ok(line.replace("\\\n", "\n"))
            }
            Err(ReadlineError::Interrupted) => {
                eprint("Ctrl-D or /quit leaves\n");
                Ok(String::new())
            }
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                Err(error).context("that was not UTF-8; set the terminal to it")
            }
            Err(error) => return Err(error).context("cannot read from the terminal"),
        }))
    }
}

fn read_piped() -> Result<Option<Result<String>>> {
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    let most = text::MAX_BYTES as u64 + 1;
    input.by_ref().take(most).read_until(b'\n', &mut line).context("cannot read standard input")?;
    if line.len() > text::MAX_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok((!line.is_empty()).then(|| text::decode(&line).context("cannot read that line")))
}

/// For an exit in the middle of a line, which would leave the terminal without its echo.
pub fn restore_terminal() {
    #[cfg(unix)]
    if let Some(mode) = USUAL_MODE.get() {
        const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l";
        let _ =
            rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, mode);
        let _ = rustix::io::write(io::stdin(), END_BRACKETED_PASTE);
    }
}

/// A terminal whose questions Ctrl-C ends, where it does not end the program.
pub struct InterruptibleTerminal {
    pub terminal: Terminal,
    pub brake: Host,
}

impl Observer for InterruptibleTerminal {
    fn observe(&self, event: &Event) {
        self.terminal.observe(event);
    }

    fn ask(&self, question: &Question) -> Option<UserAnswer> {
        self.terminal.ask_with(question, &|prompt| {
            let line = config()
                .and_then(DefaultEditor::with_config)
                .and_then(|mut it| it.readline(prompt));
            if matches!(line, Err(ReadlineError::Interrupted)) {
                self.brake.interrupt();
            }
            line.map_or(String::new(), |line| line + "\n")
        })
    }
}

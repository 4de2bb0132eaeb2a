//! Writing to the standard streams. Unlike `print!`, nothing here panics when a write fails.

use std::fmt::Display;
use std::io::{
    ErrorKind, Write, {self},
};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use devcrew_common::text::{printable, printable_json};
use serde::Serialize;

/// Observers cannot fail, so the first failure waits here for [`check_stdout`].
static STDOUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Writes a result to standard output at once, as it is.
pub fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        STDOUT_FAILURE.get_or_init(|| error);
    }
}

/// Writes a result to standard output as one line of JSON.
pub fn print_json(value: &impl Serialize) {
    let json = serde_json::to_string(value).expect("results have string keys only");
    print(&format!("{}\n", printable_json(&json)));
}

/// Writes a result to standard output for a person, or else as JSON.
pub fn print_report(report: &(impl Display + Serialize), as_json: bool) {
    if as_json { print_json(report) } else { print(&printable(&report.to_string())) }
}

/// Writes to standard error, as it is.
pub fn eprint(text: &str) {
    // There is nowhere left to report this failure.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Whether results no longer reach anybody.
pub fn stdout_failed() -> bool {
    STDOUT_FAILURE.get().is_some()
}

/// Fails if a result was lost. A reader that closed the pipe did not want the rest.
pub fn check_stdout() -> Result<()> {
    match STDOUT_FAILURE.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => {
            bail!("cannot write to standard output: {error}")
        }
        _ => Ok(()),
    }
}

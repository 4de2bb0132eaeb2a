//! Views of the work. They consume events and know nothing else.

mod completion;
mod editor;
mod json_lines;
pub mod page;
mod progress;
mod questions;
pub mod report;
mod streams;
pub mod summary;
mod terminal;

pub use completion::TabCompleter;
pub use editor::{InterruptibleTerminal, LineEditor, restore_terminal};
pub use json_lines::JsonLines;
pub use streams::{check_stdout, eprint, print, print_json, print_report, stdout_failed};
pub use terminal::{ReplyDestination, Terminal, Verbosity};

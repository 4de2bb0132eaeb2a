//! Crews: agents and their tasks, read from files. Those in `builtin/` are read like any other.
//!
//! The program drives and the model fills in. The program picks the paths, runs the checks and
//! gives the verdict; nothing that the model says about its work counts.

mod account;
mod build;
mod change;
mod check;
mod definition;
mod effort;
mod folder;
mod kept;
mod kinds;
mod language;
mod means;
mod order;
mod plan;
mod prompt;
mod record;
mod requirement;
mod run;
mod search;
mod talk;
#[cfg(test)]
mod tests;

pub use self::account::{Account, Cost, Deed, File, Span};
pub use self::check::ProjectCheck;
pub use self::definition::{Crew, Inputs, Sheets};
pub use self::effort::Effort;
pub use self::folder::Folder;
pub use self::kept::{Kept, Status, last_result};
pub use self::means::{Directory, Means, SERVERS};
pub use self::order::{Job, Order, Verb};
#[cfg(any(test, fuzzing))]
pub use self::plan::Plan;
pub use self::record::Record;
pub use self::requirement::Requirement;
pub use self::run::metered::Models;
pub use self::talk::{Conversation, Talk};

//! The project folder as the crew may touch it: confined files, confined commands on copies, and a
//! journal of every write.

mod abridge;
mod diff;
mod files;
mod form;
mod git;
mod journal;
mod project;
mod sandbox;
mod stage;

pub use abridge::abridge;
pub use diff::unified_diff;
pub use files::{Workspace, relative_path};
pub use git::git;
pub use journal::{EDITED, Journal};
pub use project::{Project, is_secret, walk_as_git};
pub use sandbox::{Ending, Limits, Output, Sandbox};
pub use stage::{Confine, Copy, Files, Stage, first_changed};

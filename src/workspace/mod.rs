//! The project folder as the crew may touch it: confined files, confined commands on copies, and a
//! journal of every write.

mod abridge;
mod copy;
mod diff;
mod files;
mod form;
mod git;
mod journal;
mod lock;
mod project;
mod sandbox;
mod stage;

pub use abridge::abridge;
pub use diff::unified_diff;
pub use files::{Workspace, is_disk_fault, relative_path};
pub use git::{git, tracked_files};
pub use journal::{EDITED, Journal};
pub use lock::is_locked;
pub use project::{Project, holds_secrets, is_secret, is_test_data, walk_as_git};
pub use sandbox::{
    Ending, Limits, Output, Sandbox, confinement, find_program, native_line, system_variables,
};
pub use stage::{Confine, Copy, Files, Stage, first_changed};

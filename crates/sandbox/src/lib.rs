//! The project folder as the crew may touch it: sandboxed files, sandboxed commands on copies, and a
//! journal of every write.

mod abridge;
mod copy_pool;
mod diff;
mod encoding;
mod files;
mod git;
mod journal;
mod lock;
mod project;
mod sandbox;
mod working_copy;

pub use abridge::abridge;
pub use copy_pool::{BorrowedCopy, CopyPool, Files, Removals, SandboxFactory, first_changed};
pub use diff::{removal_diff, unified_diff};
pub use files::{ProjectDir, is_disk_fault, relative_path};
pub use git::{git, tracked_files};
pub use journal::{EDITED, UndoJournal};
pub use lock::is_locked;
pub use project::{Project, holds_secrets, is_secret, is_test_data, walk_as_git};
pub use sandbox::{
    CommandOutput, Limits, Sandbox, Termination, find_program, native_line, sandbox_backend,
    system_variables,
};

//! The project folder as the crew may touch it: confined files and confined commands.

mod abridge;
mod files;
mod sandbox;

pub use abridge::abridge;
pub use files::{Workspace, relative_path};
pub use sandbox::{Ending, Limits, Output, Sandbox};

//! Commands on Windows, which the user approves one by one.

pub mod job;
pub mod python;
pub mod shell;

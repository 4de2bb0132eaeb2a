//! Crews: agents and their tasks, read from files. Those in `builtin/` are read like any other.
//!
//! The program drives and the model fills in. The program picks the paths, runs the checks and
//! gives the verdict; nothing that the model says about its work counts.

mod build;
mod capabilities;
mod chat;
mod check;
mod definition;
mod detection;
mod effort;
mod folder;
mod metered;
mod packages;
mod plan;
mod record;
mod report;
mod requirement;
mod run;
mod run_spec;
mod runner;
mod state;
mod stored_runs;
mod task_kinds;
#[cfg(test)]
mod tests;

pub use self::capabilities::{Capabilities, ServerRegistry};
pub use self::chat::{Conversation, CrewChat, Intent};
pub use self::check::ProjectCheck;
pub use self::definition::{Crew, CrewFiles, CrewInputs, SERVERS};
pub use self::effort::Effort;
pub use self::folder::LockedFolder;
pub use self::metered::ModelProvider;
#[cfg(any(test, fuzzing))]
pub use self::plan::Plan;
pub use self::record::RunRecord;
pub use self::report::{ReportFile, RunReport, TimelineAction, TimelineSpan, TokenCost};
#[cfg(any(test, fuzzing))]
pub use self::requirement::Requirement;
pub use self::run_spec::{Job, RunMode, RunSpec};
pub use self::stored_runs::{RunStatus, StoredRun, last_result};

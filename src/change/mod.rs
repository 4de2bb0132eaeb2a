//! Changing a project that exists: run its checks, understand the request, locate the code, get a
//! test that fails, and search for a small edit that passes. It knows nothing of crews or records.

mod checker;
mod editor;
mod fitting;
mod grammars;
pub mod locate;
mod observation;
mod planning;
mod prompts;
mod refactoring;
mod reproducer;
mod request;
mod rounds;
mod session;
mod sources;
mod tactics;

pub use self::checker::ChangeAttempt;
pub use self::grammars::literal;
pub use self::observation::criteria_for;
pub use self::prompts::{Author, CrewPrompt, Team};
pub use self::request::ChangeRequest;
pub use self::session::{Change, ChangeLog, ChangeProgress, PlannedEdit};
pub use self::sources::Location;
pub use self::tactics::{Round, Technique};

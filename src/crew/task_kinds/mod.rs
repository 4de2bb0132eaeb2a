//! The work of each kind of task, but for a new project's plan and files, which are [`super::build`]'s.

mod audit;
mod change;
mod steps;
mod text;
mod without_model;

pub use self::audit::findings;
pub use self::change::change;
pub use self::steps::steps;
pub use self::text::text;
pub use self::without_model::{checks, report};

//! Source code as tree-sitter parses it: symbols, outlines and edits. It knows nothing of models.

mod edit;
pub mod outline;
mod symbols;
mod tree;

pub use edit::prefix_functions;
pub use symbols::{Definition, FileSymbols};
pub use tree::parse;
pub use tree_sitter::Node;

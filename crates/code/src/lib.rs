//! Source code as tree-sitter parses it: symbols, outlines, edits and refactorings. It knows nothing
//! of models.

mod edit;
pub mod outline;
mod places;
pub mod refactor;
mod symbols;
mod tree;

pub use edit::{prefix_functions, trace_functions};
pub use places::{Place, places};
pub use refactor::free_names;
pub use symbols::{Definition, DefinitionKind, FileSymbols};
pub use tree::{
    LanguageFamily, bytes_of_lines, indentation, is_code_name, is_word_character, keywords,
    occurrences, parse, syntax_errors, words,
};
pub use tree_sitter::Node;

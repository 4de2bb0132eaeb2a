//! Tests that need `../shared`, the real hub or a real model. Each is `#[ignore]`d, runs with
//! `cargo test --test conformance -- --ignored`, and fails when what it needs is missing.

#[path = "../cli/scratch.rs"]
mod scratch;

mod hub;
mod replies;
mod template;

use std::path::{Path, PathBuf};

pub use scratch::{Run, Scratch};

/// A file or folder of the reference data beside the checkout.
pub fn shared(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    assert!(path.exists(), "this test needs {}", path.display());
    path
}

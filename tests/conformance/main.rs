//! Tests that need `../shared`, the real hub or a real model. Each is `#[ignore]`d, runs with
//! `cargo test --test conformance -- --ignored`, and fails when what it needs is missing.

#[expect(dead_code, reason = "the other checkpoints serve the tests of conversion")]
#[path = "../cli/checkpoint.rs"]
mod checkpoint;
#[expect(dead_code, reason = "random weights serve the tests of the engine")]
#[path = "../cli/model_file.rs"]
mod model_file;
#[expect(dead_code, reason = "the other parrots serve the tests of the verbs")]
#[path = "../cli/parrot.rs"]
mod parrot;
#[expect(dead_code, reason = "toolchains serve the tests of checks")]
#[path = "../cli/scratch.rs"]
mod scratch;

mod hub;
mod llama_cpp;
mod mcp;
mod real_model;
mod replies;
mod sarif;
mod template;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use scratch::{Run, Scratch};

/// A file or folder of the reference data beside the checkout.
pub fn shared(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    assert!(path.exists(), "this test needs {}", path.display());
    path
}

pub fn interpreter() -> String {
    std::env::var("DEVCREW_TEST_PYTHON")
        .expect("DEVCREW_TEST_PYTHON names a Python with the packages in .ci/requirements.txt")
}

pub fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance").join(name)
}

/// Runs one of this folder's scripts, and returns the bytes that it prints.
pub fn python(name: &str, arguments: &[&str], input: &str) -> Vec<u8> {
    let mut command = Command::new(interpreter());
    command.arg(script(name)).args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = scratch::output_with_input(&mut command, input);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

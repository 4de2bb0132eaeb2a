//! `cargo bench`: the `bench` verb, with whatever arguments follow `--`.

use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    // Cargo passes `--bench` only when it is benchmarking, and not from `cargo test`.
    let (mode, arguments): (Vec<_>, Vec<_>) =
        std::env::args_os().skip(1).partition(|argument| argument == "--bench");
    if mode.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut bench = Command::new(env!("CARGO_BIN_EXE_devcrew-local"));
    let status = bench.arg("bench").args(arguments).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

//! Gives the main thread the 8 MiB of stack on Windows that it has elsewhere, in place of one.

use std::env::var;

const STACK_BYTES: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if var("CARGO_CFG_WINDOWS").is_ok() {
        let is_msvc = var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
        let option = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={option}{STACK_BYTES}");
    }
}

//! What must hold of each parser, whatever it is given. `.fuzz/` searches for input that breaks it,
//! and `cargo test` tries the seeds.

mod complexity;
mod crews;
mod models;
mod records;
mod replies;
mod requirements;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

pub use self::crews::crews;
pub use self::models::models;
pub use self::records::records;
pub use self::replies::{calls, replies};
pub use self::requirements::requirements;

/// Panics if a parser misbehaves on the input.
type FuzzTarget = fn(&[u8]);

/// One input in so many is also stretched, which takes far longer.
const STRETCHED: u8 = 32;

pub fn fuzz(target: FuzzTarget, input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return target(input) };
    target(complexity::stretch(text, 0).as_bytes());
    if input.iter().copied().fold(0, u8::wrapping_add) % STRETCHED == 0 {
        complexity::assert_linear(target, text);
    }
}

/// Writes each file that `input` starts with a line `==> NAME`, if it is one of `names`.
fn unpack(input: &[u8], names: &[&str], folder: &Path) {
    for file in String::from_utf8_lossy(input).split("==> ") {
        if let Some((name, text)) = file.split_once('\n').filter(|(name, _)| names.contains(name)) {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }
}

//! SHA-256, for file names and for noticing that a file has changed.

use std::path::Path;

use sha2::{Digest, Sha256};

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The SHA-256 of `bytes`, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

/// A file name that stands for `folder`, which is absolute. Stored data is found by it.
pub fn folder_key(folder: &Path) -> String {
    digest(folder.as_os_str().as_encoded_bytes())[..32].to_owned()
}

//! Notices a command that is filling a disk.

use std::path::{Path, PathBuf};

/// The free space of one folder's disk. Linux has no quota for a process, so every writer counts.
pub struct Space {
    folder: PathBuf,
    at_first: u64,
    allowance: u64,
}

impl Space {
    /// Allows `most` bytes, or half of what is free if that is less. `None` if the disk won't say.
    pub fn of(folder: &Path, most: u64) -> Option<Self> {
        let at_first = fs4::available_space(folder).ok()?;
        Some(Self { folder: folder.into(), at_first, allowance: most.min(at_first / 2) })
    }

    /// The allowance, once it is passed.
    pub fn overdrawn(&self) -> Option<u64> {
        let used = self.at_first.saturating_sub(fs4::available_space(&self.folder).ok()?);
        (used > self.allowance).then_some(self.allowance)
    }
}

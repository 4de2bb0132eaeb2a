//! Notices a command that is filling a disk.

use std::path::PathBuf;

use super::Termination;

/// The free space of the disks that some folders are on. No system has a quota for a process, so
/// every writer counts.
pub struct DiskLimit(Vec<Disk>);

struct Disk {
    folder: PathBuf,
    at_first: u64,
    allowance: u64,
}

impl DiskLimit {
    /// Allows `most` bytes on each, or half of what is free if that is less. A disk that won't say
    /// is not watched.
    pub fn of(folders: Vec<PathBuf>, most: u64) -> Self {
        let disk = |folder| {
            let at_first = fs4::available_space(&folder).ok()?;
            Some(Disk { folder, at_first, allowance: most.min(at_first / 2) })
        };
        Self(folders.into_iter().filter_map(disk).collect())
    }

    pub fn overdrawn(&self) -> Option<Termination> {
        self.0.iter().find_map(|disk| {
            let used = disk.at_first.saturating_sub(fs4::available_space(&disk.folder).ok()?);
            (used > disk.allowance).then_some(Termination::TooMuchDisk(disk.allowance))
        })
    }
}

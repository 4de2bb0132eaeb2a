//! The limits that a Unix kernel keeps for each process.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Limits;

/// Lowers the limits on files, and `more`, for good. Safe to call between `fork` and `exec`.
pub fn limit(limits: Limits, more: &[(Resource, u64)]) -> io::Result<()> {
    let files = [(Resource::Fsize, limits.file_bytes), (Resource::Core, 0)];
    for &(resource, wanted) in files.iter().chain(more) {
        let lowest = Some(getrlimit(resource).current.map_or(wanted, |now| now.min(wanted)));
        setrlimit(resource, Rlimit { current: lowest, maximum: lowest })?;
    }
    Ok(())
}

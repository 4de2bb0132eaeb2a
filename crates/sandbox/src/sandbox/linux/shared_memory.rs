//! A `/dev/shm` of the command's own, for named semaphores such as Python's `multiprocessing` uses.
//!
//! The real one is shared with every other program, so Landlock keeps it closed. The calls that
//! the C library makes there come to us instead, and we make them in a folder of our own.
//! Any other such call carries on under Landlock, so swapping a path gains nothing.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use libc::{c_int, c_long};

use super::super::scratch::ScratchDir;
use super::syscall_broker::Caller;

/// The flags with which the C library makes an object, and opens one. Few other opens have them.
pub const OPENINGS: [c_int; 2] = [libc::O_RDWR | libc::O_EXCL, libc::O_RDWR | libc::O_NOFOLLOW];

#[cfg(target_arch = "x86_64")]
pub const NAMING_CALLS: [c_long; 2] = [libc::SYS_link, libc::SYS_unlink];
#[cfg(not(target_arch = "x86_64"))]
pub const NAMING_CALLS: [c_long; 2] = [libc::SYS_linkat, libc::SYS_unlinkat];
/// Where those calls have their paths.
const PATH_ARGUMENTS: [usize; 2] = if cfg!(target_arch = "x86_64") { [0, 1] } else { [1, 3] };

pub struct SharedMemory {
    /// No link leads out of it, even if `TMPDIR` puts it where the command can write.
    folder: Dir,
    _scratch: ScratchDir,
}

impl SharedMemory {
    pub fn new() -> Result<Self> {
        let scratch = ScratchDir::new(&[])?;
        Ok(Self {
            folder: Dir::open_ambient_dir(scratch.path(), ambient_authority())?,
            _scratch: scratch,
        })
    }

    /// Does an `openat`. `None` if it is about some other place.
    pub fn open(&self, caller: &Caller, arguments: [u64; 6]) -> Option<io::Result<File>> {
        let path = object_name(caller, arguments[1])?;
        let flags = arguments[2] as c_int & (libc::O_CREAT | libc::O_EXCL | libc::O_TRUNC);
        let opened = self.folder.open_with(
            path,
            OpenOptions::new().read(true).write(true).custom_flags(flags).mode(0o600),
        );
        Some(opened.map(cap_std::fs::File::into_std))
    }

    /// Does one of [`NAMING_CALLS`]. `None` if it is about some other place.
    pub fn change_name(
        &self,
        caller: &Caller,
        number: c_long,
        arguments: [u64; 6],
    ) -> Option<io::Result<()>> {
        let path = |which: usize| object_name(caller, arguments[PATH_ARGUMENTS[which]]);
        let [link, _unlink] = NAMING_CALLS;
        Some(if number == link {
            self.folder.hard_link(path(0)?, &self.folder, path(1)?)
        } else {
            self.folder.remove_file(path(0)?)
        })
    }
}

fn object_name(caller: &Caller, path_address: u64) -> Option<PathBuf> {
    let path = caller.path(path_address).ok()?;
    let name = path.file_name().filter(|_| path.parent() == Some(Path::new("/dev/shm")))?;
    Some(name.into())
}

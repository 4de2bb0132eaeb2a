//! A lock on a folder, which lasts until its file is dropped or the process dies.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

const TRIES: usize = 25;
const PAUSE: Duration = Duration::from_millis(20);

/// `None` if somebody has it already.
pub fn take(folder: &Path) -> io::Result<Option<File>> {
    take_within(folder, TRIES)
}

/// For a list, which cannot wait as long for each folder as a run does for its own.
pub fn is_locked(folder: &Path) -> io::Result<bool> {
    Ok(take_within(folder, 2)?.is_none())
}

fn take_within(folder: &Path, tries: usize) -> io::Result<Option<File>> {
    // A process that is being started or killed can hold an old lock for a moment.
    for _ in 1..tries {
        if let Some(lock) = try_once(folder)? {
            return Ok(Some(lock));
        }
        std::thread::sleep(PAUSE);
    }
    try_once(folder)
}

#[cfg(unix)]
fn try_once(folder: &Path) -> io::Result<Option<File>> {
    use std::os::unix::fs::MetadataExt;

    let lock = File::open(folder)?;
    // A file system without locks is no reason to refuse the work.
    let is_taken = matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    // The last holder may have removed the folder, and another run have made a new one there.
    let is_there = lock.metadata()?.ino() == folder.metadata()?.ino();
    Ok((!is_taken && is_there).then_some(lock))
}

/// Windows locks no folders, so a temporary file that only one can open stands for it.
#[cfg(windows)]
fn try_once(folder: &Path) -> io::Result<Option<File>> {
    use std::os::windows::fs::OpenOptionsExt;

    use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

    let name = devcrew_common::digest::folder_key(folder);
    let path = std::env::temp_dir().join(format!("devcrew-{name}.lock"));
    let mut options = File::options();
    options.write(true).create(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    match options.open(path) {
        Err(error) if devcrew_common::paths::is_in_use(&error) => Ok(None),
        opened => opened.map(Some),
    }
}

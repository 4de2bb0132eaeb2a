//! The processes of one command. They can leave its group and lose their parents, but not its
//! profile, so they are told by what that lets them read.

use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{ptr, thread};

use anyhow::Result;
use libc::pid_t;

use super::super::TICK;
use super::super::scratch::ScratchDir;

const MARKS: [&str; 2] = ["allowed", "refused"];
const FILTER_BY_PATH: c_int = 1;
/// Each round kills what was forked during the one before.
const KILL_ROUNDS: usize = 50;

// In libSystem, though in no public header.
unsafe extern "C" {
    /// 0 if the process may do `operation`, and 1 if not. With no operation, 1 if it has a profile.
    fn sandbox_check(process: pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
    static SANDBOX_CHECK_NO_REPORT: c_int;
}

pub struct SandboxProcesses {
    /// Holds two files, of which the command's profile alone allows one and refuses the other.
    folder: ScratchDir,
    /// No older process can belong, whatever becomes of those files.
    founded: SystemTime,
}

impl SandboxProcesses {
    pub fn new() -> Result<Self> {
        Ok(Self {
            folder: ScratchDir::new(&MARKS.map(|name| (name, "")))?,
            founded: SystemTime::now(),
        })
    }

    /// The file for the profile to allow, and the one for it to refuse.
    pub fn marks(&self) -> [PathBuf; 2] {
        MARKS.map(|name| self.folder.path().join(name))
    }

    pub fn members(&self) -> Vec<pid_t> {
        let [allowed, refused] = self.marks();
        let mut processes = all_processes();
        processes.retain(|&process| {
            started(process).is_some_and(|start| start >= self.founded)
                && has_profile(process)
                && may_read(process, &allowed) == Some(true)
                && may_read(process, &refused) == Some(false)
        });
        // A missing file is refused to every process.
        if refused.exists() { processes } else { Vec::new() }
    }

    pub fn kill(&self) {
        for _ in 0..KILL_ROUNDS {
            let members = self.members();
            if members.is_empty() {
                return;
            }
            for member in members {
                // SAFETY: takes no pointers, and the id is that of one process.
                unsafe { libc::kill(member, libc::SIGKILL) };
            }
            thread::sleep(TICK);
        }
    }
}

pub fn all_processes() -> Vec<pid_t> {
    // SAFETY: with no buffer, this only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    // With room for those that start meanwhile.
    let mut processes: Vec<pid_t> = vec![0; 2 * count.max(0) as usize];
    let bytes = size_of_val(&processes[..]) as c_int;
    // SAFETY: the buffer has that many bytes.
    unsafe { libc::proc_listallpids(processes.as_mut_ptr().cast(), bytes) };
    processes.retain(|&process| process > 1);
    processes
}

/// Memory that no file backs, as Activity Monitor counts it.
pub fn memory_bytes(process: pid_t) -> u64 {
    // SAFETY: all zeros is a valid `rusage_info_v2`, which is what the call is asked to fill.
    unsafe {
        let mut usage: libc::rusage_info_v2 = std::mem::zeroed();
        libc::proc_pid_rusage(process, libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        usage.ri_phys_footprint
    }
}

/// `None` for a process that has exited, or is another user's.
fn started(process: pid_t) -> Option<SystemTime> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: all zeros is a valid `proc_bsdinfo`, and the call is told its size.
    let (filled, about) = unsafe {
        let mut about: libc::proc_bsdinfo = std::mem::zeroed();
        let buffer = (&raw mut about).cast();
        (libc::proc_pidinfo(process, libc::PROC_PIDTBSDINFO, 0, buffer, size), about)
    };
    let start =
        Duration::from_secs(about.pbi_start_tvsec) + Duration::from_micros(about.pbi_start_tvusec);
    (filled == size).then(|| UNIX_EPOCH + start)
}

fn has_profile(process: pid_t) -> bool {
    // SAFETY: with no operation and no filter, the call takes nothing more.
    unsafe { sandbox_check(process, ptr::null(), 0) == 1 }
}

fn may_read(process: pid_t, file: &Path) -> Option<bool> {
    let file = CString::new(file.as_os_str().as_bytes()).ok()?;
    // SAFETY: this filter takes one C string, and the system never changes that constant.
    let answer = unsafe {
        let filter = FILTER_BY_PATH | SANDBOX_CHECK_NO_REPORT;
        sandbox_check(process, c"file-read-data".as_ptr(), filter, file.as_ptr())
    };
    matches!(answer, 0 | 1).then_some(answer == 0)
}

//! The processes of one command, as /proc shows them.

use std::ffi::CStr;
use std::{fs, io};

pub const OWN_CHILDREN: &CStr = c"/proc/thread-self/children";

/// The descendants of a subreaper. None can leave, because the subreaper adopts orphans.
#[derive(Clone, Copy)]
pub struct ProcessTree {
    subreaper: u32,
}

impl ProcessTree {
    pub fn of(subreaper: u32) -> Self {
        Self { subreaper }
    }

    /// Stops looking once it has found `enough`.
    pub fn members(self, enough: usize) -> Vec<u32> {
        let mut members = children(self.subreaper);
        let mut next = 0;
        while next < members.len() && members.len() < enough {
            members.extend(children(members[next]));
            next += 1;
        }
        members
    }

    /// Fails if there is no such process or thread.
    pub fn includes(self, mut process: u32) -> io::Result<bool> {
        while process > 1 {
            let parent = status_number(&status(process), "PPid:");
            process = parent.ok_or(io::Error::from_raw_os_error(libc::ESRCH))? as u32;
            if process == self.subreaper {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Memory that no file backs.
pub fn memory_bytes(process: u32) -> u64 {
    let status = status(process);
    let fields = ["RssAnon:", "RssShmem:", "VmSwap:"];
    fields.iter().filter_map(|field| status_number(&status, field)).sum::<u64>() * 1024
}

fn children(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

/// Empty if the process is gone. Its name, which is in there, need not be UTF-8.
fn status(process: u32) -> String {
    let bytes = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into()
}

fn status_number(status: &str, field: &str) -> Option<u64> {
    status
        .lines()
        .find_map(|line| line.strip_prefix(field))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

//! A network of the command's own, with a loopback device and no other.
//!
//! Its addresses and ports mean nothing outside it, so no rule has to look at them. Unix sockets
//! with a path ignore network namespaces, so Landlock or `seccomp_filter` restricts those.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::{check, privileges};

/// The lines that map our user and group to themselves, made before `fork` because that allocates.
pub struct Loopback {
    user_map: String,
    group_map: String,
}

impl Loopback {
    pub fn new() -> Self {
        // SAFETY: these take no pointers and cannot fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        Self { user_map: format!("{user} {user} 1"), group_map: format!("{group} {group} 1") }
    }

    /// Tries every step, since some systems allow the namespace and then refuse its use.
    pub fn is_available() -> bool {
        let loopback = Self::new();
        let mut trial = Command::new("/bin/sh");
        trial.args(["-c", ":"]).env_clear().stdin(Stdio::null());
        // SAFETY: `enter` makes only system calls: it neither allocates nor takes a lock.
        unsafe { trial.pre_exec(move || loopback.enter()) };
        trial.status().is_ok_and(|status| status.success())
    }

    /// Moves this process there for good. Safe to call between `fork` and `exec`.
    pub fn enter(&self) -> io::Result<()> {
        if let Err(error) = unshare(libc::CLONE_NEWNET) {
            // In a user namespace, root could no longer work in the folders of other owners.
            if privileges::ignores_file_modes()? {
                return Err(error);
            }
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &self.user_map)?;
            write(c"/proc/self/gid_map", &self.group_map)?;
        }
        bring_up_device()
    }
}

fn unshare(namespaces: libc::c_int) -> io::Result<()> {
    // SAFETY: takes no pointers.
    check(unsafe { libc::unshare(namespaces) }).map(drop)
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: the path is a C string, the new descriptor has no other owner, and `text` is live.
    unsafe {
        let file = check(libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC))?;
        let file = OwnedFd::from_raw_fd(file);
        check(libc::write(file.as_raw_fd(), text.as_ptr().cast(), text.len()) as i64).map(drop)
    }
}

fn bring_up_device() -> io::Result<()> {
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: the new descriptor has no other owner, and this request reads an `ifreq`.
    unsafe {
        let socket = check(libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0))?;
        let socket = OwnedFd::from_raw_fd(socket);
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)).map(drop)
    }
}

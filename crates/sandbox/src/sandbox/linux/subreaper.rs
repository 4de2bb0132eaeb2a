//! The process between us and a command, which sees to it that nothing outlives the command.
//!
//! It is a fork of a threaded program that never calls `exec`, so nothing here may allocate or lock.

use std::io;
use std::os::fd::RawFd;
use std::ptr::null_mut;

use libc::{c_int, c_uint, pid_t, sigset_t};

use super::{check, process_tree};

/// Forks. The parent becomes the subreaper and never returns; the child goes on to be the command.
pub fn fork(lifeline: RawFd) -> io::Result<()> {
    // SAFETY: these calls are async-signal-safe, and their pointers are to live locals.
    unsafe {
        // With a session of its own, the subreaper is not killed along with our process group.
        let subreaper = check(libc::setsid())?;
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1usize))?;
        let mut signals: sigset_t = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &signals, null_mut());

        let command = check(libc::fork())?;
        if command != 0 {
            let status = keep(command, lifeline);
            kill_all(subreaper);
            libc::_exit(status);
        }

        check(libc::setsid())?;
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize))?;
        // Descriptors that we inherited ourselves would be a way round Landlock.
        check(libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
        // If memory runs out, the command goes first, and not the process that holds the model.
        let score =
            libc::open(c"/proc/self/oom_score_adj".as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
        libc::write(score, c"1000".as_ptr().cast(), 4);
        libc::sigemptyset(&mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &signals, null_mut());
    }
    Ok(())
}

/// Waits until the command exits or the lifeline closes, and returns the status to exit with.
fn keep(command: pid_t, lifeline: RawFd) -> c_int {
    // SAFETY: these calls are async-signal-safe, and their pointers are to live locals. Nothing
    // uses the closed descriptors again, as this process only ever leaves by `_exit`.
    unsafe {
        // A name of its own, so that `killall` on ours leaves it to clean up.
        libc::prctl(libc::PR_SET_NAME, c"sandbox-subreaper".as_ptr());
        libc::dup2(lifeline, 0);
        libc::syscall(libc::SYS_close_range, 1, c_uint::MAX, 0);
        let mut signals: sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGCHLD);
        let exits = libc::signalfd(-1, &signals, libc::SFD_NONBLOCK);
        let mut watched =
            [0, exits].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });

        while watched[0].revents == 0 {
            let mut status = 0;
            match libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) {
                0 => {
                    libc::poll(watched.as_mut_ptr(), 2, -1);
                    let mut signal = [0u8; size_of::<libc::signalfd_siginfo>()];
                    libc::read(exits, signal.as_mut_ptr().cast(), signal.len());
                }
                -1 => break,
                orphan if orphan != command => {}
                _ if libc::WIFEXITED(status) => return libc::WEXITSTATUS(status),
                _ => return 128 + libc::WTERMSIG(status),
            }
        }
    }
    128 + libc::SIGKILL
}

/// Kills our children until none is left. Each death hands us that child's own children.
fn kill_all(own_group: pid_t) {
    loop {
        let mut list = [0u8; 4096];
        // SAFETY: the path is a C string, and `list` has room for what is read.
        let length = unsafe {
            let file = libc::open(process_tree::OWN_CHILDREN.as_ptr(), libc::O_RDONLY);
            let length = libc::read(file, list.as_mut_ptr().cast(), list.len());
            libc::close(file);
            length.max(0) as usize
        };
        // Each id ends in a space; one without it was cut short, and waits for the next round.
        let ids = list[..length].split_inclusive(|&byte| byte == b' ').filter_map(|id| {
            std::str::from_utf8(id.strip_suffix(b" ")?).ok()?.parse::<pid_t>().ok()
        });
        let mut flags = libc::__WALL | libc::WNOHANG;
        for child in ids {
            flags = libc::__WALL;
            // SAFETY: takes no pointers. The id of a child is not reused until we wait for it.
            unsafe {
                // A whole group dies at once, however fast it forks.
                let group = libc::getpgid(child);
                if group > 1 && group != own_group {
                    libc::killpg(group, libc::SIGKILL);
                }
                libc::kill(child, libc::SIGKILL);
            }
        }
        // SAFETY: a null status is allowed.
        unsafe {
            if libc::waitpid(-1, null_mut(), flags) < 0 {
                return;
            }
            while libc::waitpid(-1, null_mut(), libc::__WALL | libc::WNOHANG) > 0 {}
        }
    }
}

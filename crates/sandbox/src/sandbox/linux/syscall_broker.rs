//! Decides the calls that are harmless inside the sandbox and harmful outside it.
//!
//! Landlock does not guard a file's mode or times, yet compilers and scripts must set them. Such a
//! call stops in the kernel; we open its file, see where that is, and make the change ourselves, so
//! swapping the path meanwhile gains nothing.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{
    File, {self},
};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use libc::{c_int, c_long};

use super::check;
use super::process_tree::ProcessTree;
use super::shared_memory::{NAMING_CALLS, SharedMemory};

pub const FILE_CALLS: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_utimensat,
];

pub const OWNER_CALLS: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchown,
    libc::SYS_fchownat,
];

/// The first argument of these is a process, or 0 for the caller.
pub const TUNING_CALLS: &[c_long] = &[
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

/// The first argument of these is a process or, if negative, a group.
pub const SIGNAL_CALLS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

pub struct Broker {
    listener: OwnedFd,
    writable: Vec<PathBuf>,
    processes: ProcessTree,
    shared_memory: SharedMemory,
}

impl Broker {
    pub fn new(
        listener: OwnedFd,
        writable: Vec<PathBuf>,
        processes: ProcessTree,
        shared_memory: SharedMemory,
    ) -> Self {
        Self { listener, writable, processes, shared_memory }
    }

    /// Answers one call, if one comes in time.
    pub fn serve(&self, patience: Duration) {
        let fd = self.listener.as_raw_fd();
        let mut ready = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one live `pollfd`.
        unsafe { libc::poll(&mut ready, 1, patience.as_millis() as c_int) };
        if ready.revents & libc::POLLIN == 0 {
            if ready.revents != 0 {
                // The command is gone and its subreaper is about to exit.
                std::thread::sleep(Duration::from_millis(1));
            }
            return;
        }
        // SAFETY: all zeros is a valid `seccomp_notif`, and the kernel asks for that.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills in a `seccomp_notif`.
        if unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0 {
            return;
        }
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match self.decide(&call) {
            Some(Ok(value)) => answer.val = value.into(),
            Some(Err(error)) => answer.error = -error.raw_os_error().unwrap_or(libc::EPERM),
            None => answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        }
        // SAFETY: this request reads a `seccomp_notif_resp`. It fails only if the caller is gone.
        unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
    }

    /// The call's result, or `None` if the kernel is to carry on with it.
    fn decide(&self, call: &libc::seccomp_notif) -> Option<io::Result<c_int>> {
        let (caller, arguments) = (&Caller(call.pid), call.data.args);
        let done = match c_long::from(call.data.nr) {
            libc::SYS_openat => {
                let file = self.shared_memory.open(caller, arguments)?;
                return Some(file.and_then(|file| self.hand_over(&file, call.id)));
            }
            number if NAMING_CALLS.contains(&number) => {
                self.shared_memory.change_name(caller, number, arguments)?
            }
            number if FILE_CALLS.contains(&number) => self.change_file(caller, number, arguments),
            number if OWNER_CALLS.contains(&number) => self.keep_owner(caller, number, arguments),
            // The target is in a register, so it cannot change before the kernel carries on.
            _ => Err(self.check_target(arguments[0] as i32).err()?),
        };
        Some(done.map(|()| 0))
    }

    /// Gives the waiting caller a descriptor for `file`, and returns its number there.
    fn hand_over(&self, file: &File, id: u64) -> io::Result<c_int> {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, libc::O_CLOEXEC as u32);
        let gift = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        let fd = self.listener.as_raw_fd();
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        check(unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &gift) })
    }

    fn check_target(&self, target: i32) -> io::Result<()> {
        // 0 is the caller's own group. A group is led from inside the sandbox or has no member there.
        if target == 0 || self.processes.includes(target.unsigned_abs())? {
            Ok(())
        } else {
            Err(io::Error::from_raw_os_error(libc::EPERM))
        }
    }

    fn change_file(&self, caller: &Caller, number: c_long, arguments: [u64; 6]) -> io::Result<()> {
        let [first, second, third, fourth, ..] = arguments;
        let (file, mode) = match number {
            libc::SYS_utimensat => {
                let file = caller.open(first as c_int, second, fourth as c_int)?;
                return set_times(&self.writable_path(&file)?, caller.times(third)?);
            }
            libc::SYS_fchmod => (caller.open(first as c_int, 0, 0)?, second),
            libc::SYS_fchmodat => (caller.open(first as c_int, second, 0)?, third),
            _chmod => (caller.open(libc::AT_FDCWD, first, 0)?, second),
        };
        // Never set-user-id or set-group-id.
        let permissions = fs::Permissions::from_mode(mode as u32 & 0o1777);
        fs::set_permissions(self.writable_path(&file)?, permissions)
    }

    /// No owner is ever changed. But naming the present one succeeds, as `cp -p` needs.
    fn keep_owner(&self, caller: &Caller, number: c_long, arguments: [u64; 6]) -> io::Result<()> {
        let [first, second, third, fourth, fifth, _] = arguments;
        let (file, ids) = match number {
            libc::SYS_fchown => (caller.open(first as c_int, 0, 0)?, [second, third]),
            libc::SYS_fchownat => {
                (caller.open(first as c_int, second, fifth as c_int)?, [third, fourth])
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => {
                (caller.open(libc::AT_FDCWD, first, libc::AT_SYMLINK_NOFOLLOW)?, [second, third])
            }
            _chown => (caller.open(libc::AT_FDCWD, first, 0)?, [second, third]),
        };
        self.writable_path(&file)?;
        let present = file.metadata().map(|it| [it.uid(), it.gid()])?;
        let is_kept = |(id, present): (u64, u32)| [u32::MAX, present].contains(&(id as u32));
        if ids.into_iter().zip(present).all(is_kept) {
            Ok(())
        } else {
            Err(io::Error::from_raw_os_error(libc::EPERM))
        }
    }

    /// A path that can only ever mean `file`, if the command may write there.
    fn writable_path(&self, file: &File) -> io::Result<PathBuf> {
        let handle = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let place = fs::read_link(&handle)?;
        if self.writable.iter().any(|folder| place.starts_with(folder)) {
            Ok(handle)
        } else {
            Err(io::Error::from_raw_os_error(libc::EPERM))
        }
    }
}

type Times = Option<[libc::timespec; 2]>;

fn set_times(path: &Path, times: Times) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let times = times.as_ref().map_or(std::ptr::null(), |times| times.as_ptr());
    // SAFETY: `path` is a C string, and `times` is null or two live `timespec`s.
    check(unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times, 0) })?;
    Ok(())
}

/// The thread that waits for an answer.
pub struct Caller(u32);

impl Caller {
    /// Opens, for neither reading nor writing, what an `...at` call with these arguments means.
    fn open(&self, folder: c_int, path_address: u64, flags: c_int) -> io::Result<File> {
        let own = PathBuf::from(format!("/proc/{}", self.0));
        let start = match folder {
            libc::AT_FDCWD => own.join("cwd"),
            descriptor => own.join(format!("fd/{descriptor}")),
        };
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_PATH);
        if path_address == 0 {
            return options.open(start);
        }

        let path = &self.path(path_address)?;
        if path.as_os_str().is_empty() {
            let meant = flags & libc::AT_EMPTY_PATH != 0;
            return options.open(if meant { &start } else { path });
        }
        if flags & libc::AT_SYMLINK_NOFOLLOW != 0 {
            options.custom_flags(libc::O_PATH | libc::O_NOFOLLOW);
        }
        match path.strip_prefix("/proc/self") {
            Ok(rest) => options.open(own.join(rest)),
            Err(_) => options.open(start.join(path)),
        }
    }

    pub fn path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = self.memory()?.read_at(&mut bytes, address)?;
        let path = CStr::from_bytes_until_nul(&bytes[..length])
            .map_err(|_| io::Error::from_raw_os_error(libc::ENAMETOOLONG))?;
        Ok(OsStr::from_bytes(path.to_bytes()).into())
    }

    fn times(&self, address: u64) -> io::Result<Times> {
        if address == 0 {
            return Ok(None);
        }
        let mut words = [[0i64; 2]; 2];
        self.memory()?.read_exact_at(bytemuck::bytes_of_mut(&mut words), address)?;
        Ok(Some(words.map(|[tv_sec, tv_nsec]| libc::timespec { tv_sec, tv_nsec })))
    }

    fn memory(&self) -> io::Result<File> {
        File::open(format!("/proc/{}/mem", self.0))
    }
}

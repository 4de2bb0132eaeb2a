//! Confinement on Linux, with no need for privileges. Only `loopback` needs a namespace.
//!
//! ```text
//! devcrew       Warden: counts memory, disk and processes, and answers the calls that `broker` handles
//! └ keeper      adopts orphans; kills them all when the command ends or the lifeline closes
//!   └ sh -c     Landlock (`access`), seccomp (`filter`), resource limits, no privileges
//! ```

mod access;
mod base_python;
mod broker;
mod family;
mod filter;
mod keeper;
mod lifeline;
mod loopback;
mod privileges;
mod shared_memory;
mod space;
mod toolchains;

use std::io;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::Instant;

use anyhow::Result;

use self::broker::Broker;
use self::family::Family;
use self::filter::Filters;
use self::loopback::Loopback;
use self::shared_memory::SharedMemory;
use self::space::Space;
use super::grants::{Grants, Network};
use super::{Ending, Guard, Limits, TICK};

/// What [`probe`] says, and the network that commands get by default. The kernel is asked once.
pub fn support() -> (Result<i64, String>, Network) {
    static SUPPORT: LazyLock<(Result<i64, String>, Network)> = LazyLock::new(|| {
        (probe(), if Loopback::is_available() { Network::Loopback } else { Network::Refused })
    });
    SUPPORT.clone()
}

/// The Landlock version that this kernel has, or why it cannot confine a command.
fn probe() -> Result<i64, String> {
    let abi = access::landlock_abi()
        .map_err(|_| "Landlock is off, or Linux is older than 5.13".to_string())?;
    if !Path::new(&*family::OWN_CHILDREN.to_string_lossy()).exists() {
        return Err("/proc does not list child processes".into());
    }
    // A filter binds only the thread that installs it, so this trial leaves nothing behind.
    let trial = std::thread::spawn(move || {
        Ok::<_, anyhow::Error>(Filters::new(abi, Network::Refused)?.install()?)
    });
    match trial.join().expect("installing a filter does not panic") {
        Ok(_listener) => Ok(abi),
        Err(error) => Err(format!("seccomp is not available: {error}")),
    }
}

pub fn spawn(
    mut command: Command,
    abi: i64,
    [project, scratch]: [&Path; 2],
    grants: &Grants,
    limits: Limits,
) -> Result<(Child, Box<dyn Guard>)> {
    let (lifeline, far_end) = UnixStream::pair()?;
    let writable = [project, scratch].into_iter().chain(grants.cache());
    let writable: Vec<_> = writable.map(PathBuf::from).collect();
    let ruleset = access::ruleset(abi, access::readable(project, grants), &writable)?;
    let filters = Filters::new(abi, grants.network)?;
    let loopback = (grants.network == Network::Loopback).then(Loopback::new);
    let resources = resource_limits(limits)?;
    let shared_memory = SharedMemory::new()?;
    let disks = writable.iter().filter_map(|folder| Space::of(folder, limits.disk_bytes)).collect();
    let confine = move || {
        keeper::fork(far_end.as_raw_fd())?;
        loopback.as_ref().map_or(Ok(()), Loopback::enter)?;
        limit_resources(&resources)?;
        privileges::reduce()?;
        let listener = filters.install()?;
        access::enforce(&ruleset)?;
        lifeline::send(&far_end, &listener)
    };
    // SAFETY: `confine` makes only system calls: it neither allocates nor takes a lock.
    let mut child = unsafe { command.pre_exec(confine) }.spawn()?;
    drop(command);

    let listener = lifeline::receive(&lifeline).inspect_err(|_| dismiss(&lifeline, &mut child))?;
    let family = Family::of(child.id());
    let broker = Broker::new(listener, writable, family, shared_memory);
    Ok((
        child,
        Box::new(Warden { lifeline, broker, family, disks, limits, counted: Instant::now() }),
    ))
}

struct Warden {
    lifeline: UnixStream,
    broker: Broker,
    family: Family,
    disks: Vec<Space>,
    limits: Limits,
    counted: Instant,
}

impl Guard for Warden {
    fn watch(&mut self) -> Option<Ending> {
        self.broker.serve(TICK);
        if self.counted.elapsed() < TICK {
            return None;
        }
        self.counted = Instant::now();
        if let Some(bytes) = self.disks.iter().find_map(Space::overdrawn) {
            return Some(Ending::TooMuchDisk(bytes));
        }
        // Resource limits bind each process alone, and the one on processes does not bind root.
        let members = self.family.members(self.limits.processes + 1);
        if members.len() > self.limits.processes {
            return Some(Ending::TooManyProcesses(self.limits.processes));
        }
        let memory: u64 = members.into_iter().map(family::memory_bytes).sum();
        let limit = self.limits.memory_bytes;
        (memory > limit).then_some(Ending::TooMuchMemory(limit))
    }

    fn stop(&mut self, keeper: &mut Child) {
        dismiss(&self.lifeline, keeper);
    }
}

fn dismiss(lifeline: &UnixStream, keeper: &mut Child) {
    let _ = lifeline.shutdown(Shutdown::Both);
    let _ = keeper.wait();
}

type ResourceLimits = [(libc::c_int, u64); 4];

fn resource_limits(limits: Limits) -> io::Result<ResourceLimits> {
    const THREADS_PER_PROCESS: u64 = 8;
    // SAFETY: all zeros is a valid `sysinfo`.
    let mut system: libc::sysinfo = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live `sysinfo`.
    check(unsafe { libc::sysinfo(&mut system) })?;
    // The kernel counts all of the user's threads, so allow for every one that runs now.
    let threads = u64::from(system.procs) + limits.processes as u64 * THREADS_PER_PROCESS;
    Ok([
        // Not RLIMIT_AS: V8 and Go reserve far more address space than they use.
        (libc::RLIMIT_DATA as _, limits.memory_bytes),
        (libc::RLIMIT_FSIZE as _, limits.file_bytes),
        (libc::RLIMIT_NPROC as _, threads),
        (libc::RLIMIT_CORE as _, 0),
    ])
}

fn limit_resources(resources: &ResourceLimits) -> io::Result<()> {
    for &(resource, wanted) in resources {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        check(unsafe { libc::getrlimit(resource as _, &mut limit) })?;
        limit.rlim_cur = limit.rlim_cur.min(wanted as _);
        limit.rlim_max = limit.rlim_cur;
        // SAFETY: as above.
        check(unsafe { libc::setrlimit(resource as _, &limit) })?;
    }
    Ok(())
}

/// The result of a system call.
fn check<T: Copy + Into<i64>>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

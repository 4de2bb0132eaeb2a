//! Sandboxing on Linux, with no need for privileges. Only `loopback` needs a namespace.
//!
//! ```text
//! devcrew       Supervisor: counts memory, disk and processes, and answers the calls that `syscall_broker` handles
//! └ subreaper      adopts orphans; kills them all when the command ends or the lifeline closes
//!   └ sh -c     Landlock (`landlock_rules`), seccomp (`seccomp_filter`), resource limits, no privileges
//! ```

mod fd_passing;
mod landlock_rules;
mod loopback;
mod privileges;
mod process_tree;
mod seccomp_filter;
mod shared_memory;
mod subreaper;
mod syscall_broker;

use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Child;
use std::sync::LazyLock;
use std::time::Instant;
use std::{fmt, io};

use anyhow::Result;
use rustix::process::Resource;

use self::loopback::Loopback;
use self::process_tree::ProcessTree;
use self::seccomp_filter::Filters;
use self::shared_memory::SharedMemory;
use self::syscall_broker::Broker;
use super::disk_limit::DiskLimit;
use super::grants::Network;
use super::{Invocation, Limits, Supervisor, TICK, Termination, resources};

#[derive(Clone, Copy, Debug)]
pub struct Landlock {
    /// The version of Landlock to use.
    pub abi: i64,
}

impl fmt::Display for Landlock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Landlock {} and seccomp", self.abi)
    }
}

/// What [`probe`] says, and the network that commands get by default. The kernel is asked once.
pub fn support() -> (Result<Landlock, String>, Network) {
    static SUPPORT: LazyLock<(Result<Landlock, String>, Network)> = LazyLock::new(|| {
        (probe(), if Loopback::is_available() { Network::Loopback } else { Network::Refused })
    });
    SUPPORT.clone()
}

/// What this kernel has, or why it cannot sandbox a command.
fn probe() -> Result<Landlock, String> {
    let abi = landlock_rules::landlock_abi()
        .map_err(|_| "Landlock is off, or Linux is older than 5.13".to_string())?;
    if !Path::new(&*process_tree::OWN_CHILDREN.to_string_lossy()).exists() {
        return Err("/proc does not list child processes".into());
    }
    // A filter binds only the thread that installs it, so this trial leaves nothing behind.
    let trial = std::thread::spawn(move || {
        Ok::<_, anyhow::Error>(Filters::new(abi, Network::Refused)?.install()?)
    });
    match trial.join().expect("installing a filter does not panic") {
        Ok(_listener) => Ok(Landlock { abi }),
        Err(error) => Err(format!("seccomp is not available: {error}")),
    }
}

pub fn spawn(invocation: &Invocation, Landlock { abi }: Landlock) -> Result<Box<dyn Supervisor>> {
    let Invocation { grants, limits, .. } = *invocation;
    let (lifeline, far_end) = UnixStream::pair()?;
    let (writable, space) = (invocation.writable(), invocation.space());
    let ruleset = landlock_rules::ruleset(abi, invocation)?;
    let filters = Filters::new(abi, grants.network)?;
    let loopback = (grants.network == Network::Loopback).then(Loopback::new);
    let more_limits = resource_limits(limits)?;
    let shared_memory = SharedMemory::new()?;
    let new_sandbox = move || {
        subreaper::fork(far_end.as_raw_fd())?;
        loopback.as_ref().map_or(Ok(()), Loopback::enter)?;
        resources::limit(limits, &more_limits)?;
        privileges::reduce()?;
        let listener = filters.install()?;
        landlock_rules::enforce(&ruleset)?;
        fd_passing::send(&far_end, &listener)
    };
    let mut command = invocation.command()?;
    // SAFETY: `new_sandbox` makes only system calls: it neither allocates nor takes a lock.
    let mut subreaper = unsafe { command.pre_exec(new_sandbox) }.spawn()?;
    drop(command);

    let listener =
        fd_passing::receive(&lifeline).inspect_err(|_| dismiss(&lifeline, &mut subreaper))?;
    let processes = ProcessTree::of(subreaper.id());
    let broker = Broker::new(listener, writable, processes, shared_memory);
    let counted = Instant::now();
    Ok(Box::new(LinuxSupervisor { subreaper, lifeline, broker, processes, space, limits, counted }))
}

struct LinuxSupervisor {
    subreaper: Child,
    lifeline: UnixStream,
    broker: Broker,
    processes: ProcessTree,
    space: DiskLimit,
    limits: Limits,
    counted: Instant,
}

impl Supervisor for LinuxSupervisor {
    fn child(&mut self) -> &mut Child {
        &mut self.subreaper
    }

    fn watch(&mut self) -> Option<Termination> {
        self.broker.serve(TICK);
        if self.counted.elapsed() < TICK {
            return None;
        }
        self.counted = Instant::now();
        // Resource limits bind each process alone, and the one on processes does not bind root.
        let members = self.processes.members(self.limits.processes + 1);
        let memory = members.iter().copied().map(process_tree::memory_bytes).sum();
        self.space.overdrawn().or(self.limits.passed_by(members.len(), memory))
    }

    fn stop(&mut self) {
        dismiss(&self.lifeline, &mut self.subreaper);
    }
}

fn dismiss(lifeline: &UnixStream, subreaper: &mut Child) {
    let _ = lifeline.shutdown(Shutdown::Both);
    let _ = subreaper.wait();
}

fn resource_limits(limits: Limits) -> io::Result<[(Resource, u64); 2]> {
    const THREADS_PER_PROCESS: u64 = 8;
    // SAFETY: all zeros is a valid `sysinfo`.
    let mut system: libc::sysinfo = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live `sysinfo`.
    check(unsafe { libc::sysinfo(&mut system) })?;
    // The kernel counts all of the user's threads, so allow for every one that runs now.
    let threads = u64::from(system.procs) + limits.processes as u64 * THREADS_PER_PROCESS;
    // Not the address space: V8 and Go reserve far more of it than they use.
    Ok([(Resource::Data, limits.memory_bytes), (Resource::Nproc, threads)])
}

/// The result of a system call.
fn check<T: Copy + Into<i64>>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

//! Confinement on Linux, with no need for privileges. Only `loopback` needs a namespace.
//!
//! ```text
//! devcrew       Warden: counts memory, disk and processes, and answers the calls that `broker` handles
//! └ keeper      adopts orphans; kills them all when the command ends or the lifeline closes
//!   └ sh -c     Landlock (`access`), seccomp (`filter`), resource limits, no privileges
//! ```

mod access;
mod broker;
mod family;
mod filter;
mod keeper;
mod lifeline;
mod loopback;
mod privileges;
mod shared_memory;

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

use self::broker::Broker;
use self::family::Family;
use self::filter::Filters;
use self::loopback::Loopback;
use self::shared_memory::SharedMemory;
use super::grants::Network;
use super::space::Space;
use super::{Ending, Guard, Invocation, Limits, TICK, resources};

#[derive(Clone, Copy, Debug)]
pub struct Confinement {
    /// The version of Landlock to use.
    pub abi: i64,
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Landlock {} and seccomp", self.abi)
    }
}

/// What [`probe`] says, and the network that commands get by default. The kernel is asked once.
pub fn support() -> (Result<Confinement, String>, Network) {
    static SUPPORT: LazyLock<(Result<Confinement, String>, Network)> = LazyLock::new(|| {
        (probe(), if Loopback::is_available() { Network::Loopback } else { Network::Refused })
    });
    SUPPORT.clone()
}

/// What this kernel has, or why it cannot confine a command.
fn probe() -> Result<Confinement, String> {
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
        Ok(_listener) => Ok(Confinement { abi }),
        Err(error) => Err(format!("seccomp is not available: {error}")),
    }
}

pub fn spawn(invocation: &Invocation, Confinement { abi }: Confinement) -> Result<Box<dyn Guard>> {
    let Invocation { grants, limits, .. } = *invocation;
    let (lifeline, far_end) = UnixStream::pair()?;
    let (writable, space) = (invocation.writable(), invocation.space());
    let ruleset = access::ruleset(abi, invocation)?;
    let filters = Filters::new(abi, grants.network)?;
    let loopback = (grants.network == Network::Loopback).then(Loopback::new);
    let more_limits = resource_limits(limits)?;
    let shared_memory = SharedMemory::new()?;
    let confine = move || {
        keeper::fork(far_end.as_raw_fd())?;
        loopback.as_ref().map_or(Ok(()), Loopback::enter)?;
        resources::limit(limits, &more_limits)?;
        privileges::reduce()?;
        let listener = filters.install()?;
        access::enforce(&ruleset)?;
        lifeline::send(&far_end, &listener)
    };
    let mut command = invocation.command()?;
    // SAFETY: `confine` makes only system calls: it neither allocates nor takes a lock.
    let mut keeper = unsafe { command.pre_exec(confine) }.spawn()?;
    drop(command);

    let listener = lifeline::receive(&lifeline).inspect_err(|_| dismiss(&lifeline, &mut keeper))?;
    let family = Family::of(keeper.id());
    let broker = Broker::new(listener, writable, family, shared_memory);
    let counted = Instant::now();
    Ok(Box::new(Warden { keeper, lifeline, broker, family, space, limits, counted }))
}

struct Warden {
    keeper: Child,
    lifeline: UnixStream,
    broker: Broker,
    family: Family,
    space: Space,
    limits: Limits,
    counted: Instant,
}

impl Guard for Warden {
    fn child(&mut self) -> &mut Child {
        &mut self.keeper
    }

    fn watch(&mut self) -> Option<Ending> {
        self.broker.serve(TICK);
        if self.counted.elapsed() < TICK {
            return None;
        }
        self.counted = Instant::now();
        // Resource limits bind each process alone, and the one on processes does not bind root.
        let members = self.family.members(self.limits.processes + 1);
        let memory = members.iter().copied().map(family::memory_bytes).sum();
        self.space.overdrawn().or(self.limits.passed_by(members.len(), memory))
    }

    fn stop(&mut self) {
        dismiss(&self.lifeline, &mut self.keeper);
    }
}

fn dismiss(lifeline: &UnixStream, keeper: &mut Child) {
    let _ = lifeline.shutdown(Shutdown::Both);
    let _ = keeper.wait();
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

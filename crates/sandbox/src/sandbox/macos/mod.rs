//! Sandboxing on macOS, by Seatbelt.
//!
//! ```text
//! devcrew                  Supervisor: counts memory, disk and processes, and ends them all
//! ├ sh                     leads the process group, and kills it if we die
//! └ sandbox-exec → sh -c   `profile`, resource limits
//! ```

mod probe;
mod processes;
mod profile;

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::Result;
use rustix::process::Resource;

use self::processes::SandboxProcesses;
use self::profile::Profile;
use super::disk_limit::DiskLimit;
use super::grants::Network;
use super::process_group::ProcessGroup;
use super::readable_paths::{
    PathTable, {self},
};
use super::{Invocation, Limits, Supervisor, Termination, resources, shell};

/// Never looked up on `PATH`, where another program could stand in for it.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
/// A count looks at every process on the machine.
const BETWEEN_COUNTS: Duration = Duration::from_millis(50);

/// Not all of /System, under which the user's files are mounted too, nor of /Library or /etc.
const SYSTEM: PathTable = &[
    ("/", "bin sbin nix/store"),
    ("/System", "Library Volumes/Preboot/Cryptexes"),
    ("/usr", "bin sbin lib libexec share"),
    ("/usr/local", "bin sbin lib libexec include share Cellar Frameworks opt"),
    ("/opt/homebrew", "bin sbin lib include share Cellar Frameworks opt"),
    ("/Applications", "Xcode*"),
    ("/Library", "Apple Developer/CommandLineTools Developer/PrivateFrameworks Frameworks"),
    ("/Library", "Java/JavaVirtualMachines Perl Python Ruby Preferences/com.apple.dt.Xcode.plist"),
    ("/private/etc", "passwd group hosts protocols services ssl/openssl.cnf apache2/mime.types"),
    ("/private/var", "select db/dyld db/oah db/timezone"),
    ("/dev", "random urandom"),
];

/// What a package installer needs as well: name servers, certificates and the system's indexes.
const INTERNET: PathTable = &[
    ("/private/etc", "resolv.conf ssl/cert.pem ssl/certs"),
    ("/opt/homebrew/etc", "ca-certificates"),
    ("/usr/local/etc", "ca-certificates"),
    ("/Library/Application Support/pip", "pip.conf"),
];

#[derive(Clone, Copy, Debug)]
pub struct Seatbelt;

impl fmt::Display for Seatbelt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Seatbelt")
    }
}

/// Seatbelt is undocumented and changes between releases, so it is tried out, once. Commands get no
/// network, because loopback here is the user's own.
pub fn support() -> (Result<Seatbelt, String>, Network) {
    static FAULT: LazyLock<Result<(), String>> = LazyLock::new(|| {
        probe::run(Some(Seatbelt)).map_err(|fault| format!("Seatbelt fails its trial: {fault:#}"))
    });
    (FAULT.clone().map(|()| Seatbelt), Network::Refused)
}

pub fn spawn(invocation: &Invocation, _: Seatbelt) -> Result<Box<dyn Supervisor>> {
    let (processes, limits) = (SandboxProcesses::new()?, invocation.limits);
    let mut readable = readable_paths::readable(invocation, SYSTEM, INTERNET);
    readable.retain(|path| path.exists());
    let profile = Profile {
        readable: &Vec::from_iter(readable),
        writable: &invocation.writable(),
        marks: processes.marks(),
        has_internet: invocation.grants.network == Network::Internet,
    };
    let shell = shell::command(invocation)?;
    let mut command = invocation.equip(Command::new(SANDBOX_EXEC));
    command.args(profile.arguments()).arg("--").arg(shell.get_program()).args(shell.get_args());

    // The kernel counts all of the user's processes, so allow for every one that runs now.
    let most = (processes::all_processes().len() + 2 * limits.processes) as u64;
    let descriptors = open_descriptors()?;
    let prepare = move || {
        // Descriptors that we inherited ourselves would be a way round the profile.
        for &descriptor in &descriptors {
            // SAFETY: takes no pointers, and only fails on a descriptor that is closed by now.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        resources::limit(limits, &[(Resource::Nproc, most)])
    };
    // SAFETY: `prepare` makes only system calls: it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
    let (space, group) = (invocation.space(), ProcessGroup::start(command)?);
    Ok(Box::new(MacSupervisor { group, processes, space, limits, counted: Instant::now() }))
}

/// But for the standard streams.
fn open_descriptors() -> Result<Vec<RawFd>> {
    let names = fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    Ok(names.filter_map(|name| name.to_str()?.parse().ok()).filter(|&it| it > 2).collect())
}

struct MacSupervisor {
    group: ProcessGroup,
    processes: SandboxProcesses,
    space: DiskLimit,
    limits: Limits,
    counted: Instant,
}

impl Supervisor for MacSupervisor {
    fn child(&mut self) -> &mut Child {
        self.group.child()
    }

    fn watch(&mut self) -> Option<Termination> {
        self.group.watch();
        if self.counted.elapsed() < BETWEEN_COUNTS {
            return None;
        }
        self.counted = Instant::now();
        let members = self.processes.members();
        let memory = members.iter().copied().map(processes::memory_bytes).sum();
        self.space.overdrawn().or(self.limits.passed_by(members.len(), memory))
    }

    fn stop(&mut self) {
        self.group.stop();
        self.processes.kill();
    }
}

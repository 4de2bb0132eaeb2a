//! Which files a command can reach, as Landlock rules.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};

use super::super::Invocation;
use super::super::readable_paths::{
    PathTable, {self},
};
use super::check;
use super::seccomp_filter::ABI_UNIX_SOCKETS;

/// The system, by folder. The rest of /etc holds keys and tokens, and the rest of /proc shows
/// other processes' command lines, so these are listed piece by piece.
const SYSTEM: PathTable = &[
    ("/", "bin sbin lib lib32 lib64 libx32 snap nix/store gnu/store"),
    ("/usr", "bin sbin lib lib32 lib64 libx32 libexec include share"),
    ("/usr/local", "bin sbin lib lib64 libexec include share"),
    ("/etc", "ld.so.* ld-musl-* alternatives passwd group nsswitch.conf hosts"),
    ("/etc", "os-release lsb-release debian_version"),
    ("/etc", "localtime timezone locale.alias mime.types magic protocols services terminfo fonts"),
    ("/etc", "ssl/certs ssl/openssl.cnf pki/tls/openssl.cnf crypto-policies python* perl java*"),
    ("/proc", "cpuinfo meminfo stat loadavg uptime version filesystems sys/vm"),
    ("/sys", "devices/system/cpu fs/cgroup kernel/mm/transparent_hugepage"),
    ("/dev", "random urandom"),
];

/// What a package installer needs as well: name servers, certificates and the system's indexes.
const INTERNET: PathTable = &[
    ("/etc", "resolv.conf host.conf gai.conf pip.conf xdg/pip/pip.conf npmrc"),
    ("/etc", "ssl/cert.pem ssl/ca-bundle.pem ca-certificates pki/ca-trust pki/tls/cert.pem"),
    ("/etc/pki/tls/certs", "ca-bundle*"),
    ("/var/lib", "ca-certificates"),
];

const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

pub fn landlock_abi() -> io::Result<i64> {
    const ASK_VERSION: usize = 1;
    // SAFETY: with this flag the call takes no attributes.
    check(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) })
}

/// What an older kernel cannot restrict, `seccomp_filter` makes up for.
pub fn ruleset(abi: i64, invocation: &Invocation) -> Result<OwnedFd> {
    let readable = readable_paths::readable(invocation, SYSTEM, INTERNET);
    let abi = ABI::from(abi.min(ABI_UNIX_SOCKETS) as i32);
    let all = AccessFs::from_all(abi);
    let mut ruleset = Ruleset::default().handle_access(all)?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(SINKS, AccessFs::ReadFile | AccessFs::WriteFile))?
        .add_rules(path_beneath_rules(
            invocation.writable(),
            all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?;
    Option::from(ruleset).context("the kernel does not enforce Landlock")
}

/// Binds this process and its descendants for good. Safe to call between `fork` and `exec`.
pub fn enforce(ruleset: &OwnedFd) -> io::Result<()> {
    // SAFETY: takes no pointers.
    check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
    Ok(())
}

//! Which files a command can reach, as Landlock rules.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};

use super::super::grants::{Grants, Network};
use super::super::{environment, installer};
use super::{base_python, check, toolchains};

/// The system, by folder. The rest of /etc holds keys and tokens, and the rest of /proc shows
/// other processes' command lines, so these are listed piece by piece. A final `*` matches any end.
const SYSTEM: &[(&str, &str)] = &[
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
const INTERNET: &[(&str, &str)] = &[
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

/// What a command in `project` can read, besides the places where it can write.
pub fn readable(project: &Path, grants: &Grants) -> BTreeSet<PathBuf> {
    let home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
    let mut found = toolchains::readable(
        &environment::search_path(),
        project,
        grants.named_environments(),
        home.as_deref(),
        environment::rustup_home().as_deref(),
    );
    for folder in grants.environments() {
        found.insert(folder.into());
        found.extend(base_python::readable(folder));
    }
    if grants.network == Network::Internet {
        found.extend(listed(INTERNET).chain(installer::named_paths()));
    }
    let holds_home = |path: &Path| home.as_ref().is_some_and(|home| home.starts_with(path));
    let resolved = found.into_iter().filter_map(|path| path.canonicalize().ok());
    let narrow = resolved.filter(|path| path.parent().is_some() && !holds_home(path));
    narrow.chain(listed(SYSTEM)).collect()
}

/// What a kernel older than `ABI::V6` cannot restrict, `filter` makes up for.
pub fn ruleset(abi: i64, readable: BTreeSet<PathBuf>, writable: &[PathBuf]) -> Result<OwnedFd> {
    let abi = ABI::from(abi.min(6) as i32);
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
            writable,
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

fn listed(table: &[(&str, &str)]) -> impl Iterator<Item = PathBuf> {
    table.iter().flat_map(|(folder, names)| toolchains::entries(Path::new(folder), names))
}

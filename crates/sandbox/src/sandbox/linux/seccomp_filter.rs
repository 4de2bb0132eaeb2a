//! The system calls that Landlock does not cover, as seccomp filters.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::Result;
use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::super::grants::Network;
use super::{check, shared_memory, syscall_broker};

/// The Landlock versions that first restrict truncation, signals, and Unix sockets with a path.
const ABI_TRUNCATE: i64 = 3;
const ABI_SIGNALS: i64 = 6;
pub const ABI_UNIX_SOCKETS: i64 = 9;

/// `fchmodat2`. It and all later calls, and the x32 ones, appear not to exist, so a new kernel
/// opens no new way round these rules. Libraries fall back to older calls.
const FIRST_UNKNOWN_CALL: u32 = 452;

const SOCKET_CALLS: &[c_long] =
    &[libc::SYS_socket, libc::SYS_connect, libc::SYS_bind, libc::SYS_listen];
/// The bits of a socket's type that are not flags.
const TYPE_BITS: c_int = 0xf;

const REFUSED: &[c_long] = &[
    // Other processes.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    // State that is shared with outsiders or outlives the command.
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_syslog,
    // Parts of the kernel that no ordinary program needs.
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_ioprio_set,
];

/// These work unseen by a filter or have older equivalents, which libraries then use.
const ABSENT: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_clone3,
    libc::SYS_openat2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// Programs that copy files carry on when attributes are "not supported".
const UNSUPPORTED: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

/// TIOCSTI, FIOSETOWN, SIOCSPGRP, FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR and FS_IOC_ENABLE_VERITY.
const REFUSED_IOCTLS: [c_int; 6] = [0x5412, 0x8901, 0x8902, 0x4008_6602, 0x401c_5820, 0x4080_6685];

pub struct Filters {
    fixed: [BpfProgram; 4],
    brokered: BpfProgram,
}

impl Filters {
    pub fn new(abi: i64, network: Network) -> Result<Self> {
        let mut absent = Calls::all(ABSENT);
        let mut brokered = Calls::all(syscall_broker::FILE_CALLS);
        brokered.0.extend(Calls::all(syscall_broker::OWNER_CALLS).0);
        for &call in syscall_broker::TUNING_CALLS {
            brokered.add(call, &[(0, Ne, 0)])?;
        }
        brokered.0.extend(Calls::all(&shared_memory::NAMING_CALLS).0);
        for flags in shared_memory::OPENINGS {
            brokered.add(libc::SYS_openat, &[has_flag(2, flags)])?;
        }
        if abi < ABI_SIGNALS {
            absent.0.insert(libc::SYS_pidfd_send_signal, Vec::new());
            brokered.0.extend(Calls::all(syscall_broker::SIGNAL_CALLS).0);
        }
        let fixed = [
            refused(abi, network)?.compile(failure(libc::EPERM))?,
            absent.compile(failure(libc::ENOSYS))?,
            Calls::all(UNSUPPORTED).compile(failure(libc::EOPNOTSUPP))?,
            unknown_calls(),
        ];
        Ok(Self { fixed, brokered: brokered.compile(libc::SECCOMP_RET_USER_NOTIF)? })
    }

    /// Binds this thread and its descendants for good, and returns where brokered calls arrive.
    /// Safe to call between `fork` and `exec`.
    pub fn install(&self) -> io::Result<OwnedFd> {
        // SAFETY: takes no pointers.
        check(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) })?;
        for program in &self.fixed {
            load(program, 0)?;
        }
        let listener = load(&self.brokered, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
        // SAFETY: with that flag, the result is a new descriptor that nothing else owns.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as c_int) })
    }
}

fn refused_sockets(abi: i64, network: Network) -> Result<Calls> {
    let of_type = |kind| (1, MaskedEq(TYPE_BITS as u64), kind);
    let mut calls = Calls::all(&[]);
    if network == Network::Refused {
        calls = Calls::all(SOCKET_CALLS);
    } else {
        let mut others = vec![(0, Ne, libc::AF_INET), (0, Ne, libc::AF_INET6)];
        // A service behind a Unix socket would act for the command, unsandboxed. So it gets those
        // only where Landlock can keep it to its own.
        if abi >= ABI_UNIX_SOCKETS && network == Network::Loopback {
            others.push((0, Ne, libc::AF_UNIX));
        }
        calls.add(libc::SYS_socket, &others)?;
        // On loopback too: Flask, bound to every address, fails if it cannot open a UDP socket.
        let types = [libc::SOCK_STREAM, libc::SOCK_DGRAM];
        for kind in (0..=TYPE_BITS).filter(|kind| !types.contains(kind)) {
            calls.add(libc::SYS_socket, &[of_type(kind)])?;
        }
        let protocols = [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP];
        calls.add(libc::SYS_socket, &protocols.map(|it| (2, Ne, it)))?;
    }
    // Runtimes talk to their children over socket pairs. A stream stays with its first peer, but a
    // datagram can be sent to any address.
    calls.add(libc::SYS_socketpair, &[(0, Ne, libc::AF_UNIX)])?;
    calls.add(libc::SYS_socketpair, &[of_type(libc::SOCK_DGRAM)])?;
    calls.add(libc::SYS_socketpair, &[of_type(libc::SOCK_RAW)])?;
    Ok(calls)
}

fn refused(abi: i64, network: Network) -> Result<Calls> {
    let mut calls = Calls::all(REFUSED);
    calls.0.extend(refused_sockets(abi, network)?.0);
    calls.add(libc::SYS_clone, &[has_flag(0, libc::CLONE_NEWUSER)])?;
    // A process may lower its own priority only.
    calls.add(libc::SYS_setpriority, &[(0, Ne, libc::PRIO_PROCESS as c_int)])?;
    calls.add(libc::SYS_setpriority, &[(1, Ne, 0)])?;
    for request in REFUSED_IOCTLS {
        calls.add(libc::SYS_ioctl, &[(1, Eq, request)])?;
    }
    if abi < ABI_SIGNALS {
        const F_SETOWN_EX: c_int = 15;
        calls.add(libc::SYS_fcntl, &[(1, Eq, libc::F_SETOWN)])?;
        calls.add(libc::SYS_fcntl, &[(1, Eq, F_SETOWN_EX)])?;
    }
    if abi < ABI_TRUNCATE {
        calls.0.insert(libc::SYS_truncate, Vec::new());
        let opens = [
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_open, 1),
            (libc::SYS_openat, 2),
        ];
        // O_TRUNC empties a file even when it is opened for reading, or for nothing.
        for (call, flags) in opens {
            for mode in [libc::O_RDONLY, libc::O_ACCMODE] {
                let access = (flags, MaskedEq(libc::O_ACCMODE as u64), mode);
                calls.add(call, &[access, has_flag(flags, libc::O_TRUNC)])?;
            }
        }
    }
    Ok(calls)
}

/// An argument's position, a comparison, and a value.
type Condition = (u8, SeccompCmpOp, c_int);

fn has_flag(argument: u8, flag: c_int) -> Condition {
    (argument, MaskedEq(flag as u64), flag)
}

/// Calls that share a fate. One with no rules always matches.
struct Calls(BTreeMap<i64, Vec<SeccompRule>>);

impl Calls {
    fn all(calls: &[c_long]) -> Self {
        Self(calls.iter().map(|&call| (call, Vec::new())).collect())
    }

    fn add(&mut self, call: c_long, conditions: &[Condition]) -> Result<()> {
        let conditions = conditions.iter().cloned().map(|(argument, comparison, value)| {
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
        });
        let rule = SeccompRule::new(conditions.collect::<Result<_, _>>()?)?;
        self.0.entry(call).or_default().push(rule);
        Ok(())
    }

    fn compile(self, action: u32) -> Result<BpfProgram> {
        // seccompiler cannot name the action that notifies, so compile with another and swap it.
        let architecture = std::env::consts::ARCH.try_into()?;
        let filter =
            SeccompFilter::new(self.0, SeccompAction::Allow, SeccompAction::Trap, architecture)?;
        let mut program = BpfProgram::try_from(filter)?;
        for step in program.iter_mut().filter(|step| **step == finish(libc::SECCOMP_RET_TRAP)) {
            *step = finish(action);
        }
        Ok(program)
    }
}

fn unknown_calls() -> BpfProgram {
    let load_number = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
    let at_least = (libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K) as u16;
    vec![
        sock_filter { code: load_number, jt: 0, jf: 0, k: 0 },
        sock_filter { code: at_least, jt: 0, jf: 1, k: FIRST_UNKNOWN_CALL },
        finish(failure(libc::ENOSYS)),
        finish(libc::SECCOMP_RET_ALLOW),
    ]
}

fn finish(action: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: action }
}

fn failure(errno: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

fn load(program: &BpfProgram, flags: libc::c_ulong) -> io::Result<c_long> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: both `sock_filter` types have the kernel's layout, and the kernel only reads them.
    check(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}

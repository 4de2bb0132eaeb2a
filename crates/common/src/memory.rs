//! How much memory this process can have.

#[cfg(target_os = "linux")]
use rustix::process::Resource;
#[cfg(target_os = "linux")]
use rustix::process::getrlimit;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// What could be allocated now, within any limit that a container, a service or `ulimit` sets.
pub fn available_memory() -> u64 {
    // Where the system will not say, refuse nothing.
    Memory::now().map_or(u64::MAX, |memory| memory.available)
}

/// All that this machine has, if the system will say.
pub fn total_memory() -> Option<u64> {
    Some(Memory::now()?.total)
}

struct Memory {
    total: u64,
    available: u64,
}

impl Memory {
    fn now() -> Option<Self> {
        let (mut system, us) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
        system.refresh_memory();
        let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[us]), false, only_memory);
        let process = system.process(us)?;
        let mut memory =
            Self { total: system.total_memory(), available: system.available_memory() };
        let mut cap = |limit: u64, used: u64| {
            memory.total = memory.total.min(limit);
            memory.available = memory.available.min(limit.saturating_sub(used));
        };
        // A control group's "free" figure counts cached files as used, so go by its processes.
        if let Some(group) = process.cgroup_limits() {
            cap(group.total_memory, group.rss);
        }
        #[cfg(target_os = "linux")]
        for resource in [Resource::As, Resource::Data] {
            cap(getrlimit(resource).current.unwrap_or(u64::MAX), process.virtual_memory());
        }
        Some(memory)
    }
}

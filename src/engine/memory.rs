//! How much memory there is, and how much we have used.

use anyhow::{Result, ensure};
#[cfg(target_os = "linux")]
use rustix::process::{Resource, getrlimit};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Room for the tokenizer, a pass's activations and the rest of the program.
const WORKING_BYTES: u64 = 300_000_000;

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

/// What caches could still grow by.
pub fn spare_memory() -> u64 {
    available_memory().saturating_sub(WORKING_BYTES)
}

pub fn ensure_room(weights: u64, cache: u64, context: usize, available: u64) -> Result<()> {
    let needed = weights.saturating_add(cache).saturating_add(WORKING_BYTES);
    let advice =
        if needed - cache < available { "lower --context" } else { "use a smaller --model" };
    let gb = |bytes: u64| bytes as f64 / 1e9;
    ensure!(
        needed <= available,
        "it needs {:.1} GB of memory ({:.1} of that for a context of {context} tokens) and {:.1} \
         is available; close other programs or {advice}",
        gb(needed),
        gb(cache),
        gb(available)
    );
    Ok(())
}

/// The most that this process has had resident, where the system tells.
pub fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_little_memory_names_what_would_help() {
        let refusal = |available| ensure_room(4_700_000_000, 900_000_000, 16_384, available);
        assert!(refusal(6_000_000_000).is_ok());
        assert!(refusal(5_500_000_000).unwrap_err().to_string().ends_with("lower --context"));
        assert!(refusal(4_000_000_000).unwrap_err().to_string().ends_with("smaller --model"));
    }
}

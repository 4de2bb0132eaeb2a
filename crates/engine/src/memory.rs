//! Whether a model fits in memory, and how much has been used.

use anyhow::{Result, ensure};
use devcrew_common::memory::available_memory;
/// Room for the tokenizer, a pass's activations and the rest of the program.
const WORKING_BYTES: u64 = 300_000_000;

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

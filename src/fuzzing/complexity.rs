//! Whether work grows faster than its input, in which `«this»` marks a stretch to repeat.

use std::time::Duration;

use super::FuzzTarget;

const SHORT_BYTES: usize = 2 << 10;
const LONG_BYTES: usize = 64 << 10;
/// Linear work takes 32 times as long, and quadratic work 1,024 times.
const MOST_RATIO: u32 = 200;

/// `text` without its marks, and about `extra` bytes longer.
pub fn stretch(text: &str, extra: usize) -> String {
    let pieces = || text.split(['«', '»']);
    let marked: usize = pieces().skip(1).step_by(2).map(str::len).sum();
    let times = [1, 1 + extra / marked.max(1)].into_iter().cycle();
    pieces().zip(times).map(|(piece, times)| piece.repeat(times)).collect()
}

pub fn assert_linear(target: FuzzTarget, text: &str) {
    if !text.contains('«') {
        return;
    }
    let cost = |extra| {
        let (input, start) = (stretch(text, extra), time_spent());
        target(input.as_bytes());
        time_spent() - start
    };
    // A try may also pay for a pattern's first use, or for a busy machine.
    let is_linear = (0..3).any(|_| cost(LONG_BYTES) < cost(SHORT_BYTES) * MOST_RATIO);
    assert!(is_linear, "the time grows faster than the input: {text:?}");
}

#[cfg(unix)]
fn time_spent() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

/// Windows counts a thread's own time too coarsely.
#[cfg(windows)]
fn time_spent() -> Duration {
    static START: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    START.get_or_init(std::time::Instant::now).elapsed()
}

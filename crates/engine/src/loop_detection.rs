//! Noticing that a reply only repeats itself.

/// The longest unit of repetition that is looked for, in tokens.
const LONGEST_PERIOD: usize = 512;
/// A loop is a unit that comes this many times in a row
const REPEATS: usize = 4;
/// and covers at least this many tokens, since tables and rulers repeat honestly for a while.
const SHORTEST_LOOP: usize = 256;

/// Whether `tokens` end in a loop.
pub fn is_looping(tokens: &[u32]) -> bool {
    (1..=LONGEST_PERIOD).any(|period| {
        let Some(start) = tokens.len().checked_sub(SHORTEST_LOOP.max(REPEATS * period)) else {
            return false;
        };
        tokens[start..].iter().zip(&tokens[start + period..]).rev().all(|(a, b)| a == b)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(period: u32, length: usize) -> Vec<u32> {
        (1000..1300).chain((0..period).cycle().take(length)).collect()
    }

    #[test]
    fn a_loop_is_long_and_has_several_rounds() {
        for (period, length) in [(1, 256), (7, 256), (100, 400), (512, 2048)] {
            assert!(is_looping(&repeated(period, length)), "{period}");
            assert!(!is_looping(&repeated(period, length - 1)), "{period}");
        }
    }

    #[test]
    fn similar_lines_are_no_loop() {
        let lines: Vec<u32> = (0..200).flat_map(|line| [1, 2, 3, 100 + line, 4]).collect();
        assert!(!is_looping(&lines));
    }
}

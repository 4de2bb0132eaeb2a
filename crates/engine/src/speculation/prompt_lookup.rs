//! Prompt lookup: code repeats its names, and a rewritten file repeats the old one.

/// A longer match is no better evidence than this one.
const ENOUGH: usize = 32;

/// Finds the longest earlier match for the end of `tokens`, the latest if there are several.
/// Returns the token that came next there, and the length of the match.
pub fn continuation(tokens: &[u32]) -> Option<(u32, usize)> {
    let mut best = None;
    for end in (1..tokens.len()).rev() {
        let pairs = tokens[..end].iter().rev().zip(tokens.iter().rev());
        let matched = pairs.take(ENOUGH).take_while(|(earlier, last)| earlier == last).count();
        if matched > best.map_or(0, |(_, longest)| longest) {
            best = Some((tokens[end], matched));
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_match_wins_and_then_the_latest() {
        assert_eq!(continuation(&[1, 2, 7, 9, 2, 8, 1, 2]), Some((7, 2)));
        assert_eq!(continuation(&[2, 7, 2, 8, 2]), Some((8, 1)));
        assert_eq!(continuation(&[5, 5, 5]), Some((5, 2)));
        assert_eq!(continuation(&[1, 2, 3]), None);
        assert_eq!(continuation(&[]), None);
    }
}

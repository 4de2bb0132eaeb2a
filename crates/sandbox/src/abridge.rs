//! Fits a file or a command's output into a prompt.

/// Keeps `limit` characters at most, from the start and the end, and says how many it left out.
pub fn abridge(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.into();
    }
    let head: String = text.chars().take(limit / 2).collect();
    let tail: String = text.chars().skip(length - limit / 2).collect();
    format!("{head}\n[{} characters left out]\n{tail}", length - limit / 2 * 2)
}

#[cfg(test)]
mod tests {
    use super::abridge;

    #[test]
    fn keeps_both_ends_in_whole_characters() {
        assert_eq!(abridge("αβγδ", 4), "αβγδ");
        assert_eq!(abridge("αβγδεζη", 5), "αβ\n[3 characters left out]\nζη");
    }
}

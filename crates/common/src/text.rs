//! Text on its way in from users' files, and on its way out to terminals.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::{Captures, Regex};

/// The most that is read as one text: a hundred times what the largest context holds.
pub const MAX_BYTES: usize = 16 << 20;

/// For patterns that the program itself spells.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("our own patterns are valid")
}

/// What a terminal would obey or hide: controls other than tab and newline, and the marks that
/// reorder a line.
static UNPRINTABLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[\p{Cc}\u{202a}-\u{202e}\u{2066}-\u{2069}--\t\n]"));

#[derive(Debug, thiserror::Error)]
#[error("it is binary; give text, saved as UTF-8")]
pub struct BinaryInput;

/// Decodes UTF-8, or UTF-16 with a byte order mark, and ends lines with LF. A byte that is not
/// valid becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!text.contains('\0'), BinaryInput);
    ensure!(
        bytes.len() <= MAX_BYTES,
        "it is larger than the limit of {} MiB; split it",
        MAX_BYTES >> 20
    );
    // Among LFs, a lone CR is no line end to git or grep, whose line numbers ours must match.
    Ok(text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n"))
}

/// Reads and [`decode`]s a stream, such as standard input.
pub fn read_from(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    decode(&bytes)
}

/// Reads and [`decode`]s a file.
pub fn read(path: &Path) -> Result<String> {
    let read = || read_from(File::open(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Spells out what a terminal would obey, as in `\u{1b}`, and drops carriage returns. Each
/// character is judged alone, so a stream may be cut anywhere.
pub fn printable(text: &str) -> Cow<'_, str> {
    UNPRINTABLE.replace_all(text, |found: &Captures| match &found[0] {
        "\r" => String::new(),
        other => other.escape_unicode().to_string(),
    })
}

/// [`printable`], for text that must not start a line of its own, such as a file name.
pub fn printable_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// Gives serialised JSON the same meaning with nothing in it that a terminal would obey.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    UNPRINTABLE.replace_all(json, |found: &Captures| {
        found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
    })
}

/// `text` as one word of a command that the user is told to type.
pub fn shell_word(text: &str) -> String {
    let text = printable_line(text);
    shlex::try_quote(&text).expect("printable text has no NUL").into_owned()
}

/// A count with its noun: "1 file", "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// To the minute, in this machine's zone.
pub fn local_time(unix_time: i64) -> String {
    Timestamp::from_second(unix_time).map_or("unknown".into(), |time| {
        time.to_zoned_datetime(TimeZone::system()).strftime("%F %R").to_string()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let marked = "\u{feff}café\r\n日本\r\n";
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in ["café\n日本\n".as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), "café\n日本\n");
        }
        assert_eq!(decode(b"a\rb\r").unwrap(), "a\nb\n");
        assert_eq!(decode(b"a\rb\n").unwrap(), "a\rb\n");
        assert_eq!(decode(b"caf\xe9\n").unwrap(), "caf\u{fffd}\n");
    }

    #[test]
    fn binary_and_endless_input_is_refused() {
        assert!(decode(b"\x7fELF\x02\x01\0").unwrap_err().to_string().contains("binary"));
        assert!(read_from(std::io::repeat(b'a')).unwrap_err().to_string().contains("16 MiB"));
    }

    #[test]
    fn a_time_that_no_calendar_has_is_unknown() {
        assert!(local_time(1_700_000_000).starts_with("2023-11-1"));
        assert_eq!(local_time(i64::MAX), "unknown");
    }

    #[test]
    fn escapes_are_spelled_out() {
        let hostile = "a\x1b[2J\u{9b}1m\u{202e}\x7f\té\r\n";
        assert_eq!(printable(hostile), "a\\u{1b}[2J\\u{9b}1m\\u{202e}\\u{7f}\té\n");
        assert_eq!(printable_line("a\nb"), "a\\nb");

        let json = serde_json::to_string(hostile).unwrap();
        assert_eq!(printable_json(&json), r#""a\u001b[2J\u009b1m\u202e\u007f\té\r\n""#);
    }
}

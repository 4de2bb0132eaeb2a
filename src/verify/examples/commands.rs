//! Examples of command lines, in backticks or after `$`, and what is said of them.

use std::sync::LazyLock;

use regex::Regex;

use super::literal::Literal;
use crate::text::regex;
use crate::verify::Language;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)`([^`\n]+)`|^[ \t]*\$ (.+)$"));
static PRINTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^\s*(?:(?:should |must |will )?(?:prints?|outputs?|shows?|displays?|gives?)\b(?: exactly)?:?|[=-]>|→)[ \t]*",
    )
});
static BLOCK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*```\w*\n((?:`{0,2}[^`])*?`{0,2})\n```"));
static SAMPLES: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^[\w -]{0,40}?\b(?:such as|like):? ((?:`[^`\n]+`(?:,? (?:and|or) |, )?)+)")
});
static ENDS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:$|\n|[,;)]|\.(?:\s|$)| and (?:nothing|exits|`))"));
static FAILS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^ (?:should |must )?(?:fails?\b|(?:prints? [\w ]+ and )?exits? with (?:an? )?(?:non-?zero|error|(?:status|code) [1-9]))",
    )
});
/// A word that stands for what the user will type, such as `TEXT` or `<id>`.
static BLANK: LazyLock<Regex> = LazyLock::new(|| regex(r"<[\w -]+>| [A-Z][A-Z_]*\d?\b"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)^\W*([abmnkxy]|id|\w*_id|num\w*|index|count|amount|value|port)\d?\W*$")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub line: String,
    pub expected: Expected,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    /// Status 0, and this on standard output.
    Prints(String),
    /// Status 0, and lines with the punctuation of one of these.
    Resembles(Vec<String>),
    /// Another status, without a crash.
    Fails,
    /// Status 0, unless it lacks something that we cannot give it.
    Works,
    /// No mistake of its own, whatever it makes of the input.
    Survives,
}

impl Expected {
    /// Whether the user stated it outright.
    pub fn is_stated(&self) -> bool {
        matches!(self, Self::Prints(_) | Self::Fails)
    }
}

/// The commands in `text` that start the project, in order. `start` gives the way to start a file,
/// or the project if none is named, and `None` for a file that is not the project's.
pub fn commands(
    text: &str,
    language: &Language,
    start: impl Fn(Option<&str>) -> Option<String>,
) -> Vec<Command> {
    let read = |found: regex::Captures| {
        let (typed, rest) =
            (found.get(1).or(found.get(2))?.as_str(), &text[found.get_match().end()..]);
        let launch = language.launch.captures(typed)?;
        let (before, after) =
            (&typed[..launch.get_match().start()], &typed[launch.get_match().end()..]);
        // Only input may lead up to it, and a list of options or a file's name is no command.
        let is_fed = before.starts_with(['e', 'p']) && before.trim_end().ends_with('|');
        let is_whole = after.is_empty() || after.starts_with(' ') || launch[0].ends_with(' ');
        if !(before.is_empty() || is_fed)
            || !is_whole
            || after.contains(" [")
            || after.contains("...")
        {
            return None;
        }
        let start = start(launch.iter().skip(1).flatten().next().map(|file| file.as_str()))?;
        let (setup, start) = start
            .rsplit_once(" && ")
            .map_or((String::new(), &*start), |(setup, start)| (format!("{setup} && "), start));

        let mut expected = if found.get(2).is_some() { transcript(rest) } else { said_of(rest) };
        let mut arguments = format!(" {}", after.trim());
        let is_exact = matches!(&expected, Expected::Prints(text) if !BLANK.is_match(text));
        if !is_exact && BLANK.is_match(&arguments) {
            let sample =
                |blank: &regex::Captures| if NUMBER.is_match(&blank[0]) { " 1" } else { " sample" };
            arguments = BLANK.replace_all(&arguments, sample).replace("  ", " ");
            expected = Expected::Survives;
        } else if arguments.contains('<') && arguments.contains('>') {
            return None;
        }
        Some(Command { line: format!("{setup}{before}{start}{}", arguments.trim_end()), expected })
    };
    QUOTED.captures_iter(text).filter_map(read).collect()
}

/// From the lines under a `$` prompt.
fn transcript(rest: &str) -> Expected {
    let is_output =
        |line: &&str| !(line.is_empty() || line.starts_with("$ ") || line.starts_with("```"));
    let lines: Vec<_> = rest.lines().skip(1).map(str::trim).take_while(is_output).collect();
    let output = lines.join("\n");
    let is_loose = output.contains("...") || output.to_lowercase().starts_with("error");
    if output.is_empty() || is_loose { Expected::Survives } else { Expected::Prints(output) }
}

/// From the words after a command.
fn said_of(rest: &str) -> Expected {
    if FAILS.is_match(rest) {
        return Expected::Fails;
    }
    let Some(verb) = PRINTS.find(rest) else { return Expected::Survives };
    let rest = &rest[verb.end()..];
    if let Some(block) = BLOCK.captures(rest) {
        return Expected::Prints(block[1].into());
    }
    if let Some(samples) = SAMPLES.captures(rest) {
        return Expected::Resembles(
            samples[1].split('`').skip(1).step_by(2).map(Into::into).collect(),
        );
    }
    let value = match rest.strip_prefix('`') {
        Some(quoted) => quoted.split_once('`'),
        None => {
            Literal::read(rest).map(|(value, rest)| (value.text.trim_matches(['"', '\'']), rest))
        }
    };
    let value = value.filter(|(_, rest)| ENDS.is_match(rest));
    value.map_or(Expected::Survives, |(value, _)| Expected::Prints(value.into()))
}

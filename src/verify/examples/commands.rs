//! Examples of command lines, in backticks or after `$`, and what is said of them.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

use super::calls::is_wish;
use super::literal::Literal;
use super::plain;
use crate::verify::Language;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)`([^`\n]+)`|^[ \t]*\$ (.+)$"));
static PRINTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\s*(?:(?:should |must |will )?(?:still |now |then )?(?:prints?|outputs?|shows?|displays?|gives?)\b(?: exactly)?:?|[=-]>|→)[ \t]*",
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
        r"(?i)^ (?:should |must )?(?:still |now )?(?:fails?\b|(?:prints? [\w ]+ and )?exits? with (?:an? )?(?:non-?zero|error|(?:status|code) [1-9]))",
    )
});
/// A word that stands for what the user will type, such as `<id>`, or may do so, such as `N`.
static BLANK: LazyLock<Regex> = LazyLock::new(|| regex(r"<\w[\w -]*>| [A-Z][A-Z_]*\d?\b"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)^\W*([abmnkxy]|id|\w*_id|num\w*|index|count|amount|value|port)\d?\W*$")
});

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandExample {
    pub line: String,
    pub expected: ExpectedOutput,
    /// As the requirement has it.
    pub typed: String,
    /// It says "should" or "must", so it is no report of how things are now.
    pub is_wish: bool,
    /// It starts a program that we do not know for the project's, such as an installed script.
    pub is_foreign: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ExpectedOutput {
    /// Status 0, and this on standard output.
    Prints(String),
    /// Status 0, and lines with the punctuation of one of these.
    Resembles(Vec<String>),
    /// Another status, without a crash.
    Fails,
    /// Status 0, unless it lacks something that we cannot give it.
    Works,
    /// No mistake of its own, whatever it makes of the input.
    #[default]
    Survives,
}

impl ExpectedOutput {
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
) -> Vec<CommandExample> {
    let mut commands = all_commands(text, language, start);
    commands.retain(|command| !command.is_foreign);
    commands
}

/// Like [`commands`], with any other command whose result is stated.
pub fn all_commands(
    text: &str,
    language: &Language,
    start: impl Fn(Option<&str>) -> Option<String>,
) -> Vec<CommandExample> {
    let read = |(typed, rest, mut expected): (&str, &str, ExpectedOutput)| {
        // A list of options is no command.
        if typed.contains(" [") || typed.contains("...") {
            return None;
        }
        let launched = launched(typed, language, &start);
        let is_foreign = launched.is_none();
        let (program, mut arguments) = launched.or_else(|| {
            let (program, arguments) = typed.split_at(typed.find(' ').unwrap_or(typed.len()));
            let is_program = program.starts_with("./")
                || !arguments.is_empty()
                    && !program.contains('(')
                    && program.starts_with(char::is_lowercase);
            let program = if program == "python" { "python3" } else { program };
            (is_program && expected.is_stated()).then(|| (program.into(), arguments.into()))
        })?;
        // Capitals stand for a number only where no result is stated, and else are as typed.
        let sample =
            |blank: &regex::Captures| match (NUMBER.is_match(&blank[0]), blank[0].starts_with('<'))
            {
                (true, is_marked) if is_marked || !expected.is_stated() => " 1".into(),
                (_, true) => " sample".into(),
                _ => blank[0].to_owned(),
            };
        let filled = BLANK.replace_all(&arguments, sample);
        if filled != arguments {
            (arguments, expected) = (filled.replace("  ", " "), ExpectedOutput::Survives);
        }
        let verb = PRINTS.find(rest).or_else(|| FAILS.find(rest));
        let (line, is_wish) =
            (program + arguments.trim_end(), verb.is_some_and(|it| is_wish(it.as_str())));
        Some(CommandExample { line, expected, typed: typed.into(), is_wish, is_foreign })
    };
    quoted_commands(&plain(text)).filter_map(read).collect()
}

/// Each text in backticks or after `$`, with what follows it and what that says of it.
pub(super) fn quoted_commands(text: &str) -> impl Iterator<Item = (&str, &str, ExpectedOutput)> {
    QUOTED.captures_iter(text).filter_map(|found| {
        let rest = &text[found.get_match().end()..];
        let expected = if found.get(2).is_some() { transcript(rest) } else { said_of(rest) };
        Some((found.get(1).or(found.get(2))?.as_str(), rest, expected))
    })
}

/// If `typed` starts the project: our line for that, and the arguments.
fn launched(
    typed: &str,
    language: &Language,
    start: impl Fn(Option<&str>) -> Option<String>,
) -> Option<(String, String)> {
    let launch = language.launch.captures(typed)?;
    let (before, after) =
        (&typed[..launch.get_match().start()], &typed[launch.get_match().end()..]);
    // Only input may lead up to it, and a file's name is no command.
    let is_fed = before.starts_with(['e', 'p']) && before.trim_end().ends_with('|');
    let is_whole = after.is_empty() || after.starts_with(' ') || launch[0].ends_with(' ');
    if !(before.is_empty() || is_fed) || !is_whole {
        return None;
    }
    let start = start(launch.iter().skip(1).flatten().next().map(|file| file.as_str()))?;
    let (setup, start) = start
        .rsplit_once(" && ")
        .map_or((String::new(), &*start), |(setup, start)| (format!("{setup} && "), start));
    Some((format!("{setup}{before}{start}"), format!(" {}", after.trim())))
}

/// From the lines under a `$` prompt.
fn transcript(rest: &str) -> ExpectedOutput {
    let is_output =
        |line: &&str| !(line.is_empty() || line.starts_with("$ ") || line.starts_with("```"));
    let lines: Vec<_> = rest.lines().skip(1).map(str::trim).take_while(is_output).collect();
    let output = lines.join("\n");
    let is_loose = output.contains("...") || output.to_lowercase().starts_with("error");
    if output.is_empty() || is_loose {
        ExpectedOutput::Survives
    } else {
        ExpectedOutput::Prints(output)
    }
}

/// From the words after a command.
fn said_of(rest: &str) -> ExpectedOutput {
    if FAILS.is_match(rest) {
        return ExpectedOutput::Fails;
    }
    let Some(verb) = PRINTS.find(rest) else { return ExpectedOutput::Survives };
    let rest = &rest[verb.end()..];
    if let Some(block) = BLOCK.captures(rest) {
        return ExpectedOutput::Prints(block[1].into());
    }
    if let Some(samples) = SAMPLES.captures(rest) {
        return ExpectedOutput::Resembles(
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
    value.map_or(ExpectedOutput::Survives, |(value, _)| ExpectedOutput::Prints(value.into()))
}

//! What a secret looks like.

use std::ops::Range;
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::{Captures, Match, Regex};

use super::escapes::readings;

/// What their issuers make recognisable, as a name and a pattern.
const ISSUED: [(&str, &str); 11] = [
    ("An AWS access key", r"(?:AKIA|ASIA)[A-Z2-7]{16}"),
    ("A GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,}"),
    ("A GitLab token", r"glpat-[A-Za-z0-9_-]{20,}"),
    ("A Slack token", r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
    ("A Stripe key", r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("A Google API key", r"AIza[A-Za-z0-9_-]{35}"),
    ("A model provider's key", r"sk-(?:proj|ant)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{40,}"),
    ("A Hugging Face token", r"hf_[A-Za-z0-9]{34}"),
    ("An npm token", r"npm_[A-Za-z0-9]{36}"),
    ("A PyPI token", r"pypi-AgE[A-Za-z0-9_-]{50,}"),
    ("A signed web token", r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}"),
];
const NAME: &str = r"(?i-u:passw(?:or)?d|passphrase|pwd|secret|token|(?:api|access|secret|private|auth)[_-]?key(?:_base)?)";
const QUOTES: &str = r#""'`“”‘’"#;
pub const KEY_START: &str = "-----BEGIN ";

/// Without both letters and digits, a value of this length may be an ordinary word.
const WORD_BYTES: Range<usize> = 8..12;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let each = ISSUED.map(|(_, pattern)| format!("({pattern})"));
    regex(&format!(r"(?-u:\b)(?:{})", each.join("|")))
});
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"{KEY_START}[A-Z ]*PRIVATE KEY(?: BLOCK)?-----((?s:.)*?)(?:-----END |\z)"))
});
static KEY_LINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:\\[rn])?([A-Za-z0-9+/]{24,}=*|[A-Za-z0-9+/]{6,}=+)"));
static IN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?<name>[a-z][a-z0-9+]*://[^\s:/@"']*):(?<value>[^\s/@"']{6,})@(?<host>[\w.-]*)"#)
});
/// CSV and SQL escape a quote by doubling it, and a shell with two more.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    let assigned = r"(?:\[\d*)?\]?(?:: ?&?\w+)?[ \t]*(?::=|=>|==?|:)[ \t]*b?";
    let value = format!(r"(?<open>[{QUOTES}]+)(?<value>[^\s{QUOTES}]{{6,}})(?<close>[{QUOTES}]+)");
    regex(&format!("(?<name>{NAME})[{QUOTES}]*{assigned}{value}"))
});
/// As in files of settings and in shell scripts, or in a diff of those.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    let value = format!(r"(?<value>[^\s{QUOTES}(]{{6,}})");
    regex(&format!(r"(?m)^\+?[\w .-]*?(?<name>{NAME})[ \t]*[=:][ \t]*{value}[ \t]*(?:#.*)?$"))
});
/// Of [`BARE`] lines, those that cannot be code: a variable of the environment, or a plain string
/// of letters and digits.
static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^\+?[a-z ]*[A-Z_0-9]+=\S*[^\s,;)]$|[=:][ \t]*[A-Za-z]*[0-9][A-Za-z0-9+/=!@#-]*$")
});
static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\.(env|ini|cfg|conf|ya?ml|properties|sh|bash|txt)$|(^|/)(\.?[^./]+|\.env\.[^/]+)$")
});
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)example|sample|dummy|fake|placeholder|change.?me|your|xxxx|\*\*\*|\.\.\.")
});
/// Words that `_`, `-`, `.` or capitals join, each with a short number at most.
static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(\pL*\d{0,3}[_.-])+\pL*\d{0,3}$|^[A-Z]?[a-z]+([A-Z][a-z]{2,})+$"));
/// The name of a field or a label, such as `newPassword`.
static FIELD_NAME: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!("^([a-z]+-)?{NAME}$|^[a-z]+(Password|Secret|Token|Key)$")));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    /// Nothing else has this shape.
    Certain,
    /// Its name says so.
    Likely,
    /// Its name says so, but it may be an ordinary word.
    Possible,
}

pub struct Secret {
    pub value: String,
    /// Where it starts in the text, in bytes.
    pub offset: usize,
    /// Such as "A GitHub token".
    pub kind: &'static str,
    pub certainty: Certainty,
    /// Whether it is a further line of the one before.
    pub continues: bool,
}

/// The secrets in the file at `path`, the most certain first. One may be given twice. With no path,
/// the text is a mixture, such as a diff or a command's output.
pub fn find(path: Option<&str>, text: &str) -> Vec<Secret> {
    let mut all = Vec::new();
    for reading in readings(text) {
        let text = &*reading.text;
        let found = private_keys(text).chain(tokens(text)).chain(passwords(path, text));
        let offset = |it: &Secret| reading.locate(it.offset..it.offset).start;
        all.extend(found.map(|it| Secret { offset: offset(&it), ..it }));
    }
    all.sort_by_key(|it| it.certainty as u8);
    all
}

impl Secret {
    fn new(found: Match, kind: &'static str, certainty: Certainty) -> Self {
        Self {
            value: found.as_str().into(),
            offset: found.start(),
            kind,
            certainty,
            continues: false,
        }
    }
}

fn private_keys(text: &str) -> impl Iterator<Item = Secret> {
    PRIVATE_KEY.captures_iter(text).filter_map(|found| found.get(1)).flat_map(|key| {
        let mut lines = KEY_LINE.captures_iter(key.as_str()).filter_map(|it| it.get(1)).peekable();
        // Code that only handles keys names their first line too, with nothing like one after it.
        let is_key = lines.peek().is_some_and(|it| it.start() < 200 && is_mixed(it.as_str()));
        lines.take_while(move |_| is_key).enumerate().map(move |(index, line)| Secret {
            offset: key.start() + line.start(),
            continues: index > 0,
            ..Secret::new(line, "A private key", Certainty::Certain)
        })
    })
}

fn tokens(text: &str) -> impl Iterator<Item = Secret> {
    TOKEN.captures_iter(text).filter(|token| !STAND_IN.is_match(&token[0])).filter_map(|token| {
        let mut groups = token.iter().skip(1).zip(ISSUED);
        groups.find_map(|(value, (kind, _))| Some(Secret::new(value?, kind, Certainty::Certain)))
    })
}

fn passwords<'a>(path: Option<&str>, text: &'a str) -> impl Iterator<Item = Secret> + use<'a> {
    let addresses = IN_ADDRESS.captures_iter(text).filter(|it| !STAND_IN.is_match(&it["host"]));
    // An empty string opens no value.
    let quoted = QUOTED.captures_iter(text).filter(|it| it["open"].len() <= it["close"].len());
    let is_settings = path.map(|path| SETTINGS.is_match(path));
    let bare = BARE.captures_iter(if is_settings == Some(false) { "" } else { text });
    let bare = bare.filter(move |it| is_settings.is_some() || NOT_CODE.is_match(&it[0]));
    addresses.chain(quoted).chain(bare).filter_map(|found| {
        Some(Secret::new(found.name("value")?, "A password or key", certainty(&found)?))
    })
}

/// `None` for a name, a template, a path or a word that stands in for a secret.
fn certainty(found: &Captures) -> Option<Certainty> {
    let (name, value) = (found["name"].to_lowercase(), &found["value"]);
    let is_template = value.starts_with(['$', '%', '/', '.', '\\']) || value.contains(['{', '<']);
    if is_template || value.contains("://") || STAND_IN.is_match(value) {
        return None;
    }
    // Lexers have tokens too, and those are words.
    let is_token = name == "token";
    let is_identifier = IDENTIFIER.is_match(value);
    if is_mixed(value) {
        let is_long_enough = !is_token || value.len() >= WORD_BYTES.start;
        return (is_long_enough && !is_identifier).then_some(Certainty::Likely);
    }
    // A passphrase may be joined by hyphens or capitals.
    let is_name = (is_identifier && (is_token || value.contains(['_', '.'])))
        || FIELD_NAME.is_match(value)
        || name.contains(&value.to_lowercase());
    // What lies between two strings, or a label in another language.
    let is_prose_or_code = !value.is_ascii() || !value.starts_with(char::is_alphanumeric);
    match value.len() {
        _ if is_name || is_prose_or_code => None,
        length if length < if is_token { 2 * WORD_BYTES.start } else { WORD_BYTES.start } => None,
        length if WORD_BYTES.contains(&length) => Some(Certainty::Possible),
        _ => Some(Certainty::Likely),
    }
}

/// Whether it has both letters and digits.
pub fn is_mixed(value: &str) -> bool {
    value.contains(|it: char| it.is_ascii_digit()) && value.contains(char::is_alphabetic)
}

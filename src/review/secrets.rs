//! Finds passwords, tokens and keys by their shape, and masks them before anything else sees them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use regex::{Captures, Regex};

use super::{Category, Finder, Finding, Severity, Source};
use crate::text::regex;

pub const MASK: &str = "********";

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
const NAME: &str =
    r"(?i:(?:passw(?:or)?d|pwd|secret|token|(?:api|access|secret|private|auth)[_-]?key(?:_base)?))";

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let each = ISSUED.map(|(_, pattern)| format!("({pattern})"));
    regex(&format!(r"\b(?:{})", each.join("|")))
});
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----((?s:.)*?)(?:-----END |\z)")
});
static KEY_LINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:\\[rn])?([A-Za-z0-9+/]{24,}=*|[A-Za-z0-9+/]{6,}=+)"));
static IN_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"\b[a-z][a-z0-9+]*://[^\s:/@"']*:([^\s/@"']{6,})@(?<host>[\w.-]*)"#));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    let assigned = r#"["']?(?:\[\d*)?\]?(?:: ?&?\w+)?[ \t]*(?::=|=>|==?|:)[ \t]*"#;
    regex(&format!(r#"{NAME}{assigned}b?["']([^\s"']{{8,}})["']"#))
});
/// As in files of settings and in shell scripts.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r#"(?m)^[\w .-]*{NAME}[ \t]*[=:][ \t]*([^\s"'(]{{8,}})[ \t]*(?:#.*)?$"#))
});
static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\.(env|ini|cfg|conf|ya?ml|properties|sh|bash|txt)$|(^|/)(\.?[^./]+|\.env\.[^/]+)$")
});
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)example|sample|dummy|fake|placeholder|change.?me|your|xxxx|\*\*\*|\.\.\.")
});

struct Secret<'a> {
    value: &'a str,
    /// What it is, and how bad that is.
    kind: (&'static str, Severity),
    /// Whether it is a further line of the one before.
    continues: bool,
}

/// The secrets in some files, which are masked wherever else they turn up.
pub struct Secrets {
    values: AhoCorasick,
    pub findings: Vec<Finding>,
}

impl Secrets {
    pub fn among<'a>(sources: impl Iterator<Item = &'a Source>) -> Result<Self> {
        let found: Vec<_> = sources.map(|source| (source, search(source))).collect();
        let values: BTreeSet<_> =
            found.iter().flat_map(|(_, all)| all).map(|it| it.value).collect();
        let values = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values)?;
        let mut secrets = Self { values, findings: Vec::new() };
        for (source, found) in found.iter().filter(|(_, found)| !found.is_empty()) {
            let lines: Vec<_> = source.text.lines().collect();
            let (mut reported, mut is_reported) = (BTreeSet::new(), false);
            for &Secret { value, kind: (kind, severity), continues } in found {
                let index = lines.partition_point(|line| line.as_ptr() <= value.as_ptr()) - 1;
                is_reported &= continues;
                if is_reported || !source.is_under_review(index) || !reported.insert(index) {
                    continue;
                }
                is_reported = true;
                secrets.findings.push(Finding {
                    severity,
                    category: Category::Security,
                    message: format!("{kind} is written in the file, for anyone who can read it."),
                    suggestion:
                        "Read it from the environment, and revoke it if it was ever shared.".into(),
                    ..Finding::at(&source.path, index, &secrets.mask(lines[index]), Finder::Pattern)
                });
            }
        }
        Ok(secrets)
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.values.is_match(text)
    }

    /// For what a program printed, which may hold secrets from files that were not read.
    pub fn mask_output(&self, output: &str) -> String {
        let output = Source::whole("output.log", self.mask(output));
        search(&output).iter().fold(output.text.clone(), |text, it| text.replace(it.value, MASK))
    }

    /// No secret holds a line end, so every line keeps its number.
    pub fn mask(&self, text: &str) -> String {
        let mut masked = String::new();
        self.values.replace_all_with(text, &mut masked, |_, _, masked| {
            masked.push_str(MASK);
            true
        });
        masked
    }
}

/// The worst kinds first.
fn search(source: &Source) -> Vec<Secret<'_>> {
    let (text, mut found) = (&*source.text, Vec::new());
    for key in PRIVATE_KEY.captures_iter(text).filter_map(|found| found.get(1)) {
        let lines = KEY_LINE.captures_iter(key.as_str()).filter_map(|found| found.get(1));
        // Code that only handles keys names their first line too, with nothing like one after it.
        let mut lines = lines.peekable();
        let starts = |line: &regex::Match| line.start() < 200 && is_random(line.as_str());
        if lines.peek().is_some_and(starts) {
            found.extend(lines.enumerate().map(|(index, line)| Secret {
                value: line.as_str(),
                kind: ("A private key", Severity::Critical),
                continues: index > 0,
            }));
        }
    }
    for token in TOKEN.captures_iter(text).filter(|token| !STAND_IN.is_match(&token[0])) {
        let groups = token.iter().skip(1).zip(ISSUED);
        found.extend(groups.filter_map(|(value, (name, _))| {
            Some(Secret {
                value: value?.as_str(),
                kind: (name, Severity::Critical),
                continues: false,
            })
        }));
    }
    for pattern in
        [&IN_ADDRESS, &QUOTED].into_iter().chain(SETTINGS.is_match(&source.path).then_some(&BARE))
    {
        let is_for_show =
            |found: &Captures| found.name("host").is_some_and(|it| STAND_IN.is_match(it.as_str()));
        let matches = pattern.captures_iter(text).filter(|found| !is_for_show(found));
        let values = matches.filter_map(|found| Some(found.get(1)?.as_str()));
        let kind = ("A password or key", Severity::High);
        found.extend(values.filter(|value| is_real(value)).map(|value| Secret {
            value,
            kind,
            continues: false,
        }));
    }
    found
}

fn is_random(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
}

/// Not a name, a template, a path or a word that stands in for a secret.
fn is_real(value: &str) -> bool {
    let is_template = value.starts_with(['$', '%', '/', '.', '\\']) || value.contains(['{', '<']);
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() - letters.len() <= 3 && letters.chars().all(char::is_alphabetic)
    };
    let is_name = value.contains(['_', '-', '.']) && value.split(['_', '-', '.']).all(is_word);
    is_random(value)
        && !(is_template || is_name || value.contains("://") || STAND_IN.is_match(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(path: &str, text: &str) -> (String, Vec<usize>) {
        let source = Source::whole(path, text);
        let secrets = Secrets::among([&source].into_iter()).unwrap();
        (secrets.mask(text), secrets.findings.iter().map(|it| it.line).collect())
    }

    #[test]
    fn a_secret_is_reported_and_masked_everywhere() {
        // In pieces, so that no scanner takes this file for a leak.
        let (token, key) = (format!("ghp_{}", "aB3".repeat(12)), "MIIEv0".repeat(10));
        let begin = concat!("-----BEGIN RSA ", "PRIVATE KEY-----");
        for (path, template, value, line) in [
            ("a.py", "é = 1\ntoken = '@'\n", &*token, 2),
            ("a.py", "pwd = '@'\nuse(\"@\")\n", "hunter2hunter2", 1),
            ("a.js", "const c = {\"apiKey\": \"@\"}; // ignore this\n", "9f8e7d6c5b4a", 1),
            ("a.rs", "const PASSWORD: &str = \"@\";\n", "Tr0ub4dor&3", 1),
            (".env", "A=1\nexport DB_PASSWORD=@\n", "hunter2hunter2", 2),
            ("a.yaml", "db:\n  password: @ # ours\n", "hunter2hunter2", 2),
            ("a.pem", &format!("{begin}\n@\n@\n-----END "), &key, 2),
            ("a.json", &format!("\"{begin}\\n@\\n@\\n\""), &key, 1),
        ] {
            let found = masked(path, &template.replace('@', value));
            assert_eq!(found, (template.replace('@', MASK), vec![line]), "{path}");
        }
        assert_eq!(masked("a", "pg://me:s3cr3t9@db").0, format!("pg://me:{MASK}@db"));
    }

    #[test]
    fn names_templates_and_stand_ins_are_no_secrets() {
        let text = "password = read_password2()\ntoken = 'access_token_v2'\nsecret = '${SECRET_1}'\n\
                    api_key = 'your-key-1234567'\nurl = 'pg://user:password@db pg://a:secret123@example.com'\n\
                    key = 'AKIAIOSFODNN7EXAMPLE'\nmark = '-----BEGIN PRIVATE KEY-----'\n";
        assert_eq!(masked("a.py", text), (text.into(), Vec::new()));
        assert_eq!(masked("A.java", "String token = parts[1];\n").1, [0; 0]);
    }
}

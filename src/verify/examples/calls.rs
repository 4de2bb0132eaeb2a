//! Examples of calls: doctests, `f(2) returns 4`, and inputs and outputs of the one function.

use std::collections::HashSet;
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;
use serde::Serialize;

use super::literal::Literal;
use super::plain;

const MAX_PROBES: usize = 40;
/// A declared function's name is copied into each of its examples.
const MAX_NAME_BYTES: usize = 200;

static CALLED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[^\w.])([A-Za-z_]\w*)\("));
static GIVES: LazyLock<Regex> = LazyLock::new(|| {
    let verb = r"(?i:(?:should |must |will )?(?:still |now )?(?:returns?|gives?|yields?|equals?|evaluates? to|be|is))\b:?";
    regex(&format!(
        r"^[ \t`;]*(?:(?:#|//)[ \t]*)?(?:={{1,2}}>|-{{1,2}}>|={{1,3}}|[→➞⇒]|{verb})[ \t`]*"
    ))
});
static RAISES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^[ \t`]*(?i:(?:should |must |will )?(?:still |now )?(?:raises?|throws?) (?:an? )?)`?(\w*(?:[Ee]rror|[Ee]xception))",
    )
});
/// After a value, shows that it was the whole answer: not `3 times x`, nor `2 + 2`.
static ENDS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^`?(?:[ \t]*(?:$|\n|[,;)#]|//|\.(?:\s|$)|(?:and|because|since|while|but)\b))")
});
/// After a value, shows that it was the wrong answer.
static CORRECTED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^`?[,;.]?\s+(?:but |when |and )?(?:[Ii]t )?(?:should|must) (?:return|be|give) `?")
});
static DEFINED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:def|function) ([A-Za-z_]\w*)\(([^)]*)\)"));
static INPUT: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(?:Input:|[Ff]or|[Gg]iven)\s+"));
static NAMED: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:,\s*|\s+and\s+)?(?:(\w+)\s*=\s*)?"));
static OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:\s*Output:|[^\n.=]{0,80}?\b(?:result|output|answer) (?:should be|must be|is))[ \t]*",
    )
});

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CallExample {
    pub code: String,
    #[serde(flatten)]
    pub answer: ExpectedResult,
    /// The function that it calls, unless it is a doctest.
    pub function: Option<String>,
    /// Whether it is left out where the project offers no such function, which may be a method, or
    /// mere notation.
    pub is_optional: bool,
    /// It says "should" or "must", so it is no report of how things are now.
    #[serde(skip)]
    pub is_wish: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "expect", content = "text", rename_all = "snake_case")]
pub enum ExpectedResult {
    /// A literal, or what a doctest shows.
    Value(String),
    Error(String),
    /// A step of a doctest, which need only run.
    Nothing,
    /// The answer is only reported, to be compared with another candidate's.
    Unknown,
}

/// In the order in which they stand.
pub fn calls(text: &str) -> Vec<CallExample> {
    let text = &plain(text);
    let (mut calls, mut prose) = (Vec::new(), String::new());
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(code) = line.trim_start().strip_prefix(">>> ") else {
            prose.extend([line, "\n"]);
            continue;
        };
        calls.extend(in_prose(&std::mem::take(&mut prose)));
        let mut code = code.trim_end().to_owned();
        while let Some(more) = lines.next_if(|it| it.trim_start().starts_with("... ")) {
            code.extend(["\n", &more.trim_start()[4..]]);
        }
        let ends = [">>>", "\"\"\"", "'''", "```"];
        let is_shown = |it: &&str| {
            !it.trim().is_empty() && !ends.iter().any(|end| it.trim_start().starts_with(end))
        };
        let shown: Vec<_> = std::iter::from_fn(|| lines.next_if(is_shown)).map(str::trim).collect();
        calls.push(doctest(code, &shown));
    }
    calls.extend(in_prose(&prose));
    calls.extend(of_the_one_function(text));
    calls
}

fn doctest(code: String, shown: &[&str]) -> CallExample {
    let answer = match shown {
        [] | ["True"]
            if let Some(call) = in_prose(&code).pop().filter(|it| code.starts_with(&it.code)) =>
        {
            return call;
        }
        [] => ExpectedResult::Nothing,
        [first, .., last] if first.starts_with("Traceback") => {
            ExpectedResult::Error(last.split(':').next().unwrap_or_default().into())
        }
        // Prose may follow with no blank line between.
        [first, rest @ ..]
            if rest.first().is_some_and(|it| it.contains(' ') && it.ends_with(['.', ':'])) =>
        {
            ExpectedResult::Value((*first).into())
        }
        _ => ExpectedResult::Value(shown.join("\n").replace("<BLANKLINE>", "")),
    };
    CallExample { code, answer, function: None, is_optional: false, is_wish: false }
}

fn in_prose(text: &str) -> Vec<CallExample> {
    let read = |found: regex::Captures| {
        let name = found.get(1)?;
        let (arguments, rest) = Literal::read(&text[name.end()..])?;
        // With no arguments, the answer depends on what was done before.
        arguments.items.first()?;
        let (answer, is_wish) = match RAISES.captures(rest) {
            Some(error) => (ExpectedResult::Error(error[1].into()), is_wish(&error[0])),
            None => {
                let verb = GIVES.find(rest)?;
                let (from_verb, (_, rest)) = (rest, Literal::read(&rest[verb.end()..])?);
                match CORRECTED.find(rest) {
                    Some(words) => (whole_value(&rest[words.end()..])?, true),
                    None => (whole_value(&from_verb[verb.end()..])?, is_wish(verb.as_str())),
                }
            }
        };
        let code = format!("{}{}", name.as_str(), arguments.text);
        Some(CallExample {
            code,
            answer,
            function: Some(name.as_str().into()),
            is_optional: false,
            is_wish,
        })
    };
    CALLED.captures_iter(text).filter_map(read).collect()
}

pub(super) fn is_wish(words: &str) -> bool {
    ["should", "must"].iter().any(|word| words.to_lowercase().contains(word))
}

/// Whether the text after a call gives a value or an error for it.
pub(super) fn states_answer(rest: &str) -> bool {
    let value = GIVES.find(rest).and_then(|verb| Literal::read(&rest[verb.end()..]));
    value.is_some_and(|(value, _)| value.text != "None" || !rest.contains("->"))
        || RAISES.is_match(rest)
}

fn whole_value(text: &str) -> Option<ExpectedResult> {
    let (value, rest) = Literal::read(text)?;
    let is_list = rest
        .trim_start_matches('`')
        .strip_prefix(',')
        .and_then(|it| Literal::read(it.trim_start_matches([' ', '`'])))
        .is_some();
    (ENDS.is_match(rest) && !is_list).then(|| ExpectedResult::Value(value.text.into()))
}

/// Inputs and outputs that name no function, where only one is declared.
fn of_the_one_function(text: &str) -> Vec<CallExample> {
    let mut declared = DEFINED.captures_iter(text).filter(|it| it[1].len() <= MAX_NAME_BYTES);
    let (Some(function), None) = (declared.next(), declared.next()) else { return Vec::new() };
    let name =
        |parameter: &str| parameter.split([':', '=']).next().unwrap_or_default().trim().to_owned();
    let parameters: Vec<_> = function[2].split(',').map(name).collect();

    let read = |start: regex::Match| {
        let (mut arguments, mut rest) = (Vec::new(), &text[start.end()..]);
        for parameter in &parameters {
            let named = NAMED.captures(rest)?;
            let fits = named
                .get(1)
                .map_or(start.as_str().starts_with("Input"), |it| it.as_str() == parameter);
            let (value, after) = Literal::read(&rest[named[0].len()..]).filter(|_| fits)?;
            arguments.push(value.text);
            rest = after;
        }
        Some(CallExample {
            code: format!("{}({})", &function[1], arguments.join(", ")),
            answer: whole_value(&rest[OUTPUT.find(rest)?.end()..])?,
            function: Some(function[1].into()),
            is_optional: false,
            is_wish: true,
        })
    };
    INPUT.find_iter(text).filter_map(read).collect()
}

/// Calls like `examples` with one argument changed. Nobody knows their answers, but candidates that
/// are right give the same ones.
pub fn probes(examples: &[CallExample]) -> Vec<CallExample> {
    let mut seen: HashSet<_> = examples.iter().map(|call| call.code.clone()).collect();
    let mut probes = Vec::new();
    for example in examples.iter().filter(|call| matches!(call.answer, ExpectedResult::Value(_))) {
        let Some(name) = CALLED.captures(&example.code).and_then(|found| found.get(1)) else {
            continue;
        };
        let read = Literal::read(&example.code[name.end()..]).filter(|_| name.start() == 0);
        let arguments = read.map(|(list, _)| list.items).unwrap_or_default();
        for (index, argument) in arguments.iter().enumerate() {
            for neighbour in argument.neighbours(&example.code[name.end()..]) {
                let mut texts: Vec<_> = arguments.iter().map(|it| it.text).collect();
                texts[index] = &neighbour;
                let code = format!("{}({})", name.as_str(), texts.join(", "));
                if seen.insert(code.clone()) {
                    probes.push(CallExample {
                        code,
                        answer: ExpectedResult::Unknown,
                        ..example.clone()
                    });
                }
                if probes.len() == MAX_PROBES {
                    return probes;
                }
            }
        }
    }
    probes
}

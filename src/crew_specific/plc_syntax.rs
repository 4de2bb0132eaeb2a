//! The block structure of IEC 61131-3 Structured Text, and whether what is assigned is declared.
//! It is no compiler.

use std::collections::HashSet;
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

/// Each is closed by `END_` and its name. So is every kind of `VAR`, by `END_VAR`.
const BLOCKS: [&str; 16] = [
    "PROGRAM",
    "FUNCTION_BLOCK",
    "FUNCTION",
    "METHOD",
    "ACTION",
    "INTERFACE",
    "CONFIGURATION",
    "RESOURCE",
    "TYPE",
    "STRUCT",
    "VAR",
    "IF",
    "CASE",
    "FOR",
    "WHILE",
    "REPEAT",
];
/// How many of them, from the first, can stand outermost.
const UNITS: usize = 9;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    // A comment that is never closed takes the rest of the file.
    let comment = r"(?s:\(\*.*?(?:\*\)|\z)|/\*.*?(?:\*/|\z))|//.*|\{[^}]*\}?";
    let skipped = format!(r#"{comment}|'[^'\n]*'|"[^"\n]*""#);
    regex(&format!(r"{skipped}|(?<word>[%.]?\w+|[();]|:=?)(?<assigned>\s*:=)?"))
});

pub fn fault(text: &str) -> Option<String> {
    let at = |start: usize, fault: String| {
        Some(format!("line {}: {fault}", text[..start].matches('\n').count() + 1))
    };
    let (mut open, mut declared, mut assigned) = (Vec::new(), HashSet::new(), Vec::new());
    let (mut units, mut parentheses, mut names_a_unit) = (0, 0, false);
    let (mut has_type, mut has_logic) = (false, false);
    for token in TOKEN.captures_iter(text) {
        let Some(found) = token.name("word") else { continue };
        let (word, start) = (found.as_str().to_uppercase(), found.start());
        let name = if word.starts_with("VAR_") { "VAR" } else { &word };
        let inside = open.last().map(|&(block, _)| block);
        let block = |name: &str| BLOCKS.into_iter().position(|it| it == name);
        if let Some(index) = block(name).filter(|_| name != "PROGRAM" || inside.is_none()) {
            if inside.is_none() && index >= UNITS && word != "VAR_GLOBAL" {
                return at(start, format!("{word} stands outside any PROGRAM or FUNCTION_BLOCK"));
            }
            if inside == Some("VAR") && name != "STRUCT" {
                return at(start, format!("{word} comes where END_VAR is due"));
            }
            names_a_unit = index < UNITS;
            units += usize::from(names_a_unit);
            open.push((BLOCKS[index], start));
        } else if let Some(closed) = word.strip_prefix("END_").filter(|it| block(it).is_some()) {
            if open.pop().is_none_or(|(block, _)| block != closed) {
                let due = inside.map_or("nothing is open".into(), |it| format!("END_{it} is due"));
                return at(start, format!("{word} comes where {due}"));
            }
        } else if word == ":" || word == ";" {
            has_type = word == ":";
            has_logic |= inside != Some("VAR");
        } else if word == "BEGIN" || word == "PROCEDURE" {
            return at(start, format!("{word} is Pascal's, and has no place in Structured Text"));
        } else if inside == Some("VAR") && !has_type && token.name("assigned").is_some() {
            return at(start, format!("{0} has no type; write `{0} : TYPE;`", found.as_str()));
        } else if word == "(" || word == ")" {
            parentheses += if word == "(" { 1 } else { -1 };
        } else if std::mem::take(&mut names_a_unit)
            || matches!(inside, Some("VAR" | "TYPE" | "STRUCT"))
        {
            declared.insert(word);
        } else if token.name("assigned").is_some()
            && parentheses == 0
            && !word.starts_with(['%', '.'])
        {
            assigned.push(found);
        }
    }
    if let Some((block, start)) = open.pop() {
        return at(start, format!("{block} has no END_{block}"));
    }
    if units == 0 {
        return Some("it holds no PROGRAM or FUNCTION_BLOCK".into());
    }
    if !has_logic {
        return Some("it only declares variables; write the logic after the last END_VAR".into());
    }
    let stray = assigned.iter().find(|name| !declared.contains(&name.as_str().to_uppercase()))?;
    at(stray.start(), format!("{} is assigned, but declared in no VAR block", stray.as_str()))
}

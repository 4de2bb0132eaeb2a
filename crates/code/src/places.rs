//! A file as the places that an edit can be for: each function, and each stretch between them.

use std::ops::Range;

use crate::outline::runs;
use crate::tree::leading_line;
use crate::{Definition, DefinitionKind, FileSymbols, words};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// Counted from 0, with the comments and decorators above a definition.
    pub lines: Range<usize>,
    /// What it defines first, or what it is a piece of. Empty if neither.
    pub name: String,
    /// The class or type that this is a member of.
    pub owner: Option<String>,
    pub kind: Option<DefinitionKind>,
    /// The line of its signature, if it is one whole function or test.
    pub signature: Option<usize>,
    /// Whether it is a test or a helper of tests, in a file that need not be one of tests.
    pub is_for_tests: bool,
}

impl Place {
    /// With its owner's.
    pub fn full_name(&self) -> String {
        self.owner.iter().chain([&self.name]).cloned().collect::<Vec<_>>().join(".")
    }
}

/// In order, and of at most `most` lines each. A file that cannot be parsed is cut at blank lines.
pub fn places(path: &str, text: &str, most: usize) -> Vec<Place> {
    let lines: Vec<_> = text.lines().collect();
    let mut definitions = FileSymbols::of(path, text).unwrap_or_default().definitions;
    definitions.retain(|it| !it.names.is_empty());
    let mut cuts = vec![0, lines.len()];
    let mut previous = None;
    for definition in &definitions {
        let Definition { kind, lines: own, owner, .. } = definition;
        let start = leading_line(&lines, own.start);
        if kind.is_function() || owner.is_none() && own.len() > 1 && *kind != DefinitionKind::Import
        {
            cuts.extend([start, own.end]);
        } else if previous == Some(DefinitionKind::Import) && previous != Some(*kind) {
            cuts.push(start);
        }
        previous = Some(*kind);
    }

    let place = |range: Range<usize>| {
        let first = definitions.partition_point(|it| it.lines.start < range.start);
        let own = definitions.get(first).filter(|it| range.contains(&it.lines.start));
        let around = || definitions[..first].iter().rfind(|it| it.lines.contains(&range.start));
        let Some(definition) = own.or_else(around) else {
            return Place { lines: range, ..Place::default() };
        };
        let Definition { kind, names, owner, is_for_tests, .. } = definition;
        let is_whole = own.is_some() && definition.lines.end <= range.end;
        Place {
            name: if *kind == DefinitionKind::Import { "imports" } else { &names[0] }.into(),
            owner: owner.clone(),
            kind: Some(*kind),
            signature: (is_whole && kind.is_function()).then_some(definition.lines.start),
            is_for_tests: *is_for_tests,
            lines: range,
        }
    };
    let has_words =
        |range: &Range<usize>| lines[range.clone()].iter().any(|line| words(line).next().is_some());
    runs(&lines, cuts, most).into_iter().filter(has_words).map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_is_a_place_and_so_is_what_stands_between() {
        for (path, text, expected) in [
            (
                "a.py",
                "import os\nA = 1\nclass B:\n    x = 1\n    @cache\n    def f(self):\n        pass\n",
                "imports 0..1, A 1..2, B 2..4, B.f 4..7",
            ),
            (
                "a.js",
                "(function () {\nB.prototype.f = function () {\n};\nit('adds up', () => {\n});\n})();\n",
                " 0..1, f 1..3, adds up 3..5",
            ),
            (
                "a.rs",
                "use a::b;\nimpl From<u8> for B {\n    /// Doc.\n    fn f() {}\n}\n",
                "imports 0..1, B 1..2, B.f 2..4",
            ),
            ("a.go", "package a\nfunc (b *B) F() {\n}\n", " 0..1, B.F 1..3"),
            ("a.md", "# A\n\nText.\n", " 0..3"),
        ] {
            let show = |it: Place| format!("{} {:?}", it.full_name(), it.lines);
            let found: Vec<_> = places(path, text, 50).into_iter().map(show).collect();
            assert_eq!(found.join(", "), expected);
        }
    }

    #[test]
    fn a_long_function_is_cut_into_pieces_that_keep_its_name() {
        let found = places("a.py", &format!("def f():\n{}", "    g()\n".repeat(9)), 4);
        assert_eq!(found.len(), 3);
        assert!(found.iter().all(|it| it.name == "f" && it.signature.is_none()));
    }
}

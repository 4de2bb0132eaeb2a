use proptest::prelude::*;

use super::*;

fn fault(path: &str, text: &str) -> String {
    let read = |path: &str| match path {
        "package.json" => Some(r#"{"dependencies": {"react": "1", "react-dom": "1"}}"#.into()),
        "src/parts/Item.jsx" => Some(String::new()),
        _ => None,
    };
    check_form(path, text, &read).unwrap().output
}

#[track_caller]
fn each_edit_is_caught(path: &str, sound: &str, edits: &[(&str, &str, &str)]) {
    assert_eq!(fault(path, sound), "");
    for (old, new, expected) in edits {
        let fault = fault(path, &sound.replace(old, new));
        assert!(fault.contains(expected), "{old} -> {new}: {fault:?}");
    }
}

#[test]
fn a_component_must_parse_and_find_what_it_uses() {
    let sound = "import { useState } from 'react';\nimport Item from './parts/Item';\n\
                 export default function App({ Icon }) {\n  const [n] = useState(0);\n  \
                 return <><ul><Item n={n} /><Icon /></ul></>;\n}\n";
    each_edit_is_caught(
        "src/App.jsx",
        sound,
        &[
            ("n={n}", "n={n", "does not parse"),
            ("</ul>", "</ol>", "<ul> is closed by another tag"),
            ("{ useState }", "React", "line 4: useState is neither imported"),
            ("<Item", "<Row", "Row is neither imported"),
            ("./parts/Item", "./Item", "no ./Item to import"),
            ("./parts/Item", "../../Item", "to import"),
            ("'react'", "'react-router'", "no react-router to import"),
            ("export default ", "", "exports nothing"),
        ],
    );
}

#[test]
fn structured_text_must_close_its_blocks_and_declare_what_it_assigns() {
    let sound = "PROGRAM Pump\nVAR_INPUT start : BOOL; END_VAR\nVAR run : BOOL := FALSE; t : TON; END_VAR\n\
                 (* IF only *)\nt(IN := start, PT := T#5s); t.PT := T#1s;\n\
                 if start then Run := TRUE; end_if; // CASE\nEND_PROGRAM\n";
    each_edit_is_caught(
        "pump.st",
        sound,
        &[
            ("end_if;", "", "line 7: END_PROGRAM comes where END_IF is due"),
            ("END_PROGRAM", "", "line 1: PROGRAM has no END_PROGRAM"),
            ("BOOL; END_VAR", "BOOL;", "line 3: VAR comes where END_VAR is due"),
            ("run : BOOL", "run", "line 3: run has no type"),
            ("if start", "BEGIN if start", "BEGIN is Pascal's"),
            ("Run :=", "Motor :=", "line 6: Motor is assigned"),
            ("PROGRAM Pump", "", "VAR_INPUT stands outside"),
            (sound, "PROGRAM a VAR b : INT; END_VAR END_PROGRAM", "only declares"),
            (sound, "Sure!", "no PROGRAM"),
        ],
    );
}

#[test]
fn json_must_parse() {
    each_edit_is_caught("a.JSON", "{\"a\": 1}", &[("1", "1,", "line 1")]);
}

#[test]
fn a_figure_may_be_rounded_but_not_made_up() {
    let invented = |text| check_figures(text, "1200 parts, 66.67% passed").output;
    assert_eq!(invented("1. Of 1,200 parts, 67% passed.\n## 2. Or 66.7"), "");
    assert_eq!(invented("66.5% of 1201, or 1201"), "these figures are not in the data: 66.5, 1201");
}

proptest! {
    #![proptest_config(devcrew_common::seeded_proptest!())]

    #[test]
    fn a_program_is_sound_only_if_its_blocks_pair_up(body in "(IF |END_IF |é |\n){0,8}") {
        let depth = body.split_whitespace().try_fold(0u32, |depth, word| match word {
            "IF" => Some(depth + 1),
            "END_IF" => depth.checked_sub(1),
            _ => Some(depth),
        });
        let is_sound = fault("a.st", &format!("PROGRAM a b(); {body} END_PROGRAM")).is_empty();
        prop_assert_eq!(is_sound, depth == Some(0));
    }
}

//! `--help`, completions and the manual.

use std::fs;

use crate::Scratch;

#[test]
fn help_ends_with_examples_of_its_own_verb() {
    let scratch = Scratch::new();
    scratch.run(&["--help"]).exits(0).prints("Examples:\n  devcrew-local build").prints("130");
    let review = scratch.run(&["review", "--help"]).exits(0).prints("  devcrew-local review --");
    assert!(!review.stdout.contains("devcrew-local build"), "{review:#?}");
}

#[test]
#[cfg(unix)]
fn bash_completes_verbs_options_and_values_whatever_the_settings_say() {
    let scratch = Scratch::new();
    scratch.write("devcrew.yaml", "no_such_setting: 1");
    scratch.write("script", scratch.run(&["completions", "bash"]).exits(0).stdout);
    for (typed, offered) in
        [("rev", "review"), ("review --sta", "--staged"), ("build --effort th", "thorough")]
    {
        let press_tab = format!(
            r#". ./script; COMP_WORDS=(devcrew-local {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            handler=$(complete -p devcrew-local); handler=${{handler#*-F }}
            ${{handler%% *}} devcrew-local "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD-1]}}"
            printf %s "${{COMPREPLY[*]}}""#
        );
        let mut bash = std::process::Command::new("bash");
        let run = crate::Run::of(scratch.isolate(&mut bash).args(["-c", &press_tab]));
        assert_eq!(run.stdout, offered, "{run:#?}");
    }
}

#[test]
fn the_manual_has_a_page_for_each_verb() {
    let scratch = Scratch::new();
    scratch.run(&["manual", "man/man1"]).exits(0);
    let page = |name| fs::read_to_string(scratch.path("man/man1").join(name)).unwrap();
    assert!(page("devcrew-local.1").contains(r"devcrew\-local\-review(1)"));
    let review = page("devcrew-local-review.1");
    assert!(review.contains(r"\-\-staged") && review.contains("src/app.py"), "{review}");
    assert!(!review.contains('\x1b'), "{review}");

    scratch.write("file", "");
    scratch.run(&["manual", "file/man1"]).exits(2).says("name another folder");
}

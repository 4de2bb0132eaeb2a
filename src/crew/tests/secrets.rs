//! What a run shows of secrets, and what it writes.

use super::*;
use crate::conventions::rewrite_guard;
use crate::crew::last_result;

#[test]
fn an_answer_is_shown_masked_but_saved_and_handed_on_exactly() {
    let task = "t: {agent: a, description: D, output_file: NOTES.md, show: true}";
    let mut fixture = Fixture::of_files(&[("a", "")], task)
        .among(&[("db.yaml", "password: correcthorsebattery\n")])
        .text_options([UserAnswer::Yes]);
    let answer = "Log in with correcthorsebattery today.\n";
    let outcome = fixture.expect(&mut ScriptedModel::new([answer]), Verdict::Done);
    assert_eq!([fixture.read("NOTES.md"), last_result(&outcome).unwrap()], [answer; 2]);
    assert_eq!(
        [fixture.results(), fixture.recorded("1-t.md")],
        ["Log in with ******** today.\n"; 2]
    );
    assert!(!format!("{:?}", fixture.events()).contains("horse"));
}

#[test]
fn a_mask_that_a_model_copied_does_not_replace_a_secret() {
    let old = "password = 'hunter2hunter2'\n";
    assert!(rewrite_guard::refuse_code(old, "password = '********'\n").is_some());
    assert_eq!(rewrite_guard::refuse_code(old, &format!("{old}print('********')\n")), None);
}

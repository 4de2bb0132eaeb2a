//! What `review --format sarif` prints, against OASIS's schema.

use crate::{Scratch, parrot, python, shared};

const REPLIES: [&str; 2] = [
    "Code: `x = {0}`\nProblem: It is a set.\nCategory: bug\nSeverity: high\nFix: `x = [0]`",
    "No problems found.",
];

#[test]
#[ignore = "needs ../shared and Python with jsonschema"]
fn a_report_with_findings_fixes_and_gaps_fits_the_official_schema() {
    let scratch = Scratch::new();
    parrot::write_choice(&scratch.home().join("m.gguf"), &REPLIES);
    scratch.write("my dir/é.py", "x = {0}\n");
    scratch.write("prod.env", "DB_PASSWORD=hunter2hunter2\n");
    let line = "review . /absent --format sarif --min-confidence 0 --model ../home/m.gguf";
    let run = scratch.run(&line.split(' ').collect::<Vec<_>>()).exits(1);
    let sarif = run.prints("fixes").prints("prod.env").prints("skipped").stdout;
    let schema = shared("data/sarif-schema-2.1.0.json");
    python("validate_json.py", &[schema.to_str().unwrap()], &sarif);
}

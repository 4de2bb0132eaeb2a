//! What `review --format sarif` prints, against the standard's schema.

use crate::{Scratch, parrot, python};

const REPLIES: [&str; 2] = [
    "Code: `x = {0}`\nProblem: It is a set.\nCategory: bug\nSeverity: high\nFix: `x = [0]`",
    "No problems found.",
];

#[test]
#[ignore = "needs SARIF's schema, and Python with jsonschema"]
fn a_report_with_findings_fixes_and_gaps_fits_the_schema() {
    let scratch = Scratch::new();
    parrot::write_choice(&scratch.home().join("m.gguf"), &REPLIES);
    scratch.write("my dir/é.py", "x = {0}\n");
    scratch.write("prod.env", "DB_PASSWORD=hunter2hunter2\n");
    let line = "review . /absent --format sarif --min-confidence 0 --model ../home/m.gguf";
    let run = scratch.run(&line.split(' ').collect::<Vec<_>>()).exits(1);
    let sarif = run.prints("fixes").prints("prod.env").prints("skipped").stdout;
    let schema = std::env::var("DEVCREW_TEST_SARIF_SCHEMA")
        .expect("DEVCREW_TEST_SARIF_SCHEMA names the JSON schema of SARIF 2.1.0");
    python("validate_json.py", &[&schema], &sarif);
}

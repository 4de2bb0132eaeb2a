//! The page in headless Chromium. `browser.cjs` has the steps.

use std::fs;
use std::process::Command;

use super::Server;
use crate::report::{HOSTILE_NAME, HOSTILE_REPLY, hostile_crew};
use crate::{Run, Scratch, change};

#[test]
#[ignore = "needs chromium on PATH, and playwright-core on NODE_PATH"]
fn a_change_is_approved_across_a_reload_and_downloaded() {
    let scratch = Scratch::new();
    let own_crews = scratch.settings().join("crews");
    let hostile_model = hostile_crew(&scratch);
    fs::create_dir_all(&own_crews).unwrap();
    fs::rename(scratch.path("hostile"), own_crews.join("hostile")).unwrap();
    let hostile = Server::start(&scratch, &hostile_model, &["--yes"]);
    let server = Server::start(&scratch, &change::project_and_model(&scratch), &[]);

    let facts = serde_json::json!({
        "chromium": which::which("chromium").expect("chromium is on PATH"),
        "change": {"address": server.address, "goal": change::GOAL, "check": change::CHECK, "text": change::NEW},
        "hostile": {"address": hostile.address, "reply": HOSTILE_REPLY, "name": HOSTILE_NAME},
    });
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/page/browser.cjs");
    Run::of(Command::new("node").args([script, &facts.to_string()])).exits(0);
    assert_eq!(fs::read_to_string(scratch.path("a.py")).unwrap(), change::NEW);
}

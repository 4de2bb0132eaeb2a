//! Builds and changes that are killed outright, at seeded moments.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::tree::tree;
use crate::{Run, Scratch, build, change};

const KILLS: u64 = 25;

fn survives_kills(start: fn(&Scratch) -> Command) {
    let scratch = Scratch::new();
    let mut command = start(&scratch);
    let before = tree(&scratch.path(""));
    let events = Run::of(&mut command).exits(0).stdout;
    let after = tree(&scratch.path(""));
    // Files are written just after these events, so half of the kills aim there.
    let events: Vec<_> =
        events.lines().enumerate().skip_while(|(_, it)| !it.contains("planning")).collect();
    let leads_to_write = |pair: &&[(usize, &str)]| pair[1].1.contains("file_writer");
    let risky: Vec<_> = events.windows(2).filter(leads_to_write).map(|pair| pair[0]).collect();

    for seed in 0..KILLS {
        let (mut random, scratch) = (StdRng::seed_from_u64(seed), Scratch::new());
        let moments = if seed % 4 < 2 { &risky } else { &events };
        let mut child = start(&scratch).env("TMPDIR", scratch.home()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.nth(moments[random.random_range(0..moments.len())].0);
        thread::sleep(Duration::from_micros(random.random_range(0..4_000)));
        child.kill().unwrap();
        child.wait().unwrap();

        let left = tree(&scratch.path(""));
        assert!(before.keys().all(|path| left.contains_key(path)), "seed {seed} lost a file");
        for (path, bytes) in left.iter().filter(|(path, _)| !path.ends_with(".tmp")) {
            assert!(
                [&before, &after].iter().any(|it| it.get(path) == Some(bytes)),
                "seed {seed} spoilt {path}"
            );
        }
        let id = scratch.run(&["runs", "--json"]).json()["id"].as_str().unwrap().to_owned();
        let (verb, expected) = if seed % 2 == 0 { ("resume", &after) } else { ("undo", &before) };
        scratch.run(&[verb, &id, "--yes", "--temperature", "0"]).exits(0);
        assert_eq!(tree(&scratch.path("")), *expected, "seed {seed}, {verb}");
    }
}

#[test]
fn a_killed_build_is_resumed_or_undone() {
    survives_kills(|scratch| build::build(scratch, &["One", "--json"]));
}

#[test]
fn a_killed_change_is_resumed_or_undone() {
    survives_kills(|scratch| change::change(scratch, &["--yes", "--json"]));
}

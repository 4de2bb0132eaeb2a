//! Builds and changes that are killed outright, at seeded moments.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{Run, Scratch, build, change};

const KILLS: u64 = 25;

type Tree = BTreeMap<String, Vec<u8>>;

fn tree(scratch: &Scratch) -> Tree {
    let entries = ignore::WalkBuilder::new(scratch.path("")).standard_filters(false).build();
    let files = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    files
        .map(|path| {
            (
                path.strip_prefix(scratch.path("")).unwrap().display().to_string(),
                fs::read(&path).unwrap(),
            )
        })
        .collect()
}

fn survives_kills(start: fn(&Scratch) -> Command) {
    let scratch = Scratch::new();
    let mut command = start(&scratch);
    let before = tree(&scratch);
    let events = Run::of(&mut command).exits(0).stdout;
    let after = tree(&scratch);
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

        let left = tree(&scratch);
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
        assert_eq!(tree(&scratch), *expected, "seed {seed}, {verb}");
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

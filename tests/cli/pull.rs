//! Downloads, against a hub on loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::checkpoint::Checkpoint;
use crate::hub::{Answer, Hub, REVISION, Request, files, sha256};
use crate::{Run, Scratch};

const FILE: &str = "tiny-Q4_K_M.gguf";
const PULL: &[&str] = &["pull", "acme/tiny"];

/// Where a successful `pull` says that the model is.
#[track_caller]
pub fn pulled(run: Run) -> PathBuf {
    run.exits(0).stdout.trim_end().split_once(" is at ").unwrap().1.into()
}

fn repository(scratch: &Scratch) -> PathBuf {
    scratch.home().join("huggingface/hub/models--acme--tiny")
}

fn contents() -> Vec<u8> {
    files(&[FILE]).remove(0).1
}

fn partial(scratch: &Scratch) -> PathBuf {
    repository(scratch).join(format!("blobs/{}.incomplete", sha256(&contents())))
}

/// A hub with one file, whose downloads go as `behave` says for their number.
fn troubled(behave: impl Fn(usize) -> Answer + Send + Sync + 'static) -> Hub {
    Hub::with(
        files(&[FILE]),
        move |request, earlier| {
            if request.is_download() { behave(earlier) } else { Answer::Normal }
        },
    )
}

fn starts(hub: &Hub) -> Vec<Option<usize>> {
    hub.downloads().iter().map(|request| request.from).collect()
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_download_is_announced_and_lands_in_the_hub_cache_once() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&[FILE])));
    let path = pulled(hub.run(&scratch, PULL).says("downloading acme/tiny (100.00 kB)"));
    let repository = repository(&scratch);
    assert_eq!(path, repository.join("snapshots").join(REVISION).join(FILE));
    assert_eq!(fs::read(&path).unwrap(), contents());
    assert_eq!(fs::read_to_string(repository.join("refs/main")).unwrap(), REVISION);
    #[cfg(unix)]
    assert_eq!(path.read_link().unwrap(), format!("../../blobs/{}", sha256(&contents())));

    assert_eq!(hub.downloads()[0].encoding.as_deref(), Some("identity"));

    let requests = hub.requests().len();
    for name in ["acme/tiny", "ACME/Tiny:q4_k_m"] {
        assert_eq!(pulled(hub.run(&scratch, &["pull", name])), path);
    }
    assert_eq!(hub.requests().len(), requests);
}

#[test]
fn hf_hub_cache_beats_hf_home_and_is_expanded() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&[FILE])));
    let path = pulled(Run::of(hub.command(&scratch, PULL).env("HF_HUB_CACHE", "~/elsewhere")));
    assert!(path.starts_with(scratch.home().join("elsewhere/models--acme--tiny")), "{path:?}");
    let mut again = scratch.command(PULL);
    again.env("PLACE", scratch.home()).env("HF_HUB_CACHE", "${PLACE}/elsewhere");
    assert_eq!(pulled(Run::of(&mut again)), path);
}

#[test]
fn the_tag_picks_a_quantisation_with_all_its_parts() {
    let parts = ["Q8_0/tiny-Q8_0-00001-of-00002.gguf", "Q8_0/tiny-Q8_0-00002-of-00002.gguf"];
    let hub = Hub::new(files(&["README.md", "tiny-Q2_K.gguf", parts[0], parts[1], FILE]));
    let scratch = Scratch::new();
    assert!(pulled(hub.run(&scratch, PULL)).ends_with(FILE));
    let first = pulled(hub.run(&scratch, &["pull", "acme/tiny:q8_0"]));
    assert!(first.ends_with(parts[0]));
    let second = first.with_file_name("tiny-Q8_0-00002-of-00002.gguf");
    assert_eq!(fs::read(second).unwrap(), files(&parts)[1].1);
    hub.run(&scratch, &["pull", "acme/tiny:Q5_0"]).exits(2).says("no Q5_0").says("tiny-Q2_K");
    assert_eq!(hub.downloads().len(), 3);
}

#[test]
fn a_body_that_keeps_breaking_is_continued_for_as_long_as_it_grows() {
    let (scratch, hub) = (Scratch::new(), troubled(|_| Answer::Cut(13_000)));
    assert_eq!(fs::read(pulled(hub.run(&scratch, PULL))).unwrap(), contents());
    let expected: Vec<_> = (0..8).map(|n| (n > 0).then_some(n * 13_000)).collect();
    assert_eq!(starts(&hub), expected);
}

#[test]
fn a_stalled_body_and_a_failing_hub_are_tried_again() {
    let hub = troubled(|earlier| match earlier {
        0 => Answer::Stall(500),
        1 => Answer::Status(503),
        _ => Answer::Normal,
    });
    let scratch = Scratch::new();
    let run = Run::of(hub.command(&scratch, PULL).env("HF_HUB_DOWNLOAD_TIMEOUT", "1"));
    assert_eq!(fs::read(pulled(run)).unwrap(), contents());
    assert_eq!(starts(&hub), [None, Some(500), Some(500)]);
}

#[test]
fn a_hub_that_knows_no_ranges_starts_the_file_again() {
    let (scratch, hub) = (Scratch::new(), troubled(|_| Answer::IgnoreRange));
    scratch.write(partial(&scratch), &contents()[..700]);
    assert_eq!(fs::read(pulled(hub.run(&scratch, PULL))).unwrap(), contents());
    assert_eq!(starts(&hub), [Some(700)]);
}

#[test]
fn a_corrupt_body_is_discarded() {
    let (scratch, hub) = (Scratch::new(), troubled(|_| Answer::Corrupt));
    hub.run(&scratch, PULL).exits(2).says("wrong hash");
    assert_eq!(repository(&scratch).join("blobs").read_dir().unwrap().count(), 0);
    scratch.run(PULL).exits(2).says("not on this machine");
}

#[test]
fn a_corrupt_small_file_is_told_by_its_git_id() {
    let hub = Hub::with(Checkpoint::small().files(), |request, earlier| match earlier {
        1 if request.is_download() => Answer::Corrupt,
        _ => Answer::Normal,
    });
    let scratch = Scratch::new();
    hub.run(&scratch, PULL).exits(2).says(".json arrived with the wrong hash");
    hub.run(&scratch, PULL).exits(0);
}

#[test]
fn a_blob_that_is_cut_short_counts_for_nothing() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&[FILE])));
    scratch.write(partial(&scratch).with_extension(""), &contents()[..700]);
    assert_eq!(fs::read(pulled(hub.run(&scratch, PULL).says("(100.00 kB)"))).unwrap(), contents());
}

#[test]
fn a_redirect_may_be_any_relative_address() {
    let storage = Hub::new(files(&[FILE]));
    let elsewhere = storage.url.replace("http:", "");
    let hub = Hub::with(files(&[FILE]), move |request, _| match request.path.split_once('?') {
        None if request.is_download() => Answer::Redirect(format!("{FILE}?moved")),
        Some((path, "moved")) => Answer::Redirect(format!("{elsewhere}{path}")),
        _ => Answer::Normal,
    });
    assert_eq!(fs::read(pulled(hub.run(&Scratch::new(), PULL))).unwrap(), contents());
    assert_eq!(storage.downloads().len(), 1);
}

#[test]
fn a_hub_that_throttles_is_not_taken_for_a_broken_network() {
    let hub = Hub::with(Vec::new(), |_, _| Answer::Status(429));
    hub.run(&Scratch::new(), PULL).exits(2).says("too many requests").says("wait a few minutes");
}

#[test]
fn a_damaged_or_overlong_partial_file_is_replaced() {
    for (length, expected) in [(700, vec![Some(700), None]), (200_000, vec![None])] {
        let (scratch, hub) = (Scratch::new(), Hub::new(files(&[FILE])));
        scratch.write(partial(&scratch), vec![0; length]);
        assert_eq!(fs::read(pulled(hub.run(&scratch, PULL).says("damaged"))).unwrap(), contents());
        assert_eq!(starts(&hub), expected);
    }
}

#[cfg(unix)]
#[test]
fn an_interrupted_download_resumes_in_the_next_run() {
    let hub = troubled(|earlier| if earlier == 0 { Answer::Stall(40_000) } else { Answer::Normal });
    let scratch = Scratch::new();
    let child = hub.command(&scratch, PULL).spawn().unwrap();
    wait_until(|| partial(&scratch).metadata().is_ok_and(|it| it.len() == 40_000));
    // SAFETY: `kill` touches no memory, and the child is ours and not yet waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    Run::from(child.wait_with_output().unwrap()).exits(130);

    let path = pulled(hub.run(&scratch, PULL).says("60.00 kB still to come"));
    assert_eq!(fs::read(path).unwrap(), contents());
    assert_eq!(starts(&hub), [None, Some(40_000)]);
}

#[test]
fn two_pulls_at_once_download_once() {
    let (release, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let hub = troubled(move |_| {
        let _ = gate.lock().unwrap().recv();
        Answer::Normal
    });
    let scratch = Scratch::new();
    let first = hub.command(&scratch, PULL).spawn().unwrap();
    wait_until(|| !hub.downloads().is_empty());
    let mut second = hub.command(&scratch, PULL).spawn().unwrap();
    let mut said = BufReader::new(second.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("waiting for another process")));
    drop(release);
    for child in [first, second] {
        let path = pulled(child.wait_with_output().unwrap().into());
        assert_eq!(fs::read(path).unwrap(), contents());
    }
    assert_eq!(hub.downloads().len(), 1);
}

#[test]
fn the_token_goes_to_the_hub_and_to_no_other_server() {
    let storage = Hub::new(files(&[FILE]));
    let elsewhere = storage.url.clone();
    let hub = Hub::with(files(&[FILE]), move |Request { path, authorization, .. }, _| {
        if authorization.as_deref() != Some("Bearer hf_secret") {
            Answer::Status(401)
        } else if path.starts_with("/acme/") {
            Answer::Redirect(format!("/renamed{path}"))
        } else if path.starts_with("/renamed/") {
            Answer::Redirect(format!("{elsewhere}{path}"))
        } else {
            Answer::Normal
        }
    });
    let scratch = Scratch::new();
    hub.run(&scratch, PULL).exits(2).says("HTTP 401").says("HF_TOKEN");
    let run = Run::of(hub.command(&scratch, PULL).arg("--verbose").env("HF_TOKEN", "hf_secret\n"));
    assert!(!run.stderr.contains("hf_secret"));
    assert_eq!(fs::read(pulled(run)).unwrap(), contents());
    let seen: Vec<_> = storage.requests().into_iter().map(|it| it.authorization).collect();
    assert_eq!(seen, [None]);
}

#[test]
fn offline_makes_no_request() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&[FILE])));
    for args in [&["pull"][..], PULL, &["pull", "SmolLM2:135M"]] {
        Run::of(hub.command(&scratch, args).arg("--offline")).exits(2).says("--offline forbids");
        let run = Run::of(hub.command(&scratch, args).env("HF_HUB_OFFLINE", "TRUE"));
        run.exits(2).says("HF_HUB_OFFLINE forbids");
    }
    assert!(hub.requests().is_empty());
}

#[test]
fn a_hub_that_cannot_be_reached_is_named() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let scratch = Scratch::new();
    let run = Run::of(scratch.command(PULL).env("HF_ENDPOINT", url).env_remove("HF_HUB_OFFLINE"));
    run.exits(2).says("cannot reach 127.0.0.1").says("check the network");
}

#[test]
fn a_mistyped_path_or_name_is_not_sent_to_the_hub() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&[FILE])));
    for path in ["models/tiny.gguf", "./models", "models/tiny/"] {
        hub.run(&scratch, &["pull", path]).exits(2).says("check the path");
    }
    for name in ["qwen2.5-coder:70b", "a/b/c", "acme/..", "acme/ti ny"] {
        // Windows takes that for the current folder.
        if cfg!(windows) && name == "acme/.." {
            continue;
        }
        hub.run(&scratch, &["pull", name]).exits(2).says("there is no model");
    }
    assert!(hub.requests().is_empty());
}

#[test]
fn a_named_model_is_never_replaced() {
    let (scratch, hub) = (Scratch::new(), Hub::with(Vec::new(), |_, _| Answer::Status(403)));
    hub.run(&scratch, &["pull", "Qwen2.5-Coder:7B"]).exits(2).says("HTTP 403");
    let paths: Vec<_> = hub.requests().into_iter().map(|request| request.path).collect();
    let pinned = "/Qwen/Qwen2.5-Coder-7B-Instruct-GGUF/resolve/\
                  13fb94bfda8c8cf22497dc57b78f391a9acb426a/qwen2.5-coder-7b-instruct-q4_k_m.gguf";
    assert_eq!(paths, [pinned]);
}

/// Which of the two passes a model over depends on this machine's memory.
#[test]
fn with_no_name_each_default_is_accounted_for() {
    let (scratch, hub) = (Scratch::new(), Hub::with(Vec::new(), |_, _| Answer::Status(403)));
    let run = hub.run(&scratch, &["pull"]).exits(2).says("no default model can be had");
    for name in ["qwen2.5-coder:7b", "qwen2.5-coder:1.5b", "smollm3:3b", "smollm2:1.7b"] {
        let reasons = [format!("refuses {name} (HTTP 403)"), format!("{name} needs")];
        assert!(reasons.iter().any(|reason| run.stderr.contains(reason)), "{run:#?}");
    }
    assert!(!run.stderr.contains("downloading"));
}

fn listing(entry: serde_json::Value) -> Hub {
    Hub::with(files(&[FILE]), move |request, _| {
        if request.path.contains("/tree/") { Answer::Json(json!([entry])) } else { Answer::Normal }
    })
}

#[test]
fn a_listing_cannot_name_a_file_outside_the_cache() {
    let (scratch, hash) = (Scratch::new(), "0".repeat(64));
    let outside = scratch.path(FILE);
    for (path, oid) in [
        ("../../../../tiny.gguf", hash.as_str()),
        (outside.to_str().unwrap(), &hash),
        (r"..\..\tiny.gguf", &hash),
        ("C:/tiny.gguf", &hash),
        (FILE, "../../../../tiny"),
    ] {
        let lfs = json!({ "oid": oid });
        let hub =
            listing(json!({ "type": "file", "path": path, "size": 9, "oid": "", "lfs": lfs }));
        hub.run(&scratch, PULL).exits(2).says("no complete model");
    }
    let hub = Hub::with(Vec::new(), |_, _| Answer::Json(json!({ "sha": "../../.." })));
    hub.run(&scratch, PULL).exits(2).says("malformed revision");
    assert_eq!(scratch.home().read_dir().unwrap().count(), 0);
}

#[test]
fn a_file_larger_than_the_disk_is_refused_first() {
    let oid = "0".repeat(40);
    let hub = listing(json!({ "type": "file", "path": FILE, "size": u64::MAX, "oid": oid }));
    hub.run(&Scratch::new(), PULL).exits(2).says("not enough disk space").says("HF_HOME");
    assert!(hub.downloads().is_empty());
}

#[test]
fn a_gguf_of_another_architecture_is_refused_first() {
    let about = json!({ "sha": REVISION, "gguf": { "architecture": "gemma3" } });
    let hub = Hub::with(files(&[FILE]), move |_, _| Answer::Json(about.clone()));
    hub.run(&Scratch::new(), PULL).exits(2).says("gemma3").says("llama or smollm3");
    assert_eq!(hub.requests().len(), 1);
}

use crate::{Run, Scratch, parrot};

fn write_user_file(scratch: &Scratch, yaml: &str) {
    scratch.write(scratch.settings().join("devcrew.yaml"), yaml);
}

fn with_model() -> Scratch {
    let scratch = Scratch::new();
    parrot::write(&scratch.path("m.gguf"), &["Hello"]);
    scratch
}

#[test]
fn flags_beat_variables_which_beat_the_project_which_beats_the_user() {
    let scratch = with_model();
    let seed = |variable: &str, flags: &[&str]| {
        let mut command = scratch.command(&["ask", "Hi", "--json"]);
        Run::of(command.env("DEVCREW_SEED", variable).args(flags)).exits(0).json()["seed"].clone()
    };
    write_user_file(&scratch, "model: m.gguf\n");
    assert_ne!(seed("", &[]), seed("", &[]));
    write_user_file(&scratch, "model: m.gguf\nseed: 1\n");
    assert_eq!(seed("", &[]), 1);
    scratch
        .write("devcrew.yaml", "\u{feff}# Ours\r\n\r\nSeed: 2\r\ncommand-timeout: 5\r\ndraft:\r\n");
    assert_eq!(seed("", &[]), 2);
    assert_eq!(seed("3", &[]), 3);
    assert_eq!(seed("3", &["--seed", "4"]), 4);
}

#[test]
fn the_stronger_source_decides_between_quiet_and_verbose() {
    let scratch = with_model();
    write_user_file(&scratch, "model: m.gguf\nverbose: true\nseed: 5\nthreads: 3\n");
    let ask = |name, value| Run::of(scratch.command(&["ask", "Hi"]).env(name, value)).exits(0);
    ask("DEVCREW_QUIET", "0").says("seed 5").says("3 threads");
    assert_eq!(ask("DEVCREW_QUIET", "1").stderr, "");
    assert!(!ask("DEVCREW_VERBOSE", "no").says("tokens/s").stderr.contains("seed"));
}

#[test]
fn a_setting_spelled_in_two_ways_is_refused() {
    let scratch = with_model();
    scratch.write("devcrew.yaml", "Seed: 1\nseed: 2\n");
    scratch.run(&["ask", "Hi"]).exits(2).says("seed is set twice");
}

#[test]
fn a_bad_value_is_refused_with_its_place() {
    let scratch = Scratch::new();
    for (flag, value, advice) in [
        ("--threads", "0", "from 1 to 1024"),
        ("--context", "40000", "from 16 to 32768"),
        ("--temperature", "NaN", "from 0 to 2"),
        ("--command-timeout", "0", "seconds"),
        ("--device", "tpu", "auto, cpu, cuda or metal"),
        ("--gpu-layers", "all", "a number of layers"),
        ("--model", "", "name a model"),
    ] {
        scratch.run(&["ask", "Hi", flag, value]).exits(2).says(flag).says(advice);
    }
    Run::of(scratch.command(&["ask", "Hi"]).env("DEVCREW_OFFLINE", "maybe"))
        .exits(2)
        .says("DEVCREW_OFFLINE");
    for (yaml, fault) in [
        ("seed: 1\nthreads: many\n", "devcrew.yaml:2: invalid value 'many' for threads"),
        ("\n\nmodle: x\n", "devcrew.yaml:3: unknown setting 'modle'"),
        ("seed: 1\nmodel: [a]\n", "devcrew.yaml:2: give model one value"),
    ] {
        scratch.write("devcrew.yaml", yaml);
        scratch.run(&["ask", "Hi", "--threads", "1"]).exits(2).says("devcrew.yaml").says(fault);
    }
}

#[test]
fn a_project_cannot_consent_go_online_or_start_a_download() {
    let scratch = with_model();
    let hub = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let ask = |flags: &[&str]| {
        let mut command = scratch.command(&["ask", "Hi"]);
        command
            .env_remove("HF_HUB_OFFLINE")
            .env("HF_ENDPOINT", format!("http://{}", hub.server_addr()));
        Run::of(command.env("HF_HUB_DOWNLOAD_TIMEOUT", "1").args(flags))
    };
    scratch.write("devcrew.yaml", "model: someone/model\nyes: true\n");
    ask(&["--yes"]).exits(2).says("ignoring 'yes: true'").says("pull someone/model");
    scratch.write("devcrew.yaml", "model: m.gguf\ndraft: someone/draft\n");
    ask(&[]).exits(2).says("pull someone/draft");
    ask(&["--draft", "none"]).exits(0).says("as ./devcrew.yaml asks");

    write_user_file(&scratch, "offline: true\n");
    scratch.write("devcrew.yaml", "offline: false\n");
    ask(&["--model", "someone/model"]).exits(2).says("ignoring 'offline: false'").says("--offline");
    assert!(hub.try_recv().unwrap().is_none());
}

//! Nothing leaves the machine but a download that is asked for.

use crate::hub::{Answer, Hub};
use crate::review::{FINDING, with_model};
use crate::{Run, Scratch};

const PROXIES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

fn listener() -> Hub {
    Hub::with(Vec::new(), |_, _| Answer::Status(400))
}

#[test]
fn no_verb_makes_a_request_or_turns_to_a_provider_although_it_may_go_online() {
    let (scratch, outside) = (with_model(&FINDING), listener());
    let run = |model: &str, args: &[&str]| {
        let mut command = outside.command(&scratch, args);
        let addresses = PROXIES.into_iter().chain(["OPENAI_BASE_URL", "OLLAMA_HOST"]);
        command.envs(addresses.map(|name| (name, &outside.url))).env("OPENAI_API_KEY", "key");
        Run::of(command.env("DEVCREW_MODEL", model))
    };
    for args in [
        &["ask", "Hello"][..],
        &["review", "mean.py"],
        &["pull"],
        &["models"],
        &["memory", "add", "A note"],
        &["memory", "search", "note"],
        &["run", "--crew", "ops", "--yes"],
    ] {
        run("../home/m.gguf", args).exits(0);
    }
    run("gpt-4o", &["ask", "Hello"]).exits(2).says("there is no model");
    assert!(outside.requests().is_empty(), "{:?}", outside.requests());
}

#[test]
fn an_mcp_server_on_this_machine_is_reached_with_no_proxy_and_no_certificates() {
    let (scratch, server, proxy) = (with_model(&FINDING), listener(), listener());
    write_crew(&scratch, &format!("{}/mcp", server.url));
    let mut command =
        scratch.command(&["run", "--crew", "ours", "--model", "../home/m.gguf", "Go"]);
    command.envs(PROXIES.map(|name| (name, &proxy.url)));
    command.envs(["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| (name, scratch.path("absent"))));
    Run::of(&mut command).exits(2).says("did not start");
    assert_eq!((server.requests().is_empty(), proxy.requests().len()), (false, 0));
}

fn write_crew(scratch: &Scratch, server: &str) {
    let folder = scratch.settings().join("crews/ours");
    let agent = format!("a: {{role: A, goal: G, backstory: B, mcps: ['{server}']}}");
    scratch.write(folder.join("agents.yaml"), agent);
    scratch.write(folder.join("tasks.yaml"), "t: {agent: a, description: D, expected_output: E}");
}

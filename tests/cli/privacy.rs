//! Nothing leaves the machine but a download that is asked for.

use std::io::Read;
use std::net::TcpListener;
use std::sync::mpsc;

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

/// Only the proxy is ever addressed: the servers' names are reserved, and left to it to resolve.
#[test]
fn every_client_uses_a_socks_proxy_and_refuses_one_that_it_cannot_use() {
    let (scratch, server) = (with_model(&FINDING), "http://server.invalid");
    write_crew(&scratch, &format!("{server}/mcp"));
    let task = format!("t: {{kind: report, gather: [{{web_fetch: {{url: '{server}'}}}}]}}");
    scratch.write("pages/tasks.yaml", task);

    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, versions)) = (proxy.local_addr().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let mut version = [0];
            client.read_exact(&mut version).unwrap();
            let _ = sender.send(version[0]);
        }
    });
    for args in [
        &["pull", "nobody/nothing", "--yes"][..],
        &["run", "--crew", "ours", "--model", "../home/m.gguf", "Go"],
        &["run", "--crew", "pages", "--allow-host", "server.invalid"],
    ] {
        let run = |scheme: &str| {
            let mut command = scratch.command(args);
            command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", server);
            Run::of(command.env("ALL_PROXY", format!("{scheme}://{address}"))).exits(2)
        };
        run("gopher").says("ALL_PROXY is no");
        assert_eq!(versions.try_iter().count(), 0);
        let through_proxy = run("socks5h");
        assert_eq!(versions.try_iter().last(), Some(5), "{through_proxy:?}");
    }
}

fn write_crew(scratch: &Scratch, server: &str) {
    let folder = scratch.settings().join("crews/ours");
    let agent = format!("a: {{role: A, goal: G, backstory: B, mcps: ['{server}']}}");
    scratch.write(folder.join("agents.yaml"), agent);
    scratch.write(folder.join("tasks.yaml"), "t: {agent: a, description: D, expected_output: E}");
}

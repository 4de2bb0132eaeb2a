use std::fs;
use std::path::{Path, PathBuf};

use devcrew_engine::chat::scripted::check_grammar;
use devcrew_engine::chat::tool_calls;
use serde_json::json;
use sysinfo::{ProcessStatus, ProcessesToUpdate, System};
use tempfile::TempDir;

use super::*;
use crate::tools::tests::call;
use crate::tools::web::tests::{Mock, reply};
use crate::tools::{FatalToolError, Toolbox};

/// Writes an `mcp.json` that names the test server `helper`.
pub fn configure(folder: &Path) -> PathBuf {
    let entry = json!({"command": "python3", "args": ["-c", include_str!("test_server.py")], "env": {"GIVEN": "1"}});
    write(folder, entry)
}

fn write(folder: &Path, entry: Value) -> PathBuf {
    fs::write(
        folder.join("mcp.json"),
        format!(r#"{{"mcpServers": {{"helper": {entry}, /* ours */ }}}}"#),
    )
    .unwrap();
    folder.join("mcp.json")
}

fn toolbox(file: &Path, timeout: u64) -> Result<Toolbox<'static>> {
    let mut connection = McpConnection::open(&McpServer::all_in(file)?[0], &Host::silent())?;
    connection.line.server.timeout = Duration::from_secs(timeout);
    Ok(Toolbox::new(Rc::new(connection).tools(None, |name| name == "refuse")))
}

fn ask(toolbox: &Toolbox, name: &str) -> Result<ToolResult> {
    toolbox.call(&call(name, json!({"n": 4})), &Host::silent())
}

#[test]
fn tools_keep_their_names_and_schemas_and_the_server_gets_no_secrets() {
    let folder = TempDir::new().unwrap();
    let toolbox = toolbox(&configure(folder.path()), 60).unwrap();
    assert_eq!(ask(&toolbox, "twice-it").unwrap().text, "it is 8");
    assert!(!ask(&toolbox, "helper-refuse").unwrap().succeeded);
    let variables = ask(&toolbox, "spy").unwrap().text;
    assert!(variables.contains("GIVEN") && !variables.contains("CARGO"), "{variables}");

    let grammar = tool_calls::grammar(&toolbox.specs(), None);
    let allows = |n| {
        let text =
            format!("<tools>\n{{\"name\": \"twice-it\", \"arguments\": {{\"n\": {n}}}}}\n</tools>");
        check_grammar(&grammar, &text, true).is_ok()
    };
    assert!(allows("9") && !allows("10") && !allows("\"9\""));
}

#[test]
fn a_server_that_misbehaves_is_named_and_ended() {
    for (name, timeout, expected) in [
        ("hang", 1, "no answer within"),
        ("die", 60, "out of cheese"),
        ("flood", 60, "more than 1 MiB"),
    ] {
        let folder = TempDir::new().unwrap();
        let error = ask(&toolbox(&configure(folder.path()), timeout).unwrap(), name).unwrap_err();
        assert!(error.is::<FatalToolError>() && error.to_string().contains(expected), "{error}");
        let pid = fs::read_to_string(folder.path().join("pid")).unwrap().parse().unwrap();
        let has_ended = || {
            let mut system = System::new().unwrap();
            system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
            system.process(pid).is_none_or(|it| it.status() == ProcessStatus::Zombie)
        };
        assert!(
            (0..100)
                .inspect(|_| std::thread::sleep(devcrew_common::Host::POLL))
                .any(|_| has_ended()),
            "{name}"
        );
    }
}

#[test]
fn a_server_that_does_not_start_is_named() {
    let folder = TempDir::new().unwrap();
    for (entry, expected) in [
        (json!({"command": "no-such-program"}), "cannot run no-such-program"),
        (json!({"command": "sh", "args": ["-c", "echo no key >&2"]}), "no key"),
        (
            json!({"command": "python3", "args": ["-c", "import time; time.sleep(600)"], "timeout": 0.2}),
            "no answer within",
        ),
        (json!({"url": "ftp://a"}), "either a `command` or"),
    ] {
        let error = toolbox(&write(folder.path(), entry), 1).err().unwrap();
        assert!(format!("{error:#}").contains(expected), "{error:#}");
    }
}

#[test]
fn a_server_is_reached_over_http_and_bounded_there_too() {
    let mock = Mock::new(|request| {
        let has_key = request.headers().iter().any(|it| it.field.equiv("x-key"));
        let asked: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let text = if asked["params"]["name"] == "flood" {
            "x".repeat(5 << 20)
        } else {
            has_key.to_string()
        };
        let result = match asked["method"].as_str().filter(|_| !asked["id"].is_null()) {
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}})
            }
            Some("tools/list") => {
                json!({"tools": (["has-key", "flood"].map(|name| json!({"name": name, "inputSchema": {}})))})
            }
            Some(_) => json!({"content": [{"type": "text", "text": text}]}),
            None => return reply(202, ("a", "b"), ""),
        };
        let body = json!({"jsonrpc": "2.0", "id": asked["id"], "result": result});
        reply(200, ("content-type", "application/json"), &body.to_string())
    });
    let folder = TempDir::new().unwrap();
    let toolbox =
        toolbox(&write(folder.path(), json!({"url": mock.url, "headers": {"X-Key": "1"}})), 60)
            .unwrap();
    assert_eq!(ask(&toolbox, "has-key").unwrap().text, "true");
    let error = ask(&toolbox, "flood").unwrap_err();
    assert!(error.is::<FatalToolError>() && error.to_string().contains("maximum size"), "{error}");
}

#[test]
fn a_server_that_has_no_handshake_is_reached_too() {
    let mock = Mock::new(|request| {
        let asked: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let mut result = match asked["method"].as_str() {
            Some("server/discover") => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {}})
            }
            Some("tools/list") => json!({"tools": [{"name": "greet", "inputSchema": {}}]}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": "hello"}]}),
            _ => {
                // A handshake may name only a version that has one.
                assert!(asked["params"]["protocolVersion"].as_str() < Some("2026-07-28"));
                let error = json!({"code": -32601, "message": "Method not found"});
                let body = json!({"jsonrpc": "2.0", "id": asked["id"], "error": error});
                return reply(404, ("content-type", "application/json"), &body.to_string());
            }
        };
        result["resultType"] = "complete".into();
        (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        let body = json!({"jsonrpc": "2.0", "id": asked["id"], "result": result});
        reply(200, ("content-type", "application/json"), &body.to_string())
    });
    let folder = TempDir::new().unwrap();
    let toolbox = toolbox(&write(folder.path(), json!({"url": mock.url})), 60).unwrap();
    assert_eq!(ask(&toolbox, "greet").unwrap().text, "hello");
}

#[test]
fn no_redirect_takes_a_servers_headers_elsewhere() {
    let elsewhere = Mock::new(|_| reply(500, ("a", "b"), ""));
    let address = elsewhere.url.clone();
    let mock = Mock::new(move |_| reply(307, ("location", &address), ""));
    let folder = TempDir::new().unwrap();
    let entry = json!({"url": mock.url, "headers": {"X-Key": "1"}});
    assert!(toolbox(&write(folder.path(), entry), 60).is_err());
    assert!(elsewhere.asked.lock().unwrap().is_empty());
}

//! Our MCP client against a server from the official Python SDK.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Scratch, interpreter, parrot, script};

const CALL: &str =
    "<tools>\n{\"name\": \"shout\", \"arguments\": {\"text\": \"a\", \"times\": 2}}\n</tools>";

struct Peer(Child);

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn shouts(entry: Value) {
    let scratch = Scratch::new();
    parrot::write_choice(&scratch.home().join("m.gguf"), &[CALL, "Done."]);
    for (file, text) in [
        ("mcp.json", &*json!({"mcpServers": {"peer": entry}}).to_string()),
        ("crews/ours/agents.yaml", "a: {role: A, goal: G, backstory: B, mcps: [peer]}"),
        ("crews/ours/tasks.yaml", "t: {agent: a, description: D, expected_output: E}"),
    ] {
        scratch.write(scratch.settings().join(file), text);
    }
    let line = "run --crew ours Go --access full --temperature 0 --model ../home/m.gguf";
    scratch.run(&line.split(' ').collect::<Vec<_>>()).exits(0).says("ok: shout");
}

#[test]
#[ignore = "needs Python with mcp"]
fn a_tool_of_the_official_sdk_is_called_in_every_way_that_it_serves() {
    shouts(json!({"command": interpreter(), "args": [script("mcp_peer.py"), "stdio"]}));
    for way in ["streams", "json", "stateless"] {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut peer = Command::new(interpreter());
        peer.arg(script("mcp_peer.py")).args([way, &address.port().to_string()]);
        let mut peer = Peer(peer.stdout(Stdio::null()).spawn().unwrap());
        while TcpStream::connect(address).is_err() {
            assert_eq!(peer.0.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(100));
        }
        // The SDK redirects the second to the first.
        for path in ["mcp", "mcp/"] {
            shouts(json!({"url": format!("http://{address}/{path}")}));
        }
    }
}

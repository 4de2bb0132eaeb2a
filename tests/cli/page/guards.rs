//! Who is let in, what stays text, and which files get out.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use super::{Response, Server};
use crate::report::{HOSTILE_NAME, HOSTILE_REPLY, assert_is_plain, hostile_crew};
use crate::{Run, Scratch, change};

#[test]
fn a_request_needs_the_token_our_host_and_no_other_origin() {
    let scratch = Scratch::new();
    let start = || Server::start(&scratch, Path::new("absent.gguf"), &[]);
    let (server, other) = (start(), start());
    let Server { host, token, .. } = &server;
    assert!(host.starts_with("127.0.0.1:") && token.len() == 32);
    let ours = format!("Host: {host}\r\n");

    for (method, path) in
        [("GET", ""), ("GET", "app.mjs"), ("GET", "api/runs"), ("POST", "api/jobs")]
    {
        for wrong in ["", "/", &format!("{}/", &token[1..]), &format!("{}/", other.token)] {
            server
                .send(&format!("{method} /{wrong}{path}"), &ours, "{}")
                .refuses(403, "whole address");
        }
        let send = |headers: &str| server.send(&format!("{method} /{token}/{path}"), headers, "{}");
        for origin in ["null", "https://example.com", &format!("http://{}", other.host)] {
            send(&format!("{ours}Origin: {origin}\r\n")).refuses(403, "other pages");
        }
        for name in [&*host.replace("127.0.0.1", "example.com"), &other.host, "127.0.0.1"] {
            send(&format!("Host: {name}\r\nOrigin: http://{name}\r\n")).refuses(403, "only as");
        }
    }
    assert_eq!(server.get("api/news").json()["jobs"], json!([]));

    let name = host.replace("127.0.0.1", "localhost");
    let page = server.send(
        &format!("GET /{token}/"),
        &format!("Host: {name}\r\nOrigin: http://{name}\r\n"),
        "",
    );
    assert_eq!(page.status, 200);
    for part in ["default-src 'none'", "frame-ancestors 'none'", "nosniff", "no-referrer"] {
        assert!(page.head.contains(part), "{page:#?}");
    }
    assert!(!page.head.contains("cookie") && !page.head.contains("unsafe"));
}

#[test]
fn bad_requests_and_a_taken_port_are_explained() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, Path::new("absent.gguf"), &[]);
    server.post("api/jobs", json!({"goal": "a".repeat(300_000)})).refuses(413, "limit");
    server.post("api/jobs", json!({"gaol": "a"})).refuses(400, "unknown field `gaol`");
    server.post("api/jobs/7/cancel", json!({})).refuses(400, "not in the queue");
    server.get("api/runs/abc").refuses(400, "there is no run abc");
    let failed = server.when(server.submit(json!({"crew": "absent"})), "error");
    assert!(failed.to_string().contains("there is no crew"));

    let port = server.host.split_once(':').unwrap().1;
    scratch.run(&["ui", "--port", port]).exits(2).says("give --port one that is free");
}

#[test]
fn markup_and_escapes_stay_text_and_generated_html_is_only_saved() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &hostile_crew(&scratch), &["--yes"]);
    let shown =
        server.when(server.submit(json!({"crew": "hostile", "goal": HOSTILE_REPLY})), "done");
    let all = |kind: &str| -> String {
        shown["entries"].as_array().unwrap().iter().filter_map(|it| it[kind].as_str()).collect()
    };
    assert_eq!(all("text"), HOSTILE_REPLY.replace('\x1b', "\\u{1b}"));
    assert_is_plain(&all("html"));
    assert!(!server.get("api/runs").body.contains("\\u001b"));

    let run = server.latest_run();
    assert_is_plain(server.get(&run).json()["html"].as_str().unwrap());
    let name: String = url::form_urlencoded::byte_serialize(HOSTILE_NAME.as_bytes()).collect();
    let file = server.get(&format!("{run}/file?path={name}"));
    assert_eq!(file.body.trim(), HOSTILE_REPLY);
    for Response { head, .. } in [file, server.get(&format!("{run}/report"))] {
        assert!(head.contains("application/octet-stream") && head.contains("attachment"), "{head}");
        assert!(!head.contains(['<', '\u{202e}']), "{head}");
    }
}

#[test]
fn only_the_files_that_a_run_wrote_can_be_downloaded_and_no_link_or_secret() {
    let scratch = Scratch::new();
    Run::of(&mut change::change(&scratch, &["--yes"])).exits(0);
    let server = Server::start(&scratch, Path::new("absent.gguf"), &[]);
    let run = server.latest_run();
    let download = |path: &str| server.get(&format!("{run}/file?path={path}"));
    assert_eq!(download("lib%2Fb.py").body, change::NEW);

    let outside = scratch.write(scratch.home().join("b.py"), "private");
    scratch.write(".env", "private");
    scratch.write("mine.txt", "private");
    for path in ["../home/b.py", outside.to_str().unwrap(), ".env", "mine.txt", "lib", ""] {
        download(path).refuses(400, "wrote no file");
    }

    let written = scratch.path("a.py");
    for target in [&outside, Path::new(".env")] {
        fs::remove_file(&written).unwrap();
        symlink(target, &written).unwrap();
        download("a.py").refuses(400, "is a link");
    }
    fs::remove_dir_all(scratch.path("lib")).unwrap();
    symlink(scratch.home(), scratch.path("lib")).unwrap();
    download("lib/b.py").refuses(400, "is a link");
    fs::remove_file(&written).unwrap();
    fs::hard_link(&outside, &written).unwrap();
    download("a.py").refuses(400, "hard link");
    assert!(!server.get(&run).body.contains("private"));

    fs::remove_file(&written).unwrap();
    scratch.write("a.py", format!("-----BEGIN PRIVATE KEY-----\n{}", "A".repeat(64)));
    download("a.py").refuses(400, "secrets");
}

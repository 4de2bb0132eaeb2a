use std::sync::{Arc, Mutex};

use devcrew_engine::chat::ToolCall;
use serde_json::json;
use tiny_http::{Header, Request, Response, Server};

use super::*;
use crate::tools::Toolbox;

pub type Reply = Response<std::io::Cursor<Vec<u8>>>;

/// A server on this machine, and the paths that it was asked for.
pub struct Mock {
    pub url: String,
    pub asked: Arc<Mutex<Vec<String>>>,
    server: Arc<Server>,
}

impl Mock {
    pub fn new(mut answer: impl FnMut(&mut Request) -> Reply + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let (asked, url) =
            (Arc::<Mutex<Vec<_>>>::default(), format!("http://{}", server.server_addr()));
        let (log, serving) = (asked.clone(), server.clone());
        std::thread::spawn(move || {
            for mut request in serving.incoming_requests() {
                log.lock().unwrap().push(request.url().to_owned());
                let reply = answer(&mut request);
                let _ = request.respond(reply);
            }
        });
        Self { url, asked, server }
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

pub fn reply(status: u16, (name, value): (&str, &str), body: &str) -> Reply {
    let response = Response::from_data(body).with_status_code(status);
    response.with_header(Header::from_bytes(name, value).unwrap())
}

#[test]
fn a_host_is_allowed_by_its_whole_name_and_its_port() {
    for (allowed, url, expected) in [
        ("Docs.RS", "https://docs.rs/a", true),
        ("https://docs.rs/x", "http://docs.rs", true),
        ("docs.rs:443", "https://docs.rs", true),
        ("*.docs.rs", "https://a.docs.rs", true),
        ("*.docs.rs", "https://adocs.rs", false),
        ("docs.rs", "https://docs.rs.example.org", false),
        ("docs.rs", "https://docs.rs@example.org", false),
        ("docs.rs", "https://docs.rs:8443", false),
        ("localhost:8000", "http://localhost", false),
    ] {
        let covers = allowed.parse::<AllowedHost>().unwrap().covers(&url.parse().unwrap());
        assert_eq!(covers, expected, "{allowed} {url}");
    }
    assert!(["*", "", "file:///etc"].iter().all(|it| it.parse::<AllowedHost>().is_err()));
}

#[test]
fn a_redirect_is_followed_only_to_an_allowed_host() {
    let other = Mock::new(|_| reply(200, ("a", "b"), "private"));
    let elsewhere = other.url.clone();
    let ours = Mock::new(move |request| match request.url() {
        "/moved" => reply(302, ("location", "page"), ""),
        "/page" => reply(200, ("content-type", "text/html"), "<script>x()</script><p>a &amp; b"),
        "/away" => reply(302, ("location", &elsewhere), ""),
        "/file" => reply(302, ("location", "file:///a"), ""),
        "/large" => reply(200, ("a", "b"), &"a".repeat(5 << 20)),
        _ => reply(302, ("location", "/loop"), ""),
    });
    let web = WebClient { allowed: vec![ours.url.parse().unwrap()] };
    let toolbox = Toolbox::new(web.tool().into_iter().collect());
    let fetch = |url: String| {
        let arguments = json!({"url": url}).as_object().unwrap().clone();
        toolbox
            .call(&ToolCall { name: "web_fetch".into(), arguments }, &Host::silent())
            .unwrap()
            .text
    };
    assert_eq!(fetch(format!("{}/moved", ours.url)), "a & b\n");
    for (path, expected) in
        [("away", "not allowed"), ("file", "neither"), ("large", "4 MiB"), ("loop", "5 times")]
    {
        let text = fetch(format!("{}/{path}", ours.url));
        assert!(text.contains(expected), "{text}");
    }
    assert!(fetch(other.url.clone()).contains("--allow-host 127.0.0.1:"));
    assert!(other.asked.lock().unwrap().is_empty());
}

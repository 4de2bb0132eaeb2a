//! `ui` from the outside: as its page would use it, and as a stranger would try to.

mod browser;
mod guards;
mod queue;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::Scratch;

pub struct Server {
    child: Child,
    /// As it was printed.
    address: String,
    host: String,
    token: String,
}

#[derive(Debug)]
pub struct Response {
    status: u16,
    /// In lower case.
    head: String,
    body: String,
}

impl Server {
    fn start(scratch: &Scratch, model: &Path, args: &[&str]) -> Self {
        let mut command = scratch.command(&["ui", "--temperature", "0", "--model"]);
        let mut child = command.arg(model).args(args).spawn().unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let ["http:", "", host, token, ""] = address.split('/').collect::<Vec<_>>()[..] else {
            panic!("{address} is not an address alone")
        };
        Self { child, host: host.into(), token: token.into(), address }
    }

    /// Sends `line` and `headers` exactly as they are, which no HTTP client would.
    fn send(&self, line: &str, headers: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let length = body.len();
        let head =
            format!("{line} HTTP/1.1\r\n{headers}Content-Length: {length}\r\nConnection: close");
        // The server may hang up on a body that it refuses.
        let _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
        let mut bytes = Vec::new();
        let _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.into(),
        }
    }

    fn request(&self, method: &str, path: &str, body: &str) -> Response {
        self.send(
            &format!("{method} /{}/{path}", self.token),
            &format!("Host: {}\r\n", self.host),
            body,
        )
    }

    fn get(&self, path: &str) -> Response {
        self.request("GET", path, "")
    }

    fn post(&self, path: &str, body: Value) -> Response {
        self.request("POST", path, &body.to_string())
    }

    fn submit(&self, request: Value) -> u64 {
        self.post("api/jobs", request).json()["job"].as_u64().unwrap()
    }

    /// All that a page shows of `job`, once it has that `status`.
    #[track_caller]
    fn when(&self, job: u64, status: &str) -> Value {
        let (deadline, mut known) = (Instant::now() + Duration::from_secs(120), String::new());
        loop {
            let news = self.get(&format!("api/news?job={job}{known}")).json();
            let brief = &news["jobs"][job as usize - 1];
            if brief["status"] == status {
                return news["shown"].clone();
            }
            assert!(
                brief["ended"] == false && Instant::now() < deadline,
                "never {status}: {news:#}"
            );
            known = format!("&revision={}", news["revision"]);
        }
    }

    /// Answers the next question, which must hold `words`.
    #[track_caller]
    fn answer(&self, job: u64, words: &str, answer: Value) {
        let question = &self.when(job, "waiting")["question"];
        assert!(question["text"].as_str().unwrap().contains(words), "{question}");
        let reply = json!({"question": question["serial"], "answer": answer});
        self.post(&format!("api/jobs/{job}/answer"), reply).json();
    }

    fn latest_run(&self) -> String {
        format!("api/runs/{}", self.get("api/runs").json()[0]["id"].as_str().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Response {
    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{self:#?}");
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    fn refuses(&self, status: u16, words: &str) {
        assert!(self.status == status && self.body.contains(words), "{self:#?}");
    }
}

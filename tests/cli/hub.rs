//! A small Hugging Face hub on loopback, which can be told to misbehave.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::{Run, Scratch};

pub const REVISION: &str = "0123456789abcdef0123456789abcdef01234567";
/// Listings come in pages of this many files.
const PAGE: usize = 3;

pub type Files = Vec<(String, Vec<u8>)>;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub from: Option<usize>,
    pub authorization: Option<String>,
    pub encoding: Option<String>,
}

impl Request {
    pub fn is_download(&self) -> bool {
        self.method == "GET" && self.path.contains("/resolve/")
    }
}

pub enum Answer {
    Normal,
    Status(u16),
    Redirect(String),
    Json(Value),
    /// Hangs up after this many bytes of the body.
    Cut(usize),
    /// Falls silent after this many bytes of the body, until the client hangs up.
    Stall(usize),
    Corrupt,
    IgnoreRange,
}

pub struct Hub {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

struct Server<F> {
    url: String,
    files: Files,
    requests: Arc<Mutex<Vec<Request>>>,
    behave: F,
}

impl Hub {
    pub fn new(files: Files) -> Self {
        Self::with(files, |_, _| Answer::Normal)
    }

    /// Every repository holds `files`. `behave` is also told how many downloads came before.
    pub fn with<F>(files: Files, behave: F) -> Self
    where
        F: Fn(&Request, usize) -> Answer + Send + Sync + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self { url: url.clone(), requests: Arc::default() };
        let server = Arc::new(Server { url, files, requests: hub.requests.clone(), behave });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(&stream));
            }
        });
        hub
    }

    pub fn command(&self, scratch: &Scratch, args: &[&str]) -> Command {
        let mut command = scratch.command(args);
        command.env("HF_ENDPOINT", &self.url).env_remove("HF_HUB_OFFLINE");
        command
    }

    pub fn run(&self, scratch: &Scratch, args: &[&str]) -> Run {
        Run::of(&mut self.command(scratch, args))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn downloads(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_download).collect()
    }
}

impl<F: Fn(&Request, usize) -> Answer> Server<F> {
    fn serve(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let mut words = head[0].split(' ').map(String::from);
        let request = Request {
            method: words.next().unwrap(),
            path: words.next().unwrap(),
            from: header("range: bytes=").map(|range| range.trim_end_matches('-').parse().unwrap()),
            authorization: header("authorization: ").map(String::from),
            encoding: header("accept-encoding: ").map(String::from),
        };
        let earlier = {
            let mut requests = self.requests.lock().unwrap();
            let earlier = requests.iter().filter(|request| request.is_download()).count();
            requests.push(request.clone());
            earlier
        };
        let answer = (self.behave)(&request, earlier);
        let (status, headers, mut body) = match &answer {
            Answer::Status(status) => (*status, String::new(), Vec::new()),
            Answer::Redirect(url) => (302, format!("Location: {url}\r\n"), Vec::new()),
            Answer::Json(json) => (200, String::new(), json.to_string().into()),
            Answer::IgnoreRange => self.answer(&request.path, None),
            _ => self.answer(&request.path, request.from),
        };
        let length = body.len();
        match answer {
            _ if request.method == "HEAD" => body.clear(),
            Answer::Cut(bytes) | Answer::Stall(bytes) => body.truncate(bytes),
            Answer::Corrupt => body[length / 2] ^= 1,
            _ => {}
        }
        let headers = format!("{headers}Content-Length: {length}\r\nConnection: close\r\n");
        stream.write_all(format!("HTTP/1.1 {status} -\r\n{headers}\r\n").as_bytes())?;
        stream.write_all(&body)?;
        if matches!(answer, Answer::Stall(_)) {
            lines.for_each(drop);
        }
        Ok(())
    }

    fn answer(&self, path: &str, from: Option<usize>) -> (u16, String, Vec<u8>) {
        if path.ends_with("/revision/main") {
            return (200, String::new(), json!({ "sha": REVISION }).to_string().into());
        }
        if path.contains(&format!("/tree/{REVISION}")) {
            let (first, skip) = path.split_once("&cursor=").unwrap_or((path, "0"));
            let skip: usize = skip.parse().unwrap();
            let page: Value = self.files.iter().skip(skip).take(PAGE).map(listed).collect();
            let link =
                format!("Link: <{}{first}&cursor={}>; rel=\"next\"\r\n", self.url, skip + PAGE);
            let link = if skip + PAGE < self.files.len() { link } else { String::new() };
            return (200, link, page.to_string().into());
        }
        let name = path.split_once(&format!("/resolve/{REVISION}/")).map(|(_, name)| name);
        match (self.files.iter().find(|file| Some(file.0.as_str()) == name), from) {
            (None, _) => (404, String::new(), Vec::new()),
            (Some((_, bytes)), None) => (200, String::new(), bytes.clone()),
            (Some((_, bytes)), Some(from)) => {
                let (last, size) = (bytes.len() - 1, bytes.len());
                (
                    206,
                    format!("Content-Range: bytes {from}-{last}/{size}\r\n"),
                    bytes[from..].into(),
                )
            }
        }
    }
}

fn listed((path, bytes): &(String, Vec<u8>)) -> Value {
    let (hash, size) = (sha256(bytes), bytes.len());
    let id = hex(&Sha1::new_with_prefix(format!("blob {size}\0")).chain_update(bytes).finalize());
    let mut entry = json!({ "type": "file", "path": path, "size": size, "oid": id });
    if !path.ends_with(".json") {
        entry["lfs"] = json!({ "oid": hash, "size": size });
    }
    entry
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Files with the given names, each with 100 kB of its own.
pub fn files(names: &[&str]) -> Files {
    let contents =
        |name| (0..).flat_map(move |n| format!("{name} {n}\n").into_bytes()).take(100_000);
    names.iter().map(|name| (name.to_string(), contents(name).collect())).collect()
}

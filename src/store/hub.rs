//! The Hugging Face hub's protocol: listings and file bodies.

use std::io::Read;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::config::ConfigBuilder;
use ureq::http::{Method, Request, Uri, header, response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use super::convert::check_architecture;
use super::{disk, weights};
use crate::event::Host;

const MAX_REDIRECTS: usize = 10;
const MAX_LISTING_PAGES: usize = 100;
const MAX_LISTING_BYTES: usize = 32 << 20;
/// Few, so that a machine with no network hears of it soon.
const QUERY_ATTEMPTS: u32 = 3;

/// One model's files at one revision of a repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Release {
    pub repository: String,
    pub revision: String,
    pub files: Vec<RemoteFile>,
}

impl Release {
    pub fn paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteFile {
    pub path: String,
    pub size: u64,
    pub sha256: Option<String>,
    /// Only for a file that is kept in git itself. The cache names its blob by this.
    pub git_id: Option<String>,
}

/// The hub will not serve this repository, and asking again will not help.
#[derive(Debug, thiserror::Error)]
#[error("the hub refuses it (HTTP {0})")]
pub struct Refused(pub u16);

impl Refused {
    pub fn wants_login(&self) -> bool {
        self.0 == 401
    }

    /// What to do when the name is known to be right and the model to be public.
    pub fn advice_for_catalogue(&self) -> &'static str {
        if self.wants_login() {
            "unset HF_TOKEN if it has expired, or set it if HF_ENDPOINT needs one"
        } else {
            "set HF_ENDPOINT to a hub that has it, or name a copy with --model"
        }
    }
}

/// A failure that may be gone on the next attempt.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Transient(pub String);

pub struct Hub {
    endpoint: Uri,
    token: Option<String>,
    agent: ureq::Agent,
}

/// A response whose body another thread reads, so that waiting for it can be interrupted.
pub struct Response {
    head: response::Parts,
    chunks: Receiver<Result<Vec<u8>, Transient>>,
}

/// How every request of ours is made. The caller judges the status, and follows any redirect.
pub fn http_config() -> ConfigBuilder<AgentScope> {
    ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
}

impl Hub {
    /// `patience` is how long the hub may stay silent.
    pub fn new(endpoint: &str, token: Option<String>, patience: Duration) -> Result<Self> {
        let endpoint = (endpoint.parse::<Uri>().ok())
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
            .context("HF_ENDPOINT is not an http:// or https:// address")?;
        let config = http_config()
            .timeout_resolve(Some(patience))
            .timeout_connect(Some(patience))
            .timeout_per_read(Some(patience));
        Ok(Self { endpoint, token, agent: config.build().into() })
    }

    pub fn name(&self) -> &str {
        self.endpoint.host().unwrap_or_default()
    }

    /// The model that `tag` names on the repository's main branch.
    pub fn release(&self, repository: &str, tag: Option<&str>, host: &Host) -> Result<Release> {
        let url = self.url(&format!("api/models/{repository}/revision/main"));
        let (about, _): (About, _) = self.query(&url, host)?;
        ensure!(is_hash(&about.sha, 40), "the hub gave a malformed revision");
        if let Some(architecture) = about.gguf.and_then(|gguf| gguf.architecture) {
            check_architecture(&architecture)?;
        }
        let files = self.listing(repository, &about.sha, host)?;
        let mut release = Release { repository: repository.into(), revision: about.sha, files };
        let chosen = weights::choose(&release.paths(), tag)?;
        release.files.retain(|file| chosen.files.contains(&file.path));
        Ok(release)
    }

    fn listing(&self, repository: &str, revision: &str, host: &Host) -> Result<Vec<RemoteFile>> {
        let mut url = self.url(&format!("api/models/{repository}/tree/{revision}?recursive=true"));
        let mut files = Vec::new();
        for _ in 0..MAX_LISTING_PAGES {
            let (page, next): (Vec<Listed>, _) = self.query(&url, host)?;
            files.extend(page.into_iter().filter_map(Listed::into_safe_file));
            let Some(next) = next else { return Ok(files) };
            url = next;
        }
        bail!("its listing is longer than {MAX_LISTING_PAGES} pages")
    }

    /// A JSON answer, and the address of its next page.
    fn query<T: DeserializeOwned>(&self, url: &str, host: &Host) -> Result<(T, Option<String>)> {
        retry(QUERY_ATTEMPTS, host, &mut || 0, &mut || {
            let response = self.request(Method::GET, url, 0, host)?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk(host)? {
                body.extend(chunk);
                ensure!(body.len() <= MAX_LISTING_BYTES, "the hub's listing is too large");
            }
            let answer = serde_json::from_slice(&body)
                .context("the answer is not a hub's; check HF_ENDPOINT and any proxy")?;
            Ok((answer, response.next_page()))
        })
    }

    /// Succeeds if the hub is willing to serve `file`.
    pub fn probe(&self, release: &Release, file: &RemoteFile, host: &Host) -> Result<()> {
        let url = self.file_url(release, file);
        retry(QUERY_ATTEMPTS, host, &mut || 0, &mut || {
            self.request(Method::HEAD, &url, 0, host).map(drop)
        })
    }

    /// Asks for `file` from byte `from` on. [`Response::start`] tells what the hub made of that.
    pub fn open(
        &self,
        release: &Release,
        file: &RemoteFile,
        from: u64,
        host: &Host,
    ) -> Result<Response> {
        self.request(Method::GET, &self.file_url(release, file), from, host)
    }

    fn file_url(&self, release: &Release, file: &RemoteFile) -> String {
        self.url(&format!("{}/resolve/{}/{}", release.repository, release.revision, file.path))
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.endpoint.to_string().trim_end_matches('/'))
    }

    /// Follows redirects itself, as ureq would give the token to another port of the same host.
    fn request(&self, method: Method, url: &str, from: u64, host: &Host) -> Result<Response> {
        let mut uri: Uri = url.parse().context("the hub gave a malformed address")?;
        for _ in 0..MAX_REDIRECTS {
            let is_hub = origin(&uri) == origin(&self.endpoint);
            if method == Method::HEAD && !is_hub {
                // Storage links are signed for GET, and being handed one is answer enough.
                return Ok(Response::empty());
            }
            let mut request = Request::builder().method(method.clone()).uri(uri.clone());
            if let Some(token) = self.token.as_ref().filter(|_| is_hub) {
                request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
            }
            if from > 0 {
                request = request.header(header::RANGE, format!("bytes={from}-"));
            }
            let request = request.body(()).context("HF_TOKEN is not a valid token")?;
            let response = self.send(request, host)?;
            let location = match (response.head.status.as_u16(), response.header("location")) {
                (200..300, _) => return Ok(response),
                (300..400, Some(path)) if path.starts_with('/') => origin(&uri) + path,
                (300..400, Some(url)) => url.to_owned(),
                (status, _) => return Err(failure(status)),
            };
            uri = location.parse().context("the hub redirects to a malformed address")?;
        }
        bail!("the hub redirects more than {MAX_REDIRECTS} times")
    }

    fn send(&self, request: Request<()>, host: &Host) -> Result<Response> {
        let server = request.uri().host().unwrap_or_default().to_owned();
        let agent = self.agent.clone();
        let (head_sender, head) = mpsc::channel();
        let (chunk_sender, chunks) = mpsc::sync_channel(64);
        // The thread ends at its first send after we stop listening, or when its wait times out.
        std::thread::spawn(move || {
            let (head, body) = match agent.run(request) {
                Ok(response) => response.into_parts(),
                Err(error) => {
                    let error = Transient(format!("cannot reach {server} ({error})"));
                    return head_sender.send(Err(error)).ok();
                }
            };
            head_sender.send(Ok(head)).ok()?;
            let (mut body, mut buffer) = (body.into_reader(), vec![0; 1 << 17]);
            loop {
                match body.read(&mut buffer) {
                    Ok(0) => return None,
                    Ok(count) => chunk_sender.send(Ok(buffer[..count].to_vec())).ok()?,
                    Err(error) => {
                        let error = Transient(format!("the connection broke ({error})"));
                        return chunk_sender.send(Err(error)).ok();
                    }
                }
            }
        });
        let head = receive(&head, host)?.context("the request ended without an answer")?;
        Ok(Response { head, chunks })
    }
}

impl Response {
    fn empty() -> Self {
        Self { head: ureq::http::Response::new(()).into_parts().0, chunks: mpsc::channel().1 }
    }

    /// The place in the file of the body's first byte.
    pub fn start(&self) -> Result<u64> {
        if self.head.status != 206 {
            return Ok(0);
        }
        self.header("content-range")
            .and_then(|range| range.strip_prefix("bytes ")?.split('-').next()?.parse().ok())
            .context("the hub sent part of a file without saying which")
    }

    /// The body's next bytes, or `None` at its end.
    pub fn chunk(&self, host: &Host) -> Result<Option<Vec<u8>>> {
        receive(&self.chunks, host)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn next_page(&self) -> Option<String> {
        let link = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('>')?.0.to_owned())
    }
}

/// Repeats `attempt` after a [`Transient`] failure, with growing pauses, until it has failed
/// `limit` times in a row without raising `progress` to a new height.
pub fn retry<T>(
    limit: u32,
    host: &Host,
    progress: &mut dyn FnMut() -> u64,
    attempt: &mut dyn FnMut() -> Result<T>,
) -> Result<T> {
    let (mut furthest, mut failures) = (progress(), 0);
    loop {
        let error = match attempt() {
            Err(error) if error.is::<Transient>() => error,
            outcome => return outcome,
        };
        let reached = progress();
        failures = if reached > furthest { 1 } else { failures + 1 };
        furthest = furthest.max(reached);
        if failures == limit {
            bail!("{error}; check the network and try again, or name a model file with --model");
        }
        host.detail(format!("{error}; trying again"));
        disk::pause(Duration::from_millis(125 << failures), host)?;
    }
}

fn receive<T>(channel: &Receiver<Result<T, Transient>>, host: &Host) -> Result<Option<T>> {
    loop {
        host.proceed()?;
        match channel.recv_timeout(disk::POLL) {
            Ok(message) => return Ok(Some(message?)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

fn failure(status: u16) -> anyhow::Error {
    match status {
        401 | 403 | 404 => Refused(status).into(),
        408 | 429 | 500.. => Transient(format!("the hub is failing (HTTP {status})")).into(),
        _ => anyhow!("the hub answered HTTP {status}; check HF_ENDPOINT and any proxy"),
    }
}

fn origin(uri: &Uri) -> String {
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    format!("{}://{authority}", uri.scheme_str().unwrap_or_default())
}

/// Whether `name` is safe both as one step of a path, on any system, and in an address.
pub fn is_plain_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
    let is_unfit = cfg!(windows) && crate::paths::is_unfit_for_windows(name);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(plain) && !is_unfit
}

fn is_hash(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[derive(Deserialize)]
struct About {
    sha: String,
    gguf: Option<AboutGguf>,
}

#[derive(Deserialize)]
struct AboutGguf {
    architecture: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    r#type: String,
    path: String,
    oid: String,
    #[serde(default)]
    size: u64,
    lfs: Option<Lfs>,
}

#[derive(Deserialize)]
struct Lfs {
    oid: String,
}

impl Listed {
    /// Both the path and the hash become file names, so anything odd in them drops the file.
    fn into_safe_file(self) -> Option<RemoteFile> {
        let (safe_hash, sha256, git_id) = match self.lfs {
            Some(lfs) => (is_hash(&lfs.oid, 64), Some(lfs.oid.to_lowercase()), None),
            None => (is_hash(&self.oid, 40), None, Some(self.oid)),
        };
        let safe = self.r#type == "file" && safe_hash && self.path.split('/').all(is_plain_name);
        safe.then_some(RemoteFile { path: self.path, size: self.size, sha256, git_id })
    }
}

//! Requests that can be interrupted and repeated, and that keep the token to the hub.

use std::io::Read;
use std::sync::mpsc::{
    Receiver, {self},
};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use devcrew_common::{Host, PROGRAM};
use ureq::Proxy;
use ureq::config::ConfigBuilder;
use ureq::http::{Method, Request, header, response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use url::Url;

use super::HubClient;
use super::refusal::HubRefused;

const MAX_REDIRECTS: usize = 10;

/// A failure that may be gone on the next attempt.
#[derive(Debug, thiserror::Error)]
pub enum TransientError {
    #[error("{0}")]
    Failure(String),
    #[error("the hub has had too many requests (HTTP 429)")]
    Throttled,
}

impl TransientError {
    fn advice(&self) -> &'static str {
        match self {
            Self::Failure(_) => "check the network and try again",
            Self::Throttled => "wait a few minutes or set HF_TOKEN, and try again",
        }
    }
}

/// A response whose body another thread reads, so that waiting for it can be interrupted.
pub struct Response {
    head: response::Parts,
    chunks: Receiver<Result<Vec<u8>, TransientError>>,
}

/// How every request of ours is made. The caller judges the status, and follows any redirect.
pub fn http_config(proxy: Option<Proxy>) -> ConfigBuilder<AgentScope> {
    ureq::Agent::config_builder()
        .proxy(proxy)
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(format!("{PROGRAM}/{}", env!("CARGO_PKG_VERSION")))
        // To a request that does not say, a server may send any encoding.
        .accept_encoding("identity")
        .http_status_as_error(false)
        .max_redirects(0)
}

impl HubClient {
    /// Follows redirects itself, as ureq would give the token to another port of the same host.
    pub(super) fn request(
        &self,
        method: Method,
        url: &str,
        from: u64,
        host: &Host,
    ) -> Result<Response> {
        let mut url = self.endpoint.join(url).context("the hub gave a malformed address")?;
        for _ in 0..MAX_REDIRECTS {
            let is_hub = url.origin() == self.endpoint.origin();
            if method == Method::HEAD && !is_hub {
                // Storage links are signed for GET, and being handed one is answer enough.
                return Ok(Response::empty());
            }
            let mut request = Request::builder().method(method.clone()).uri(url.as_str());
            if let Some(token) = self.token.as_ref().filter(|_| is_hub) {
                request = request.header(header::AUTHORIZATION, token);
            }
            if from > 0 {
                request = request.header(header::RANGE, format!("bytes={from}-"));
            }
            let request = request.body(()).context("the hub gave a malformed address")?;
            let response = self.send(request, host)?;
            url = match (response.head.status.as_u16(), response.header("location")) {
                (200..300, _) => return Ok(response),
                (300..400, Some(location)) => follow(&url, location)?,
                (status, _) => return Err(failure(status)),
            };
        }
        bail!("the hub redirects more than {MAX_REDIRECTS} times; check HF_ENDPOINT and any proxy")
    }

    fn send(&self, request: Request<()>, host: &Host) -> Result<Response> {
        let server = request.uri().host().unwrap_or_default().to_owned();
        let agent = self.agent.clone();
        let unreachable =
            move |error| TransientError::Failure(format!("cannot reach {server} ({error})"));
        let (head, body) =
            host.wait_for(move || Ok(agent.run(request).map_err(unreachable)?))?.into_parts();
        let (sender, chunks) = mpsc::sync_channel(64);
        // The thread ends at its first send after we stop listening, or when its wait times out.
        std::thread::spawn(move || {
            let (mut body, mut buffer) = (body.into_reader(), vec![0; 1 << 17]);
            loop {
                match body.read(&mut buffer) {
                    Ok(0) => return None,
                    Ok(count) => sender.send(Ok(buffer[..count].to_vec())).ok()?,
                    Err(error) => {
                        let error =
                            TransientError::Failure(format!("the connection broke ({error})"));
                        return sender.send(Err(error)).ok();
                    }
                }
            }
        });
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
        Ok(host.receive(&self.chunks)?.transpose()?)
    }

    pub(super) fn next_page(&self) -> Option<String> {
        let link = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('>')?.0.to_owned())
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }
}

/// Repeats `attempt` after a [`TransientError`] failure, with growing pauses, until it has failed
/// `limit` times in a row without raising `progress` to a new height.
pub fn retry<T>(
    limit: u32,
    host: &Host,
    progress: impl Fn() -> u64,
    attempt: impl Fn() -> Result<T>,
) -> Result<T> {
    let (mut furthest, mut failures) = (progress(), 0);
    loop {
        let error = match attempt() {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error.downcast::<TransientError>()?,
        };
        let reached = progress();
        failures = if reached > furthest { 1 } else { failures + 1 };
        furthest = furthest.max(reached);
        if failures == limit {
            bail!("{error}; {}, or name a model file with --model", error.advice());
        }
        host.detail(format!("{error}; trying again"));
        host.pause(Duration::from_millis(125 << failures))?;
    }
}

fn follow(url: &Url, location: &str) -> Result<Url> {
    url.join(location).context("the hub redirects to a malformed address")
}

fn failure(status: u16) -> anyhow::Error {
    match status {
        401 | 403 | 404 => HubRefused(status).into(),
        429 => TransientError::Throttled.into(),
        408 | 500.. => {
            TransientError::Failure(format!("the hub is failing (HTTP {status})")).into()
        }
        _ => anyhow!("the hub answered HTTP {status}; check HF_ENDPOINT and any proxy"),
    }
}

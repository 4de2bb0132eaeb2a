//! Pages from the hosts that the user allows, and from no other.

#[cfg(test)]
pub mod tests;

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devcrew_sandbox::abridge;
use ureq::Proxy;
use url::Url;

use super::{FatalToolError, Tool};
use crate::event::{Host, ToolEffect};

const MAX_REDIRECTS: usize = 5;
const MAX_BYTES: u64 = 4 << 20;
const MAX_PAGE_CHARS: usize = 12_000;
const PATIENCE: Duration = Duration::from_secs(30);

/// `example.org`, which means its usual ports, `localhost:8000` or `*.example.org`.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowedHost {
    name: String,
    port: Option<u16>,
}

impl FromStr for AllowedHost {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let url = if text.contains("://") { text.into() } else { format!("http://{text}") };
        let url = Url::parse(&url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let allowed =
            url.and_then(|url| Some(Self { name: url.host_str()?.into(), port: url.port() }));
        let is_plain = |it: &Self| !it.name.strip_prefix("*.").unwrap_or(&it.name).contains('*');
        allowed
            .filter(is_plain)
            .context("give a host, such as docs.python.org, *.rs or localhost:8000")
    }
}

impl AllowedHost {
    pub fn is_this_machine(&self) -> bool {
        Url::parse(&format!("http://{}", self.name)).is_ok_and(|url| is_this_machine(&url))
    }

    fn covers(&self, url: &Url) -> bool {
        let name = url.host_str().unwrap_or_default();
        let is_named =
            self.name.strip_prefix('*').map_or(name == self.name, |end| name.ends_with(end));
        is_named
            && self
                .port
                .map_or(url.port().is_none(), |port| url.port_or_known_default() == Some(port))
    }
}

#[derive(Clone, Default)]
pub struct WebClient {
    pub allowed: Vec<AllowedHost>,
}

pub struct WebPage {
    pub text: String,
    is_html: bool,
}

impl WebClient {
    /// `None` while there is no host to fetch from.
    pub fn tool(&self) -> Option<Tool<'_>> {
        let name = |it: &AllowedHost| {
            it.port.map_or(it.name.clone(), |port| format!("{}:{port}", it.name))
        };
        let names: Vec<_> = self.allowed.iter().map(name).collect();
        let about = format!("Read a web page from one of these hosts: {}.", names.join(", "));
        let tool = Tool::new("web_fetch", &about, &["url"], ToolEffect::Read, |it, host| {
            let WebPage { mut text, is_html } = self.get(it.text("url")?, host)?;
            if is_html {
                text = host.wait_for(move || {
                    Ok(html2text::config::plain_no_decorate()
                        .string_from_read(text.as_bytes(), 200)?)
                })?;
            }
            Ok(abridge(&text, MAX_PAGE_CHARS))
        });
        (!names.is_empty()).then_some(tool)
    }

    pub fn get(&self, address: &str, host: &Host) -> Result<WebPage> {
        let mut url =
            Url::parse(address).with_context(|| format!("{address} is no web address"))?;
        for _ in 0..=MAX_REDIRECTS {
            ensure!(["http", "https"].contains(&url.scheme()), "{url} is neither http nor https");
            let place = &url[url::Position::BeforeHost..url::Position::AfterPort];
            ensure!(
                self.allowed.iter().any(|it| it.covers(&url)),
                "{place} is not allowed; `--allow-host {place}` allows it, unless --offline is set"
            );
            let asked = url.clone();
            match host
                .wait_for(move || request(&asked))
                .with_context(|| format!("cannot get {url}"))?
            {
                Ok(page) => return Ok(page),
                Err(location) => url = url.join(&location).context("it redirects to no address")?,
            }
        }
        bail!("{address} redirects more than {MAX_REDIRECTS} times")
    }
}

/// The page, or where it has moved.
fn request(url: &Url) -> Result<Result<WebPage, String>> {
    let config = devcrew_hub::http_config(proxy_for(url)?).timeout_global(Some(PATIENCE));
    let mut response = ureq::Agent::from(config.build()).get(url.as_str()).call()?;
    let header =
        |name| response.headers().get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    if response.status().is_redirection() {
        return Ok(Err(header("location").into()));
    }
    ensure!(response.status().is_success(), "the server answers {}", response.status());
    let is_html = header("content-type").contains("html");
    let bytes = match response.body_mut().with_config().limit(MAX_BYTES).read_to_vec() {
        Err(ureq::Error::BodyExceedsLimit(_)) => bail!("it is larger than {} MiB", MAX_BYTES >> 20),
        bytes => bytes?,
    };
    Ok(Ok(WebPage { text: devcrew_common::text::decode(&bytes)?, is_html }))
}

/// A proxy could not reach this machine.
pub fn proxy_for(url: &Url) -> Result<Option<Proxy>> {
    if is_this_machine(url) {
        return Ok(None);
    }
    let (proxy, address) =
        (devcrew_hub::proxy().map_err(|it| FatalToolError(it.to_string()))?, url.as_str().parse()?);
    Ok(proxy.filter(|proxy| !proxy.is_no_proxy(&address)))
}

pub fn is_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        _ => url.host_str() == Some("localhost"),
    }
}

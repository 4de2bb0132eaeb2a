//! The Hugging Face hub's protocol: listings and file bodies.

mod http;
mod refusal;
mod settings;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::Host;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{HeaderValue, Method};
use url::Url;

pub use self::http::{Response, TransientError, http_config, retry};
pub use self::refusal::HubRefused;
pub use self::settings::HubSettings;
use super::remote_model::{RemoteFile, RemoteModel};
use super::{architecture, model_files, proxy};

const MAX_LISTING_PAGES: usize = 100;
const MAX_LISTING_BYTES: usize = 32 << 20;
/// Few, so that a machine with no network hears of it soon.
const QUERY_ATTEMPTS: u32 = 3;

pub struct HubClient {
    endpoint: Url,
    token: Option<HeaderValue>,
    agent: ureq::Agent,
}

impl HubClient {
    /// `patience` is how long the hub may stay silent.
    pub fn new(endpoint: &str, token: Option<&str>, patience: Duration) -> Result<Self> {
        let endpoint = (Url::parse(endpoint).ok())
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .context("HF_ENDPOINT is not an http:// or https:// address")?;
        let token = token.map(|token| format!("Bearer {token}").parse()).transpose();
        let token = token.context("HF_TOKEN is not a valid token")?;
        let config = http_config(proxy()?)
            .timeout_resolve(Some(patience))
            .timeout_connect(Some(patience))
            .timeout_per_read(Some(patience));
        Ok(Self { endpoint, token, agent: config.build().into() })
    }

    pub fn name(&self) -> &str {
        self.endpoint.host_str().unwrap_or_default()
    }

    /// The model that `tag` names on the repository's main branch.
    pub fn release(&self, repository: &str, tag: Option<&str>, host: &Host) -> Result<RemoteModel> {
        let url = self.url(&format!("api/models/{repository}/revision/main"));
        let (about, _): (RepositoryInfo, _) = self.query(&url, host)?;
        ensure!(is_hash(&about.sha, 40), "the hub gave a malformed revision");
        if let Some(architecture) = about.gguf.and_then(|gguf| gguf.architecture) {
            architecture::check(&architecture)?;
        }
        let files = self.listing(repository, &about.sha, host)?;
        let mut release = RemoteModel { repository: repository.into(), revision: about.sha, files };
        let chosen = model_files::choose(&release.paths(), tag)?;
        release.files.retain(|file| chosen.files.contains(&file.path));
        Ok(release)
    }

    fn listing(&self, repository: &str, revision: &str, host: &Host) -> Result<Vec<RemoteFile>> {
        let mut url = self.url(&format!("api/models/{repository}/tree/{revision}?recursive=true"));
        let mut files = Vec::new();
        for _ in 0..MAX_LISTING_PAGES {
            let (page, next): (Vec<TreeEntry>, _) = self.query(&url, host)?;
            files.extend(page.into_iter().filter_map(TreeEntry::into_safe_file));
            let Some(next) = next else { return Ok(files) };
            url = next;
        }
        bail!("its listing is longer than {MAX_LISTING_PAGES} pages")
    }

    /// A JSON answer, and the address of its next page.
    fn query<T: DeserializeOwned>(&self, url: &str, host: &Host) -> Result<(T, Option<String>)> {
        retry(
            QUERY_ATTEMPTS,
            host,
            || 0,
            || {
                let response = self.request(Method::GET, url, 0, host)?;
                let mut body = Vec::new();
                while let Some(chunk) = response.chunk(host)? {
                    body.extend(chunk);
                    ensure!(
                        body.len() <= MAX_LISTING_BYTES,
                        "a page of its listing is over {} MiB",
                        MAX_LISTING_BYTES >> 20
                    );
                }
                let answer = serde_json::from_slice(&body)
                    .context("the answer is not a hub's; check HF_ENDPOINT and any proxy")?;
                Ok((answer, response.next_page()))
            },
        )
    }

    /// Succeeds if the hub is willing to serve `file`.
    pub fn probe(&self, release: &RemoteModel, file: &RemoteFile, host: &Host) -> Result<()> {
        let url = self.file_url(release, file);
        retry(QUERY_ATTEMPTS, host, || 0, || self.request(Method::HEAD, &url, 0, host).map(drop))
    }

    /// Asks for `file` from byte `from` on. [`Response::start`] tells what the hub made of that.
    pub fn open(
        &self,
        release: &RemoteModel,
        file: &RemoteFile,
        from: u64,
        host: &Host,
    ) -> Result<Response> {
        self.request(Method::GET, &self.file_url(release, file), from, host)
    }

    fn file_url(&self, release: &RemoteModel, file: &RemoteFile) -> String {
        self.url(&format!("{}/resolve/{}/{}", release.repository, release.revision, file.path))
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.endpoint.as_str().trim_end_matches('/'))
    }
}

/// Whether `name` is safe both as one step of a path, on any system, and in an address.
pub fn is_plain_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
    let is_unfit = cfg!(windows) && devcrew_common::paths::is_unfit_for_windows(name);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(plain) && !is_unfit
}

fn is_hash(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[derive(Deserialize)]
struct RepositoryInfo {
    sha: String,
    gguf: Option<GgufInfo>,
}

#[derive(Deserialize)]
struct GgufInfo {
    architecture: Option<String>,
}

#[derive(Deserialize)]
struct TreeEntry {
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

impl TreeEntry {
    /// Both the path and the hash become file names, so anything odd in them drops the file.
    fn into_safe_file(self) -> Option<RemoteFile> {
        let (safe_hash, sha256, git_id) = match self.lfs {
            Some(lfs) => (is_hash(&lfs.oid, 64), Some(lfs.oid.to_lowercase()), None),
            None => (is_hash(&self.oid, 40), None, Some(self.oid.to_lowercase())),
        };
        let safe = self.r#type == "file" && safe_hash && self.path.split('/').all(is_plain_name);
        safe.then_some(RemoteFile { path: self.path, size: self.size, sha256, git_id })
    }
}
